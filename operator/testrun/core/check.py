"""What a run's check on GitHub should say."""

from collections.abc import Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass, field, replace
from datetime import timedelta
from typing import Literal
from urllib.parse import urlsplit

import durationpy

from testrun.api.events import Verb
from testrun.api.resources import TestProject, TestRun
from testrun.api.status import Phase, Summary, TestRunStatus
from testrun.api.views import Novelty, Shown
from testrun.core import evidence, names, tasks
from testrun.core.evidence import Report
from testrun.core.markdown import block, code
from testrun.core.progress import TestRecord
from testrun.core.text import clip, count, one_line

MAX_TESTS = 500  # of each outcome, named or annotated

Stage = Literal["queued", "in_progress", "completed"]
Conclusion = Literal["success", "failure", "cancelled", "timed_out", "skipped", "action_required"]

# A run never ends `neutral` or `skipped`: GitHub counts those as passing.
_CONCLUSIONS: dict[Phase | None, Conclusion] = {
    Phase.PASSED: "success",
    Phase.FAILED: "failure",
    Phase.ERROR: "failure",
    Phase.TIMED_OUT: "timed_out",
    Phase.CANCELLED: "cancelled",
}

_NOVELTIES: dict[Novelty, str] = {
    "new": "New failure",
    "knownFlaky": "Known to be flaky",
    "failingOnDefault": "Failing on the default branch too",
}


@dataclass(frozen=True)
class Annotation:
    path: str
    line: int
    title: str
    message: str


@dataclass(frozen=True)
class Button:
    verb: Verb
    label: str
    description: str


_CANCEL = Button("cancel", "Cancel", "Stop this run")
_RERUN_FAILED = Button("rerun-failed", "Re-run failed", "Run the failed and unfinished tests")
_RERUN = Button("rerun", "Re-run all", "Run all tests again")
_APPROVE = Button("approve", "Approve and run", "Run the tests for this one commit")


@dataclass(frozen=True)
class Check:
    name: str
    commit: str
    key: str  # finds the check again, and leads from its buttons back to the run
    status: Stage
    title: str  # holds no text of users
    summary: str
    conclusion: Conclusion | None = None
    tests_failed: bool = False  # a commit status tells that apart from an error
    annotations: Sequence[Annotation] = ()
    buttons: Sequence[Button] = ()
    url: str | None = None  # of the run in the dashboard


@dataclass(frozen=True)
class Findings:
    """What a check says beyond the run's status."""

    tests: Sequence[TestRecord] = ()  # that failed or were flaky
    novelties: Mapping[str, Novelty] = field(default_factory=dict)  # by the id of a failed test
    evidence: Report | None = None
    kept: int = 0  # results of the run that this one repeats

    def shown_as(self, outcome: Shown) -> list[TestRecord]:
        return [test for test in self.tests if test.shown == outcome]


def name_of(project: TestProject, environment: str | None = None) -> str:
    """Deployments have checks of their own, so that one's pass cannot hide another run's failure."""
    name = project.spec.github.check_name or f"testrun / {project.metadata.name}"
    return f"{name} ({one_line(environment, 100)})" if environment else name


def _apart(environment: str, url: str) -> str:
    # The rest of a URL can hold a token.
    return f"{one_line(environment, 48)}, {names.hashed(urlsplit(url).netloc, environment, url)}"


def place_of(environment: str, url: str, newest_first: Sequence[TestRun]) -> tuple[str, TestRun | None]:
    """What a deployment's check is named after, and the commit's run that it takes that name from, if any.

    Only the environment's plain name can be required, so a redeployment has to get it. A run under way keeps it.
    """
    runs = [(run, run.spec.trigger) for run in newest_first if run.spec.trigger]
    holder, held_for = next(((run, each.url) for run, each in runs if each.environment == environment), (None, url))
    if holder is None or held_for == url:
        return environment, None
    if holder.status.finished and all(each.url != url for _, each in runs):
        return environment, holder
    return _apart(environment, url), None


