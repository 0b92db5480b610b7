"""Django: `urlpatterns`, what they include, and the routers of Django REST framework."""

import ast
from collections.abc import Iterator
from itertools import islice

from testrun.api.suggestions import Route
from testrun.suggest.python import Module, Value, argument, last_name
from testrun.suggest.routes import admin, handlers, paths
from testrun.suggest.source import Source

_MOST_ROUTES = 20_000


def _parts(module: Module, name: str) -> Iterator[ast.expr]:
    """All that is assigned or added to a list, on any branch."""
    for each in module.statements:
        match each:
            case ast.Assign([ast.Name(target)], value) | ast.AugAssign(ast.Name(target), _, value) if target == name:
                yield value
            case ast.AnnAssign(ast.Name(target), _, ast.expr() as value) if target == name:
                yield value
            case ast.Expr(ast.Call(ast.Attribute(ast.Name(target), "append" | "extend" | "insert"), [*_, value])) if (
                target == name
            ):
                yield value


class _Resolver:
    def __init__(self, source: Source) -> None:
        self._source, self._modules = source, source.modules
        self._open: set[tuple[str, str]] = set()
        self.included: set[str] = set()

    def named(self, module: Module, name: str, prefix: str) -> Iterator[Route]:
        if (key := (module.path, name)) in self._open:
            return
        self._open.add(key)
        for part in _parts(module, name):
            yield from self._patterns(module, part, prefix)
        self._open.discard(key)

    def _include(self, module: Module, name: str, prefix: str) -> Iterator[Route]:
        self.included.add(module.path)
        return self.named(module, name, prefix)

    def _patterns(self, module: Module, node: ast.AST, prefix: str) -> Iterator[Route]:
        match node:
            case ast.Call() if last_name(node) in ("path", "re_path", "url"):
                yield from self._pattern(module, node, prefix)
            case ast.Call(args=[first, *_]) if last_name(node) == "include":
                is_pair = isinstance(first, ast.Tuple) and first.elts and not isinstance(first.elts[-1], ast.Call)
                yield from self._patterns(
                    module, first.elts[0] if is_pair and isinstance(first, ast.Tuple) else first, prefix
                )
            case ast.Constant(str(name)) if file := self._modules.locate(module.path, name):
                yield from self._include(self._modules.get(file), "urlpatterns", prefix)
            case ast.Attribute(owner, "urls") if last_name(router := self._node(module, owner)).endswith("Router"):
                yield from self._viewsets(self._modules.resolve(module, owner), router, prefix)
            case ast.Name(name) if next(_parts(module, name), None):
                yield from self.named(module, name, prefix)
            case ast.Name() | ast.Attribute():
                if found := self._modules.resolve(module, node):
                    names = (key for key, value in found.module.bindings.items() if value is found.node)
                    yield from self._include(found.module, next(names, "urlpatterns"), prefix)
            case ast.List() | ast.Tuple() | ast.BinOp() | ast.Starred() | ast.IfExp() | ast.Call():
                for child in node.args if isinstance(node, ast.Call) else ast.iter_child_nodes(node):
                    if not isinstance(child, ast.Constant):
                        yield from self._patterns(module, child, prefix)

    def _node(self, module: Module, node: ast.expr) -> ast.AST | None:
        return found.node if (found := self._modules.resolve(module, node)) else None

    def _pattern(self, module: Module, call: ast.Call, prefix: str) -> Iterator[Route]:
        text, view = self._modules.string(module, argument(call, 0, "route")), argument(call, 1, "view")
        path = prefix + (paths.from_python(text) if last_name(call) == "path" else paths.from_regex(text))
        if view and last_name(view) in ("include", "urls"):
            inner = list(islice(self._patterns(module, view, path), _MOST_ROUTES))
            yield from inner
            if not inner and last_name(view) == "urls" and "admin" in ast.unparse(view).lower():
                yield from admin.routes(self._source, path, module.path, call.lineno)
            return
        handler = handlers.behind(self._source, module, view)
        yield handlers.route(self._source, "Django", Value(module, call), handler, paths.joined(path), [])

    def _viewsets(self, found: Value | None, router: ast.AST | None, prefix: str) -> Iterator[Route]:
        assert found
        module = found.module
        slash = isinstance(router, ast.Call) and getattr(argument(router, None, "trailing_slash"), "value", True)
        for each in module.statements:
            match each:
                case ast.Expr(ast.Call(ast.Attribute(owner, "register"), [name, view, *_]) as call) if (
                    self._node(module, owner) is router
                ):
                    base = prefix + paths.from_regex(self._modules.string(module, name))
                    handler = handlers.behind(self._source, module, view)
                    for end in ("", "{pk}", *_actions(handler)):
                        path = paths.joined(base, end, "/" if slash else "")
                        route = handlers.route(self._source, "Django", Value(module, call), handler, path, [])
                        yield route.model_copy(update={"kind": "api"})


def _actions(viewset: Value | None) -> Iterator[str]:
    for method in getattr(viewset and viewset.node, "body", ()):
        for call in getattr(method, "decorator_list", ()):
            if isinstance(call, ast.Call) and last_name(call) == "action":
                name = next(iter(handlers.strings(argument(call, None, "url_path"))), method.name)
                yield "{pk}/" * bool(getattr(argument(call, None, "detail"), "value", False)) + paths.from_regex(name)


def routes(source: Source) -> Iterator[Route]:
    """A file that no other includes is a root."""
    resolver, found = _Resolver(source), {}
    for file in sorted(source.about("django"), key=lambda file: file.count("/")):
        if file not in resolver.included:
            found[file] = list(islice(resolver.named(source.modules.get(file), "urlpatterns", ""), _MOST_ROUTES))
            resolver.included -= {file}  # in a cycle, the first stays
    return (route for file, own in found.items() if file not in resolver.included for route in own)
