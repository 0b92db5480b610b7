// The channel to the runner: one JSON record a line, in a file that nothing a test prints can reach.
const fs = require('fs');
const settings = require('./settings.json');

// Synchronous, so that a record survives however Playwright ends.
module.exports = record => fs.appendFileSync(settings.recordsFile, JSON.stringify(record) + '\n');
