# Runs as it is. Spec files with no package.json get the Playwright that matches the image.
apiVersion: v1
kind: ConfigMap
metadata:
  name: hello
data:
  hello.spec.js: |
    const { test, expect } = require('@playwright/test');

    test('the browser runs scripts', async ({ page }) => {
      await page.setContent(`<button onclick="this.textContent = 'Hello'">Greet</button>`);
      await page.getByRole('button').click();
      await expect(page.getByRole('button')).toHaveText('Hello');
    });
---
apiVersion: testrun.dev/v1alpha1
kind: TestRun
metadata:
  name: hello
spec:
  source:
    configMap:
      name: hello
