"""The twin of script.mjs, half in the sync API and half in the async one."""

import asyncio
import os

from playwright.async_api import async_playwright
from playwright.sync_api import sync_playwright

BASE_URL = os.environ["BASE_URL"]
VISIT = """name => fetch(
  `/200/${name}/${screen.width}/${localStorage.length > 0}`, { method: 'POST' }
).then(response => response.text())"""
PAY_AND_LEAVE = "next => void fetch('/200/left/paid').then(answer => answer.json()).then(() => location.assign(next))"


def browse(page):
    page.goto(BASE_URL)
    page.evaluate(VISIT, "page")
    signed_out = page.context.browser.new_page(storage_state={"cookies": [], "origins": []})
    signed_out.goto(BASE_URL)
    signed_out.evaluate(VISIT, "own")
    signed_out.close()
    page.route("**/fulfilled", lambda route: route.fulfill(json={}))
    page.evaluate("fetch('/200/fulfilled', { method: 'POST' }).then(() => console.error('Oops'))")
    assert page.request.post(f"{BASE_URL}/200/direct").ok
    for number in range(5):
        page.evaluate(PAY_AND_LEAVE, f"/page-{number}")
        page.wait_for_url(f"**/page-{number}")
    with page.expect_response("**/confirmed"):
        page.evaluate("void fetch('/202/slow/confirmed', { method: 'POST' }).then(response => response.text())")


async def persist():
    async with async_playwright() as playwright:
        context = await playwright.chromium.launch_persistent_context("")
        await context.pages[0].goto(BASE_URL)
        await context.pages[0].evaluate(VISIT, "persistent")
        await context.close()


if __name__ == "__main__":
    with sync_playwright() as playwright:
        browser = playwright.chromium.launch()
        browse(browser.new_context(viewport={"width": 900, "height": 600}).new_page())
        browser.close()
    asyncio.run(persist())
