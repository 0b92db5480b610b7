import assert from 'assert';
import { chromium } from '@playwright/test';

const baseURL = process.env.BASE_URL;

async function visit(page, name) {
  await page.goto('/');
  const seen = await page.evaluate(() => [screen.width, localStorage.length > 0]);
  const url = `/200/${name}/${seen.join('/')}`;
  await page.evaluate(url => fetch(url, { method: 'POST' }).then(response => response.text()), url);
}

const browser = await chromium.launch();
const page = await browser.newPage({ baseURL, viewport: { width: 900, height: 600 } });
await visit(page, 'page');
await visit(await browser.newPage({ baseURL, storageState: { cookies: [], origins: [] } }), 'own');
await page.route('**/fulfilled', route => route.fulfill({ json: {} }));
await page.evaluate(() => fetch('/200/fulfilled', { method: 'POST' }).then(() => console.error('Oops')));
assert.ok((await page.request.post('/200/direct')).ok());
await Promise.all([
  page.waitForResponse('**/confirmed'),
  page.evaluate(() => void fetch('/202/slow/confirmed', { method: 'POST' }).then(response => response.text())),
]);
await browser.close();

const persistent = await chromium.launchPersistentContext('', { baseURL });
await visit(persistent.pages()[0], 'persistent');
await persistent.close();
