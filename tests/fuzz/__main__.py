"""Runs each target in a process of its own, because libFuzzer ends its process. Use hack/fuzz."""

import argparse
import re
import subprocess
import sys
from pathlib import Path

from tests.fuzz.targets import TARGETS

FOLDER = Path(".cache/fuzz").resolve()


def fuzz(name, options):
    folder = FOLDER / name
    folder.mkdir(parents=True, exist_ok=True)
    what = ["tests.fuzz.parser", options.seconds] if name in TARGETS else ["tests.fuzz.api", options.examples]
    command = [sys.executable, "-m", *map(str, what), name, folder]
    done = subprocess.run(command, stdout=subprocess.PIPE, stderr=subprocess.STDOUT, text=True, errors="replace")
    if done.returncode:
        print(f"{name}: FAILED\n{done.stdout[-3000 if name in TARGETS else -20_000 :]}", flush=True)
    else:
        print(f"{name}: {re.findall(r'Done [0-9]+ runs.*|[0-9]+ generated.*', done.stdout)[-1]}", flush=True)
    return done.returncode


parser = argparse.ArgumentParser(prog="hack/fuzz")
parser.add_argument("--seconds", type=int, default=20, help="for each parser")
parser.add_argument("--examples", type=int, default=100, help="for each operation of the API")
parser.add_argument("targets", nargs="*", help=f"some of: {', '.join(names := [*TARGETS, 'api', 'api-on-servers'])}")
options = parser.parse_args()
if unknown := set(options.targets) - set(names):
    parser.error(f"there is no target {min(unknown)}")
sys.exit(max(abs(fuzz(name, options)) for name in options.targets or names))
