"""Time to a verdict, against Playwright's own sharding. Sleeping tests stand in for browser time."""

import json
import os
import random
import re
import time
from dataclasses import replace
from pathlib import Path
from statistics import median

from bench import contest, packages
from bench.contest import Suite
from testrun.core import planning
from testrun.runner.protocol import Listed, Listing

ROUNDS = int(os.environ.get("ROUNDS", 3))
HEAD = "const { test } = require('@playwright/test');\n"
# With JITTER, each duration is off by up to 30%, differently for each value.
SLEEP = """module.exports = (seconds, title) => {
  const { JITTER } = process.env;
  const noise = JITTER ? require('crypto').createHash('md5').update(JITTER + title).digest()[0] / 255 : 0.5;
  return new Promise(done => setTimeout(done, 1000 * seconds * (0.7 + 0.6 * noise)));
};"""


def sleeping(title, seconds):
    return f"test('{title}', () => require('./sleep.js')({seconds}, '{title}'));\n"


def store(namespace, name, specs, settings="", *, installs=False):
    # Tracing is as in the config that `npm init playwright` writes, and the same on both sides.
    config = f"timeout: 0, reporter: [['list'], ['./marks.js']], use: {{ trace: 'on-first-retry' }}, {settings}"
    files = {"playwright.config.js": f"module.exports = {{ {config} }};", "marks.js": contest.MARKS, "sleep.js": SLEEP}
    files |= {file: HEAD + text for file, text in specs.items()} | (packages.files() if installs else {})
    namespace.create("configmaps", name, data=files)


def durations():
    """Seconds for each spec of a real suite, at one tenth; without DURATIONS, of a made-up one of the same size."""
    if file := os.environ.get("DURATIONS"):
        return [seconds / 10 for seconds in json.loads(Path(file).read_text())["seconds"]]
    rng = random.Random(1)
    return [min(20, rng.lognormvariate(0.5, 1.1)) for _ in range(104)]


def real_specs():
    return {f"{n:03}.spec.js": sleeping(f"t{n}", seconds) for n, seconds in enumerate(durations())}


def compare(namespace, title, suites):
    """Ours and the baseline in turn, once for each suite. Returns the times of each."""
    rounds = [
        [side(namespace, f"{side.__name__}-{suite.name}-{n}", suite) for side in (contest.ours, contest.baseline)]
        for n, suite in enumerate(suites)
    ]
    sides = list(zip(*rounds, strict=True))
    print(f"\n{title}; median of {len(rounds)}")
    for label, times in zip(("ours", "baseline"), sides, strict=True):
        phases = zip(contest.PHASES, zip(*(each.phases for each in times), strict=True), strict=True)
        print(f"  {label:9}", ", ".join(f"{name} {median(values):.1f}" for name, values in phases))
    for mark in ("verdict", "report", "first_failure"):
        if getattr(sides[0][0], mark):
            values = [[getattr(each, mark) for each in times] for times in sides]
            own, theirs = map(median, values)
            spread = ", ".join(f"{min(each):.1f}-{max(each):.1f}" for each in values)
            print(f"  {mark}: {own:.1f} s against {theirs:.1f} s, {theirs / own:.2f}x (ranges {spread})", flush=True)
    return sides


def with_history(namespace, title, suite):
    first = contest.ours(namespace, f"first-{suite.name}", suite)
    sides = compare(namespace, title, [suite] * ROUNDS)
    print(f"  the first run, with no history and no cache: {first.verdict:.1f} s")
    return sides


def trivial(namespace):
    store(namespace, "trivial", {"a.spec.js": "test('t', () => {});"})
    suite, rows = Suite("trivial", 1), []
    script = f"cp -L /source/* .; date +@%s%3N; {contest.INSTALLED}/.bin/playwright test; date +@%s%3N"
    for n in range(max(5, ROUNDS)):
        own, applied = contest.ours(namespace, f"ours-{n}", suite), time.time()
        bare = contest.job(namespace, f"bare-{n}", suite, script) - applied
        (log,) = contest.logs(namespace, f"batch.kubernetes.io/job-name=bare-{n}")
        began, ended = map(int, re.findall(r"^@(\d+)", log, re.MULTILINE))
        rows.append((own.verdict, bare, (ended - began) / 1000, own.loaded))
    own, bare, alone, loaded = map(median, zip(*rows, strict=True))
    print(f"\nOne trivial test; median of {len(rows)}. Playwright alone: {alone:.2f} s; ours loads at {loaded:.2f} s")
    print(f"  beyond that: {own - alone:.2f} s against {bare - alone:.2f} s, {(own - alone) / (bare - alone):.2f}x")


