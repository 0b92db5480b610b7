from tests.runner.harness import IMPORT, Runner
from tests.runner.recorder import Recorder
from tests.runner.test_stopping import is_gone

# Playwright gives it a process group of its own, and is no longer there to end it.
SERVER = """
    for (const signal of ['SIGINT', 'SIGTERM', 'SIGHUP']) process.on(signal, () => {});
    require('fs').writeFileSync(process.env.OUT + '/pid', String(process.pid));
    require('http').createServer().listen(0, '127.0.0.1', () => console.log('ready'));"""


def test_a_web_server_does_not_outlive_a_killed_playwright(runner: Runner, operator: Recorder) -> None:
    runner.suite(
        {
            "server.js": SERVER,
            "playwright.config.js": "exports.webServer = { command: 'node server.js', wait: { stdout: /ready/ } };",
            "a.spec.js": IMPORT + "test('kills', () => { process.kill(process.ppid, 'SIGKILL'); });",
        }
    )
    runner.run()
    assert "signal 9" in operator.problem.message
    assert is_gone(runner)