def set_aside(project: TestProject, run: TestRun) -> Check:
    """Keeps a result in sight when another URL takes its name: that may be another app, and not a redeployment."""
    trigger = run.spec.trigger
    assert trigger
    link = f" [See its results]({run.status.check_url})." if run.status.check_url else ""
    return replace(
        for_run(project, run, Findings()),
        name=name_of(project, _apart(trigger.environment or "", trigger.url or "")),
        key=f"aside:{run.metadata.uid}",
        summary=f"TestRun {code(run.metadata.name)} tested an earlier deployment of this commit.{link}",
        buttons=(),
    )


def skipped(project: TestProject, commit: str, why: str) -> Check:
    summary = f"No tests ran: {code(why, 2000)}"
    return Check(name_of(project), commit, f"skipped:{project.key}", "completed", "Nothing to test", summary, "skipped")


def _approval_prefix(project: TestProject) -> str:
    return f"approval:{project.key}:"


def awaiting_approval(project: TestProject, commit: str, pull: int, environment: str | None) -> Check:
    return Check(
        name=name_of(project, environment),
        commit=commit,
        key=f"{_approval_prefix(project)}{pull}",
        status="completed",
        conclusion="action_required",
        title="Waiting for approval: comment /ok-to-test",
        summary="This commit comes from a fork, and its tests would run in the project's cluster. Someone with write "
        "permission can read it, then comment `/ok-to-test` or press **Approve and run**. That covers one commit.",
        buttons=[_APPROVE],
    )


def pull_awaiting_approval(project: TestProject, key: str) -> int | None:
    number = key.removeprefix(_approval_prefix(project))
    return int(number) if number != key and number.isdecimal() else None


def for_run(
    project: TestProject, run: TestRun, found: Findings, dashboard: str = "", report: str | None = None
) -> Check:
    """`report` is a link that needs no signing in."""
    assert run.spec.trigger
    status = run.status
    url = f"{dashboard.rstrip('/')}/runs/{run.metadata.namespace}/{run.metadata.uid}" if dashboard else None
    links = {"Open the run": url, "Open the report": report if status.finished else None}
    lead = " · ".join(f"[{label}]({link})" for label, link in links.items() if link)
    return Check(
        name=name_of(project, run.spec.trigger.environment),
        commit=run.spec.trigger.commit,
        key=run.metadata.uid,
        status=_stage(status),
        conclusion=_CONCLUSIONS.get(status.phase),
        tests_failed=status.phase == Phase.FAILED,
        title=_title(run) + ("; the cleanup failed" if _cleanup_failure(run) else ""),
        summary="\n\n".join(filter(None, [lead, _summary(run, found)])),
        annotations=[_annotation(test) for test in found.shown_as("failed") if test.file],
        buttons=_buttons(run),
        url=url,
    )


def _stage(status: TestRunStatus) -> Stage:
    return "completed" if status.finished else "in_progress" if status.phase == Phase.RUNNING else "queued"


def _buttons(run: TestRun) -> list[Button]:
    if not run.status.finished:
        return [_CANCEL]
    summary = run.status.summary or Summary()
    return [_RERUN_FAILED, _RERUN] if summary.failed or summary.not_run else [_RERUN]


def _counts(summary: Summary, *, finished: bool) -> str:
    counts = {"failed": summary.failed, "flaky": summary.flaky, "passed": summary.passed, "skipped": summary.skipped}
    counts["quarantined"] = summary.quarantined or 0
    counts["not run" if finished else "to go"] = summary.not_run
    return ", ".join(f"{number} {label}" for label, number in counts.items() if number)


def _title(run: TestRun) -> str:
    status = run.status
    counts = _counts(status.summary or Summary(), finished=status.finished)
    match status.phase:
        case Phase.FAILED if status.reason == "ProcessLeak":
            lead = "Processes were left running"
        case Phase.FAILED if status.reason == "EvidenceFailed":
            lead = "The evidence does not hold"
        case Phase.PASSED | Phase.FAILED:
            return counts
        case Phase.ERROR:
            return f"Could not run the tests: {status.reason}"
        case Phase.TIMED_OUT:
            lead = "Timed out"
        case Phase.CANCELLED | Phase.RUNNING:
            lead = status.phase.value
        case _:
            lead = "Waiting to start"
    return f"{lead}: {counts}" if counts else lead


def _cleanup_failure(run: TestRun) -> str | None:
    condition = run.status.condition(tasks.CLEANED_UP)
    return condition.message if condition and condition.status == "False" else None


