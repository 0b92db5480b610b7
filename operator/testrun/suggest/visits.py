"""Where the existing Playwright tests go."""

import ast
import re
from collections import defaultdict
from collections.abc import Iterator
from urllib.parse import unquote

from testrun.api.suggestions import Route
from testrun.suggest import javascript as js
from testrun.suggest import python
from testrun.suggest.routes import paths
from testrun.suggest.source import Source, is_test
from testrun.suggest.tree import name, suffix

_NAVIGATIONS = {"goto", "waitForURL", "toHaveURL", "wait_for_url", "to_have_url"}
_ORIGIN = re.compile(rf"^(https?://[^/]*|{js.UNKNOWN}+(?=/)|\*\*|\.(?=/))")


def test_files(source: Source) -> list[str]:
    """SvelteKit has a goto() of its own, and scrapers have Playwright's."""
    files = (file for file in source.about("tests") if not re.match(r"playwright\..*config\.", name(file)))
    return [file for file in files if is_test(file) or re.search("playwright/test|: Page", source.tree.read(file))]


def _calls(source: Source, file: str) -> Iterator[tuple[str, str, str]]:
    """The receiver, the method and the first argument."""
    wanted = {*_NAVIGATIONS, *(method.lower() for method in paths.METHODS)}
    if suffix(file) == ".py":
        module = source.modules.get(file)
        for node in ast.walk(module.root):
            if isinstance(node, ast.Call) and isinstance(node.func, ast.Attribute) and node.func.attr in wanted:
                address = source.modules.string(module, python.argument(node, 0, "url"))
                yield ast.unparse(node.func.value), node.func.attr, address
        return
    script = source.scripts.get(file)
    for call in script.calls:
        if call.name in wanted and call.arguments:
            yield js.text(call.receiver), call.name, script.string(call.arguments[0])


def _visits(source: Source, file: str) -> Iterator[tuple[str, str]]:
    for receiver, called, text in _calls(source, file):
        is_request = re.search("request|api", receiver, re.IGNORECASE) and called not in _NAVIGATIONS
        if not (is_request or called in _NAVIGATIONS) or receiver.endswith(".not"):
            continue
        address = re.split("[?#]", _ORIGIN.sub("", text).replace("/#/", "/"))[0]
        if not address.startswith(js.UNKNOWN) and ":" not in address.partition("/")[0]:
            yield called.upper() if is_request else "GET", "/" + unquote(address).lstrip("/")


def marked(source: Source, tests: list[str], routes: list[Route]) -> list[Route]:
    visitors: dict[tuple[str, str], list[str]] = defaultdict(list)
    for file in tests:
        for visit in _visits(source, file):
            visitors[visit].append(file)
    by_start: dict[str, list[int]] = defaultdict(list)  # spares comparing each visit with each route
    for index, route in enumerate(routes):
        start = route.path.split("/")[1]
        by_start["{" if paths.has_parameters(start) else start].append(index)

    files: dict[int, set[str]] = defaultdict(set)
    examples: dict[int, str] = {}
    for (method, address), by in visitors.items():
        near = (
            index
            for index in (*by_start[address.split("/")[1]], *by_start["{"])
            if method in (routes[index].methods or [method])
        )
        fitting = {
            index: paths.vagueness(routes[index].path) for index in near if paths.matches(routes[index].path, address)
        }
        for index in (index for index, vagueness in fitting.items() if vagueness == min(fitting.values())):
            files[index].update(by)
            examples |= {} if js.UNKNOWN in address or "*" in address else {index: address}

    def example(index: int) -> str | None:
        plain = paths.shortest(routes[index].path)
        return examples.get(index) if paths.has_parameters(plain) else plain

    return [
        route.model_copy(update={"visited_by": sorted(files[index]), "example": example(index)})
        for index, route in enumerate(routes)
    ]
