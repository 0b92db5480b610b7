// Stands between our blob reporter and the user's. In early versions each stores its own id for a result or step
// under the same symbol, and the second thereby ruins the first one's report. Keeping the first id suits both.
function keepId(target) {
  for (const key of Object.getOwnPropertySymbols(target).filter(symbol => symbol.description === 'id')) {
    const id = target[key];
    Object.defineProperty(target, key, { get: () => id, set() {} });
  }
}

module.exports = class {
  printsToStdio() {
    return false;
  }

  onTestBegin(test, result) {
    keepId(result);
  }

  onStepBegin(test, result, step) {
    keepId(step);
  }
};
