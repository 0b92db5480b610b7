const port = Number(process.env.PORT ?? 3000);

module.exports = {
  fullyParallel: true,
  use: { baseURL: `http://127.0.0.1:${port}`, viewport: { width: 900, height: 600 }, trace: 'off' },
  webServer: { command: 'node app.cjs', port },
};
