"""Runs whose outcome is known. Each test prints a secret, and tells the round's witness when it has come to its end."""

import random
from dataclasses import dataclass, field

from tests.cluster.suites import HANG, IMPORTS, NEVER_SCHEDULED, runner

MISHAPS = ("evict", "kill-runner", "delete-job", "delete-run", "delete-namespace")
SAYS = "the secret of"

_HEAD = f"""{IMPORTS}import net from 'node:net';
const {{ CANARY, CASE, WITNESS_HOST, WITNESS_PORT }} = process.env;
async function work(title) {{
  console.log(`{SAYS} ${{title}} is ${{CANARY}}`);
  await new Promise(done => setTimeout(done, 500));
}}
const tell = title => new Promise(done =>
  net.connect(+WITNESS_PORT, WITNESS_HOST).end(`${{CASE}} ${{title}}`).resume().on('close', done));
"""
_BODIES = {
    "passes": "await tell(title);",
    "fails": "await tell(title); expect(CANARY).toBe('another');",
    "flakes": "expect(test.info().retry).toBe(1); await tell(title);",
    "hangs": HANG,
}
_COMMAND = f'echo "{SAYS} command is $CANARY"; sleep 2; '
_TELL = """bash -c 'echo "$CASE $0" >/dev/tcp/$WITNESS_HOST/$WITNESS_PORT' """
_PASSES = {"command": f"{_COMMAND}{_TELL}command"}
_FAILS = {"command": f"{_COMMAND}{_TELL}command; exit 1"}


@dataclass(frozen=True)
class Kind:
    name: str
    weight: int
    phase: str
    reason: str
    files: dict[str, list[str]] = field(default_factory=dict)  # what each test of each file does
    spec: dict = field(default_factory=dict)

    @property
    def tests(self):
        return [f"{file}{n}" for file, bodies in self.files.items() for n in range(len(bodies))] or ["command"]

    @property
    def sources(self):
        def test(title, body):
            return f"test('{title}', async ({{}}, {{ title }}) => {{ await work(title); {_BODIES[body]} }});\n"

        return {
            f"{file}.spec.js": _HEAD + "".join(test(f"{file}{n}", body) for n, body in enumerate(bodies))
            for file, bodies in self.files.items()
        }


_PASSED, _FAILED = ("Passed", "TestsPassed"), ("Failed", "TestsFailed")
_TWO = ["passes", "passes"]
_GREEDY = {
    "command": f"{_COMMAND}head -c 300m /dev/zero | tail >/dev/null; exit 1",
    "podTemplate": runner(resources={"limits": {"memory": "128Mi"}}),
}
# The failure comes last, so that a verdict which does not wait for it would be a pass.
KINDS = {
    kind.name: kind
    for kind in (
        Kind("passing", 3, *_PASSED, {"a": _TWO}),
        Kind("failing", 2, *_FAILED, {"a": ["passes", "fails"]}),
        Kind("flaky", 1, *_PASSED, {"a": ["passes", "flakes"]}, {"args": ["--retries=1"]}),
        Kind("sharded", 1, *_PASSED, {"a": _TWO, "b": _TWO}, {"shards": 2}),
        Kind("sharded-failing", 1, *_FAILED, {"a": ["passes"], "b": [*_TWO, "fails"]}, {"shards": 2}),
        Kind("cancelled", 1, "Cancelled", "Cancelled", {"a": ["passes", "hangs"]}),
        Kind("cancelled-waiting", 1, "Cancelled", "Cancelled", spec={"command": "false", **NEVER_SCHEDULED}),
        Kind("command", 3, *_PASSED, spec=_PASSES),
        Kind("command-failing", 3, *_FAILED, spec=_FAILS),
        Kind("cleaned-up", 2, *_FAILED, spec=_FAILS | {"cleanup": f"{_TELL}cleanup"}),
        Kind("queued", 2, *_PASSED, spec=_PASSES | {"concurrency": {"group": "one-at-a-time"}}),
        Kind("expiring", 2, *_PASSED, spec=_PASSES | {"ttl": "1s"}),
        Kind(
            "timing-out", 2, "TimedOut", "DeadlineExceeded", spec={"command": f"{_COMMAND}sleep 900", "timeout": "8s"}
        ),
        Kind("out-of-memory", 1, "Error", "OOMKilled", spec=_GREEDY),
    )
}


@dataclass(frozen=True)
class Case:
    name: str
    kind: Kind
    deliveries: int = 0  # how often its push is delivered. With none, the TestRun is applied
    cloned: bool = False
    mishap: str | None = None
    delay: float = 0  # from its first pod to its mishap or its cancellation


def draw(rng: random.Random, prefix: str, number: int) -> list[Case]:
    """From decks rather than by chance, so that even a short round has most kinds and every mishap."""
    kinds = deal(rng, [kind for kind in KINDS.values() for _ in range(kind.weight)])
    mishaps, deliveries = deal(rng, [*MISHAPS, *[None] * 7]), deal(rng, [0, 0, 0, 1, 1, 2])
    cases = []
    for index in range(number):
        kind, delivered = next(kinds), next(deliveries)
        is_plain = kind.phase in ("Passed", "Failed")
        cloned = bool(is_plain and delivered and kind.files) and rng.random() < 0.3
        mishap = next(mishaps) if is_plain else None
        cases.append(Case(f"{prefix}-{index}", kind, delivered, cloned, mishap, rng.uniform(0, 3)))
    return cases


def deal(rng, deck):
    while True:
        yield from rng.sample(deck, len(deck))
