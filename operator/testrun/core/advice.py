"""The "Suggested tests" section of a pull request's check."""

from dataclasses import replace

from testrun.api.suggestions import Suggestions
from testrun.core.check import Check
from testrun.core.markdown import code

MAX_SUGGESTIONS = 5
_HEADING = "### Suggested tests"
_SUMMARY_BYTES = 65_535


def section(answer: Suggestions) -> str:
    items = [
        f"- {code(each.route, 150)}: {code(each.title, 200)}<br>{code(each.reason)}" for each in answer.suggestions
    ]
    provider = " ".join(filter(None, [answer.provider.name, answer.provider.model]))
    body = "\n".join(items) or "There are none for this change."
    return f"{_HEADING}\n\n{body}\n\nProvider: {code(provider)}. They do not affect this check."


def failure(message: str) -> str:
    return f"{_HEADING}\n\nNone could be made: {code(message, 700)}"


def added(check: Check, text: str) -> Check:
    """It gives way to the failures, if there is no room for both."""
    summary = f"{check.summary}\n\n{text}"
    return replace(check, summary=summary) if text and len(summary.encode()) <= _SUMMARY_BYTES else check
