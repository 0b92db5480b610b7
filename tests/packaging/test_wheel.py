"""The wheel is complete, and works away from the source tree."""

import os
import subprocess
import sys
import zipfile
from pathlib import Path

import pytest

REPO = Path(__file__).parents[2]


@pytest.fixture(scope="module")
def wheel(tmp_path_factory):
    folder = tmp_path_factory.mktemp("dist")
    command = [sys.executable, "-m", "hatchling", "build", "--target", "wheel", "--directory", folder]
    subprocess.run(command, cwd=REPO, check=True)
    (built,) = folder.glob("*.whl")
    return built


def test_holds_every_file_of_the_package(wheel):
    source = REPO / "operator"
    files = [path for path in (source / "testrun").rglob("*") if path.is_file() and "__pycache__" not in path.parts]
    with zipfile.ZipFile(wheel) as archive:
        packed = {name for name in archive.namelist() if ".dist-info/" not in name}
    assert packed == {path.relative_to(source).as_posix() for path in files}


def test_command_offers_each_component(wheel, tmp_path):
    install = [sys.executable, "-m", "uv", "pip", "install", "--offline", "--no-cache", "--no-deps"]
    subprocess.run([*install, "--python", sys.executable, "--target", tmp_path, wheel], check=True)

    def run(*command):
        # PYTHONPATH comes before the editable install.
        env = os.environ | {"PYTHONPATH": str(tmp_path)}
        return subprocess.run(command, cwd=tmp_path, env=env, check=True, stdout=subprocess.PIPE, text=True).stdout

    assert run(sys.executable, "-c", "import testrun; print(testrun.__file__)").startswith(str(tmp_path))
    usage = run(tmp_path / "bin/testrun", "--help")
    assert "webhook" in usage
    assert "operator" in usage
