"""Connecting a command to a cluster, and how that fails."""

import asyncio
import contextlib
from collections.abc import Awaitable, Callable
from dataclasses import dataclass
from typing import TypeVar

from pydantic import ValidationError

from testrun.adapters.api import Api
from testrun.adapters.kube import Kube, KubeError
from testrun.api.exchange import ApiError
from testrun.api.resources import TestRun
from testrun.api.views import RunDetail
from testrun.cli.display import safe
from testrun.cli.exits import CommandError
from testrun.core.text import invalid

T = TypeVar("T")


@dataclass(frozen=True)
class Target:
    namespace: str | None
    context: str | None
    everywhere: bool = False


@dataclass(frozen=True)
class Cluster:
    kube: Kube
    api: Api
    namespace: str
    scope: str | None  # what to list in; None for all namespaces

    async def run(self, name: str | None) -> RunDetail:
        """With no name, the namespace's newest."""
        if not name:
            if not (newest := (await self.api.runs(self.namespace, limit=1)).items):
                raise CommandError(f"There are no runs in namespace {self.namespace}.")
            name = newest[0].uid
        return await self.api.run(self.namespace, name)


def on_cluster(target: Target, command: Callable[[Kube, str], Awaitable[T]]) -> T:
    async def run() -> T:
        async with contextlib.AsyncExitStack() as stack:
            try:
                kube, default_namespace = await stack.enter_async_context(Kube.as_kubectl(target.context))
            except KubeError:
                raise
            except Exception as error:  # the client meets a damaged file with any of them, and may quote a token
                cause = f"The kubeconfig is empty or damaged ({type(error).__name__})"
                raise CommandError(f"{cause}. See what `kubectl config view` says of it.") from None
            return await command(kube, target.namespace or default_namespace)

    try:
        return asyncio.run(run())
    except (KubeError, ApiError) as error:
        is_setup = error.status in (0, 401, 403) and "testrun doctor" not in str(error)
        advice = "\n`testrun doctor` checks the install and your rights." if is_setup else ""
        raise CommandError(safe(str(error)) + advice) from None
    except ValidationError as error:
        raise CommandError(invalid(error)) from None


def with_api(target: Target, command: Callable[[Cluster], Awaitable[T]]) -> T:
    async def connected(kube: Kube, namespace: str) -> T:
        async with Api.through(kube, target.namespace if target.everywhere else namespace) as api:
            return await command(Cluster(kube, api, namespace, None if target.everywhere else namespace))

    return on_cluster(target, connected)


def run_names(target: Target) -> list[str]:
    """For completion, which has nowhere to show an error."""

    async def names(kube: Kube, namespace: str) -> list[str]:
        return [run["metadata"]["name"] async for run in kube.list_json(TestRun, namespace)]

    with contextlib.suppress(CommandError):
        return on_cluster(target, names)
    return []
