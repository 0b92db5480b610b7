const { test, expect } = require('@playwright/test');

test.beforeEach(({ page }) => page.goto('/'));

test('adds up the prices', async ({ page }) => {
  await page.getByRole('button', { name: 'Add Teapot' }).click();
  await page.getByRole('button', { name: 'Add Mug' }).click();
  await expect(page.getByTestId('total')).toHaveText('Total: €33');
});

test('placing an order empties the cart', async ({ page }) => {
  await page.getByRole('button', { name: 'Add Green tea' }).click();
  await page.getByRole('button', { name: 'Place order' }).click();
  await expect(page.getByRole('status')).toHaveText(/Order \d+ is on its way/);
  await expect(page.getByRole('button', { name: 'Place order' })).toBeDisabled();
});
