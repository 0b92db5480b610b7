// Passes on what Playwright says, as it happens. What it means is decided in results.py and ending.py.
const fs = require('fs');
const path = require('path');
const draftReport = require('./drafting.cjs');
const { wasOverruled } = require('./overruling.cjs');
const { describeTest, record } = require('./records.cjs');
const releasing = require('./releasing.cjs');
const settings = require('./settings.json');
const sharing = require('./sharing.cjs');
const failedTeardowns = require('./teardowns.cjs');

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

const describeTeardown = ({ error, served }) => ({ error: describeError(error), served: served.map(test => test.id) });

const hasPreprocess = ({ version }) => Number(version.split('.')[1]) >= 62;

module.exports = class {
  constructor({ hasSetup, ...traits }) {
    this.traits = traits;
    this.bodies = 0;
    record({ type: 'configured', hasSetup });
  }

  version() {
    return 'v2';
  }

  printsToStdio() {
    return false;
  }

  onConfigure(config) {
    this.config = config;
    // Playwright applies these filters after a share would be taken, so with them it runs all that it lists.
    this.takesShare = !config.shard && !settings.lastFailed;
    if (this.takesShare && !hasPreprocess(config)) sharing.oncePlaywrightHasLoaded(config, this.traits);
  }

  preprocess(run) {
    if (this.takesShare) sharing.inPreprocess(run, this.traits);
  }

  onBegin(suite) {
    const tests = suite.allTests();
    if (!this.takesShare) sharing.list(this.config, suite, this.traits);
    if (settings.quarantine) this.config.maxFailures = 0; // it was listed, and the operator keeps to it
    this.released = releasing(tests);
    const plan = { type: 'plan', tests: tests.map(describeTest) };
    // After a failed start Playwright makes up an empty suite, and only then hands over the errors. Let them go first.
    if (tests.length) record(plan);
    else queueMicrotask(() => record(plan));
  }

  onTestBegin(test) {
    if (!this.released.has(test)) record({ type: 'testBegin', id: test.id });
  }

  onTestEnd(test, result) {
    if (this.released.has(test)) return;
    record({
      type: 'testEnd',
      id: test.id,
      status: result.status,
      expected: test.expectedStatus,
      mayRetry: result.retry < test.retries,
      duration: result.duration,
      errors: result.errors.map(describeError),
      teardowns: settings.quarantine ? failedTeardowns(test, result).map(describeTeardown) : undefined,
      attachments: result.attachments.flatMap(attachment => this.asFile(attachment)),
    });
  }

  onError(error) {
    record({ type: 'error', ...describeError(error) });
  }

  onEnd(result) {
    if (result.status === 'failed' && wasOverruled(result)) {
      const advice = 'If it only repeats the status that it was given, have its onEnd return nothing.';
      this.onError({ message: `A reporter set the run's status to failed, which no quarantine excuses. ${advice}` });
    }
    record({ type: 'end', status: result.status });
  }

  async onExit() {
    if (!settings.shared) await draftReport().catch(() => {}); // an error here would fail the run
  }

  // Early versions expect every method of a reporter that hears of the config before the tests are loaded.
  onStdOut() {}
  onStdErr() {}
  onStepBegin() {}
  onStepEnd() {}

  asFile({ name, path: file, body, contentType }) {
    if (!file && body) {
      const extension = EXTENSIONS[String(contentType).split(';')[0]] ?? '';
      file = path.join(settings.channel, `body-${this.bodies++}${extension}`);
      fs.writeFileSync(file, body);
    }
    return file ? [{ name: String(name), file: path.resolve(file) }] : [];
  }
};
