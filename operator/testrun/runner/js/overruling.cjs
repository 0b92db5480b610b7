// Comes before the user's reporters, to notice one that fails a run which has failed already. If the failed tests
// are quarantined, nothing else would show that. Playwright stores what a reporter returns in the object they share.
const overruled = new WeakSet();

module.exports = class {
  static wasOverruled = result => overruled.has(result);

  printsToStdio() {
    return false;
  }

  onEnd(result) {
    let { status } = result;
    if (status !== 'failed') return;
    Object.defineProperty(result, 'status', {
      enumerable: true,
      get: () => status,
      set: value => {
        status = value;
        overruled.add(result);
      },
    });
  }
};
