const { defineConfig } = require('@playwright/test');

// The TestRun supplies the address, the signed-in user and the viewports.
module.exports = defineConfig({
  use: { trace: 'retain-on-failure', screenshot: 'only-on-failure' },
});
