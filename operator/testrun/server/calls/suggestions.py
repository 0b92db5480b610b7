"""The API's routes for test suggestions. They read nothing but an upload."""

from typing import Any, Literal

from testrun import suggest
from testrun.api.exchange import ApiError
from testrun.api.suggestions import Analysis, Drafts, Health, Provider, Suggestions
from testrun.core import names
from testrun.server.service import Service
from testrun.suggest import providers
from testrun.suggest.jobs import Job


def _provider(service: Service) -> Provider:
    if not service.backend.settings.suggestions_enabled:
        raise ApiError(404, "Test suggestions are off. The chart's suggestions.enabled turns them on.")
    try:
        suggest.require_extra()
        return providers.described(providers.choose())
    except suggest.SuggestError as error:
        raise ApiError(503, str(error)) from None


async def _ask(
    service: Service, task: Literal["analyze", "suggest", "generate"], namespace: str, upload: str, **more: Any
) -> bytes:
    await service.require("create", namespace)
    _provider(service)
    try:
        _, archive = await service.backend.store.get(names.upload(namespace, upload))
        return await service.backend.analyses.answer(namespace, Job(task=task, **more), archive)
    except FileNotFoundError:
        raise ApiError(404, f"Namespace {namespace} has no such upload, or no longer. Upload it again.") from None


async def health(service: Service) -> Health:
    """Whether test suggestions are on and set up. It does not call the provider."""
    _provider(service)
    return Health()


async def provider(service: Service) -> Provider:
    """Who makes the suggestions, and so where code is sent."""
    return _provider(service)


async def analyze(service: Service, **question: Any) -> Analysis:
    """What an upload holds, its routes, and which of them its tests visit."""
    return Analysis.model_validate_json(await _ask(service, "analyze", **question))


async def suggest_tests(service: Service, **question: Any) -> Suggestions:
    """The tests that an upload lacks, the most pressing first."""
    return Suggestions.model_validate_json(await _ask(service, "suggest", **question))


async def generate_tests(service: Service, **question: Any) -> Drafts:
    """Drafts of those tests. They are neither stored nor run."""
    return Drafts.model_validate_json(await _ask(service, "generate", **question))
