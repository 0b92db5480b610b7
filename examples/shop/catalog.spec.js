const { test, expect } = require('@playwright/test');

test.beforeEach(({ page }) => page.goto('/'));

test('lists every product', async ({ page }) => {
  await expect(page.getByRole('listitem')).toHaveCount(4);
});

test('search narrows the list', async ({ page }) => {
  await page.getByLabel('Search').fill('green');
  await expect(page.getByRole('listitem')).toHaveText([/Green tea/]);
});
