"""docs/security.md has the values that the code has."""

import importlib
import re
from datetime import timedelta
from pathlib import Path

import pytest

PAGE = Path(__file__).parents[2] / "docs/security.md"
UNITS = {"kB": 1000, "KiB": 1024, "MiB": 1024**2, "GiB": 1024**3, "minutes": 60, "hours": 3600, "day": 86400}

# By how a row's subject begins: the constants behind it.
ROWS = {
    "A body": "webhook.unproven.MAX_BODY_BYTES webhook.unproven._PROVEN_WITHIN",
    "All bodies": "webhook.unproven.ROOM_BYTES",
    "Reading every project": "webhook.signers._SURVEY_EVERY",
    "Streams": "server.gate._LIGHT_FACTOR",
    "Token reviews": "adapters.access.REVIEWS_AT_ONCE",
    "A token;": "server.calls.reading._MAX_SEARCH",
    "A sign-in": "server.gate._SESSION_SECONDS adapters.signin.SHORTEST adapters.signin.LONGEST",
    "A signed link": "core.links._LIFETIME",
    "One upload": "runner.protocol.MAX_UPLOAD_BYTES runner.protocol.MAX_UPLOAD_UNPACKED_BYTES "
    "runner.protocol.MAX_UPLOAD_ENTRIES server.app._SILENCE_SECONDS",
    "A path in it": "runner.uploads._MAX_PATH_BYTES runner.uploads._MAX_NAME_BYTES",
    "The tar headers": "runner.uploads._MAX_HEADER_BYTES",
    "Tests in one viewport": "core.progress.MAX_TESTS runner.protocol.MAX_LISTING_BYTES",
    "A batch": "runner.protocol.MAX_BATCH_BYTES",
    "A title": "runner.protocol.MAX_TEXT_CHARS",
    "Errors outside": "runner.records._MAX_ERRORS runner.records._MAX_ATTACHMENTS",
    "Failures, and": "core.lifecycle._FAILURES_SHOWN runner.leaks._MOST_NAMED",
    "Changes of image": "core.recovery._MOST_IMAGE_CHANGES",
    "One artifact": "runner.protocol.MAX_ARTIFACT_BYTES",
    "An artifact's path": "runner.protocol.MAX_ARTIFACT_PATH_BYTES",
    "Cached dependencies": "runner.trees._MAX_TREE_BYTES",
    "One container's log": "adapters.spool.MAX_LOG_BYTES",
    "A request body": "runner.sightings.MAX_BODY_BYTES",
    "Uploads and merging": "core.observation.UPLOAD_LIMIT core.wrapup.MERGE_LIMIT",
    "An access token": "core.storagestate._LARGEST_COOKIE",
    "Free space": "adapters.volume.RESERVE_BYTES",
    "An identity provider": "adapters.identity._LARGEST_ANSWER adapters.identity._ANSWER_WITHIN",
    "GitHub's answer": "adapters.github.bounds.MAX_BYTES adapters.github.client._ANSWER_WITHIN",
    "A check's progress": "controller.reporter._PROGRESS_INTERVAL",
    "Tests of each outcome": "core.check.MAX_TESTS",
    "A delivery that fails": "core.decisions.RETRY_LIMIT core.conditions.REPORT_LIMIT",
    "Analyses": "suggest.jobs._MOST_WAITING suggest.jobs._MOST_OF_A_NAMESPACE",
    "One analysis": "suggest.jobs._SECONDS suggest.worker._MEMORY_BYTES",
    "A source file": "suggest.tree.MAX_FILE_BYTES suggest.coverage._MAX_BYTES",
    "Files whose imports": "suggest.analysis._MOST_FOLLOWED suggest.routes.django._MOST_ROUTES",
    "A prompt": "suggest.prompts.MAX_BYTES suggest.prompts._FILE_BYTES",
    "A model's answer": "suggest.providers.MAX_OUTPUT_TOKENS suggest.inspection.MAX_BYTES "
    "api.suggestions.MAX_SUGGESTIONS",
}


def stated(subject):
    (cell,) = re.findall(rf"(?m)^\|[^|]*\| {re.escape(subject)}[^|]*\|([^|]*)\|", PAGE.read_text())
    numbers = re.findall(rf"(\d[\d,]*)(?: ({'|'.join(UNITS)}))?", cell)
    return {int(number.replace(",", "")) * UNITS.get(unit, 1) for number, unit in numbers}


def in_code(name):
    module, _, constant = name.rpartition(".")
    value = getattr(importlib.import_module(f"testrun.{module}"), constant)
    return value.total_seconds() if isinstance(value, timedelta) else value


@pytest.mark.parametrize("subject", ROWS)
def test_a_limit_is_stated_with_its_value(subject):
    assert set(map(in_code, ROWS[subject].split())) <= stated(subject)
