// Passes on what a browser context does. What it means is decided in sightings.py. py/watching.py is its twin.
const { record, whenLoaded, wrap } = require('./patching.cjs');
const { evidence } = require('./settings.json');

const bodies = evidence.bodies.map(rule => ({ method: rule.method, path: new RegExp(rule.path) }));
const watched = new WeakSet();
const mocked = new WeakSet();
const began = new WeakMap();
const reads = new Set();

let runner; // may still be loading
whenLoaded('playwright/lib/index.js', exported => (runner = exported));

function testId() {
  try {
    return process.env.TESTRUN_TEST || runner?.test.info().testId || null;
  } catch {
    return null; // `info` throws between tests
  }
}

const see = (kind, fields) => record({ type: 'seen', test: testId(), kind, ...fields });
// Keeps a call of ours out of the test's steps and its trace.
const unlisted = (object, call) => object._wrapApiCall(call, { internal: true });
const clip = text => String(text).slice(0, evidence.maxTextChars);
// Date may be under a fake clock, and is too coarse to order two requests.
const epoch = Date.now() / 1e3 - Number(process.hrtime.bigint()) / 1e9;
const { bigint: nanoseconds } = process.hrtime;
const now = () => epoch + Number(nanoseconds()) / 1e9;
const isHttp = request => request.url().startsWith('http');

const describe = request => ({
  method: request.method(),
  url: clip(request.url()),
  resource: request.resourceType(),
  time: began.get(request) ?? now(),
  via: mocked.has(request) ? 'route' : undefined,
});

function needsBody({ method, url, via }, response) {
  if (via || Number(response.headers()['content-length']) > evidence.maxBodyBytes) return false;
  return bodies.some(rule => (rule.method || method) === method.toUpperCase() && rule.path.test(new URL(url).pathname));
}

function onResponse(response) {
  if (!isHttp(response)) return;
  const fields = { ...describe(response.request()), status: response.status() };
  if (response.fromServiceWorker()) fields.via ??= 'worker';
  if (!bodies.length || !needsBody(fields, response)) return see('response', fields);
  const read = {
    finish: body => {
      if (!reads.delete(read)) return;
      see('response', { ...fields, body: body?.length <= evidence.maxBodyBytes ? body.toString() : undefined });
    },
  };
  reads.add(read);
  read.done = unlisted(response, () => response.body()).then(read.finish, () => read.finish());
}

const giveUp = pending => pending.forEach(read => read.finish());
process.on('exit', () => giveUp([...reads]));

// A body is gone once its page has closed.
function settle() {
  if (!reads.size) return undefined;
  const pending = [...reads];
  return new Promise(resolve => {
    const timer = setTimeout(resolve, evidence.patienceSeconds * 1000);
    Promise.all(pending.map(read => read.done)).then(() => resolve(clearTimeout(timer)));
  }).then(() => giveUp(pending));
}

const settleBeforeClose = object => wrap(object, 'close', { before: settle });

// No event tells of a route, and a handler of ours would turn the browser's cache off. HAR replay comes this way too.
function watchRoutes(target) {
  const onRoute = target._onRoute;
  target._onRoute = function (route) {
    for (const name of ['fulfill', 'abort']) wrap(route, name, { before: self => void mocked.add(self.request()) });
    return onRoute.call(this, route);
  };
}

// Chromium drops bodies when a page navigates, as it often does right after the call that matters.
async function keepBodies(page) {
  const session = await page.context().newCDPSession(page);
  await session.send('Network.configureDurableMessages', { maxTotalBufferSize: evidence.keptBytes });
}

function watchPage(page) {
  if (bodies.length) unlisted(page, () => keepBodies(page)).catch(() => {}); // other browsers refuse
  watchRoutes(page);
  settleBeforeClose(page);
}

// These satisfy no rule, but may be why a user expects one to be satisfied.
function watchClient(client) {
  wrap(client, 'fetch', {
    after: (response, [target, options]) => {
      const method = (options?.method ?? target.method?.() ?? 'GET').toUpperCase();
      see('response', { method, url: clip(response.url()), resource: 'fetch', status: response.status(), via: 'api' });
    },
  });
}

function watch(context) {
  if (watched.has(context)) return;
  watched.add(context);
  see('context');
  watchRoutes(context);
  watchClient(context.request);
  settleBeforeClose(context);
  context.pages().forEach(watchPage);
  context.on('page', watchPage);
  context.on('request', request => began.set(request, now()));
  context.on('response', onResponse);
  context.on('requestfailed', request => {
    if (isHttp(request)) see('failure', { ...describe(request), text: request.failure()?.errorText ?? '' });
  });
  context.on('console', message => {
    if (message.type() !== 'error') return;
    see('console', { text: clip(message.text()), url: clip(message.location().url), native: !message.args().length });
  });
  context.on('weberror', webError => {
    const { name, message } = webError.error();
    see('pageError', { text: clip([name, message].filter(Boolean).join(': ')) });
  });
}

module.exports = { settleBeforeClose, watch, watchClient };
