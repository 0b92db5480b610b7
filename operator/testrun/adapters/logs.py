"""Reading a run's logs: from the spool while they grow, and from the store afterwards."""

import asyncio
import os
from collections.abc import AsyncIterator, Awaitable, Callable
from contextlib import ExitStack, suppress
from dataclasses import dataclass
from pathlib import Path
from typing import BinaryIO

from testrun.adapters.artifacts import Artifacts
from testrun.adapters.kube import Kube
from testrun.api.exchange import LogText
from testrun.api.resources import TestRun
from testrun.api.settings import Settings
from testrun.api.workloads import CLONE, RUNNER, Secret
from testrun.core import names, podspec
from testrun.runner.redaction import Redactor, Stream

_CHUNK_BYTES = 256 * 1024
_POLL_SECONDS = 0.3


def spool_of(settings: Settings, run: TestRun) -> Path:
    return settings.spool_dir / run.metadata.uid


def stored_at(run: TestRun) -> str:
    return f"{names.artifacts(run)}/logs"


def needs_redacting(file: Path) -> bool:
    """The runner has redacted its own. The user's containers can print their Secrets too."""
    return file.stem not in (RUNNER, CLONE)


async def redactor_of(kube: Kube, run: TestRun) -> Redactor:
    values = []
    for name in {need.name for need in podspec.needs(run.spec.to_json()) if need.kind == "Secret"}:
        if secret := await kube.get(Secret, run.metadata.namespace, name):
            values += [value.decode(errors="replace") for value in secret.values.values()]
    return Redactor(values)


@dataclass
class _Lines:
    """Cuts chunks into whole lines, but for one that is longer than a chunk."""

    in_a_line: bool  # it began before the tail, and so could end in half a secret
    held: bytes = b""

    def feed(self, chunk: bytes) -> bytes:
        if self.in_a_line:
            _, found, chunk = chunk.partition(b"\n")
            self.in_a_line = not found
        data = self.held + chunk
        end = data.rfind(b"\n") + 1 or (len(data) if len(data) > _CHUNK_BYTES else 0)
        self.held = data[end:]
        return data[:end]


def _start(size: int, tail: int | None) -> tuple[int, _Lines]:
    """One byte early, which shows whether the tail begins with a line."""
    is_cut = tail is not None and tail < size
    return (size - (tail or 0) - 1 if is_cut else 0), _Lines(in_a_line=is_cut)


class _Growing:
    """It stays open, so that its end can be read after the spool is discarded."""

    def __init__(self, file: BinaryIO, tail: int | None, redactor: Redactor | None) -> None:
        self._file, self._redacting = file, Stream(redactor) if redactor else None
        self._offset, self._lines = _start(os.fstat(file.fileno()).st_size, tail)

    def read(self, *, ended: bool) -> bytes | None:
        """None when there is no more for now."""
        chunk = os.pread(self._file.fileno(), _CHUNK_BYTES, self._offset)
        if not ended and len(chunk) < _CHUNK_BYTES:  # the collector takes back a last line that was cut off
            chunk = chunk[: chunk.rfind(b"\n") + 1]
        self._offset += len(chunk)
        text = self._lines.feed(chunk)
        if ended and not chunk:
            text, self._lines.held = self._lines.held, b""
        if self._redacting:
            text = self._redacting.feed(text) + (self._redacting.flush() if ended and not chunk else b"")
        return text if chunk or text else None


@dataclass(frozen=True)
class Logs:
    settings: Settings
    store: Artifacts
    kube: Kube
    run: TestRun

    def _spooled(self) -> dict[str, Path]:
        with suppress(FileNotFoundError):
            files = sorted(spool_of(self.settings, self.run).glob("*/*.log"))
            return {f"{file.parent.name}/{file.stem}": file for file in files}
        return {}

    async def _stored(self) -> dict[str, int]:
        folder = stored_at(self.run)
        files = sorted((await self.store.list(folder)).items())
        return {path.removeprefix(f"{folder}/").removesuffix(".log"): size for path, (size, _) in files}

    async def sizes(self) -> dict[str, int]:
        """By pod/container."""
        spooled = {}
        for name, file in self._spooled().items():
            with suppress(FileNotFoundError):
                spooled[name] = file.stat().st_size
        return dict(sorted((spooled | await self._stored()).items()))

    async def read(
        self, only: str | None, tail: int | None, is_stored: Callable[[], Awaitable[bool]], *, follow: bool
    ) -> AsyncIterator[LogText]:
        growing: dict[str, _Growing] = {}
        with ExitStack() as stack:
            while True:
                for name, file in self._spooled().items():
                    if name not in growing and only in (None, name):
                        redactor = await redactor_of(self.kube, self.run) if needs_redacting(file) else None
                        with suppress(FileNotFoundError):
                            growing[name] = _Growing(stack.enter_context(file.open("rb")), tail, redactor)
                stored = await is_stored()  # only now: what was not in the spool any more is in the store
                for name, log in growing.items():
                    while (text := await asyncio.to_thread(log.read, ended=stored)) is not None:
                        if text:
                            yield LogText(name=name, text=text.decode(errors="replace"))
                if stored or not follow:
                    break
                tail = None  # all of a later pod's log is new
                await asyncio.sleep(_POLL_SECONDS)
        for name, size in (await self._stored()).items() if stored else ():
            if name not in growing and only in (None, name):
                start, lines = _start(size, tail)
                async for chunk in self.store.part(f"{stored_at(self.run)}/{name}.log", range(start, size)):
                    if text := lines.feed(chunk):
                        yield LogText(name=name, text=text.decode(errors="replace"))
                if lines.held:
                    yield LogText(name=name, text=lines.held.decode(errors="replace"))