def _summary(run: TestRun, found: Findings) -> str:
    failed, seen = found.shown_as("failed"), found.evidence
    status, summary = run.status, run.status.summary or Summary()
    parts = []
    if status.message and status.reason not in ("TestsPassed", "TestsFailed", "Testing"):
        parts.append(block(status.message, 2000))
    if failure := _cleanup_failure(run):
        parts.append(block(failure, 1500))
    # The sections' room adds up to less than the 65,535 bytes that GitHub takes.
    # With many failures, naming them all matters more than showing each error whole.
    error_bytes = max(200, min(4000, 30_000 // max(1, len(failed))))
    failures = (_failure(test, found.novelties.get(test.id), error_bytes) for test in failed)
    parts += _section("Failed", summary.failed, failures, 43_000)
    parts += _section("Flaky", summary.flaky, (f"- {code(test.name)}" for test in found.shown_as("flaky")), 4_000)
    parts += _section("Quarantined", summary.quarantined or 0, map(_quarantined, found.shown_as("quarantined")), 3_000)
    if seen and not summary.not_run:  # tests that never ran made no requests
        parts += ["### Evidence", evidence.markdown(seen)]

    for each in status.viewports or []:
        parts.append(f"- {code(each.name)}: {_counts(each, finished=status.finished) or 'no tests'}")
    if summary.total:
        parts.append(f"**{count(summary.total, 'test')}**: {_counts(summary, finished=status.finished)}.")
    footer = f"TestRun {code(f'{run.metadata.namespace}/{run.metadata.name}')}"
    if status.start_time and status.completion_time:
        seconds = max(1, round((status.completion_time - status.start_time).total_seconds()))
        footer += f" took {durationpy.to_str(timedelta(seconds=seconds))} in {count(run.pods, 'pod')}"
    trigger = run.spec.trigger
    if trigger and trigger.rerun_of:
        # A re-run of the failures runs everything when the earlier results cannot count.
        footer += f". It repeats {'the failures of ' if found.kept else ''}{code(trigger.rerun_of)}"
    return "\n\n".join([*parts, f"{footer}."])


def _section(heading: str, total: int, entries: Iterable[str], room: int) -> Iterator[str]:
    """Whole entries only: one that was cut could leave a code fence open."""
    if total:
        yield f"### {heading}"
    for entry in entries:
        room -= len(entry.encode()) + 2
        if room < 0:
            break
        total -= 1
        yield entry
    if total > 0:
        yield f"{total} more are in the run's reports."


def _failure(test: TestRecord, novelty: Novelty | None, error_bytes: int) -> str:
    error = block(test.failure.message, error_bytes) if test.failure else None
    return "\n\n".join(filter(None, [f"#### {code(test.name)}", novelty and f"**{_NOVELTIES[novelty]}.**", error]))


def _quarantined(test: TestRecord) -> str:
    error = f": {code(test.failure.message, 200)}" if test.failure else ""
    return f"- {code(test.name)} {'failed' if test.outcome == 'failed' else 'did not run'}{error}"


def _annotation(test: TestRecord) -> Annotation:
    failure = test.failure
    path, line = (failure.file, failure.line) if failure and failure.file else (test.file, test.line)
    return Annotation(
        path=path,
        line=max(1, line),
        title=one_line(test.label + test.title, 255),
        message=clip(failure.message.strip() if failure else "", 8000) or "The test failed.",
    )


def is_mere_progress(shown: TestRunStatus, status: TestRunStatus) -> bool:
    """Such an update can wait. A new stage, the first failure and the conclusion cannot."""
    had_failures, has_failures = (bool(each.summary and each.summary.failed) for each in (shown, status))
    return _stage(shown) == _stage(status) != "completed" and had_failures == has_failures


def newer_with_same_name(run: TestRun, newest_first: Sequence[TestRun]) -> list[TestRun]:
    uids = [other.metadata.uid for other in newest_first]
    newer = newest_first[: uids.index(run.metadata.uid)] if run.metadata.uid in uids else []
    environment = run.spec.trigger and run.spec.trigger.environment
    return [other for other in newer if other.spec.trigger and other.spec.trigger.environment == environment]
