"""The same contest for pytest, and for a real repository in real browsers. Both time only the verdict."""

import json
import os
import re
import shlex
import subprocess
import time
from collections import Counter
from pathlib import Path
from statistics import median

from bench import contest, shards
from bench.contest import Suite
from tests.cluster.harness import Run, playwright_image, setting


def _ours(namespace, name, **spec):
    applied = time.time()
    namespace.create("testruns", name, spec=spec)
    next(each for each in contest.statuses(namespace, "testruns", name) if contest.holds(each, "Complete"))
    took = time.time() - applied
    return took, json.loads(Run(namespace, name).artifacts()["results.json"])["tests"]


def _report(title, rounds):
    own, theirs = map(median, zip(*rounds, strict=True))
    print(f"\n{title}; median of {len(rounds)}\n  verdict: {own:.1f} s against {theirs:.1f} s, {theirs / own:.2f}x")


def python(namespace):
    """pytest has no sharding of its own, so the baseline cuts the list of files into equal parts."""
    test = "import time\ndef test_it():\n    time.sleep({})\n"
    files = {f"test_{n:02}.py": test.format(seconds / 2) for n, seconds in enumerate(shards.durations()[:48])}
    namespace.create("configmaps", "python", data=files | {"requirements.txt": "pytest\n"})
    suite, rounds = Suite("python", 4, image_name=setting("PYTHON_IMAGE")), []
    script = (
        "cp -L /source/* .; python3 -m pip install --quiet --no-compile --target=/tmp/site -r requirements.txt; "
        "PYTHONPATH=/tmp/site python3 -m pytest $(ls test_* | tail -n +$((JOB_COMPLETION_INDEX * 12 + 1)) | head -12)"
    )
    spec = {"source": {"configMap": {"name": "python"}}, "image": suite.image, "shards": 4, "framework": "pytest"}
    _ours(namespace, "first", **spec)
    for n in range(shards.ROUNDS):
        own, tests = _ours(namespace, f"ours-{n}", **spec)
        assert [each["outcome"] for each in tests] == ["passed"] * 48
        applied = time.time()
        rounds.append((own, contest.job(namespace, f"baseline-{n}", suite, script, 4) - applied))
        logs = contest.logs(namespace, f"batch.kubernetes.io/job-name=baseline-{n}")
        assert all("12 passed" in log for log in logs), logs
    _report("48 pytest files, 4 shards, with history", rounds)


def repository(namespace):
    """REPOSITORY is a clone that `hack/cluster seed` was given, PLAYWRIGHT its version, and ARGS its arguments."""
    if "REPOSITORY" not in os.environ:
        print("\nSet REPOSITORY and PLAYWRIGHT to measure a real suite.")
        return
    folder, args = Path(os.environ["REPOSITORY"]).resolve(), shlex.split(os.environ.get("ARGS", ""))
    suite = Suite("empty", 2, installs=True, image_name=playwright_image(os.environ["PLAYWRIGHT"]))
    url, rounds = f"git://{setting('HOST_ADDRESS')}/{folder.name}", []
    prepare = f"git clone --quiet --depth=1 {url} repository; cd repository; npm ci --no-audit --no-fund; "
    spec = {"source": {"git": {"url": url}}, "image": suite.image, "shards": 2, "workers": 1, "args": args}
    daemon = ["git", "daemon", f"--listen={setting('HOST_ADDRESS')}", "--reuseaddr", "--export-all"]
    with subprocess.Popen([*daemon, f"--base-path={folder.parent}", folder, folder / ".git"]) as server:
        try:
            for n in range(shards.ROUNDS):
                own, tests = _ours(namespace, f"ours-{n}", **spec)
                test = (
                    f"PLAYWRIGHT_BLOB_OUTPUT_FILE=/blobs/{n}/$JOB_COMPLETION_INDEX.zip npx playwright test --workers=1 "
                    f"--reporter=list,blob --shard=$((JOB_COMPLETION_INDEX + 1))/2 {shlex.join(args)}"
                )
                applied = time.time()
                rounds.append((own, contest.job(namespace, f"baseline-{n}", suite, prepare + test, 2) - applied))
                # Through a file, because Playwright exits before a pipe has taken all of its output.
                merge = f"npx playwright merge-reports --reporter=json /blobs/{n} >/tmp/report; cat /tmp/report"
                contest.job(namespace, f"merge-{n}", suite, prepare + merge)
                (log,) = contest.logs(namespace, f"batch.kubernetes.io/job-name=merge-{n}")
                _compare(tests, json.loads(log[re.search(r"^\{", log, re.MULTILINE).start() :]), rounds[-1])
        finally:
            server.terminate()
    _report(f"{folder.name} in Chromium, 2 shards; the first round has no history and no cache", rounds)


def _outcomes(suite, titles=()):
    names = {"expected": "passed", "unexpected": "failed"}
    for spec in suite.get("specs", []):
        for test in spec["tests"]:
            name = (Path(spec["file"]).name, " › ".join([*titles[1:], spec["title"]]))
            yield (*name, names.get(test["status"], test["status"]))
    for inner in suite.get("suites", []):
        yield from _outcomes(inner, (*titles, inner["title"]))


def _compare(tests, report, times):
    """Playwright's report calls a test that did not run skipped."""
    own = Counter(
        (Path(each["file"]).name, each["title"], each["outcome"].replace("notRun", "skipped")) for each in tests
    )
    theirs = Counter(_outcomes(report))
    print(f"  {times[0]:.0f} s against {times[1]:.0f} s; ours: {dict(Counter(each['outcome'] for each in tests))}")
    print(f"  only ours: {list(own - theirs)}\n  only the baseline's: {list(theirs - own)}", flush=True)
