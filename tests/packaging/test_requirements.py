"""The pins that the image installs are enough for the package."""

import tomllib
from pathlib import Path

from packaging.requirements import Requirement
from packaging.utils import canonicalize_name

REPO = Path(__file__).parents[2]


def test_image_pins_satisfy_every_dependency():
    lines = (REPO / "requirements/runtime.txt").read_text().splitlines()
    pins = [Requirement(line) for line in lines if not line.startswith("#")]
    versions = {canonicalize_name(pin.name): str(pin.specifier).removeprefix("==") for pin in pins}
    for text in tomllib.loads((REPO / "pyproject.toml").read_text())["project"]["dependencies"]:
        wanted = Requirement(text)
        version = versions.get(canonicalize_name(wanted.name))
        assert version, f"{text} is not pinned: run 'make lock'"
        assert version in wanted.specifier, f"{text} is pinned to {version}: run 'make lock'"
