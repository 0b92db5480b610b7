"""A run's conditions. Running, storing and reporting each record their own progress."""

from datetime import datetime, timedelta

from testrun.api.base import Condition
from testrun.api.resources import TestRun
from testrun.api.status import Phase, TestRunStatus
from testrun.core import names, tasks, wrapup
from testrun.core.observation import ConditionState, Observation

REPORT_LIMIT = timedelta(days=3)
_ABANDONED = "Abandoned"


def awaits_report(run: TestRun) -> bool:
    reported = run.status.condition("Reported")
    done = reported is not None and (reported.status == "True" or reported.reason == _ABANDONED)
    return run.spec.trigger is not None and not done


def of(seen: Observation, status: TestRunStatus) -> list[Condition]:
    reason = status.reason or ""
    succeeded: ConditionState = ("True" if status.phase == Phase.PASSED else "False", reason, status.message or "")
    states: dict[str, ConditionState] = {
        "Complete": ("True" if status.finished else "False", reason, ""),
        "Succeeded": succeeded if status.finished else ("Unknown", reason, ""),
    }
    if not status.decided("ArtifactsStored"):
        states["ArtifactsStored"] = _stored(seen)
    if seen.run.spec.cleanup and not status.decided(tasks.CLEANED_UP):
        states[tasks.CLEANED_UP] = tasks.cleanup_state(seen, status)
    if awaits_report(seen.run):
        states["Reported"] = _reported(seen, status)

    return updated(status.conditions, states, seen.now)


def updated(conditions: list[Condition], states: dict[str, ConditionState], now: datetime) -> list[Condition]:
    result = {condition.type: condition for condition in conditions}
    for kind, (value, why, message) in states.items():
        old = result.get(kind)
        since = old.last_transition_time if old and old.status == value else now.replace(microsecond=0)
        result[kind] = Condition(type=kind, status=value, reason=why, message=message, last_transition_time=since)
    return list(result.values())


def _stored(seen: Observation) -> ConditionState:
    if seen.progress.stored and seen.progress.loss:
        return "False", "Incomplete", f"Some files could not be stored: {seen.progress.loss}."
    if seen.progress.stored and seen.progress.merged:
        return "True", "Stored", ""
    if seen.progress.stored:
        return "True", "SummaryOnly", "There was no report of Playwright's, so the HTML report is a plain summary."
    if seen.job_named(names.job(seen.run, "merge")) or wrapup.was_merging(seen):
        return "Unknown", wrapup.MERGING, "A shard was lost, so a pod of its own merges the reports."
    return "Unknown", "Waiting", ""


def _reported(seen: Observation, status: TestRunStatus) -> ConditionState:
    obstacle = seen.reporting.obstacle
    if seen.reporting.concluded:
        return "True", "Reported", ""
    if obstacle is None:
        return "Unknown", "Waiting", ""
    if seen.now - (status.completion_time or seen.now) > REPORT_LIMIT:
        return "False", _ABANDONED, f"Gave up after {REPORT_LIMIT.days} days. {obstacle.message}"
    return "False", obstacle.reason, obstacle.message
