module.exports = {
  fullyParallel: true,
  retries: 1,
  use: { viewport: { width: 900, height: 600 }, trace: 'off', screenshot: 'off' },
};
