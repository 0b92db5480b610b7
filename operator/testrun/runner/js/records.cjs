// This end of the channel to the runner, which channel.py describes.
const fs = require('fs');
const path = require('path');
const { channel } = require('./settings.json');

let records;

// Synchronous, so that a record survives however Playwright ends.
exports.record = record => {
  records ??= fs.openSync(path.join(channel, 'records.jsonl'), 'a');
  fs.appendFileSync(records, JSON.stringify(record) + '\n');
};

// What the runner has left under this name, if anything.
exports.take = name => {
  const file = path.join(channel, name);
  if (!fs.existsSync(file)) return undefined;
  const answer = JSON.parse(fs.readFileSync(file, 'utf8'));
  fs.unlinkSync(file);
  return answer;
};

// It blocks, because on early versions nothing can be awaited while the tests are listed.
exports.awaitAnswer = name => {
  const [parent, clock] = [process.ppid, new Int32Array(new SharedArrayBuffer(4))];
  for (;;) {
    const answer = exports.take(name);
    if (answer) return answer;
    if (process.ppid !== parent) process.exit(1);
    Atomics.wait(clock, 0, 0, 3);
  }
};

exports.describeTest = test => {
  const [, project, , ...titles] = test.titlePath();
  return { id: test.id, project, file: test.location.file, line: test.location.line, titles };
};
