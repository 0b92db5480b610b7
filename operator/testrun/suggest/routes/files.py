"""Routes that are files: Next.js, SvelteKit, Nuxt, Astro, and a site of plain pages."""

import re
from collections.abc import Callable, Iterator
from dataclasses import dataclass

from testrun.api.suggestions import Route
from testrun.suggest import javascript
from testrun.suggest.routes import paths
from testrun.suggest.source import Source, is_test
from testrun.suggest.tree import ancestors, folder, join, suffix

_SCRIPT = r"\.[cm]?[jt]sx?"


@dataclass(frozen=True)
class _Rule:
    package: str
    framework: str
    pattern: str  # of a file's path within the package
    is_api: bool = False
    companions: tuple[str, ...] = ()  # in its own folder
    layouts: tuple[str, ...] = ()  # in its folder and those above


def _scripts(*stems: str) -> tuple[str, ...]:
    return tuple(stem + end for stem in stems for end in (".ts", ".tsx", ".js", ".jsx"))


_APP = r"(?:src/)?app/(?P<path>(?:(?!_|\(\.)[^/]+/)*)"
_KIT = r"src/routes/(?P<path>(?:[^/]+/)*)"
_ASTRO = r"src/pages/(?P<path>(?:(?!_)[^/]+/)*(?!_)[^/]+)"
_KIT_LAYOUTS = ("+layout.svelte", *_scripts("+layout", "+layout.server"))
# The first that matches a file counts.
_RULES = [
    _Rule("next", "Next.js", rf"{_APP}page(?:{_SCRIPT}|\.mdx?)", layouts=_scripts("layout", "template")),
    _Rule("next", "Next.js", rf"{_APP}route{_SCRIPT}", is_api=True),
    _Rule("next", "Next.js", rf"(?:src/)?pages/(?P<path>api/.+){_SCRIPT}", is_api=True),
    _Rule(
        "next",
        "Next.js",
        rf"(?:src/)?pages/(?!_|404\.|500\.)(?P<path>.+)(?:{_SCRIPT}|\.mdx?)",
        layouts=_scripts("_app"),
    ),
    _Rule(
        "@sveltejs/kit",
        "SvelteKit",
        rf"{_KIT}\+page(?:@[^/]*)?\.(?:svelte|md|svx)",
        False,
        _scripts("+page", "+page.server"),
        _KIT_LAYOUTS,
    ),
    _Rule("@sveltejs/kit", "SvelteKit", rf"{_KIT}\+page(?:\.server)?{_SCRIPT}", layouts=_KIT_LAYOUTS),
    _Rule("@sveltejs/kit", "SvelteKit", rf"{_KIT}\+server{_SCRIPT}", is_api=True),
    _Rule("nuxt", "Nuxt", r"(?:app/|src/)?pages/(?P<path>.+?)(?:\.client|\.server)?\.(?:vue|[jt]sx)"),
    _Rule(
        "nuxt",
        "Nuxt",
        rf"server/(?:routes/|(?=api/))(?P<path>.+?)(?:\.(?P<method>get|post|put|patch|delete))?{_SCRIPT}",
        is_api=True,
    ),
    _Rule("astro", "Astro", rf"{_ASTRO}\.(?:astro|mdx?|html)"),
    _Rule("astro", "Astro", rf"{_ASTRO}{_SCRIPT}", is_api=True),
]
_BRACKETS: list[tuple[str, str | Callable[[re.Match[str]], str]]] = [
    (r"(?<![^/])(\([^/]*\)|@[^/\[]+)(?=/)", ""),  # groups and slots
    (r"\[[xu]\+([0-9a-f]{2,5})\]", lambda found: chr(int(found[1], 16))),
    (r"\[?\[\.\.\.([\w-]*)(=\w+)?\]\]?", r"{*\1}"),
    (r"\[\[([\w-]+)(=\w+)?\]\]", r"{\1?}"),
    (r"\[([\w-]+)(=\w+)?\]", r"{\1}"),
    (r"(^|/)index$", ""),
]


def _path(inner: str) -> str:
    for pattern, replacement in _BRACKETS:
        inner = re.sub(pattern, replacement, inner)
    return paths.joined(inner).rstrip("/") or "/"


def _exported_methods(source: Source, file: str) -> list[str]:
    script = source.scripts.get(file)
    exports = script.find("export_statement")
    kinds = ("identifier", "shorthand_property_identifier_pattern")
    names = {javascript.text(name) for export in exports for name in script.find(*kinds, within=export)}
    return [method for method in paths.METHODS if method in names]


def _route(source: Source, rule: _Rule, file: str, found: re.Match[str]) -> Route:
    around = [join(folder(file), each) for each in rule.companions]
    around += [join(place, each) for place in ancestors(file) for each in rule.layouts]
    method = found.groupdict().get("method")
    return Route(
        path=_path(found["path"]),
        methods=[method.upper()] if method else _exported_methods(source, file) if rule.is_api else ["GET"],
        kind="api" if rule.is_api else "page",
        framework=rule.framework,
        file=file,
        sources=[file, *filter(source.tree.__contains__, around)],
        view=None if rule.is_api else file,
    )


def routes(source: Source) -> Iterator[Route]:
    rules: dict[str, list[_Rule]] = {}
    for each in source.dependencies:
        rules.setdefault(folder(each.file), []).extend(rule for rule in _RULES if rule.package == each.name)
    seen = set()
    for file in source.tree.files if any(rules.values()) else ():
        package = next((place for place in ancestors(file) if rules.get(place)), None)
        if package is None or re.search(r"\.(test|spec|d|stories)\.\w+$", file):
            continue
        for rule in rules[package]:
            if found := re.fullmatch(rule.pattern, file[len(package) :].lstrip("/")):
                route = _route(source, rule, file, found)
                is_shadowed = rule.framework == "SvelteKit" and suffix(file) in javascript.SUFFIXES and not rule.is_api
                key = package, route.label, route.kind
                if key not in seen and not (is_shadowed and join(folder(file), "+page.svelte") in source.tree):
                    seen.add(key)
                    yield route
                break


def static(source: Source) -> list[Route]:
    """For a site with no router. Its root is the topmost folder with an index.html."""
    pages = [file for file in source.tree.ending_in(".html") if not is_test(file) and "templates/" not in file]
    tops = sorted((file for file in pages if f"/{file}".endswith("/index.html")), key=lambda file: file.count("/"))
    root = tops[0].removesuffix("index.html") if tops else ""
    return [
        Route(
            path=re.sub(r"/index\.html$", "/", paths.joined(file.removeprefix(root))),
            methods=["GET"],
            kind="page",
            framework="HTML",
            file=file,
            sources=[file],
            view=file,
        )
        for file in pages
        if tops and file.startswith(root)
    ]
