"""Flask and FastAPI: decorators on an app, a blueprint or a router, and where those are mounted."""

import ast
from collections.abc import Hashable, Iterator
from dataclasses import dataclass

from testrun.api.suggestions import Route
from testrun.suggest.javascript import UNKNOWN
from testrun.suggest.python import Module, Value, argument, last_name
from testrun.suggest.routes import handlers, paths
from testrun.suggest.source import Source

_MAKERS = {"Flask": "Flask", "Blueprint": "Flask", "FastAPI": "FastAPI", "APIRouter": "FastAPI"}
_DECORATORS = {"route", "api_route", *(method.lower() for method in paths.METHODS)}


@dataclass(frozen=True)
class _Router:
    key: Hashable
    framework: str | None
    prefix: str


def _prefix(source: Source, module: Module, call: ast.Call) -> str | None:
    given = argument(call, None, "prefix", "url_prefix")
    return source.modules.string(module, given) if given else None


def _router(source: Source, module: Module, node: ast.expr | None) -> _Router:
    match found := source.modules.resolve(module, node):
        case Value(home, ast.Call() as call):
            kind = next((framework for end, framework in _MAKERS.items() if last_name(call).endswith(end)), None)
            return _Router(found.key, kind, _prefix(source, home, call) or "")
    return _Router((module.path, last_name(node)), None, "")


def _calls(module: Module) -> Iterator[tuple[ast.Call, ast.expr, Value | None]]:
    """Each method call that is a statement or a decorator, with its receiver and what it decorates."""
    for call, decorated in module.calls():
        if isinstance(call.func, ast.Attribute):
            yield call, call.func.value, Value(module, decorated) if decorated else None


def _methods(call: ast.Call, handler: Value | None) -> list[str]:
    named = [last_name(call), *handlers.strings(argument(call, None, "methods"))]
    if handler and isinstance(handler.node, ast.ClassDef):
        named += [getattr(each, "name", "") for each in handler.node.body]
    return [method for method in paths.METHODS if method in map(str.upper, named)] or ["GET"]


def _declared(
    source: Source, module: Module, call: ast.Call, decorated: Value | None
) -> Iterator[tuple[str, Value | None]]:
    name, string = last_name(call), source.modules.string
    if decorated and name in _DECORATORS:
        yield string(module, argument(call, 0, "rule", "path")), decorated
    elif name in ("add_url_rule", "add_api_route"):
        view = argument(call, 2, "view_func") if name == "add_url_rule" else argument(call, 1, "endpoint")
        yield string(module, argument(call, 0, "rule", "path")), handlers.behind(source, module, view)
    elif name == "add_resource":
        yield from ((string(module, each), handlers.behind(source, module, call.args[0])) for each in call.args[1:])


def routes(source: Source) -> Iterator[Route]:
    mounts, found = paths.Mounts(), []
    usual = "FastAPI" if source.depends_on("fastapi") else "Flask" if source.depends_on("flask") else None
    for module in map(source.modules.get, source.about("decorated")):
        for call, receiver, decorated in _calls(module):
            if (name := last_name(call)) in ("register_blueprint", "include_router", "mount"):
                child = _router(source, module, argument(call, int(name == "mount"), "blueprint", "router", "app"))
                given = _prefix(source, module, call)
                if name == "mount":
                    given = source.modules.string(module, argument(call, 0, "path"))
                # Flask replaces a blueprint's own prefix, and FastAPI adds to it.
                own = "" if name == "register_blueprint" and given is not None else child.prefix
                mounts.add(_router(source, module, receiver).key, f"{given or ''}/{own}", child.key)
            for path, handler in _declared(source, module, call, decorated):
                router = _router(source, module, receiver)
                is_path = path.startswith("/") or (router.framework and path != UNKNOWN)
                if is_path and (framework := router.framework or usual):
                    found.append((router, framework, Value(module, call), handler, path, _methods(call, handler)))
    for router, framework, declared, handler, path, methods in found:
        for prefix in mounts.prefixes(router.key, router.prefix):
            whole = paths.from_python(paths.joined(prefix, path))
            yield handlers.route(source, framework, declared, handler, whole, methods)
