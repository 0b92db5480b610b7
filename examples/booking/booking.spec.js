const { test, expect } = require('@playwright/test');

test.beforeEach(({ page }) => page.goto('/'));

test('shows who is signed in', async ({ page }) => {
  const menu = page.getByRole('button', { name: 'Menu' });
  if (await menu.isVisible()) await menu.click();
  await expect(page.getByText(/Signed in as \S+@\S+/)).toBeVisible();
});

test('books a room and confirms it', async ({ page }) => {
  await page.getByLabel('Room').selectOption('Garden');
  await page.getByLabel('Nights').fill('3');
  await page.getByLabel('Note').fill(process.env.TESTRUN_ID ?? 'test'); // by which cleanup.js finds the booking
  await page.getByRole('button', { name: 'Book' }).click();
  await expect(page.getByRole('status')).toHaveText('Garden, 3 nights: €270');
  await page.getByRole('button', { name: 'Confirm' }).click();
  await expect(page.getByRole('status')).toHaveText(/Booking \d+ is confirmed/);
});
