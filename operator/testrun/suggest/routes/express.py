"""Express: routers, and where they are mounted."""

import re
from collections.abc import Iterator

from tree_sitter import Node

from testrun.api.suggestions import Route
from testrun.suggest import javascript as js
from testrun.suggest.routes import paths
from testrun.suggest.routes.node import page_in
from testrun.suggest.source import Source

_VERBS = {*(method.lower() for method in paths.METHODS), "all"}
_MADE = re.compile(r"(new )?(express|(express\.|require\(.express.\)\.)?Router)\(")
_NAMED = re.compile(r"(this\.)?(app|server|\w*[rR]outer)")

_Router = tuple[str, str]  # its file and its name


def _root(call: js.Call) -> tuple[Node, Node | None]:
    """Of `router.route(path).get().post()`: the router, and the path."""
    path = None
    while call.receiver and call.receiver.type == "call_expression":
        inner = js.Call.of(call.receiver)
        if inner.name not in (*_VERBS, "use", "route"):
            break
        call = inner
        path = path or (next(iter(call.arguments), None) if call.name == "route" else None)
    return call.receiver or call.node, path


def _router(script: js.Script, node: Node) -> _Router | None:
    name = js.text(node)
    if _MADE.match(name):
        holder = (key for key, value in script.values.items() if value.start_byte == node.start_byte)
        return script.path, next(holder, "default")
    is_router = _NAMED.fullmatch(name) or _MADE.match(js.text(script.values.get(name)))
    return (script.path, name) if is_router else None


def _exported(source: Source, file: str, name: str, depth: int = 5) -> _Router:
    script = source.scripts.get(file)
    if name == "default":
        assigned = (
            each for each in script.find("assignment_expression") if "exports" in js.text(js.field(each, "left"))
        )
        values = [js.field(each, "right") for each in assigned]
        values += [js.field(each, "value") for each in script.find("export_statement")]
        made = [key for key, value in script.values.items() if _MADE.match(js.text(value))]
        # A function that makes the file's one router stands for it.
        options = [js.text(each) for each in values if each and each.type == "identifier"]
        known = [each for each in options if each in made or each in script.imports]
        is_inline = any(_MADE.match(js.text(each)) for each in values)
        name = known[0] if known else made[0] if len(made) == 1 and not is_inline else name
    return _imported(source, script, name, depth - 1) if depth else (file, name)


def _imported(source: Source, script: js.Script, name: str, depth: int = 5) -> _Router:
    module, there = script.imports.get(name, ("", ""))
    file = module and source.scripts.resolve(script.path, module)
    return _exported(source, file, there, depth) if file else (script.path, name)


def _mounted(source: Source, script: js.Script, node: Node) -> _Router:
    for _, module in script.loaded(node):
        if file := source.scripts.resolve(script.path, module):
            return _exported(source, file, "default")
    return _imported(source, script, js.text(js.field(node, "function") or node))


def _paths(script: js.Script, node: Node) -> list[str]:
    given = map(script.string, js.children(node) if node.type == "array" else [node])
    return [paths.from_colons(each) for each in given if each.lstrip(js.UNKNOWN).startswith(("/", "*"))]


def _route(source: Source, script: js.Script, call: js.Call, path: str, handlers: list[Node]) -> Route:
    view = page_in(source, script, handlers[-1])
    used = [file for each in handlers for file in source.scripts.used_in(script, each)]
    return Route(
        path=path,
        methods=[] if call.name == "all" else [call.name.upper()],
        kind="page" if view or ".render(" in js.text(handlers[-1]) else "api",
        framework="Express",
        file=script.path,
        line=js.line(call.node),
        sources=[*used, *filter(None, [view])],
        view=view,
        guarded=any(paths.GUARD.search(js.text(each)) for each in handlers[:-1]),
    )


def routes(source: Source) -> Iterator[Route]:
    mounts, found = paths.Mounts(), []
    for script in map(source.scripts.get, source.about("express") if source.depends_on("express") else ()):
        for call in script.calls:
            if call.name not in (*_VERBS, "use") or not call.arguments:
                continue
            root, chained = _root(call)
            if not (router := _router(script, root)):
                continue
            own = _paths(script, chained or call.arguments[0])
            if call.name == "use":
                for child in call.arguments[bool(own) :]:
                    for prefix in own or [""]:
                        mounts.add(router, prefix, _mounted(source, script, child))
            elif handlers := call.arguments[not chained :]:
                found += [(router, _route(source, script, call, path, handlers)) for path in own]
    for router, route in found:
        for prefix in mounts.prefixes(router):
            yield route.model_copy(update={"path": paths.joined(prefix, route.path).rstrip("/") or "/"})
