"""The two places where a command runs, and how it fails in each."""

import asyncio
from collections.abc import Awaitable, Callable, Coroutine

from pydantic import ValidationError

from testrun.adapters import jsonlog
from testrun.adapters.github.client import GitHubError
from testrun.adapters.kube import Kube, KubeError
from testrun.api.settings import Settings
from testrun.core.text import invalid


def in_pod(command: Callable[[Settings], Coroutine[None, None, None]]) -> None:
    try:
        settings = Settings()
    except ValidationError as error:
        where = "This command runs in the operator's pod, where the Helm chart sets the TESTRUN_* variables"
        raise SystemExit(f"{where}. Here, {invalid(error)}.") from None
    jsonlog.start(settings.log_level)
    asyncio.run(command(settings))


def on_cluster(context: str | None, namespace: str | None, command: Callable[[Kube, str], Awaitable[None]]) -> None:
    async def run() -> None:
        async with Kube.as_kubectl(context) as (kube, default_namespace):
            await command(kube, namespace or default_namespace)

    try:
        asyncio.run(run())
    except (KubeError, GitHubError) as error:
        raise SystemExit(str(error)) from None
    except ValidationError as error:
        raise SystemExit(invalid(error)) from None
