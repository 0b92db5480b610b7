import fs from 'fs';
import { test } from '@playwright/test';

const post = (page, url) =>
  page.evaluate(url => fetch(url, { method: 'POST' }).then(response => response.text(), String), url);

test('books', async ({ page }) => {
  await page.goto('/');
  await post(page, '/201/fixture?key=in-a-query');
  await post(page, '/401/expected');
  await page.route('**/continued', route => route.continue());
  await post(page, '/200/continued');
  await post(page, await page.evaluate(() => `/200/page/${screen.width}/${document.cookie !== ''}`));
  for (let round = 0; round < 5; round++) {
    await page.evaluate(next => {
      fetch('/200/left/paid').then(response => response.json()).then(() => location.assign(next));
    }, `/page-${round}`);
    await page.waitForURL(`/page-${round}`);
  }
  // The test ends before this body has arrived.
  await Promise.all([
    page.waitForResponse('**/confirmed'),
    page.evaluate(() => void fetch('/202/slow/confirmed', { method: 'POST' }).then(response => response.text())),
  ]);
});

test('opens contexts of its own', async ({ browser, playwright }) => {
  const context = await browser.newContext();
  const opener = await context.newPage();
  await opener.goto('/');
  const [popup] = await Promise.all([opener.waitForEvent('popup'), opener.evaluate(() => void open('/200/popup'))]);
  await popup.waitForLoadState();
  await context.close();

  const page = await browser.newPage();
  await page.goto('/200/page');
  await page.close();

  const persistent = await playwright.chromium.launchPersistentContext('');
  await persistent.pages()[0].goto('/200/persistent');
  await persistent.close();
});

test('only pretends', async ({ page, request, baseURL }, { outputDir }) => {
  await page.goto('/');
  await page.route('**/fulfilled', route => route.fulfill({ json: {} }));
  await page.route('**/broken', route => route.fulfill({ status: 500 }));
  await page.route('**/blocked', route => route.abort());
  const entry = {
    request: { method: 'POST', url: `${baseURL}/200/replayed`, headers: [] },
    response: { status: 200, headers: [], content: { text: '{}' } },
  };
  fs.mkdirSync(outputDir, { recursive: true });
  fs.writeFileSync(`${outputDir}/a.har`, JSON.stringify({ log: { entries: [entry] } }));
  await page.context().routeFromHAR(`${outputDir}/a.har`, { url: '**/replayed' });
  for (const name of ['fulfilled', 'broken', 'blocked', 'replayed']) await post(page, `/200/${name}`);
  await request.post('/200/direct');
});

test('meets errors', async ({ page }, { retry }) => {
  await page.goto('/');
  if (!retry) {
    await post(page, '/200/first-attempt');
    await post(page, '/503/first-attempt');
    throw new Error('This attempt must not count');
  }
  for (const url of ['/500/bookings/7/confirm', '/404/analytics', '/drop']) await post(page, url);
  await post(page, `/200/state/${process.env.CANARY}`);
  await page.evaluate(canary => {
    console.error(`A | B <b>${canary}</b> at https://shop.test/pay?key=in-a-query`);
    console.error('ResizeObserver loop completed');
    setTimeout(() => null.total);
  }, process.env.CANARY);
  await page.waitForFunction(() => new Promise(done => setTimeout(done, 0, true)));
  // One is cancelled by a navigation, and one by closing.
  for (const next of ['/next', null]) {
    await Promise.all([page.waitForRequest('**/hang'), page.evaluate(() => void fetch('/hang').catch(() => {}))]);
    if (next) await page.goto(next);
  }
});
