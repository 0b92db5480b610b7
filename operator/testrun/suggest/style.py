"""How the existing suite is written, and where it is."""

import posixpath
import re
from collections import Counter
from dataclasses import dataclass
from typing import Literal

from testrun.api.suggestions import Analysis
from testrun.suggest import javascript as js
from testrun.suggest import survey
from testrun.suggest.source import Source
from testrun.suggest.tree import folder, join, name, suffix

_SPEC = re.compile(r"(\.(spec|test|e2e))+\.[cm]?[jt]s$|^test_.*\.py$|_test\.py$")
_PLAYWRIGHT = "@playwright/test"


@dataclass(frozen=True)
class Style:
    language: Literal["TypeScript", "JavaScript", "Python"]
    folder: str
    file_name: str  # with a * for the subject
    sample: str | None = None
    commonjs: bool = False
    test_from: str = _PLAYWRIGHT
    expect_from: str = _PLAYWRIGHT
    quote: str = "'"
    semicolons: bool = True
    indent: str = "  "


def _commonest(values: list[str], otherwise: str) -> str:
    return Counter(values).most_common(1)[0][0] if values else otherwise


def _without_tests(source: Source, analysis: Analysis, target: str | None) -> Style:
    configs, languages = survey.playwright_configs(source.tree), analysis.languages
    if not configs and (source.depends_on("pytest-playwright") or next(iter(languages), "") == "Python"):
        return Style("Python", "tests" if target is None else target, "test_*.py", quote='"', indent="    ")
    if not configs:
        return Style("TypeScript", "tests" if target is None else target, "*.spec.ts")
    config = source.scripts.get(configs[0])
    named = [text for each in survey.settings(config, "testDir") if js.UNKNOWN not in (text := config.string(each))]
    place = join(folder(config.path), named[0] if named else "tests")
    end = suffix(config.path)
    language: Literal["TypeScript", "JavaScript"] = "TypeScript" if end.endswith("ts") else "JavaScript"
    return Style(language, place if target is None else target, f"*.spec{end}", commonjs=any(config.loaded()))


def _module_for(script: js.Script, imported: str, place: str) -> str:
    """A suite's own fixtures are kept, as seen from the drafts' folder."""
    module, there = script.imports.get(imported, (_PLAYWRIGHT, imported))
    if there != imported or not module.startswith("."):
        return module if there == imported else _PLAYWRIGHT
    relative = posixpath.relpath(f"/{join(folder(script.path), module)}", f"/{place}")
    return relative if relative.startswith("../") else f"./{relative}"


def of(source: Source, analysis: Analysis, target: str | None = None) -> Style:
    """`target` is the drafts' folder, if the user has named one."""
    specs = [file for file in analysis.tests if _SPEC.search(name(file))]
    if not specs:
        return _without_tests(source, analysis, target)
    end = _commonest(list(map(suffix, specs)), "")
    home = _commonest([folder(file) for file in specs if suffix(file) == end], "")
    sample = next(file for file in specs if (folder(file), suffix(file)) == (home, end))
    text, place = source.tree.read(sample), home if target is None else target
    indents = re.findall(r"^([ \t]+)[^\s*]", text, re.MULTILINE)
    indent = min(indents, key=len, default="    " if end == ".py" else "  ")
    if end == ".py":
        pattern = "test_*.py" if name(sample).startswith("test_") else "*_test.py"
        return Style(
            "Python", place, pattern, sample, quote="'" if text.count("'") > text.count('"') else '"', indent=indent
        )
    script, ending = source.scripts.get(sample), _SPEC.search(name(sample))
    assert ending
    return Style(
        language="TypeScript" if end.endswith("ts") else "JavaScript",
        folder=place,
        file_name=f"*{ending[0]}",
        sample=sample,
        commonjs=not script.find("import_statement"),
        test_from=_module_for(script, "test", place),
        expect_from=_module_for(script, "expect", place),
        quote=_commonest([js.text(each)[0] for each in script.find("string")], "'"),
        semicolons=_commonest([js.text(each)[-1] for each in script.find("expression_statement")], ";") == ";",
        indent=indent,
    )
