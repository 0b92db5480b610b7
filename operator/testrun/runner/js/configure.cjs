// Turns the user's config into the one that runs in the pod. Playwright's workers load it too.
const fs = require('fs');
const path = require('path');
const { record } = require('./records.cjs');
const settings = require('./settings.json');

// The session, the viewport and evidence.
const hooks = process.env.TESTRUN_HOOKS && require(process.env.TESTRUN_HOOKS);

const asList = value => (value === undefined ? [] : [value].flat());

// Playwright takes only regular expressions, but asks nothing of them beyond `test`.
const pattern = test => Object.defineProperty(/(?!)/, 'test', { value: test });

// Playwright would take a percentage of the node's CPUs. Anything malformed is left for it to refuse.
function workerCount(workers) {
  const match = typeof workers === 'string' && /^(\d+)(\.\d+)?(%?)$/.exec(workers);
  if (!match) return workers;
  return match[3] ? Math.max(1, Math.floor((settings.cpus * match[1]) / 100)) : Number(match[1]);
}

function theirReporters(config) {
  if (settings.reporter) {
    // On the command line a path starts at the working directory; in a config, at the config.
    return settings.reporter.split(',').map(id => [/[./]/.test(id) && fs.existsSync(id) ? path.resolve(id) : id]);
  }
  const reporter = config.reporter ?? 'list';
  return typeof reporter === 'string' ? [[reporter]] : reporter;
}

function reporters(config) {
  // This variable would redirect our blob as well as theirs.
  const theirBlob = process.env.PLAYWRIGHT_BLOB_OUTPUT_FILE;
  delete process.env.PLAYWRIGHT_BLOB_OUTPUT_FILE;
  const theirs = theirReporters(config).map(entry =>
    theirBlob && entry[0] === 'blob' ? ['blob', { ...entry[1], outputFile: path.resolve(theirBlob) }] : entry,
  );
  const outputFile = settings.blobFile;
  return [
    // First, so that it is written even if one of theirs hangs. Early versions have no outputFile.
    ['blob', { outputFile, outputDir: path.dirname(outputFile), fileName: path.basename(outputFile) }],
    ...(theirs.some(entry => entry[0] === 'blob') ? [[require.resolve('./shared-ids.cjs')]] : []),
    ...(settings.quarantine ? [[require.resolve('./overruling.cjs')]] : []),
    ...theirs,
    // Last, because one of theirs may overrule the status.
    [require.resolve('./reporter.cjs'), { hasSetup: hasSetup(config), ordered: isOrdered(config) }],
  ];
}

// Playwright promises alphabetical order to a suite that turns parallelism off, and some count on it.
function isOrdered(config) {
  const isParallel = [config, ...asList(config.projects)].some(part => part?.fullyParallel);
  return !isParallel && Number(settings.theirWorkers ?? config.workers) === 1;
}

function hasSetup(config) {
  const webServers = [config, ...asList(config.projects)].flatMap(part => asList(part?.webServer));
  return [...asList(config.globalSetup), ...asList(config.globalTeardown), ...webServers].some(Boolean);
}

// Reporters hear of a failed globalSetup and of a spec that does not load in the same way. Playwright looks for
// specs only after the setup, so this pattern, which ignores no file, notes which of the two is under way.
let loading = false;
const loadingProbe = pattern(() => {
  if (!loading) record({ type: 'loading' });
  loading = true;
  return false;
});

// What applies alike to the config and to each project, since a project's value hides the config's.
function adapt(part, inheritedUse) {
  const adapted = { ...part };
  if (settings.baseURL) adapted.use = { ...part.use, baseURL: settings.baseURL };
  if (hooks) adapted.use = hooks.adaptUse(adapted.use, inheritedUse);
  if (part.workers !== undefined) adapted.workers = workerCount(part.workers);
  if (part.testIgnore !== undefined) adapted.testIgnore = [...asList(part.testIgnore), loadingProbe];
  return adapted;
}

function configure(config) {
  if (!config || typeof config !== 'object') return config; // for Playwright to refuse
  settings.failOnFlaky ||= !!config.failOnFlakyTests; // only recent versions tell reporters of it
  const result = adapt({
    ...config,
    forbidOnly: config.forbidOnly ?? settings.forbidOnly,
    reporter: reporters(config),
    shard: settings.shared ? null : config.shard,
    testIgnore: config.testIgnore ?? [],
    workers: settings.workers ?? settings.theirWorkers ?? config.workers ?? '50%',
    use: {
      ...config.use,
      trace: config.use?.trace ?? 'retain-on-failure',
      screenshot: config.use?.screenshot ?? 'only-on-failure',
    },
  });
  if (Array.isArray(config.projects)) result.projects = config.projects.map(project => adapt(project, config.use));
  return result;
}

module.exports = exported => {
  const config = exported && typeof exported === 'object' && 'default' in exported ? exported.default : exported;
  return typeof config?.then === 'function' ? config.then(configure) : configure(config);
};
