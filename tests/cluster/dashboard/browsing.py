"""Runs in a pod, as a suite of pytest-playwright. See ../test_dashboard.py."""

import os
import re

import pytest
from playwright.sync_api import expect

SITE = "http://dashboard.localhost"  # a secure context, as the trace viewer's service worker needs
NAMESPACE = os.environ["NAMESPACE"]

expect.set_options(timeout=60_000)


@pytest.fixture(scope="session")
def browser_type_launch_args(browser_type_launch_args):
    rules = f"MAP dashboard.localhost {os.environ['DASHBOARD']}, MAP *.reports.localhost {os.environ['REPORTS']}"
    return browser_type_launch_args | {"args": [f"--host-resolver-rules={rules}"]}


def sign_in_at(page, path):
    page.goto(SITE + path)
    page.get_by_label("Token").fill(os.environ["TOKEN"])
    page.keyboard.press("Enter")
    expect(page).to_have_url(SITE + path)


def opened_by(link):
    with link.page.context.expect_page() as opening:
        link.click()
    expect(opening.value).to_have_url(re.compile(r"http://[0-9a-f-]+\.reports\.localhost/"))
    return opening.value


def test_a_page_updates_without_losing_its_place(page):
    sign_in_at(page, f"/runs/{NAMESPACE}/waiting")
    page.set_viewport_size({"width": 390, "height": 300})
    details = page.locator("summary", has_text="Details")
    details.press("Enter")
    page.get_by_text("kubectl -n").scroll_into_view_if_needed()

    other = page.context.new_page()
    other.goto(page.url)
    other.get_by_role("button", name="Cancel").click()
    expect(page).to_have_title(re.compile("Cancelled"))
    expect(details).to_be_focused()
    expect(page.get_by_text("kubectl -n")).to_be_visible()
    assert page.evaluate("scrollY") > 0

    other.goto(f"{SITE}/?phase=Pending")
    other.get_by_label("Branch").fill("half-typ")
    page.get_by_role("button", name="Re-run all").click()
    expect(page).to_have_title(re.compile("Pending"))
    expect(other.get_by_role("link", name=page.get_by_role("heading", level=1).inner_text())).to_be_visible()
    expect(other.get_by_label("Branch")).to_have_value("half-typ")


def test_a_failure_leads_to_its_trace(page):
    complaints = []
    page.on("pageerror", lambda error: complaints.append(error))
    page.on("console", lambda message: "Content Security Policy" in message.text and complaints.append(message))
    sign_in_at(page, "/")
    page.get_by_role("link", name="shop", exact=True).click()
    failure = page.get_by_role("article")
    expect(failure).to_contain_text('Expected: "Total: €30"')
    expect(failure).to_contain_text("New failure")
    expect(page.get_by_role("link", name="HTML report")).to_be_visible()
    failure.get_by_alt_text("Screenshot").scroll_into_view_if_needed()
    expect(failure.get_by_alt_text("Screenshot")).to_have_js_property("naturalWidth", 1280)

    viewer = opened_by(failure.get_by_role("link", name="Open trace"))
    expect(viewer.get_by_text("Add Teapot").first).to_be_visible()
    snapshot = viewer.locator("iframe.snapshot-visible").content_frame
    expect(snapshot.get_by_test_id("total")).to_have_text("Total: €33")
    viewer.close()

    report = opened_by(page.get_by_role("link", name="HTML report"))
    expect(report.get_by_text("adds up the prices")).to_be_visible()
    page.get_by_role("link", name="Logs").click()
    expect(page.get_by_role("main")).to_contain_text("Running 4 tests")
    assert complaints == []

    page.goto(f"{SITE}/?namespace=kube-system")
    expect(page.get_by_role("heading", level=1)).to_have_text("You do not have access")
    page.get_by_role("button", name="Sign out").click()
    page.goto(SITE)
    expect(page.get_by_label("Token")).to_be_visible()
