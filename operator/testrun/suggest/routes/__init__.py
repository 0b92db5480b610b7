"""Finds an app's routes, by the rules of each framework."""

from testrun.api.suggestions import Route
from testrun.suggest.routes import decorated, django, express, files, node, react
from testrun.suggest.source import Source


def find(source: Source) -> list[Route]:
    found = [route for kind in (files, react, express, node, decorated, django) for route in kind.routes(source)]
    unique = {(route.path, route.file, *route.methods): route for route in reversed(found or files.static(source))}
    return [unique[key] for key in sorted(unique)]
