"""Whether a draft is a test at all, told without loading it."""

import ast
import re
from collections.abc import Iterable
from functools import cached_property

from testrun.core.text import one_line
from testrun.suggest import javascript as js
from testrun.suggest import python
from testrun.suggest.source import Source
from testrun.suggest.tree import folder, join, suffix

MAX_BYTES = 20_000
_EXCUSES = {"only", "skip", "fixme", "fail", "skipif", "xfail"}
_ALWAYS_THERE = {"@playwright/test", "playwright.sync_api", "playwright.async_api", "pytest", "re"}
_UNPARSED, _NO_TEST, _EXCUSED = "does not parse", "has no test", "skips, focuses or expects a failure"
_NO_ASSERTION = "has a test that asserts nothing"


def _asserts(script: js.Script, call: js.Call) -> bool:
    """A matcher on expect(something), where that is not a constant."""
    subject = call.receiver
    while subject and subject.type == "member_expression":
        subject = js.field(subject, "object")
    if not (subject and subject.type == "call_expression" and call.name.startswith("to")):
        return False
    arguments = js.Call.of(subject).arguments
    is_expect = re.fullmatch(r"expect(\.soft|\.poll)?", js.text(js.field(subject, "function")))
    return bool(
        is_expect and arguments and script.find("identifier", "shorthand_property_identifier", within=arguments[0])
    )


def _of_javascript(file: str, code: str) -> str | None:
    script = js.Script(file, code)
    if script.root.has_error:
        return _UNPARSED
    if any(call.name in _EXCUSES and js.text(call.receiver).startswith("test") for call in script.calls):
        return _EXCUSED
    tests = [call.node for call in script.calls if call.name == "test" and not call.receiver and call.arguments[1:]]
    if not tests:
        return _NO_TEST
    if not {"test", "expect"} <= script.imports.keys() | script.values.keys():
        return "does not import test and expect"
    calls = (map(js.Call.of, script.find("call_expression", within=test)) for test in tests)
    return None if all(any(_asserts(script, call) for call in each) for each in calls) else _NO_ASSERTION


def _is_assertion(node: ast.AST) -> bool:
    match node:
        case ast.Assert(subject) | ast.Call(ast.Attribute(ast.Call(ast.Name("expect"), [subject, *_]))):
            checks = isinstance(node, ast.Assert) or python.last_name(node).startswith(("to_", "not_to_"))
            return checks and any(isinstance(each, ast.Name) for each in ast.walk(subject))
    return False


def _of_python(code: str) -> str | None:
    try:
        nodes = list(ast.walk(python.parse(code)))
    except SyntaxError:
        return _UNPARSED
    if any(isinstance(each, ast.Attribute) and each.attr in _EXCUSES - {"fail"} for each in nodes):
        return _EXCUSED
    tests = [
        each
        for each in nodes
        if isinstance(each, ast.FunctionDef | ast.AsyncFunctionDef) and each.name.startswith("test")
    ]
    if not tests:
        return _NO_TEST
    imported = {each.asname or each.name for each in nodes if isinstance(each, ast.alias)}
    if "expect" not in imported and any(isinstance(each, ast.Name) and each.id == "expect" for each in nodes):
        return "does not import expect"
    return None if all(any(map(_is_assertion, ast.walk(test))) for test in tests) else _NO_ASSERTION


def fault(file: str, code: str) -> str | None:
    if len(code.encode(errors="replace")) > MAX_BYTES:
        return f"The draft is larger than {MAX_BYTES} bytes."
    found = _of_python(code) if suffix(file) == ".py" else _of_javascript(file, code)
    return found and f"The draft {found}."


class Suite:
    """A draft may import only what the suite does, as one missing module keeps every test from loading."""

    def __init__(self, source: Source, tests: Iterable[str]) -> None:
        self._source, self._tests = source, set(tests)

    def _imports(self, file: str, code: str) -> set[str]:
        if suffix(file) != ".py":
            script = js.Script(file, code)
            modules = {module for module, _ in script.imports.values()} | {module for _, module in script.loaded()}
            return {
                self._source.scripts.resolve(file, each) or (join(folder(file), each) if each.startswith(".") else each)
                for each in modules
            }
        try:
            nodes = list(python.statements(python.parse(code).body))
        except SyntaxError:
            return set()
        plain = {alias.name for each in nodes if isinstance(each, ast.Import) for alias in each.names}
        return plain | {"." * each.level + (each.module or "") for each in nodes if isinstance(each, ast.ImportFrom)}

    @cached_property
    def _known(self) -> set[str]:
        return self._tests.union(*(self._imports(file, self._source.tree.read(file)) for file in self._tests))

    def fault(self, file: str, code: str) -> str | None:
        if found := fault(file, code):
            return found
        extra = self._imports(file, code) - _ALWAYS_THERE
        if extra and (unknown := extra - self._known):
            return f"The draft imports {one_line(', '.join(sorted(unknown)), 200)}, which no test of the suite does."
        return None
