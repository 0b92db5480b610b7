"""What a Python view tells of its route."""

import ast

from testrun.api.suggestions import Route
from testrun.suggest import python
from testrun.suggest.python import Value
from testrun.suggest.routes import paths
from testrun.suggest.source import TEMPLATES, Source


def strings(node: ast.AST | None) -> list[str]:
    nodes = ast.walk(node) if node else ()
    return [each.value for each in nodes if isinstance(each, ast.Constant) and isinstance(each.value, str)]


def behind(source: Source, module: python.Module, node: ast.expr | None) -> Value | None:
    """The function or class in `views.home`, `Home.as_view()` and `login_required(home)`."""
    while isinstance(node, ast.Call):
        is_class = isinstance(node.func, ast.Attribute) and node.func.attr == "as_view"
        node = node.func.value if is_class and isinstance(node.func, ast.Attribute) else python.argument(node, 0)
    return source.modules.resolve(module, node)


def route(
    source: Source, framework: str, declared: Value, handler: Value | None, path: str, methods: list[str]
) -> Route:
    nodes = [declared.node, *([handler.node] if handler and isinstance(handler.node, python.Definition) else [])]
    named = [text for node in nodes for text in strings(node) if text.endswith(TEMPLATES) and "mail" not in text]
    templates = list(dict.fromkeys(file for each in named if (file := source.template(each, declared.module.path))))
    signature = [part for node in nodes[1:] for key in ("decorator_list", "bases") for part in getattr(node, key, ())]
    signature += [declared.node, *(node.args for node in nodes[1:] if hasattr(node, "args"))]
    names = [python.last_name(each) for part in signature for each in ast.walk(part)]
    if not methods and {"require_POST", "require_GET"} & set(names):
        methods = ["POST" if "require_POST" in names else "GET"]
    is_page = bool(named) or "HTMLResponse" in names or (framework != "FastAPI" and not _is_data(path, nodes))
    return Route(
        path=path,
        methods=methods,
        kind="page" if is_page and (not methods or "GET" in methods) else "api",
        framework=framework,
        file=declared.module.path,
        line=declared.key[1],
        sources=[*([handler.module.path] if handler else []), *templates],
        view=templates[0] if len(templates) == 1 else None,  # of several, only running it would tell
        guarded=any(map(paths.GUARD.search, names)),
    )


def _is_data(path: str, nodes: list[ast.AST]) -> bool:
    signs = {"jsonify", "JsonResponse", "APIView", "api_view", "to_dict"}
    return any(
        python.last_name(each) in signs or (isinstance(each, ast.Return) and isinstance(each.value, ast.Dict))
        for node in nodes
        for each in ast.walk(node)
    ) or "api" in paths.segments(path)
