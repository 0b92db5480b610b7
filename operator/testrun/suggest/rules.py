"""Which routes most need a test, and what the offline provider suggests for each."""

from collections.abc import Iterator
from dataclasses import dataclass
from itertools import islice
from typing import Literal

from testrun.api.suggestions import Analysis, Route, Suggestion
from testrun.core.text import count, some
from testrun.suggest import markup
from testrun.suggest.markup import Page
from testrun.suggest.routes import admin
from testrun.suggest.source import Source


@dataclass(frozen=True)
class Gap:
    route: Route
    page: Page
    unnamed: list[str]  # what the page shows, and no test that visits it mentions

    @property
    def rank(self) -> int:
        return 2 * (not self.route.changed) + bool(self.route.visited_by)

    @property
    def method(self) -> str:
        return next(iter(self.route.methods), "GET")

    def suggestion(self, title: str, reason: str, steps: list[str]) -> Suggestion:
        route = self.route
        priorities: list[Literal["high", "medium", "low"]] = ["high", "medium", "low", "low"]
        files = list(dict.fromkeys([*route.changed, *route.files]))
        return Suggestion(
            title=title, route=route.label, priority=priorities[self.rank], files=files, reason=reason, steps=steps
        )


def _urgency(route: Route) -> tuple[object, ...]:
    is_direct = bool(set(route.changed) & set(route.sources or route.files))
    coverage = 50 if route.coverage is None else route.coverage
    return (
        not route.changed,
        bool(route.visited_by),
        route.framework == admin.FRAMEWORK,
        not is_direct,
        route.kind != "page",
        coverage,
        not route.example,
        route.guarded,
    )


def gaps(source: Source, analysis: Analysis, limit: int) -> list[Gap]:
    def each() -> Iterator[Gap]:
        for route in sorted(analysis.routes, key=_urgency):
            page = markup.read(source, route.view) if route.kind == "page" else Page()
            tests = "".join(map(source.tree.read, route.visited_by if page.names else ())).lower()
            unnamed = [name for name in page.names if name.lower() not in tests]
            if route.changed or unnamed or not route.visited_by:
                yield Gap(route, page, unnamed)

    return list(islice(each(), limit))


def _quoted(names: tuple[str, ...] | list[str]) -> str:
    return ", ".join(f'"{name}"' for name in names)


def _reason(gap: Gap) -> str:
    route, parts = gap.route, []
    if route.changed:
        parts.append(f"It depends on what changed: {some(route.changed, len(route.changed))}.")
    if not route.visited_by:
        parts.append(f"No test {'visits' if route.kind == 'page' else 'requests'} it.")
    else:
        rest = f", with no mention of {_quoted(gap.unnamed)}" if gap.unnamed else ""
        parts.append(f"It is visited by {some(route.visited_by, len(route.visited_by))}{rest}.")
    if route.coverage is not None:
        parts.append(f"{route.coverage:g}% of its lines are covered.")
    return " ".join(parts)


def _steps(gap: Gap) -> Iterator[str]:
    route, page = gap.route, gap.page
    address = route.example or f"{route.path}, with values that exist"
    if route.guarded:
        yield "Sign in"
    if route.kind == "api":
        yield f"Send {gap.method} {address}" + " with a valid body" * (gap.method not in ("GET", "DELETE"))
        yield "Expect success, and the data" if gap.method == "GET" else "Expect success, then read the result back"
    else:
        yield f"Open {address}"
        yield "Expect it to load with no error in its scripts"
        seen = {
            "title": (page.title,) * bool(page.title),
            "heading": page.headings,
            "field": page.labels + page.placeholders,
            "button": page.buttons,
        }
        yield from (
            f"Expect the {kind}{'s' * (len(names) > 1)} {_quoted(names)}" for kind, names in seen.items() if names
        )
        if "POST" in route.methods:
            yield "Submit its form, and expect the result"
    if not route.example:
        yield "Try a value that does not exist, and expect it to be refused"
    if route.guarded:
        yield "Try it signed out, and expect it to be refused"


def suggestion(gap: Gap) -> Suggestion:
    route = gap.route
    shown = next(iter([*gap.page.headings, gap.page.title]))
    if route.kind == "api":
        title = f"{gap.method} {route.path} succeeds"
    else:
        title = f"{route.path} shows {shown}" if shown else f"{route.path} loads"
    return gap.suggestion(title, _reason(gap), list(_steps(gap)))


def summary(analysis: Analysis) -> str:
    routes = analysis.routes
    if not routes:
        return f"No routes were found in {count(analysis.files, 'file')}."
    parts = [f"Tests visit {sum(bool(each.visited_by) for each in routes)} of {count(len(routes), 'route')}."]
    if analysis.changed_files is not None:
        changed = [each for each in routes if each.changed]
        files = count(len(analysis.changed_files), "file")
        unvisited = f", with no test for {sum(not each.visited_by for each in changed)}" if changed else ""
        parts.append(f"The change to {files} reaches {count(len(changed), 'route')}{unvisited}.")
    return " ".join(parts)
