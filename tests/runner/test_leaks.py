import shutil

import pytest

from testrun.runner.leaks import kind_of
from tests.runner.harness import IMPORT


@pytest.mark.parametrize(
    ("command", "kind"),
    [
        ("/ms-playwright/chromium-1/chrome-linux/chrome --type=gpu-process", "browser"),
        ("/usr/lib/chromium/chrome_crashpad_handler --monitor-self", "browser"),
        ("/ms-playwright/firefox-1/firefox/firefox -headless", "browser"),
        ("sh pw_run.sh --user-data-dir=/tmp/playwright_webkitdev_profile-a1", "profile"),
        ("node /app/node_modules/playwright-core/cli.js run-server", "playwright"),
        ("/site/playwright/driver/node /site/playwright/driver/package/cli.js run-server", "playwright"),
        ("node server.js --browser chrome", "other"),
        ("chromatic --watch", "other"),
    ],
)
def test_leftovers_are_told_apart(command, kind):
    assert kind_of(command.split()) == kind_of([command]) == kind


def test_what_outlives_playwright_is_named_unless_it_soon_exits_or_came_before(runner, operator):
    shutil.copy(shutil.which("sleep"), runner.folder / "chrome")
    start = "require('child_process').spawn(program, [seconds], { detached: true, stdio: 'ignore' }).unref()"
    programs = "[[process.env.OUT + '/chrome', '301'], [process.env.OUT + '/chrome', '1'], ['sleep', '302']]"
    runner.suite(
        {"a.spec.js": f"{IMPORT}test('a', () => {{ for (const [program, seconds] of {programs}) {start}; }});"}
    )
    runner.run(install="$OUT/chrome 303 &")

    assert operator.ended.status == "passed"
    named = [(each.kind, each.command) for each in operator.leftovers]
    assert named == [("browser", f"{runner.folder}/chrome 301"), ("other", "sleep 302")]
