"""The folder through which a framework talks to the runner. Nothing that a test prints can reach it.

records.jsonl   the framework appends one JSON record a line; records.py reads them
share.json      the answer to its `listing` record, for which it waits: the tests to run, in order
release.json    tests to give up if they have not begun; it deletes the file, and answers with `released`
draft.json      the answer to its `exiting` record, for which it waits: a report to merge, if any; then `drafted`
"""

import json
from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import Any

VARIABLE = "TESTRUN_CHANNEL"

Record = dict[str, Any]


class Channel:
    def __init__(self, folder: Path, blob: Path) -> None:
        self.folder = folder  # the framework may keep files of its own here
        self.blob = blob  # where @playwright/test writes its report
        self._records = folder / "records.jsonl"
        self._records.touch()
        self._offset = 0

    def record(self, **record: object) -> None:
        with self._records.open("a", encoding="utf-8") as file:
            file.write(json.dumps(record) + "\n")

    def read(self) -> list[Record]:
        """The whole records that have come since the last call."""
        with self._records.open("rb") as file:
            file.seek(self._offset)
            data = file.read().rpartition(b"\n")[0]
        self._offset += len(data) + bool(data)
        return [json.loads(line) for line in data.split(b"\n") if line]

    def share(self, tests: Sequence[str]) -> None:
        self._leave("share.json", {"tests": tests})

    def release(self, tests: Sequence[str]) -> None:
        self._leave("release.json", {"tests": tests})

    def draft(self, order: Mapping[str, object]) -> None:
        self._leave("draft.json", order)

    def _leave(self, name: str, answer: Mapping[str, object]) -> None:
        partial = self.folder / f"{name}.partial"
        partial.write_text(json.dumps(answer))
        partial.replace(self.folder / name)
