"""A suite that runs for as long as a test needs it to."""

from tests.cluster.suites import sleep, spec

_WAIT = f"while (!require('fs').existsSync('/tmp/go')) {{ {sleep(0.2)} }}"
HELD = {"held.spec.js": spec(first="console.log('early');", held=_WAIT)}


def let_go(run):
    run.namespace.kubectl("exec", run.pods[0]["metadata"]["name"], "--", "touch", "/tmp/go")
