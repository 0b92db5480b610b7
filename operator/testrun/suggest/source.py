"""A source tree with its parsers. Every file of code is read once, and parsed only if it may hold something."""

import re
from collections import defaultdict
from functools import cached_property
from pathlib import Path

from testrun.suggest import javascript, manifests
from testrun.suggest.javascript import Scripts
from testrun.suggest.python import Modules
from testrun.suggest.tree import Tree, name, suffix

TEMPLATES = (".html", ".htm", ".jinja", ".jinja2", ".j2", ".ejs", ".hbs", ".njk")

_TEST = re.compile(r"(^|/)(__tests__|tests?|e2e|cypress)/|\.(spec|test|e2e|stories)\.|(^|/)(test_[^/]*|conftest\.py)$")
# By topic: a file needs one of the words, which is quick to tell, and then a match.
_SCRIPT_SIGNS = {
    "express": (("express", "outer", "app."), r"""\.(get|post|put|patch|delete|all|route)\(\s*['"`\[][/*'"]|\.use\("""),
    "react": (("react-router",), r"<Route\b|path['\"]?:|@react-router/dev/routes"),
    "node": (("createServer",), r"\b(url|pathname)\b"),
    "tests": (("playwright", ".goto(", "request."), r"playwright/test|\.goto\(|async \(\{[^}]{0,200}\brequest\b"),
}
_PYTHON_SIGNS = {
    "decorated": (
        ("@", "_blueprint(", "_router(", "add_", ".mount("),
        r"@[\w.]+\.(route|api_route|get|post|put|patch|delete)\(|\.(register_blueprint|include_router|mount|add_url_rule"
        r"|add_api_route|add_resource)\(",
    ),
    "django": (("urlpatterns",), "urlpatterns"),
    "tests": (("playwright", ".goto("), r"from playwright|\.goto\("),
}


def is_test(path: str) -> bool:
    return bool(_TEST.search(path))


class Source:
    def __init__(self, root: Path) -> None:
        self.tree = Tree(root)
        self.scripts, self.modules = Scripts(self.tree), Modules(self.tree)
        self.dependencies = manifests.dependencies(self.tree)
        self._about: dict[str, list[str]] = defaultdict(list)
        for suffixes, signs in ((javascript.SUFFIXES, _SCRIPT_SIGNS), ((".py",), _PYTHON_SIGNS)):
            for path in self.tree.ending_in(*suffixes):
                text = "" if path.endswith((".min.js", ".d.ts")) else self.tree.read(path)
                for topic, (words, pattern) in signs.items():
                    is_likely = any(word in text for word in words) and re.search(pattern, text)
                    if is_likely and (topic == "tests" or not is_test(path)):
                        self._about[topic].append(path)

    def about(self, topic: str) -> list[str]:
        return self._about[topic]

    def depends_on(self, *names: str) -> bool:
        return any(each.name in names for each in self.dependencies)

    @cached_property
    def _templates(self) -> dict[str, list[str]]:
        found = defaultdict(list)
        for path in self.tree.ending_in(*TEMPLATES):
            found[name(path)].append(path)
        return found

    def template(self, wanted: str, near: str) -> str | None:
        """The nearest file that a handler could mean by this name."""
        wanted = wanted.lstrip("./")
        names = [wanted] if suffix(wanted) in TEMPLATES else [wanted + each for each in TEMPLATES]
        found = [
            path for each in names for path in self._templates.get(name(each), ()) if f"/{path}".endswith(f"/{each}")
        ]
        top = near.partition("/")[0]
        exact = (f"templates/{wanted}", f"views/{wanted}")
        return min(
            found, key=lambda path: (not path.endswith(exact), not path.startswith(top), len(path)), default=None
        )

    def imported_by(self, path: str) -> set[str]:
        if suffix(path) == ".py":
            return self.modules.imported_by(path)
        if suffix(path) in TEMPLATES:
            named = re.findall(r"""\b(?:extends|include|import)[ (]+['"]([^'"\n]+)""", self.tree.read(path))
            return {file for each in named if (file := self.template(each, path))}
        return self.scripts.imported_by(path) if suffix(path) in javascript.SUFFIXES + javascript.COMPONENTS else set()
