// Passes on what Playwright says, as it happens. What it means is decided in results.py and ending.py.
const fs = require('fs');
const path = require('path');
const record = require('./records.cjs');
const settings = require('./settings.json');

const EXTENSIONS = {
  'application/json': '.json',
  'application/zip': '.zip',
  'image/jpeg': '.jpg',
  'image/png': '.png',
  'text/html': '.html',
  'text/markdown': '.md',
  'text/plain': '.txt',
  'video/webm': '.webm',
};

function describeError(error) {
  const message = String(error.message || error.value || error.stack || 'Unknown error');
  // Twice what the operator takes, because colour codes are still to be removed.
  return { message: message.slice(0, 2 * settings.maxText), file: error.location?.file, line: error.location?.line };
}

function describeTest(test) {
  const [, project, , ...titles] = test.titlePath();
  return { id: test.id, project, file: test.location.file, line: test.location.line, titles };
}

module.exports = class {
  constructor({ hasSetup }) {
    this.bodies = 0;
    record({ type: 'configured', hasSetup });
  }

  printsToStdio() {
    return false;
  }

  onBegin(config, suite) {
    const plan = { type: 'plan', tests: suite.allTests().map(describeTest) };
    // After a failed start Playwright makes up an empty suite, and only then hands over the errors. Let them go first.
    if (plan.tests.length) record(plan);
    else queueMicrotask(() => record(plan));
  }

  onTestBegin(test) {
    record({ type: 'testBegin', id: test.id });
  }

  onTestEnd(test, result) {
    record({
      type: 'testEnd',
      id: test.id,
      status: result.status,
      expected: test.expectedStatus,
      mayRetry: result.retry < test.retries,
      duration: result.duration,
      errors: result.errors.map(describeError),
      attachments: result.attachments.flatMap(attachment => this.asFile(attachment)),
    });
  }

  onError(error) {
    record({ type: 'error', ...describeError(error) });
  }

  onEnd(result) {
    record({ type: 'end', status: result.status });
  }

  asFile({ name, path: file, body, contentType }) {
    if (!file && body) {
      const extension = EXTENSIONS[String(contentType).split(';')[0]] ?? '';
      file = path.join(settings.bodiesDir, `${this.bodies++}${extension}`);
      fs.writeFileSync(file, body);
    }
    return file ? [{ name: String(name), file: path.resolve(file) }] : [];
  }
};
