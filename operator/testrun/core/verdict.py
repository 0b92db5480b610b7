"""The verdict that the results support. A pass is proven, never assumed."""

from testrun.api.resources import TestRun
from testrun.api.spec import TestRunSpec
from testrun.api.status import Phase
from testrun.core import evidence
from testrun.core.observation import Standing
from testrun.core.progress import CUT_SHORT, UNFINISHED, Progress, Suite
from testrun.core.text import count, one_line, some
from testrun.runner.protocol import Ended, Outcome


def _named(progress: Progress, *outcomes: Outcome) -> str:
    return some([test.name for test in progress.sample(*outcomes)], progress.count(*outcomes))


def _unfinished(progress: Progress) -> str:
    parts = [("Cut short", _named(progress, *CUT_SHORT)), ("Not started", _named(progress, "notRun"))]
    return "".join(f"{label}: {tests}. " for label, tests in parts if tests)


def _leaks(spec: TestRunSpec, progress: Progress) -> list[str]:
    return [each.command for each in progress.leftovers if each.kind != "other" or spec.leak_check == "strict"]


def _sources(progress: Progress) -> set[str]:
    return {prepared.commit or prepared.content for prepared in progress.prepared}


def has_faults_outside_tests(spec: TestRunSpec, progress: Progress) -> bool:
    """A failed test hides these in the verdict, and running that test again would not bring them back."""
    errors = [error for error in progress.errors if not error.message.startswith("Testing stopped early")]
    if errors or _leaks(spec, progress) or len(_sources(progress)) > 1:
        return True
    return any(shard.evidence for shard in progress.everyone.values())


def failure_limit(run: TestRun, suite: Suite) -> int | None:
    """Within one invocation the framework keeps to its own limit, and still runs its teardown.

    With a quarantine it does not, as it would count those failures too.
    """
    is_ours = run.pods * len(run.spec.viewport_names) > 1 or run.spec.quarantine
    return run.spec.max_failures or (suite.max_failures if is_ours else None) or None


def _failed(progress: Progress, more: str = "") -> Standing:
    summary = progress.summary
    message = f"{summary.failed} of {count(summary.total, 'test')} failed{more}: {_named(progress, 'failed')}."
    return Standing(Phase.FAILED, "TestsFailed", message)


def timed_out(spec: TestRunSpec, progress: Progress) -> Standing:
    detail = _unfinished(progress) if progress.summary.total else "No test had started. "
    message = f"The run did not end within {spec.timeout}. {detail}Fix what hangs, add shards or raise spec.timeout."
    return Standing(Phase.TIMED_OUT, "DeadlineExceeded", message)


def judge(run: TestRun, progress: Progress) -> Standing | None:
    """None while results that could change the verdict are outstanding."""
    spec = run.spec
    endings = [shard.ended for shard in progress.shards.values() if shard.ended and shard.finished]
    for ending in endings:
        if ending.stopped_by == "deadline":
            return timed_out(spec, progress)
        if ending.problem:
            return Standing(Phase.ERROR, ending.problem.reason, ending.problem.message)
    if len(sources := _sources(progress)) > 1:
        listed = ", ".join(sorted(source[:12] for source in sources))
        message = f"The source changed between two pods ({listed}). Run again, or pin it by a SHA or a digest."
        return Standing(Phase.ERROR, "SourceChanged", message)
    if len(endings) == run.pods:
        return _judge_whole(spec, progress, endings)
    limit = failure_limit(run, progress.suite)
    if limit and progress.count("failed") >= limit and progress.count(*UNFINISHED):
        return _failed(progress, ", which stopped the rest")
    return None


def _status(progress: Progress, shard: int, ending: Ended) -> str:
    """The framework's word, unless a quarantined test accounts for each turn that it called failed."""
    turns = [(shard, turn) in progress.quarantine.failed_turns for turn in ending.failed_turns]
    return "passed" if ending.status == "failed" and turns and all(turns) else ending.status


def _judge_whole(spec: TestRunSpec, progress: Progress, endings: list[Ended]) -> Standing:
    summary = progress.summary
    statuses = {_status(progress, index, shard.ended) for index, shard in progress.shards.items() if shard.ended}
    errors = progress.errors

    if summary.failed:
        return _failed(progress)
    if "timedout" in statuses:
        message = f"Playwright's globalTimeout ran out. {_unfinished(progress)}Fix what hangs, or raise it."
        return Standing(Phase.TIMED_OUT, "GlobalTimeout", message)
    if errors:
        place = f" at {errors[0].file}:{errors[0].line}" if errors[0].file else ""
        message = f"Fix the error outside tests{place}: {one_line(errors[0].message, 600)}"
        return Standing(Phase.ERROR, "FrameworkError", message)
    if summary.not_run:
        advice = "See the runner's log for why the tests stopped."
        if progress.quarantine.failed_turns:
            advice = "If they depend on a quarantined test that failed, fix that, or quarantine them too."
        return Standing(Phase.ERROR, "TestsNotRun", f"No result for {_named(progress, *UNFINISHED)}. {advice}")
    if not summary.total and "none" not in statuses:
        message = "No tests were found. Check spec.workingDir, spec.args, and where the suite's config looks for them."
        return Standing(Phase.ERROR, "NoTests", message)
    if (
        progress.count("flaky")
        and statuses <= {"passed", "failed"}
        and ("failed" in statuses or progress.suite.fail_on_flaky)
    ):
        message = f"The suite does not allow flaky tests: {_named(progress, 'flaky')}."
        return Standing(Phase.FAILED, "TestsFlaky", message)
    if statuses != {"passed"} or any(ending.stopped_by for ending in endings):
        message = "No test failed, but the framework did not end with a pass. See the runner's log for why."
        return Standing(Phase.ERROR, "FrameworkError", message)
    for viewport in spec.viewport_names:
        counts = progress.by_viewport.get(viewport, {}) if viewport else progress.counts
        where = f" on {viewport}" if viewport else ""
        if viewport in progress.quarantine.by_viewport and viewport not in progress.quarantine.others_passed:
            message = f"No test outside the quarantine ran{where}, so nothing proves a pass. Shorten spec.quarantine."
            return Standing(Phase.ERROR, "NoTests", message)
        if not counts.keys() - {"skipped"}:
            found = f"{count(sum(counts.values()), 'test')} found, and all skipped"
            return Standing(Phase.ERROR, "NoTests", f"No test ran{where}: {found}. Check their skip conditions.")
    if spec.evidence and not (report := evidence.judge(spec.evidence, progress.evidence)).passed:
        return Standing(Phase.FAILED, "EvidenceFailed", report.message)
    if leaked := _leaks(spec, progress):
        advice = "Close what tests or their setup start, or change spec.leakCheck."
        return Standing(
            Phase.FAILED, "ProcessLeak", f"Still running after the tests: {some(leaked, len(leaked))}. {advice}"
        )

    flaky = f", {summary.flaky} of them on a retry" if summary.flaky else ""
    skipped = f"; {summary.skipped} skipped" if summary.skipped else ""
    quarantined = f"; {summary.quarantined} in quarantine did not" if summary.quarantined else ""
    message = f"{count(summary.passed + summary.flaky, 'test')} passed{flaky}{quarantined}{skipped}."
    return Standing(Phase.PASSED, "TestsPassed", message)
