"""The pytest plugin. It runs in the suite's own interpreter, with pytest 7 or later, and imports nothing of the runner.

pytest-xdist loads it in each worker too. Whichever process runs a test reports it; the first one does the rest.
"""

from __future__ import annotations

import traceback
from collections.abc import Generator
from typing import Any

import pytest

from .artifacts import Artifacts
from .attempts import Attempts
from .channel import Channel
from .distribution import Distribution
from .interrupts import Interrupts
from .listing import Listing
from .session import Session
from .teardowns import Teardowns

_CHANNEL = pytest.StashKey[Channel]()
_ARGUMENTS = pytest.StashKey[list[str]]()


@pytest.hookimpl(hookwrapper=True)
def pytest_load_initial_conftests(early_config: pytest.Config, args: list[str]) -> Generator[None, Any, None]:
    channel = early_config.stash[_CHANNEL] = Channel()
    early_config.stash[_ARGUMENTS] = list(args)  # with those from `addopts`
    early_config.add_cleanup(channel.close)
    if raised := (yield).excinfo:
        error = raised[1].__cause__ or raised[1]  # what a conftest.py raised
        frames = [frame for frame in traceback.extract_tb(error.__traceback__) if channel.is_own(frame.filename)]
        channel.error("".join([*traceback.format_list(frames), *traceback.format_exception_only(type(error), error)]))


@pytest.hookimpl(hookwrapper=True)
def pytest_cmdline_main(config: pytest.Config) -> Generator[None, object, None]:
    """Before any other plugin acts on the options."""
    if _CHANNEL in config.stash:
        _set_up(config, config.stash[_CHANNEL])
    yield


def _set_up(config: pytest.Config, channel: Channel) -> None:
    option, settings, is_worker = config.option, channel.settings, hasattr(config, "workerinput")
    if settings["baseURL"]:
        option.base_url = settings["baseURL"]
    if getattr(option, "randomly_seed", None) == "default":
        option.randomly_seed = settings["seed"]
    # They select by an earlier run in this folder, so shards and viewports would list different tests.
    option.lf = option.stepwise = False

    max_failures = option.maxfail or 0
    if settings.get("quarantine"):
        option.maxfail = 0  # the operator keeps to it

    listing = Listing(channel)
    artifacts = Artifacts(config, channel, config.stash[_ARGUMENTS])
    interrupts = Interrupts(channel)
    teardowns = Teardowns(listing)
    attempts = Attempts(channel, listing, artifacts, teardowns)
    plugins = [channel.masking, listing, artifacts, interrupts, teardowns, attempts]
    if not is_worker:
        session = Session(channel, listing, interrupts, max_failures)
        plugins.append(session)
        if hasattr(option, "numprocesses"):
            plugins.append(Distribution(config, channel, session, interrupts))
    for plugin in plugins:
        config.pluginmanager.register(plugin, f"testrun-{type(plugin).__name__.lower()}")
