"""Which tests spec.quarantine names. The operator and the runner have to agree on that."""

import hashlib
import posixpath
from collections import defaultdict
from collections.abc import Callable, Iterable

from testrun.runner.protocol import Quarantined, TestCase


def _name(file: str, title: str) -> str:
    plain = " ".join(title.replace("›", ">").split())
    return hashlib.sha256(f"{file}\0{plain}".encode(errors="replace")).hexdigest()[:32]


def entry(file: str, title: str, project: str | None, viewport: str | None) -> Quarantined:
    return _name(posixpath.normpath(file.strip()), title), project, viewport


def matcher(entries: Iterable[Quarantined], viewport: str) -> Callable[[TestCase], bool]:
    projects = defaultdict(set)
    for name, project, only_in in entries:
        if only_in in (None, viewport):
            projects[name].add(project)
    if not projects:
        return lambda _: False
    return lambda test: not {None, test.project}.isdisjoint(projects.get(_name(test.file, test.title), ()))
