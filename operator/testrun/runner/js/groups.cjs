// Which tests must stay together. Modes, hooks and locks have no public API on most versions.
function ancestors(test) {
  const suites = [];
  for (let suite = test.parent; suite; suite = suite.parent) suites.unshift(suite);
  return suites; // the root, the project, the file, and then describe blocks
}

exports.ancestors = ancestors;

const isSequential = suite => suite._parallelMode === 'serial' || suite._parallelMode === 'default';
const isParallel = suite => suite._parallelMode === 'parallel';
const hasAllHooks = suite => suite._hooks.some(hook => hook.type === 'beforeAll' || hook.type === 'afterAll');

// What Playwright never splits.
function unitOf(test) {
  const suites = ancestors(test);
  return suites.some(isParallel) ? (suites.find(isSequential) ?? test) : suites[2];
}

// What it may hand to a worker at once: parallel tests go in batches when they share a beforeAll.
exports.jobOf = test => {
  const [unit, suites] = [unitOf(test), ancestors(test)];
  return unit === test && suites.some(hasAllHooks) ? suites[2] : unit;
};

exports.blockOf = test => ancestors(test).find(suite => suite._parallelMode === 'serial') ?? test;

exports.mayReorder = suite => {
  const suites = [...ancestors(suite), suite];
  return suites.length <= 2 || (suites.some(isParallel) && !suites.some(isSequential));
};

// A lock holds only within one invocation, so it ties together the units that take it.
exports.grouping = tests => {
  const joinedTo = new Map();
  const leader = key => {
    while (joinedTo.has(key)) key = joinedTo.get(key);
    return key;
  };
  for (const test of tests) {
    for (const lock of test._locks ?? []) {
      const [unit, holder] = [leader(unitOf(test)), leader(lock)];
      if (unit !== holder) joinedTo.set(unit, holder);
    }
  }
  return test => leader(unitOf(test));
};
