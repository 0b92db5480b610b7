// Does what `playwright merge-reports` would, while Playwright is still loaded. merge.py decides whether to use it.
const { awaitAnswer, record } = require('./records.cjs');

const PATIENCE_MS = 10_000;
const { setTimeout, clearTimeout } = globalThis; // before a spec can replace them

// Neither function is public. If one has moved, the runner starts the command as usual.
function loaded(name) {
  const modules = Object.values(require.cache).filter(each => /node_modules.playwright.lib./.test(each.id));
  const holders = modules.flatMap(({ exports }) => [exports, exports?.merge, exports?.configLoader]);
  return holders.find(holder => typeof holder?.[name] === 'function')?.[name];
}

// Returns the variables that it replaced.
function swapVariables(prefixes, variables) {
  const before = Object.entries(process.env).filter(([name]) => prefixes.some(prefix => name.startsWith(prefix)));
  for (const [name] of before) delete process.env[name];
  Object.assign(process.env, variables);
  return Object.fromEntries(before);
}

// Whatever goes wrong here must not change how Playwright ends.
async function succeeds(work) {
  let giveUp;
  const gaveUp = new Promise(resolve => (giveUp = () => resolve(false)));
  process.on('uncaughtException', giveUp);
  const timer = setTimeout(giveUp, PATIENCE_MS);
  const outcome = await Promise.race([gaveUp, work().then(status => status !== 'failed', () => false)]);
  clearTimeout(timer);
  process.off('uncaughtException', giveUp);
  return outcome;
}

module.exports = async () => {
  const [loadConfig, merge] = ['loadEmptyConfigForMergeReports', 'createMergedReport'].map(loaded);
  if (!loadConfig || !merge) return;
  record({ type: 'exiting' });
  const { folder, reporters, cwd, prefixes, variables } = awaitAnswer('draft.json');
  if (!folder || cwd !== process.cwd()) return;
  const theirs = swapVariables(prefixes, variables);
  if (await succeeds(async () => merge(await loadConfig(), folder, reporters.map(name => [name])))) {
    record({ type: 'drafted' });
  }
  swapVariables(prefixes, theirs);
};
