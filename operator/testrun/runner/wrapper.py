"""Writes the config that Playwright really loads: the user's, passed through js/configure.cjs.

It lies beside theirs and is the same kind of module, so relative paths, tsconfig and Playwright's choice of
loader all stay as they were. Unlike `--add-reporter`, this works on every supported version.
"""

import json
import pkgutil
from collections.abc import Mapping
from dataclasses import dataclass
from pathlib import Path
from urllib.parse import quote

from testrun.runner import packages
from testrun.runner.problems import ProblemError
from testrun.runner.source import Source, lineage

STEM = "playwright.testrun.config"
_EXTENSIONS = (".ts", ".js", ".mts", ".mjs", ".cts", ".cjs")  # in the order that Playwright tries them
_SCRIPTS = (
    "configure",
    "drafting",
    "groups",
    "overruling",
    "records",
    "releasing",
    "reporter",
    "shared-ids",
    "sharing",
    "teardowns",
)


@dataclass(frozen=True)
class Wrapper:
    file: Path
    config: Path | None  # the user's

    def disguise(self, message: str) -> str:
        """Playwright blames the config that it loaded, a file that the user has never seen."""
        return message.replace(self.file.name, self.config.name if self.config else "playwright.config.ts")


def write(source: Source, option: str | None, scratch: Path, settings: Mapping[str, object]) -> Wrapper:
    folder, config = _locate(source, option)
    scripts = scratch / "node_modules" / "testrun"  # Playwright does not transpile what is in node_modules
    scripts.mkdir(parents=True)
    for name in _SCRIPTS:
        (scripts / f"{name}.cjs").write_bytes(pkgutil.get_data("testrun.runner", f"js/{name}.cjs") or b"")
    (scripts / "settings.json").write_text(json.dumps(settings))

    esm = _is_module(folder, config)
    file = folder / f"{STEM}{'.mjs' if esm else '.cjs'}"
    file.write_text(_render(scripts / "configure.cjs", config, esm))
    return Wrapper(file, config)


def _render(configure: Path, config: Path | None, esm: bool) -> str:
    if esm:
        theirs = f"import * as theirs from {json.dumps('./' + quote(config.name))};" if config else "const theirs = {};"
        return f"import configure from {json.dumps(configure.as_uri())};\n{theirs}\nexport default configure(theirs);\n"
    theirs = f"require({json.dumps('./' + config.name)})" if config else "{}"
    return f"exports.default = require({json.dumps(str(configure))})({theirs});\n"


def _locate(source: Source, option: str | None) -> tuple[Path, Path | None]:
    """The config's folder, and its file if there is one."""
    named = source.locate(option or "")
    if not named.exists():
        raise ProblemError("LoadFailed", f"The config {option} in spec.args does not exist in the working directory.")
    candidates = [named / f"playwright.config{extension}" for extension in _EXTENSIONS] if named.is_dir() else [named]
    return candidates[0].parent, next((file for file in candidates if file.exists()), None)


def _is_module(folder: Path, config: Path | None) -> bool:
    if config and config.suffix in (".mjs", ".mts", ".cjs", ".cts"):
        return config.suffix.startswith(".m")
    package = packages.nearest_package(lineage(folder))
    return package is not None and packages.read_object(package / "package.json").get("type") == "module"
