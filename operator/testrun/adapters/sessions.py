"""The one place that spends refresh tokens. They rotate, and a spent one that is used again ends its session."""

import asyncio
import contextlib
import logging
import time
from collections.abc import AsyncIterator, Awaitable, Callable, Iterator
from dataclasses import dataclass, replace
from datetime import datetime
from functools import partial
from typing import Any, Self, TypeVar

from testrun.adapters import egress, identity
from testrun.adapters.locks import Locks
from testrun.adapters.vaults import ChangedError, Stored, Vault
from testrun.api.session import Session
from testrun.core import account as accounts
from testrun.core import storagestate
from testrun.core.account import Account
from testrun.core.session import SessionError, Tokens, lives, renewal_due
from testrun.runner.session import Grant

log = logging.getLogger(__name__)

T = TypeVar("T")

RENEWAL_SECONDS = 20  # one that was begun has been answered and saved by then
_ATTEMPTS = 5
_SAVE_AGAIN_SECONDS = 2


@dataclass(frozen=True)
class _Unsaved:
    vault: Vault
    tokens: Tokens
    replaces: str  # the digest of the tokens before them


@contextlib.contextmanager
def _reading(label: str) -> Iterator[None]:
    try:
        yield
    except accounts.MalformedError as error:
        raise SessionError("SessionInvalid", f"{label} {error}.") from None


def _expired(vault: Vault, causes: list[str]) -> SessionError:
    advice = "Put a new session in it. To have that done for you, add email and password, or set session.renewCommand."
    message = f"{vault.label} has no session that lasts: {'; '.join(causes)}. {advice}"
    return SessionError("SessionExpired", message)


