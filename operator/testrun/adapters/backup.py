"""A backup is a tar of a SQLite file and the artifacts, whatever the install keeps them in.

The file is migrated when it is opened, so a later release can restore it.
"""

import asyncio
import shutil
import sys
import tarfile
import tempfile
from contextlib import closing, suppress
from pathlib import Path
from typing import IO

from alembic.util import CommandError

from testrun.adapters.artifacts import Artifacts
from testrun.adapters.database import copying
from testrun.adapters.database.engine import Database
from testrun.api.settings import Settings
from testrun.core import names

_DATABASE, _FILES = "testrun.db", "artifacts/"
_END = "complete"  # a tar that was cut between two files looks whole


class BackupError(Exception):
    pass


async def _add(target: Database, source: Database) -> None:
    await source.read(lambda reading: asyncio.run(target.write(copying.add, reading)))


async def write(database: Database, store: Artifacts, output: IO[bytes]) -> None:
    with tempfile.TemporaryDirectory() as scratch, tarfile.open(fileobj=output, mode="w|") as archive:
        snapshot, file = Path(scratch, _DATABASE), Path(scratch, "file")
        with closing(Database(snapshot)) as copy:
            await _add(copy, database)
            folders = await copy.read(copying.folders)
        archive.add(snapshot, _DATABASE)
        for folder in (*folders, names.UPLOADS):
            for path in await store.list(folder):
                with suppress(FileNotFoundError):  # retention took it meanwhile
                    _, content = await store.get(path)
                    with file.open("wb") as held:
                        async for chunk in content:
                            held.write(chunk)
                    archive.add(file, _FILES + path)
        archive.addfile(tarfile.TarInfo(_END))


def _next(archive: tarfile.TarFile) -> tarfile.TarInfo:
    if (member := archive.next()) is None:
        raise tarfile.ReadError("it ends early")
    return member


def _take(archive: tarfile.TarFile, member: tarfile.TarInfo, prefix: str, file: Path) -> Path:
    if not (member.isfile() and member.name.startswith(prefix) and (content := archive.extractfile(member))):
        raise tarfile.ReadError(f"it has {member.name!r} in place of {prefix}")
    with file.open("wb") as held:
        shutil.copyfileobj(content, held)
    return file


async def restore(database: Database, store: Artifacts, source: IO[bytes]) -> None:
    """The database changes last, and at once, so a restore that failed can be repeated."""
    try:
        with (
            tempfile.TemporaryDirectory() as scratch,
            tarfile.open(fileobj=source, mode="r|*") as archive,
            closing(Database(_take(archive, _next(archive), _DATABASE, Path(scratch, _DATABASE)))) as saved,
        ):
            while (member := _next(archive)).name != _END:
                file = _take(archive, member, _FILES, Path(scratch, "file"))
                await store.put(member.name.removeprefix(_FILES), file, member.size)
            await _add(database, saved)
    except tarfile.TarError as error:
        raise BackupError(f"This is not a whole backup: {error}.") from None
    except CommandError:
        raise BackupError("This backup is from a later release. Upgrade first.") from None


async def to_stdout(settings: Settings) -> None:
    with closing(Database(settings.database)) as database:
        await write(database, Artifacts(settings.artifacts), sys.stdout.buffer)


async def from_stdin(settings: Settings) -> None:
    with closing(Database(settings.database)) as database:
        await restore(database, Artifacts(settings.artifacts), sys.stdin.buffer)
