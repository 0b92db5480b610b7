// Tells a failed afterAll hook or worker fixture from a failure of the test that ran last. teardowns.py judges them.
const { ancestors } = require('./groups.cjs');

const everyStep = steps => steps.flatMap(step => [step, ...everyStep(step.steps)]);
const isSamePlace = (a, b) => a?.file === b.file && a.line === b.line && a.column === b.column;
// In early versions, a step that times out never ends.
const hasFailed = step => !!step.error || step.duration < 0;

// Early versions have no Worker Cleanup step. There, a fixture that this test did not set up is the worker's.
const endsEarlierFixture = (step, steps) =>
  step.category === 'fixture' &&
  step.parent?.title === 'After Hooks' &&
  !steps.some(other => other !== step && other.title === step.title);

// The suite whose tests this step cleans up after, if it is more than the test's own.
function scopeOf(step, steps, suites) {
  if (endsEarlierFixture(step, steps)) return suites[0];
  if (step.category !== 'hook') return undefined;
  if (!step.parent && step.title === 'Worker Cleanup') return suites[0];
  const isThisStep = hook => hook.type === 'afterAll' && isSamePlace(step.location, hook.location);
  return suites.find(suite => suite._hooks.some(isThisStep));
}

// Playwright runs the hooks once in each worker, and starts a new worker after a failure.
function served(suite, workerIndex) {
  const ranThere = result => result.workerIndex === workerIndex && result.status !== 'skipped';
  return suite.allTests().filter(test => test.results.some(ranThere));
}

module.exports = (test, result) => {
  const steps = everyStep(result.steps);
  return steps.filter(hasFailed).flatMap(step => {
    const suite = scopeOf(step, steps, ancestors(test));
    if (!suite) return [];
    const error = step.error ?? result.errors.at(-1) ?? { message: `${step.title} did not end.` };
    return [{ error: { location: step.location, ...error }, served: served(suite, result.workerIndex) }];
  });
};
