// Writes what selection.py needs to know of the suite.
const fs = require('fs');
const selector = require('./selector.cjs');
const settings = require('./settings.json');

// Only the newest versions tell a block's mode through a public API.
function groupOf(test) {
  let group = test.id;
  for (let suite = test.parent; suite; suite = suite.parent) {
    if (suite._parallelMode === 'serial') group = JSON.stringify([suite.titlePath(), test.repeatEachIndex]);
  }
  return group;
}

module.exports = class {
  constructor({ strict }) {
    this.strict = strict;
  }

  onBegin(config, suite) {
    const tests = suite.allTests().map(test => ({
      id: test.id,
      project: test.titlePath()[1],
      group: groupOf(test),
      selector: selector(test.titlePath().join(' ')),
    }));
    const needs = config.projects.map(({ name, dependencies, teardown }) => [name, [dependencies, teardown ?? []].flat()]);
    const listing = { tests, needs: Object.fromEntries(needs), failOnFlakyTests: this.strict };
    fs.writeFileSync(settings.listFile, JSON.stringify(listing));
  }
};
