"""Running the `testrun` command in a namespace."""

import json
import os
import subprocess
import sys
from pathlib import Path

from tests.cluster.harness import setting


def start(ns, *args, stderr=subprocess.STDOUT):
    command = [Path(sys.executable).with_name("testrun"), "-n", ns.name, *args]
    environment = os.environ | {"KUBECONFIG": setting("KUBECONFIG")}
    return subprocess.Popen(command, env=environment, stdout=subprocess.PIPE, stderr=stderr, text=True)


def finish(process):
    try:
        output, _ = process.communicate(timeout=180)
    finally:
        process.kill()
    return process.returncode, output.strip()


def call(ns, *args):
    return finish(start(ns, *args))


def document(ns, *args, code=0):
    ended, output = finish(start(ns, *args, "-o", "json", stderr=None))
    assert ended == code, output
    return json.loads(output)


def git(folder, *args):
    identity = ["-c", "user.name=test", "-c", "user.email=test@example.com"]
    subprocess.run(["git", *identity, "-C", folder, *args], check=True, capture_output=True)
