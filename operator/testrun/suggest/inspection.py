"""Whether a draft is a test at all, told without loading it."""

import ast
import re

from testrun.suggest import javascript as js
from testrun.suggest import python
from testrun.suggest.tree import suffix

MAX_BYTES = 20_000
_EXCUSES = {"only", "skip", "fixme", "fail", "skipif", "xfail"}
_LITERALS = {"true", "false", "null", "number", "string", "undefined"}
_UNPARSED, _NO_TEST, _EXCUSED = "does not parse", "has no test", "skips, focuses or expects a failure"
_NO_ASSERTION = "has a test that asserts nothing"


def _asserts(call: js.Call) -> bool:
    """A matcher on expect(something), where that is not a constant."""
    subject = call.receiver
    while subject and subject.type == "member_expression":
        subject = js.field(subject, "object")
    if not (subject and subject.type == "call_expression" and call.name.startswith("to")):
        return False
    arguments = js.Call.of(subject).arguments
    is_expect = re.fullmatch(r"expect(\.soft|\.poll)?", js.text(js.field(subject, "function")))
    return bool(is_expect and arguments and arguments[0].type not in _LITERALS)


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
    return None if all(any(map(_asserts, each)) for each in calls) else _NO_ASSERTION


def _is_assertion(node: ast.AST) -> bool:
    match node:
        case ast.Assert(subject) | ast.Call(ast.Attribute(ast.Call(ast.Name("expect"), [subject, *_]))):
            return not isinstance(subject, ast.Constant)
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
    return None if all(any(map(_is_assertion, ast.walk(test))) for test in tests) else _NO_ASSERTION


def fault(file: str, code: str) -> str | None:
    if len(code.encode(errors="replace")) > MAX_BYTES:
        return f"The draft is larger than {MAX_BYTES} bytes."
    found = _of_python(code) if suffix(file) == ".py" else _of_javascript(file, code)
    return found and f"The draft {found}."
