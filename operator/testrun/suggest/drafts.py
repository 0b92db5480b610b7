"""Drafts on disk, and what running them shows."""

import os
import re
from collections.abc import Callable, Sequence
from pathlib import Path

from testrun.api.base import Json
from testrun.api.suggestions import Draft
from testrun.core.text import clip
from testrun.runner.text import strip_ansi
from testrun.suggest import SuggestError
from testrun.suggest.tree import name, suffix

Run = Callable[[Sequence[Draft]], Json]  # gives the report of `testrun run -o json`


def _content(draft: Draft) -> str:
    mark = f"{'#' if suffix(draft.file) == '.py' else '//'} Drafted by testrun: {draft.status}."
    return f"{mark}\n{draft.code.rstrip()}\n"


class Folder:
    """Writes only new files, and again only those that it made and that nobody has touched since."""

    def __init__(self, root: Path) -> None:
        self._root = root.resolve()
        self._written: dict[str, bytes] = {}

    def write(self, draft: Draft) -> None:
        path, content = self._root / draft.file, _content(draft).encode(errors="replace")
        if Path(os.path.realpath(path.parent)) != path.parent or not path.parent.is_relative_to(self._root):
            raise SuggestError(f"{path.parent} is a link, or outside {self._root}. Name another folder with --to.")
        try:
            path.parent.mkdir(parents=True, exist_ok=True)
            if draft.file in self._written and not path.is_symlink() and path.read_bytes() == self._written[draft.file]:
                path.unlink()
            with path.open("xb") as file:
                file.write(content)
        except OSError as error:
            raise SuggestError(f"{path} cannot be written: {error.strerror}.") from None
        self._written[draft.file] = content


def _tests_of(draft: Draft, report: Json) -> list[Json]:
    return [test for test in report["tests"] if test["file"] == draft.file]


def judged(draft: Draft, report: Json) -> Draft:
    """It passes only if all its tests ran, and passed at the first try."""
    tests = _tests_of(draft, report)
    bad = next((test for test in tests if test["outcome"] != "passed"), None)
    if tests and not bad:
        return draft.model_copy(update={"status": "passing", "error": None})
    error = (
        ((bad.get("error") or {}).get("message") or f"A test ended as {bad['outcome']}.") if bad else report["message"]
    )
    return draft.model_copy(update={"status": "failing", "error": clip(strip_ansi(error or "No test ran."), 4000)})


def _tried(drafts: Sequence[Draft], run: Run) -> list[Draft]:
    report = run(drafts)
    if report["reason"] != "LoadFailed":
        if not any(test["outcome"] in ("passed", "failed", "flaky") for test in report["tests"]):
            raise SuggestError(f"The drafts stay unverified, as no test ran: {report['message']}")
        return [judged(draft, report) for draft in drafts]
    # One file that does not load keeps all from running.
    blamed = [draft for draft in drafts if re.search(rf"(?<![\w.-]){re.escape(name(draft.file))}", report["message"])]
    if not blamed:
        raise SuggestError(f"The drafts stay unverified, as the suite does not load: {report['message']}")
    rest = [draft for draft in drafts if draft not in blamed]
    return [*(judged(draft, report) for draft in blamed), *(_tried(rest, run) if rest else ())]


def verify(drafts: list[Draft], folder: Folder, run: Run, repair: Callable[[Draft], Draft | None]) -> list[Draft]:
    latest = {draft.file: draft for draft in drafts}

    def keep(some: list[Draft]) -> None:
        for draft in some:
            folder.write(draft)
            latest[draft.file] = draft

    keep(_tried(drafts, run))
    if repaired := [better for draft in latest.values() if draft.status == "failing" and (better := repair(draft))]:
        keep(repaired)
        keep(_tried(repaired, run))
    return list(latest.values())