def adjacent(namespace):
    tests = "".join(sleeping(f"t{n}", 4.2 if n < 10 else 0.6) for n in range(40))
    store(namespace, "adjacent", {"a.spec.js": tests}, "fullyParallel: true")
    with_history(namespace, "40 tests, the ten slow ones adjacent, 4 shards", Suite("adjacent", 4))


def installing(namespace):
    store(namespace, "installing", real_specs(), installs=True)
    title = f"A real suite's durations, 8 shards, {packages.count()} packages"
    with_history(namespace, title, Suite("installing", 8, installs=True))


def installed(namespace):
    store(namespace, "installed", real_specs() | {"z.spec.js": "test('fails', () => { throw 1; });"})
    suite, perfect = Suite("installed", 8), sum(durations()) / 8
    own, _ = with_history(namespace, "A real suite's durations, 8 shards, and a last test that fails", suite)
    print(f"  test phase: {median(each.done - each.begun for each in own) / perfect:.3f}x of {perfect:.1f} s")
    off = [contest.ours(namespace, f"off-{n}", replace(suite, env={"JITTER": n})) for n in range(ROUNDS)]
    print(f"  with durations off by up to 30%: {median(each.done - each.begun for each in off) / perfect:.3f}x")


def cold(namespace):
    for n in range(ROUNDS):  # a source of its own has no history and no cache
        store(namespace, f"cold{n}", {f"{n:02}.spec.js": sleeping(f"t{n}", 1) for n in range(32)}, installs=True)
    suites = [Suite(f"cold{n}", 4, installs=True) for n in range(ROUNDS)]
    compare(namespace, "32 equal tests, 4 shards, first run, cold cache", suites)


def evicted(namespace):
    for name in ("calm", "evicted"):
        store(namespace, name, {f"{n:02}.spec.js": sleeping(f"t{n}", 1) for n in range(40)})
    calm = compare(namespace, "40 equal tests, 2 shards", [Suite("calm", 2)] * ROUNDS)
    hit = compare(namespace, "The same, one pod evicted at 80%", [Suite("evicted", 2, evict_after=16)] * ROUNDS)
    own, theirs = (median(t.verdict for t in hit[side]) - median(t.verdict for t in calm[side]) for side in (0, 1))
    print(f"  added: {own:.1f} s against {theirs:.1f} s, {own / theirs:.2f}x")


def many(namespace):
    specs = {f"{n:03}.spec.js": "for (let i = 0; i < 100; i++) test(`t${i}`, () => {});" for n in range(200)}
    store(namespace, "many", specs)
    compare(namespace, "20,000 empty tests in 200 files, 2 shards", [Suite("many", 2)] * ROUNDS)


def huge_file(namespace):
    tests = "for (let i = 0; i < 2000; i++) test(`t${i}`, () => require('./sleep.js')(i < 200 ? 0.15 : 0.01, i));"
    store(namespace, "huge", {"a.spec.js": tests}, "fullyParallel: true")
    with_history(namespace, "One parallel file of 2,000 tests, 4 shards", Suite("huge", 4))


def projects(namespace):
    specs = {f"{n:02}.spec.js": sleeping(f"t{n}", seconds / 4) for n, seconds in enumerate(durations()[:24])}
    needing = ", ".join(f"{{ name: '{name}', dependencies: ['setup'] }}" for name in "abc")
    settings = f"projects: [{{ name: 'setup', testMatch: /login.js/ }}, {needing}]"
    store(namespace, "projects", specs | {"login.js": sleeping("login", 3)}, settings)
    with_history(namespace, "3 projects and a setup project, 4 shards", Suite("projects", 4))


def planner(_):
    rng = random.Random(1)
    tests = [Listed(str(n), "", f"{n // 100}.spec.ts", n, "t", str(n), str(n)) for n in range(20_000)]
    history = {test.id: planning.Past(int(rng.lognormvariate(7, 1)), False, "") for test in tests}
    for shards in (8, 100):
        took = []
        for _ in range(5):
            began = time.perf_counter()
            list(planning.plan(Listing("", 1, "", [], workers=2), tests, history.values(), range(shards)))
            took.append(time.perf_counter() - began)
        print(f"\nPlanning 20,000 separate tests for {shards} shards: {1000 * median(took):.0f} ms")
