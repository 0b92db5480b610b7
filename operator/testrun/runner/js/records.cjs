// This end of the channel to the runner, which channel.py describes.
const fs = require('fs');
const path = require('path');
const { channel } = require('./settings.json');

// Synchronous, so that a record survives however Playwright ends.
exports.record = record => fs.appendFileSync(path.join(channel, 'records.jsonl'), JSON.stringify(record) + '\n');

// The ids that the runner has left under this name, if any.
exports.take = name => {
  const file = path.join(channel, name);
  if (!fs.existsSync(file)) return undefined;
  const { tests } = JSON.parse(fs.readFileSync(file, 'utf8'));
  fs.unlinkSync(file);
  return tests;
};

exports.describeTest = test => {
  const [, project, , ...titles] = test.titlePath();
  return { id: test.id, project, file: test.location.file, line: test.location.line, titles };
};
