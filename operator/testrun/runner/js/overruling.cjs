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
    // A reporter that hands back the very object that it got has no opinion. Awaiting its answer looks for `then`.
    let isHandedBack = false;
    Object.defineProperty(result, 'then', { get: () => void (isHandedBack = true) });
    Object.defineProperty(result, 'status', {
      enumerable: true,
      get: () => status,
      set: value => {
        status = value;
        if (!isHandedBack) overruled.add(result);
        isHandedBack = false;
      },
    });
  }
};
