import os

import pytest

from tests.cli.conftest import laptop  # noqa: F401
from tests.standins import models


@pytest.fixture(autouse=True)
def _no_provider(monkeypatch):
    for name in list(os.environ):
        if name.startswith(("OPENAI_", "ANTHROPIC_", "TESTRUN_PROVIDER", "TESTRUN_MODEL")):
            monkeypatch.delenv(name)


def _served(kind, monkeypatch):
    with kind() as provider:
        for name, value in provider.env.items():
            monkeypatch.setenv(name, value)
        yield provider
    assert provider.violations == []


@pytest.fixture(params=[models.OpenAI, models.Anthropic])
def provider(request, monkeypatch):
    yield from _served(request.param, monkeypatch)


@pytest.fixture
def openai(monkeypatch):
    yield from _served(models.OpenAI, monkeypatch)
