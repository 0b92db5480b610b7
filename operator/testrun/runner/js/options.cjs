// The run's session and viewport, as options of a browser context. py/options.py does the same for Python.
const fs = require('fs');
const { coreFolder, record } = require('./patching.cjs');
const { preload, viewport } = require('./settings.json');

const session = process.env.TESTRUN_STORAGE_STATE;

function device() {
  if (viewport.size) return { viewport: viewport.size, deviceScaleFactor: 1, isMobile: false, hasTouch: false };
  const { devices } = require(coreFolder());
  const name = Object.keys(devices).find(each => each.toLowerCase() === viewport.device);
  if (!name) {
    if (preload) record({ type: 'problem', message: viewport.unknown }); // or it would pass for a failed test
    throw new Error(viewport.unknown);
  }
  const { defaultBrowserType, ...emulation } = devices[name];
  return emulation;
}

function withViewport(options) {
  if (!viewport) return options;
  const emulation = device();
  const adapted = { ...options, screen: emulation.viewport };
  if (/Mobile|Android/.test(adapted.userAgent)) delete adapted.userAgent;
  return { ...adapted, ...emulation };
}

// A path, which Playwright reads for each context, so a renewed token is picked up.
const withSession = options => (session && !options?.storageState ? { ...options, storageState: session } : options);

const stateOf = use => use?.storageState ?? use?.contextOptions?.storageState;
const isSignedOut = state => !!state && typeof state === 'object' && !state.cookies?.length && !state.origins?.length;

// The `use` of a config, or of a project together with its config's.
function adaptUse(use, inherited) {
  const adapted = { ...withViewport(use) };
  if (viewport) {
    // Early versions take `screen` only from here.
    adapted.contextOptions = withViewport(use?.contextOptions ?? inherited?.contextOptions);
  }
  if (session) {
    const state = stateOf(use) ?? stateOf(inherited);
    adapted.storageState = isSignedOut(state) ? state : session;
  }
  return adapted;
}

// A persistent context takes no storage state.
async function signIn(context) {
  if (!session) return;
  const { cookies = [], origins = [] } = JSON.parse(fs.readFileSync(session, 'utf8'));
  await context.addCookies(cookies);
  for (const { origin, localStorage: items } of origins) {
    const page = await context.newPage();
    await page.route('**/*', route => route.fulfill({ contentType: 'text/html', body: '' }));
    await page.goto(origin);
    await page.evaluate(items => items.forEach(({ name, value }) => localStorage.setItem(name, value)), items);
    await page.close();
  }
}

module.exports = { adaptUse, signIn, withSession, withViewport };
