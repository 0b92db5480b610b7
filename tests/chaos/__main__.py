"""`make chaos`: drives runs with known outcomes through seeded faults, and checks the promises."""

import argparse
import json
import statistics
import sys
from collections import Counter
from functools import partial
from pathlib import Path

from tests.chaos.cases import MISHAPS
from tests.chaos.faults import FAULTS, GITHUB_FAULTS
from tests.chaos.rounds import Plan, Round
from tests.cluster.harness import Cluster

STORES = ("sqlite", "postgres")


def _arguments():
    parser = argparse.ArgumentParser("make chaos ARGS=", description=__doc__)
    parser.add_argument("--seed", type=int, default=1)
    parser.add_argument("--stores", nargs="+", choices=STORES, default=STORES, help="a round for each")
    parser.add_argument("--runs", type=int, default=100, help="in each round")
    parser.add_argument("--faults", nargs="+", choices=FAULTS, default=list(FAULTS), metavar="FAULT")
    parser.add_argument("--github-seconds", type=float, default=120, help="for which GitHub fails or limits")
    parser.add_argument("--patience", type=float, default=120, help="seconds for runs to settle after the faults")
    parser.add_argument("--keep", type=Path, help="a folder for the operator's logs and each run's statuses")
    return parser.parse_args()


def _counted(items):
    return ", ".join(f"{number} {item}" for item, number in Counter(items).most_common()) or "none"


def _report(played):
    stories, takeovers = played.record.stories, played.takeovers or [0]
    pushed = [each for each in stories if each.case.deliveries]
    rows = {
        "Runs": f"{len(stories)} in {played.seconds:.0f} s, {len(pushed)} by delivery",
        "Endings": _counted(f"{each.status.get('phase')} ({each.status.get('reason')})" for each in stories),
        "Mishaps": _counted(mishap for each in stories for mishap in each.met if mishap in MISHAPS),
        "Pods replaced": _counted(pod["reason"] for each in stories for pod in each.status.get("replacedPods", [])),
        "Faults": _counted(played.struck),
        "Checks that waited for their project to come back": sum(each.restored for each in pushed),
        "A new operator acted": f"after {statistics.median(takeovers):.1f} s (median of {len(played.takeovers)}), "
        f"{max(takeovers):.1f} s at worst: {' '.join(f'{each:.1f}' for each in takeovers)}",
        "Broken promises": len(played.broken),
        "Failures of the round": len(played.failures),
    }
    lines = [f"{label}: {value}" for label, value in rows.items()]
    return "\n".join([*lines, *(f"  {each}" for each in played.failures)])


def _keep(played, folder):
    folder.mkdir(parents=True, exist_ok=True)
    for name, log in played.stage.logs.items():
        (folder / name.removeprefix("the log of ").replace(" ", "-")).write_bytes(log)
    for story in played.record.stories if hasattr(played, "record") else ():
        told = {name: getattr(story, name) for name in ("case", "met", "stuck", "runs", "witnessed", "statuses")}
        logs = [log for path, log in story.files.items() if path.endswith(".log")]
        (folder / story.case.name).write_bytes(b"\n".join([json.dumps(told, default=repr, indent=1).encode(), *logs]))


def main():
    options, say, failures = _arguments(), partial(print, flush=True), 0
    with Cluster.connect() as cluster:
        try:
            for stores in options.stores:
                github = list(GITHUB_FAULTS)[(options.seed + STORES.index(stores) + 1) % 2]
                plan = Plan(
                    options.seed, stores, options.runs, options.faults, github, options.github_seconds, options.patience
                )
                say(f"\nSeed {options.seed}, on {stores}")
                played = Round(cluster, plan, say)
                try:
                    say(_report(played.play()))
                finally:
                    if options.keep and hasattr(played, "stage"):
                        _keep(played, options.keep / stores)
                failures += len(played.failures)
        finally:
            cluster.install()
    return int(failures > 0)


sys.exit(main())
