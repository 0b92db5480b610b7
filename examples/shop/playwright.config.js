const { defineConfig, devices } = require('@playwright/test');

const baseURL = 'http://127.0.0.1:3000';

module.exports = defineConfig({
  use: { baseURL, trace: 'retain-on-failure', screenshot: 'only-on-failure' },
  projects: [{ name: 'chromium', use: devices['Desktop Chrome'] }],
  webServer: { command: 'node server.js', url: baseURL },
});
