"""The pages that Django's admin site makes, for itself and for each registered model."""

import ast
from collections.abc import Iterator

from testrun.api.suggestions import Route
from testrun.suggest.python import Module, last_name
from testrun.suggest.routes import paths
from testrun.suggest.source import Source, is_test
from testrun.suggest.tree import folder, name

FRAMEWORK = "Django admin"
_OF_SITE = ("", "login/", "password_change/", "password_change/done/", "{app_label}/")
_OF_MODEL = ("", "add/", "{object_id}/", "{object_id}/change/", "{object_id}/delete/", "{object_id}/history/")


def _app_of(source: Source, module: Module, model: ast.expr) -> str:
    if found := source.modules.resolve(module, model):
        return name(folder(found.module.path.partition("/models/")[0] + "/" * ("/models/" in found.module.path)))
    match module.bindings.get(last_name(model)):
        case ast.ImportFrom(str(package)) if package.endswith(".models"):  # of an installed app
            return package.split(".")[-2]
    return name(folder(module.path))


def _models(source: Source) -> dict[str, tuple[str, int] | None]:
    """By the path of its pages, where each is registered."""
    found: dict[str, tuple[str, int] | None] = dict.fromkeys(["auth/user", "auth/group"])
    files = (file for file in source.tree.ending_in(".py") if "admin" in file.removesuffix(".py").split("/")[-2:])
    for module in (source.modules.get(file) for file in files if not is_test(file)):
        for call, decorated in module.calls():
            if last_name(call) not in ("register", "unregister"):
                continue
            given = call.args if decorated else call.args[:1]
            for model in (model for one in given for model in getattr(one, "elts", [one]) if last_name(model)):
                key = f"{_app_of(source, module, model)}/{last_name(model).lower()}"
                found[key] = module.path, call.lineno
                if last_name(call) == "unregister":
                    del found[key]
    return found


def routes(source: Source, prefix: str, file: str, line: int) -> Iterator[Route]:
    pages = dict.fromkeys(_OF_SITE, (file, line))
    for model, place in _models(source).items():
        pages |= dict.fromkeys((f"{model}/{page}" for page in _OF_MODEL), place or (file, line))
    for page, (home, at) in pages.items():
        path, guarded = paths.joined(prefix, page), page != "login/"
        yield Route(path=path, methods=[], kind="page", framework=FRAMEWORK, file=home, line=at, guarded=guarded)
