"""The package as people install it, in a new environment outside the checkout."""

import json
import os
import re
import shutil
import subprocess
import sys
import zipfile
from importlib import metadata

import pytest

from testrun.cli import checkout
from tests.cluster import suites
from tests.cluster.commands import git
from tests.cluster.harness import REPO, setting
from tests.runner.harness import write


@pytest.fixture(scope="module")
def wheels(tmp_path_factory):
    """The cluster's network may reach no index, so the pinned dependencies are packed again from this environment."""
    folder = tmp_path_factory.mktemp("wheels")
    pins = "".join((REPO / f"requirements/{kind}.txt").read_text() for kind in ("runtime", "build"))
    for name in set(re.findall(r"^([\w.-]+)==", pins, re.MULTILINE)):
        for each in metadata.distributions(name=name):
            tag = re.findall(r"^Tag: (\S+)", each.read_text("WHEEL"), re.MULTILINE)[-1]
            with zipfile.ZipFile(folder / f"{name.replace('-', '_')}-{each.version}-{tag}.whl", "w") as wheel:
                for file in each.files:
                    if ".." not in file.parts and file.name not in ("INSTALLER", "REQUESTED"):
                        wheel.writestr(str(file), file.read_binary())
    return folder


def install(form, wheels, folder):
    """Gives the environment's programs."""
    source, copy, venv = REPO.resolve(), folder / "copy", folder / "venv"
    for file in checkout.files(source):
        (target := copy / file.relative_to(source)).parent.mkdir(parents=True, exist_ok=True)
        shutil.copy(file, target)
    if form == "git":
        for command in (["init"], ["add", "."], ["commit", "-m", "copy"]):
            git(copy, *command)
        package = f"git+{copy.as_uri()}"
    else:
        subprocess.run([sys.executable, "-m", "hatchling", "build", "-t", "wheel", "-d", folder], cwd=copy, check=True)
        (package,) = folder.glob("*.whl")
    subprocess.run([sys.executable, "-m", "venv", "--without-pip", venv], check=True)
    uv = [sys.executable, "-m", "uv", "pip", "install", "--quiet", "--no-cache", "--no-index", f"--find-links={wheels}"]
    subprocess.run([*uv, "--python", venv / "bin/python", package], check=True)
    shutil.rmtree(copy)
    return venv / "bin"


@pytest.mark.parametrize("form", ["wheel", "git"])
def test_it_runs_a_suite_as_a_kubectl_plugin(ns, wheels, tmp_path, form):
    path = f"{install(form, wheels, tmp_path)}:{os.environ['PATH']}"
    write(tmp_path / "suite", suites.PASSING)
    env = os.environ | {"PATH": path, "KUBECONFIG": setting("KUBECONFIG")}
    command = ["kubectl", "testrun", "-n", ns.name, "run", "-o", "json"]
    done = subprocess.run(command, cwd=tmp_path / "suite", env=env, capture_output=True, text=True, timeout=180)
    assert (done.returncode, done.stdout and json.loads(done.stdout)["summary"]["passed"]) == (0, 1), done.stderr
