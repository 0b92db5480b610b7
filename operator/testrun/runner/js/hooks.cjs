// Reaches every browser context of this process. The wrapper config loads it, or else NODE_OPTIONS does.
const options = require('./options.cjs');
const { whenLoaded, wrap } = require('./patching.cjs');
const { evidence, preload, viewport } = require('./settings.json');

let watching;

// Under a config, `adaptUse` has set the defaults, and a test's own options win.
function adapt(browserType, given) {
  const adapted = preload ? options.withViewport(given) : given;
  return viewport && browserType.name() === 'firefox' ? { ...adapted, isMobile: false } : adapted;
}

const signedIn = given => (preload ? options.withSession(given) : given);

function hookBrowser(browser) {
  // `newPage` calls this too.
  wrap(browser, 'newContext', {
    before: (self, args) => void (args[0] = signedIn(adapt(self.browserType(), args[0]))),
    after: watching?.watch,
  });
  watching?.settleBeforeClose(browser);
  browser.contexts().forEach(context => watching?.watch(context));
}

whenLoaded('playwright-core/index.js', ({ chromium, request }) => {
  watching = evidence ? require('./watching.cjs') : undefined;
  for (const name of ['launch', 'connect', 'connectOverCDP']) wrap(chromium, name, { after: hookBrowser });
  wrap(chromium, 'launchPersistentContext', {
    before: (self, args) => void (args[1] = adapt(self, args[1])),
    after: async context => {
      if (preload) await options.signIn(context);
      watching?.watch(context);
      if (context.browser()) hookBrowser(context.browser());
    },
  });
  wrap(request, 'newContext', {
    before: (self, args) => void (args[0] = signedIn(args[0])),
    after: watching?.watchClient,
  });
});

module.exports = { adaptUse: options.adaptUse };