class Keeper:
    def __init__(self, provider: identity.Providers, may_renew: Callable[[], bool]) -> None:
        self._provider, self._may_renew = provider, may_renew
        self._locks = Locks()
        self._unsaved: dict[str, _Unsaved] = {}
        self._tasks: set[asyncio.Task[Any]] = set()

    @classmethod
    @contextlib.asynccontextmanager
    async def connect(
        cls, guard: egress.Guard | None, may_renew: Callable[[], bool] = lambda: True
    ) -> AsyncIterator[Self]:
        """Leave it while the vaults still work: it waits for renewals under way, and saves them.

        No guard is only for URLs that the process's own user chose.
        """
        async with identity.client(guard) as http:
            keeper = cls(identity.Providers(http), may_renew)
            saving = asyncio.create_task(keeper._keep_saving())
            try:
                yield keeper
            finally:
                saving.cancel()
                await keeper.finish()

    async def grant(self, spec: Session, vault: Vault, base_url: str | None, until: datetime, *, verify: bool) -> Grant:
        """`verify` is for the start of a run, which can afford to be strict. Later, any living token is of use."""
        storagestate.grant(spec, base_url, Tokens())  # a fault in the spec costs no token
        tokens, warning = await self._alone(vault, lambda: self._current(spec, vault, until.timestamp(), verify))
        return storagestate.grant(spec, base_url, tokens, warning)

    async def replace(self, spec: Session, vault: Vault, output: bytes) -> None:
        """Saves what a renewCommand produced."""
        with _reading("The output of session.renewCommand"):
            tokens = accounts.produced(output, time.time())
            if not (tokens.refresh_token or lives(tokens, time.time())):
                raise accounts.MalformedError("has an expired access_token and no refresh_token")

        async def save() -> None:
            _, account = await self._settled(vault)
            self._unsaved[vault.key] = _Unsaved(vault, tokens, account.tokens.digest)
            await self._settled(vault)

        await self._alone(vault, save)

    async def _alone(self, vault: Vault, work: Callable[[], Awaitable[T]]) -> T:
        """One at a time for each vault, and to the end even if the caller is cancelled."""

        async def locked() -> T:
            async with self._locks.hold(vault.key), vault.exclusively():
                return await work()

        task = asyncio.create_task(locked())
        self._tasks.add(task)
        task.add_done_callback(self._tasks.discard)
        return await asyncio.shield(task)

    async def _keep_saving(self) -> None:
        """Whoever asks next may ask another replica, which knows only what the vault holds."""
        while True:
            await asyncio.sleep(_SAVE_AGAIN_SECONDS)
            await self._save()

    async def finish(self) -> None:
        """Waits for the renewals under way, and saves them."""
        await asyncio.gather(*self._tasks, return_exceptions=True)
        for error in await self._save():
            log.error("A renewed session is lost: %s", error)

    async def _save(self) -> list[SessionError]:
        errors = []
        for unsaved in list(self._unsaved.values()):
            try:
                await self._alone(unsaved.vault, partial(self._settled, unsaved.vault))
            except SessionError as error:
                errors.append(error)
        return errors

    async def _settled(self, vault: Vault) -> tuple[Stored, Account]:
        """What the vault holds once new tokens are saved. A session that someone put there meanwhile wins."""
        for _ in range(_ATTEMPTS):
            stored = await vault.read()
            with _reading(vault.label):
                account = accounts.read(stored.keys)
            unsaved = self._unsaved.get(vault.key)
            if unsaved is None or unsaved.replaces != account.tokens.digest:
                self._unsaved.pop(vault.key, None)
                return stored, account
            with contextlib.suppress(ChangedError):
                await vault.write(stored, *accounts.rewritten(stored.keys, unsaved.tokens))
                del self._unsaved[vault.key]
        raise SessionError("IdentityUnavailable", f"{vault.label} keeps changing. Check what else writes to it.")

    async def _current(self, spec: Session, vault: Vault, until: float, starting: bool) -> tuple[Tokens, str]:
        stored, account = await self._settled(vault)
        fault = await self._fault(spec, vault, account, starting)
        if not fault and not renewal_due(account.tokens, time.time(), until):
            return account.tokens, ""
        try:
            renewed = await self._renewed(spec, vault, stored, account, fault)
        except SessionError as error:
            # A command is worth running for a token that is known to end too soon.
            has_remedy = spec.renew_command and account.tokens.expires_at
            if fault or (starting and (error.reason != "SessionExpired" or has_remedy)):
                raise
            return account.tokens, str(error)
        self._unsaved[vault.key] = _Unsaved(vault, renewed, account.tokens.digest)
        _, saved = await self._settled(vault)
        if saved.tokens.digest != renewed.digest:
            return await self._current(spec, vault, until, starting)
        if not lives(saved.tokens, time.time()):
            raise SessionError("SessionInvalid", f"{spec.url} issues tokens that have expired. Check the clocks.")
        return saved.tokens, ""

    async def _fault(self, spec: Session, vault: Vault, account: Account, starting: bool) -> str:
        """Why the access token is of no use, if so."""
        if not lives(account.tokens, time.time(), starting=starting):
            return "the access token has expired" if account.tokens.access_token else "there is no access token"
        if starting and spec.provider == "supabase" and account.publishable_key:
            try:
                await self._provider.check(spec, account, vault.namespace)
            except identity.RefusedError as code:
                return f"the access token was refused ({code})"
        return ""

    async def _renewed(self, spec: Session, vault: Vault, stored: Stored, account: Account, fault: str) -> Tokens:
        old, sign_in = account.tokens, identity.credentials(spec, account)
        causes = [fault or "the access token ends before the run may"]
        if not (old.refresh_token or sign_in):
            if not (old.access_token or spec.renew_command):
                needs = "session.json, with access_token and refresh_token, or email and password"
                raise SessionError("SessionInvalid", f"{vault.label} holds no session. It needs {needs}.")
            raise _expired(vault, [*causes, "there is no refresh token"])
        if spec.provider == "supabase" and not account.publishable_key:
            raise _expired(vault, [*causes, "it has no publishableKey to renew it with"])
        await vault.check_writable(stored)
        if not self._may_renew():
            raise SessionError("IdentityUnavailable", f"Another replica may still be renewing {vault.label}.")
        if old.refresh_token:
            try:
                refresh = {"grant_type": "refresh_token", "refresh_token": old.refresh_token}
                return accounts.succeeding(old, await self._provider.tokens(spec, account, refresh, vault.namespace))
            except identity.RefusedError as code:
                causes.append(f"the refresh token was refused ({code})")
        if sign_in:
            try:
                tokens = await self._provider.tokens(spec, account, sign_in, vault.namespace)
                # A refresh token marks a user's session, which the client would never again replace with its own.
                return replace(tokens, refresh_token="") if sign_in["grant_type"] == "client_credentials" else tokens
            except identity.RefusedError as code:
                causes.append(f"signing in was refused ({code}), so check its credentials")
        raise _expired(vault, causes)
