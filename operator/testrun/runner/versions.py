"""Which Playwright an image was built for, and whether the installed one can run in it."""

import contextlib
import re
from dataclasses import dataclass
from pathlib import Path

from testrun.runner.packages import read_object
from testrun.runner.protocol import Problem

_OLDEST = (1, 42)
_FIRST_NOBLE = (1, 47)
_TAG = re.compile(r":v(1\.\d{2,}\.\d+)(?=[^/]*$)")  # narrow, so that a team's own v2.0.1 is not mistaken for one
_BROWSER = re.compile(r"(chromium|chromium_headless_shell|firefox|webkit)-\d+")


@dataclass(frozen=True)
class Image:
    name: str
    version: str | None  # of the Playwright that it was built for
    browsers: frozenset[str]  # folder names, such as chromium-1194


def tag_version(image: str) -> str | None:
    match = _TAG.search(image)
    return match[1] if match else None


def inspect_image(name: str, browsers_path: str) -> Image:
    recorded, browsers = None, frozenset[str]()
    if browsers_path.startswith("/"):  # "0" means inside node_modules
        folder = Path(browsers_path)
        recorded = read_object(folder / ".docker-info").get("driverVersion")
        with contextlib.suppress(OSError):
            browsers = frozenset(entry.name for entry in folder.iterdir() if _BROWSER.fullmatch(entry.name))
    return Image(name, recorded or tag_version(name), browsers)


def browsers_of(core: Path | None) -> set[str]:
    listed = read_object(core / "browsers.json").get("browsers", []) if core else []
    return {f"{browser['name'].replace('-', '_')}-{browser['revision']}" for browser in listed}


def python_requirement(version: str) -> str:
    """An image records its driver's version, whose patch number may be ahead of the Python package's."""
    major, minor, patch = [*re.findall(r"\d+", version), "0", "0", "0"][:3]
    return f"playwright>={major}.{minor},<={major}.{minor}.{patch}"


def mismatch(version: str, wanted: set[str], image: Image, *, python: bool = False) -> Problem | None:
    package = "the playwright package" if python else "@playwright/test"
    if release(version) < _OLDEST:
        built_for = f" The image {image.name} is built for {image.version}." if image.version else ""
        return Problem(
            "VersionMismatch",
            f"The suite uses Playwright {version}, and the oldest supported is 1.42.{built_for} "
            f"Upgrade {package}, and set spec.image to the image of the same version.",
        )
    if not image.browsers or not wanted or wanted & image.browsers:
        return None
    has = f"Playwright {image.version}" if image.version else f"another version ({', '.join(sorted(image.browsers))})"
    return Problem(
        "VersionMismatch",
        f"The suite uses Playwright {version}, but the image {image.name} has the browsers of {has}. "
        f"Set spec.image to {_image_for(version, image.name, python)}, or change {package} to match the image.",
    )


def release(version: str) -> tuple[int, ...]:
    return tuple(int(number) for number in re.findall(r"\d+", version)[:2])


def system_of(version: str) -> str:
    """The newest Ubuntu that the official images of a version are built on."""
    return "noble" if release(version) >= _FIRST_NOBLE else "jammy"


def _image_for(version: str, current: str, python: bool) -> str:
    """Keep the user's mirror and flavour when their tag names a version."""
    if tag_version(current) not in (None, version):
        return _TAG.sub(lambda _: f":v{version}", current.partition("@")[0])
    return f"mcr.microsoft.com/playwright{'/python' * python}:v{version}-{system_of(version)}"
