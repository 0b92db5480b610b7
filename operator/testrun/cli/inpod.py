"""Starting a command that runs in the operator's pod."""

import asyncio
import gc
from collections.abc import Callable, Coroutine

from pydantic import ValidationError

from testrun.adapters import jsonlog
from testrun.api.settings import Settings
from testrun.cli.exits import CommandError
from testrun.core.text import invalid


def start(command: Callable[[Settings], Coroutine[None, None, None]]) -> None:
    try:
        settings = Settings()
    except ValidationError as error:
        where = "This command runs in the operator's pod, where the Helm chart sets the TESTRUN_* variables"
        raise CommandError(f"{where}. Here, {invalid(error)}.") from None
    jsonlog.start(settings.log_level)
    # With many requests in flight, the default would spend a fifth of the CPU on collections that find little.
    gc.freeze()
    gc.set_threshold(20_000, 5, 5)
    asyncio.run(command(settings))
