"""What a round does to the operator and to what it depends on."""

import threading
import time
from collections.abc import Callable
from contextlib import contextmanager
from dataclasses import dataclass, replace
from functools import partial

from tests.chaos.cases import KINDS, Case
from tests.chaos.stage import hack
from tests.cluster.harness import until

_TRAP_SECONDS = 90


@dataclass(frozen=True)
class Fault:
    name: str
    sort: str
    strike: Callable  # takes the round, and seconds that are seeded, between 0 and 3
    bait: dict | None = None  # what one of the cases beside it must be like, for its call to be made
    stores: str | None = None  # the only ones with which it is possible

    def baited(self, case: Case) -> Case:
        return replace(case, **{"mishap": None, "cloned": False} | self.bait) if self.bait else case


def _recover(round_, container, killed_at):
    """A new operator has acted once a TestRun that came after the kill has a status."""
    if container == "operator":
        probe = round_.shared.run(name=f"probe-{len(round_.takeovers)}", cancel=True)
        until(lambda: probe.status, 150, "a new operator acts")
        round_.takeovers.append(time.monotonic() - killed_at)
    round_.stage.wait_until_whole()


def _kill_now(container, round_, delay):
    time.sleep(delay)
    _recover(round_, container, round_.stage.kill(container))


def _kill_after(container, host, match, round_, _):
    moments, sprung = [], threading.Event()

    def kill(pod=None):
        sprung.set()
        moments.append(round_.stage.kill(container, pod))

    with (round_.github.faults if host == "github" else round_.stage.proxy).after(match, kill):
        deadline = time.monotonic() + _TRAP_SECONDS
        while not (sprung.wait(0.5) or round_.giving_up.is_set() or time.monotonic() > deadline):
            pass
    if not sprung.is_set():
        return "its call was not made"
    _recover(round_, container, until(lambda: moments)[0])
    return None


def _lasting(seconds, state):
    def strike(round_, delay):
        time.sleep(delay)
        with state(round_.stage):
            time.sleep(seconds)

    return strike


def _restart_api_server(_, delay):
    time.sleep(delay)
    hack("restart-api")


@contextmanager
def github_failing(github, _):
    github.faults.start_outage()
    try:
        yield
    finally:
        github.faults.end_outage()


@contextmanager
def github_limiting(github, seconds):
    github.faults.rate_limit("secondary", seconds)
    yield


def _kill(name, match, container="operator", host="kubernetes", **bait):
    sort = "kill-at-github" if host == "github" else "kill"
    return Fault(f"kill-after-{name}", sort, partial(_kill_after, container, host, match), {"delay": 1} | bait)


_STATUS = r"^PATCH \S+/testruns/\S+/status "
_PUSHED = {"deliveries": 1, "kind": KINDS["failing"]}
FAULTS = {
    fault.name: fault
    for fault in (
        Fault("kill-operator", "kill", partial(_kill_now, "operator")),
        Fault("kill-sidecar", "kill", partial(_kill_now, "webhook")),
        _kill("testrun", r"^POST \S+/testruns ", "webhook", deliveries=1),
        _kill("first-status", _STATUS + '(?!.*/status/phase).*"Pending"', deliveries=1),
        _kill("secret", r"^POST \S+/secrets "),
        _kill("job", r"^POST \S+/jobs "),
        _kill("verdict", _STATUS + '.*"value": ?"Running".*"phase": ?"(Passed|Failed)"', **_PUSHED),
        _kill("job-deletion", r"^DELETE \S+/jobs/", kind=KINDS["cancelled-waiting"]),
        _kill("secret-deletion", r"^DELETE \S+/secrets/"),
        _kill("token", "POST .*/access_tokens", host="github", cloned=True, **_PUSHED),
        _kill("check", "POST .*/check-runs", host="github", **_PUSHED),
        _kill("conclusion", "check-runs.*annotation_level", host="github", **_PUSHED),
        Fault("api-server-restart", "api", _restart_api_server),
        Fault("stalled-watches", "watch", _lasting(8, lambda stage: stage.proxy.watches_stalled(expire=False))),
        Fault("expired-watches", "watch", _lasting(8, lambda stage: stage.proxy.watches_stalled(expire=True))),
        Fault("volume-nearly-full", "volume", _lasting(8, lambda stage: stage.volume_full(100)), stores="sqlite"),
        Fault("volume-full", "volume", _lasting(8, lambda stage: stage.volume_full(0)), stores="sqlite"),
        # For longer than a runner has to first reach the operator.
        Fault("database-away", "database", _lasting(35, lambda stage: stage.postgres.away()), stores="postgres"),
        Fault("store-away", "store", _lasting(5, lambda stage: stage.s3.away()), stores="postgres"),
    )
}
# These go on beside the others.
GITHUB_FAULTS = {"github-failing": github_failing, "github-limiting": github_limiting}
