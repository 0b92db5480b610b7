// Gives up tests that have not begun, for an idle pod to take over.
//
// Playwright's queue is fixed, but it looks at `expectedStatus` just before it hands tests to a worker, and passes
// over them if all are to be skipped. So a test whose status has not been read yet can still be withdrawn.
const { grouping, jobOf } = require('./groups.cjs');
const { record, take } = require('./records.cjs');

const POLL_MS = 100;

// Returns the released tests, a set that grows.
module.exports = tests => {
  const [read, released, groupOf] = [new Set(), new Set(), grouping(tests)];
  for (const test of tests) {
    let status = test.expectedStatus;
    Object.defineProperty(test, 'expectedStatus', {
      enumerable: true,
      get: () => (read.add(test), released.has(test) ? 'skipped' : status),
      set: value => (status = value),
    });
  }

  function release(ids) {
    const own = tests.filter(test => !released.has(test));
    let free = own.filter(test => ids.has(test.id) && !read.has(test));
    for (let before; before !== free.length; ) {
      before = free.length;
      const freed = new Set(free);
      const held = new Set(own.filter(test => !freed.has(test)).flatMap(test => [jobOf(test), groupOf(test)]));
      free = free.filter(test => !held.has(jobOf(test)) && !held.has(groupOf(test)));
    }
    free.forEach(test => released.add(test));
    record({ type: 'released', ids: free.map(test => test.id) });
  }

  setInterval(() => {
    const wanted = take('release.json');
    if (wanted) release(new Set(wanted.tests));
  }, POLL_MS).unref();
  return released;
};
