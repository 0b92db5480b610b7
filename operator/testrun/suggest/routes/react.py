"""React Router: <Route> elements, route objects, and the routes.ts of its framework mode."""

from collections.abc import Iterator

from tree_sitter import Node

from testrun.api.suggestions import Route
from testrun.suggest import javascript as js
from testrun.suggest.routes import paths
from testrun.suggest.source import Source

_CONTENT = ("element", "Component", "component", "lazy", "render")
_HELPERS = ("route", "index", "prefix")


def _own_path(script: js.Script, node: Node) -> str | None:
    """None unless the node is a route. Empty for an index."""
    if node.type == "call_expression":
        call = js.Call.of(node)
        is_helper = script.imports.get(call.name, ("",))[0] == "@react-router/dev/routes"
        if is_helper and call.name in _HELPERS and call.arguments:
            return "" if call.name == "index" else script.string(call.arguments[0])
    elif node.type == "object" or (node.type.startswith("jsx_") and js.tag(node).endswith("Route")):
        given = js.properties(node)
        if node.type != "object" or given.keys() & {*_CONTENT, "children", "loader"}:
            return script.string(given["path"]) if "path" in given else "" if "index" in given else None
    return None


def _whole_path(script: js.Script, node: Node, path: str) -> str:
    above = node.parent
    while above and not (path.startswith("/") and node.type != "call_expression"):
        if outer := _own_path(script, above):
            path = f"{outer.removesuffix('*')}/{path}"
        above = above.parent
    return paths.joined(paths.from_colons(path)).rstrip("/") or "/"


def _components(source: Source, script: js.Script, node: Node) -> list[str]:
    if node.type == "call_expression":
        named = (f"./{script.string(each)}" for each in js.Call.of(node).arguments if each.type == "string")
        return [file for each in named if (file := source.scripts.resolve(script.path, each))][-1:]
    given = js.properties(node)
    return [file for key in _CONTENT if key in given for file in source.scripts.used_in(script, given[key])]


def routes(source: Source) -> Iterator[Route]:
    for script in map(source.scripts.get, source.about("react")):
        elements = ("jsx_element", "jsx_self_closing_element") if script.has_jsx else ()
        # The innermost first: an index says more of a path than its layout does.
        for node in reversed(script.find("object", "call_expression", *elements)):
            path = _own_path(script, node)
            if path in (None, js.UNKNOWN) or js.text(js.field(node, "function")) == "prefix":
                continue
            components = _components(source, script, node)
            yield Route(
                path=_whole_path(script, node, path or ""),
                methods=["GET"],
                kind="page",
                framework="React Router",
                file=script.path,
                line=js.line(node),
                sources=components,
                view=components[-1] if components else None,
                guarded=bool(paths.GUARD.search(js.text(node).partition("children")[0][:300])),
            )
