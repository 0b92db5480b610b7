"""Where a session is kept: in a Secret, or for a local run in a file."""

import asyncio
import base64
import fcntl
import os
import shutil
import tempfile
from collections.abc import AsyncIterator, Iterator, Mapping
from contextlib import AbstractAsyncContextManager, asynccontextmanager, contextmanager, nullcontext, suppress
from dataclasses import dataclass, field
from pathlib import Path
from typing import Protocol

from testrun.adapters.kube import Kube, KubeError
from testrun.api.workloads import Secret
from testrun.core.account import SESSION_KEY
from testrun.core.session import SessionError


@dataclass(frozen=True)
class Stored:
    keys: Mapping[str, bytes] = field(repr=False)
    version: str = ""


class ChangedError(Exception):
    """Someone else wrote since it was read."""


class Vault(Protocol):
    key: str  # the same for all vaults of one session
    label: str
    namespace: str  # whose Services its provider may be among

    def exclusively(self) -> AbstractAsyncContextManager[None]:
        """Keeps other processes from renewing."""

    async def read(self) -> Stored: ...

    async def write(self, over: Stored, key: str, value: bytes) -> None: ...

    async def check_writable(self, stored: Stored) -> None: ...


class SecretVault:
    def __init__(self, kube: Kube, namespace: str, name: str) -> None:
        self._kube, self.namespace, self._name = kube, namespace, name
        self.key, self.label = f"{namespace}/{name}", f"Secret {name}"

    def exclusively(self) -> AbstractAsyncContextManager[None]:
        return nullcontext()  # only the leader renews

    async def read(self) -> Stored:
        with self._explained("read"):
            secret = await self._kube.get(Secret, self.namespace, self._name)
        if secret is None:
            raise SessionError("SecretNotFound", f"{self.label} does not exist. Create it in the run's namespace.")
        keys = {key: base64.b64decode(value) for key, value in secret.data.items()}
        return Stored(keys, str(secret.metadata.resource_version))

    async def write(self, over: Stored, key: str, value: bytes, *, dry_run: bool = False) -> None:
        # A rehearsal need not mind other writers.
        patch = {"data": {key: base64.b64encode(value).decode()}}
        patch |= {} if dry_run else {"metadata": {"resourceVersion": over.version}}
        with self._explained("written"):
            try:
                await self._kube.patch_named(Secret, self.namespace, self._name, patch, dry_run=dry_run)
            except KubeError as error:
                if error.status not in (404, 409):
                    raise
                if not dry_run:
                    raise ChangedError from None

    async def check_writable(self, stored: Stored) -> None:
        # An immutable Secret refuses only a change.
        await self.write(stored, SESSION_KEY, stored.keys.get(SESSION_KEY, b"") + b"\n", dry_run=True)

    @contextmanager
    def _explained(self, verb: str) -> Iterator[None]:
        """The API server's own message can quote the patch."""
        try:
            yield
        except KubeError as error:
            problem = f"{self.label} cannot be {verb} ({f'HTTP {error.status}' if error.status else 'no answer'})."
            if error.status in (400, 403, 422):
                advice = "Each new token is saved in it, so it must not be immutable, and the operator must be allowed"
                raise SessionError("SessionInvalid", f"{problem} {advice} to get and patch it.") from None
            raise SessionError("IdentityUnavailable", f"{problem} The Kubernetes API is in trouble.") from None


class FileVault:
    def __init__(self, path: Path) -> None:
        self._path = Path(os.path.realpath(path))
        self.key, self.label, self.namespace = str(self._path), f"File {path}", ""

    @asynccontextmanager
    async def exclusively(self) -> AsyncIterator[None]:
        """Locks the folder, because each write replaces the file."""
        with self._explained("read"):
            folder = os.open(self._path.parent, os.O_RDONLY)
        try:
            with self._explained("locked"):
                await asyncio.to_thread(fcntl.flock, folder, fcntl.LOCK_EX)
            yield
        finally:
            os.close(folder)

    async def read(self) -> Stored:
        with self._explained("read"):
            return Stored({SESSION_KEY: self._path.read_bytes()})

    async def write(self, over: Stored, key: str, value: bytes) -> None:
        with self._explained("rewritten"), tempfile.TemporaryDirectory(prefix=".", dir=self._path.parent) as private:
            draft = Path(private, key)
            with draft.open("wb") as file:
                file.write(value)
                file.flush()
                os.fsync(file.fileno())
            shutil.copymode(self._path, draft)
            if await self.read() != over:
                raise ChangedError
            draft.replace(self._path)

    async def check_writable(self, stored: Stored) -> None:
        with suppress(ChangedError):
            await self.write(stored, SESSION_KEY, stored.keys[SESSION_KEY])

    @contextmanager
    def _explained(self, verb: str) -> Iterator[None]:
        try:
            yield
        except OSError as error:
            advice = "It holds the session, and each new token is saved in it."
            raise SessionError("SessionInvalid", f"{self.label} cannot be {verb}: {error.strerror}. {advice}") from None
