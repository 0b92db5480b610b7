"""A server on Node's own `http`, which compares the request's address with strings."""

import re
from collections.abc import Iterator

from tree_sitter import Node

from testrun.api.suggestions import Route
from testrun.suggest import javascript as js
from testrun.suggest.routes import paths
from testrun.suggest.source import TEMPLATES, Source
from testrun.suggest.tree import suffix

_ADDRESS = re.compile(rf"(?:({'|'.join(paths.METHODS)}) )?(/[^\s{js.UNKNOWN}]*)")
_METHOD = re.compile(rf"""method\s*===?\s*['"]({"|".join(paths.METHODS)})""")
_ASSETS = (".css", ".js", ".mjs", ".ico", ".png", ".svg", ".jpg", ".map")


def page_in(source: Source, script: js.Script, handler: Node) -> str | None:
    """The page that a handler renders or names, itself or through a variable."""
    names = (script.values.get(js.text(each)) for each in script.find("identifier", within=handler))
    for node in (handler, *(each for each in names if each and each.type in ("call_expression", "string"))):
        for string in script.find("string", within=node):
            text, call = script.string(string), string.parent and string.parent.parent
            is_named = suffix(text) in TEMPLATES or js.text(js.field(call, "function", "property")) == "render"
            if is_named and (page := source.template(text, script.path)):
                return page
    return None


def _comparisons(script: js.Script) -> Iterator[tuple[Node | None, Node | None, Node]]:
    """What is compared, with what, and the branch that follows."""
    for node in script.find("switch_case", "binary_expression"):
        branch = node
        if node.type == "switch_case":
            while not js.field(branch, "body") and branch.next_named_sibling:
                branch = branch.next_named_sibling
            yield js.field(node.parent and node.parent.parent, "value"), js.field(node, "value"), branch
        elif js.text(js.field(node, "operator")) in ("==", "==="):
            while branch.parent and branch.type.endswith("_expression") and branch.type != "ternary_expression":
                branch = branch.parent
            yield js.field(node, "left"), js.field(node, "right"), branch


def routes(source: Source) -> Iterator[Route]:
    for script in map(source.scripts.get, source.about("node")):
        found: dict[tuple[str, str], Route] = {}
        for subject, value, branch in _comparisons(script):
            address = _ADDRESS.fullmatch(script.string(value))
            if not address or suffix(address[2]) in _ASSETS:
                continue
            if not address[1] and not re.search("url|path", js.text(subject), re.IGNORECASE):
                continue
            asked = _METHOD.search(js.text(js.field(branch, "condition")))
            method = address[1] or (asked[1] if asked else "GET")
            view = page_in(source, script, js.field(branch, "consequence") or branch)
            if view or (method, address[2]) not in found:
                found[method, address[2]] = Route(
                    path=paths.from_colons(address[2]),
                    methods=[method],
                    kind="page" if view else "api",
                    framework="Node.js",
                    file=script.path,
                    line=js.line(branch),
                    sources=[view] if view else [],
                    view=view,
                )
        yield from found.values()
