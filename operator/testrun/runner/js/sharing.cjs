// Lists the suite for the operator, and cuts it down to this pod's share, all within one invocation.
const { blockOf, grouping, mayReorder } = require('./groups.cjs');
const { awaitAnswer, describeTest, record } = require('./records.cjs');
const settings = require('./settings.json');

// For each project, those that run in full wherever it does: its dependencies and their teardowns.
function needsOf(config) {
  const direct = new Map(config.projects.map(each => [each.name, [each.dependencies, each.teardown ?? []].flat()]));
  const closure = name => {
    const found = new Set(direct.get(name));
    for (const needed of found) direct.get(needed)?.forEach(more => found.add(more));
    return [...found];
  };
  return new Map([...direct.keys()].map(name => [name, closure(name)]));
}

const projectsNeededBy = (tests, needs) => new Set(tests.flatMap(test => needs.get(test.titlePath()[1])));

function numbering() {
  const numbers = new Map();
  return key => numbers.get(key) ?? numbers.set(key, String(numbers.size)).get(key);
}

// The tests that can be shared out.
function list(config, suite, { ordered }) {
  const [all, needs] = [suite.allTests(), needsOf(config)];
  const repeated = projectsNeededBy(all, needs);
  const tests = all.filter(test => !repeated.has(test.titlePath()[1]));
  const [groupOf, number] = [grouping(tests), numbering()];
  record({
    type: 'listing',
    workers: config.workers,
    tests: tests.map(test => ({ ...describeTest(test), group: number(groupOf(test)), block: number(blockOf(test)) })),
    repeated: all.filter(test => repeated.has(test.titlePath()[1])).map(describeTest),
    needs: Object.fromEntries(needs),
    ordered,
    teardown: !!config.globalTeardown || config.projects.some(each => repeated.has(each.teardown)),
    failOnFlaky: !!config.failOnFlakyTests || settings.failOnFlaky,
    maxFailures: config.maxFailures,
  });
  return tests;
}

// Workers take tests in this order. Returns the rank of the first.
function reorder(entry, ranks) {
  if (!entry._entries) return ranks.get(entry.id) ?? -1;
  const first = new Map(entry._entries.map(child => [child, reorder(child, ranks)]));
  if (mayReorder(entry)) entry._entries.sort((a, b) => first.get(a) - first.get(b));
  return [...first.values()].reduce((a, b) => Math.min(a, b), Number.MAX_SAFE_INTEGER);
}

// `exclude` gets the tests that other pods run, and those that stay.
function share(config, suite, traits, exclude) {
  const tests = list(config, suite, traits);
  const ranks = new Map(awaitAnswer('share.json').tests.map((id, rank) => [id, rank]));
  exclude(tests.filter(test => !ranks.has(test.id)), tests.filter(test => ranks.has(test.id)));
  reorder(suite, ranks);
}

function prune(suite, keeps) {
  suite._entries = suite._entries.filter(entry => (entry._entries ? prune(entry, keeps) : keeps(entry)));
  return suite._entries.length > 0;
}

// Before 1.62 a reporter has no `preprocess`. Those versions first count the root's tests at the same point.
function onLoaded(callback) {
  const modules = Object.values(require.cache).filter(each => /playwright.lib.common.(test|index)\.js$/.test(each.id));
  for (const { exports } of modules) {
    const { prototype } = exports.Suite ?? exports.test.Suite;
    const { allTests } = prototype;
    prototype.allTests = function () {
      if (!this.parent && this._type === 'root') {
        prototype.allTests = allTests;
        callback(this);
      }
      return allTests.call(this);
    };
  }
}

exports.list = list;

exports.inPreprocess = ({ config, suite, testRun }, traits) =>
  share(config, suite, traits, others => {
    // Excluding a test searches its siblings, so a large file is quicker to cut from its end.
    for (const test of others.reverse()) testRun.exclude(test);
  });

exports.oncePlaywrightHasLoaded = (config, traits) =>
  onLoaded(suite =>
    share(config, suite, traits, (_, own) => {
      const [kept, needed] = [new Set(own), projectsNeededBy(own, needsOf(config))];
      prune(suite, test => kept.has(test) || needed.has(test.titlePath()[1]));
    }),
  );
