"""Replaces the strings in code that a secret's name leads to, however the code is laid out."""

import ast
import re
from collections.abc import Callable, Iterator
from itertools import accumulate

from tree_sitter import Node

from testrun.runner.redaction import MASK
from testrun.suggest import javascript as js
from testrun.suggest import python
from testrun.suggest.tree import suffix

IsSecret = Callable[[str], object]
_Span = tuple[int, int]  # in bytes

_NAME_BYTES = 200  # of a long expression, the end names it
_LOCATOR = re.compile(r"getBy\w+|get_by_\w+|locator")  # `password = page.getByLabel("Password")` holds none
_BODIES = {"statement_block", "class_body", "jsx_element", "jsx_self_closing_element"}
_NAMING_FIELDS = ("name", "key", "left", "pattern", "function", "constructor")


def _in_script(path: str, code: str, is_secret: Callable[[_Span], bool]) -> Iterator[_Span]:
    def names(node: Node) -> Iterator[Node | None]:
        yield from (js.field(node, each) for each in _NAMING_FIELDS)
        if node.type in ("arguments", "jsx_attribute"):
            yield from (first for first in js.children(node)[:1] if first.type.endswith(("string", "identifier")))

    pending = [(js.Script(path, code).root, False)]
    while pending:
        node, hidden = pending.pop()
        if hidden and node.type in ("string", "template_string"):
            yield node.byte_range
            continue
        if node.type in _BODIES or _LOCATOR.fullmatch(js.text(js.field(node, "function", "property"))):
            pending += [(child, False) for child in js.children(node)]
        else:
            ends = [name.end_byte for name in names(node) if name and is_secret(name.byte_range)]
            start = min(ends, default=node.end_byte)
            pending += [(child, hidden or child.start_byte >= start) for child in js.children(node)]


def _in_python(code: str, is_secret: Callable[[_Span], bool]) -> Iterator[_Span]:
    lines = [0, *accumulate(map(len, code.encode().splitlines(keepends=True)))]

    def span(node: ast.expr | ast.arg | ast.keyword) -> _Span:
        assert node.end_lineno
        return lines[node.lineno - 1] + node.col_offset, lines[node.end_lineno - 1] + (node.end_col_offset or 0)

    def named(node: ast.AST) -> Iterator[tuple[_Span, ast.AST | None]]:
        match node:
            case ast.Assign(targets, value):
                yield from ((span(target), value) for target in targets)
            case ast.AnnAssign(target, _, given):
                yield span(target), given
            case ast.keyword(_, value):
                yield (span(node)[0], span(value)[0]), value
            case ast.Dict(keys, values):
                yield from ((span(key), value) for key, value in zip(keys, values, strict=True) if key)
            case ast.Compare(first, _, rest) | ast.BoolOp(_, [first, *rest]):
                yield from ((span(first), value) for value in rest)
            case ast.Call(function, arguments, keywords) if not _LOCATOR.fullmatch(python.last_name(function)):
                values_given = [*arguments, *keywords]
                yield from ((span(function), each) for each in values_given)
                if arguments and isinstance(arguments[0], ast.Constant | ast.Name):
                    yield from ((span(arguments[0]), each) for each in values_given[1:])
            case ast.arguments(positional, either, _, by_name, by_name_defaults, _, defaults):
                pairs = zip([*positional, *either, *by_name][::-1], [*defaults, *by_name_defaults][::-1], strict=False)
                yield from ((span(name), default) for name, default in pairs)

    pending: list[tuple[ast.AST, bool]] = [(python.parse(code), False)]
    while pending:
        node, hidden = pending.pop()
        match node:
            case ast.Constant(str() | bytes()) | ast.JoinedStr() if hidden:
                yield span(node)
            case _:
                hidden &= not (isinstance(node, ast.Call) and _LOCATOR.fullmatch(python.last_name(node)))
                secrets = {value for name, value in named(node) if is_secret(name)}
                pending += [(child, hidden or child in secrets) for child in ast.iter_child_nodes(node)]


def masked(path: str, code: str, is_secret: IsSecret) -> str:
    """In markup, only the scripts. Nothing is left of Python that does not parse."""
    if suffix(path) not in (".py", *js.SUFFIXES):
        return js.SCRIPT.sub(
            lambda found: found[0].replace(inner := found[1] or found[2] or "", masked("a.ts", inner, is_secret)), code
        )
    data = code.encode()

    def names_secret(span: _Span) -> bool:
        name = data[max(span[0], span[1] - _NAME_BYTES) : span[1]].decode(errors="replace")
        return bool(is_secret(name)) and not re.fullmatch(r"""['"`]/.*['"`]""", name)  # not the route "/password"

    try:
        spans = sorted(
            _in_python(code, names_secret) if suffix(path) == ".py" else _in_script(path, code, names_secret)
        )
    except SyntaxError:
        return MASK
    kept = zip([0, *(end for _, end in spans)], [*(start for start, _ in spans), len(data)], strict=True)
    return f'"{MASK}"'.join(data[start:end].decode(errors="replace") for start, end in kept)
