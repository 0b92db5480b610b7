"""One invocation of `playwright test`."""

from collections.abc import Callable
from pathlib import Path

from testrun.runner import arguments, ending, protocol, records, wrapper
from testrun.runner.install import Suite
from testrun.runner.pod import Pod
from testrun.runner.processes import Supervisor
from testrun.runner.stopping import Stop

# Otherwise an html reporter may serve its report, and never exit. The variable was renamed along the way.
NEVER_OPEN = {"PLAYWRIGHT_HTML_OPEN": "never", "PW_TEST_HTML_REPORT_OPEN": "never"}


def run_tests(
    pod: Pod,
    suite: Suite,
    supervisor: Supervisor,
    stop: Stop,
    *,
    blob: Path,
    send: Callable[[protocol.Event], None],
    attach: Callable[[str, Path], str | None],
) -> protocol.Ended:
    assignment = pod.assignment
    args = arguments.parse(assignment.args, assignment.shards)
    scratch = pod.scratch("playwright")
    records_file = scratch / "records.jsonl"
    settings = {
        "recordsFile": str(records_file),
        "bodiesDir": str(pod.scratch("bodies")),
        "blobFile": str(blob),
        "maxText": protocol.MAX_TEXT_CHARS,
        "baseURL": assignment.base_url,
        "forbidOnly": assignment.forbid_only,
        "reporter": args.reporter,
        "workers": assignment.workers or args.workers,
        "cpus": pod.cpus,
    }
    config = wrapper.write(suite.source, args.config, scratch, settings)

    shard = [f"--shard={pod.shard + 1}/{assignment.shards}"] if assignment.shards > 1 else []
    # Only the operator sees every shard, so it decides whether the run had no tests.
    command = suite.command("test", "--pass-with-no-tests", *shard, *args.with_config(str(config.file)))
    env = {**suite.env, **NEVER_OPEN}
    if assignment.base_url:
        env |= {"BASE_URL": assignment.base_url, "PLAYWRIGHT_TEST_BASE_URL": assignment.base_url}

    translator = records.Translator(suite.source.root, send, attach)
    records_file.touch()
    with records_file.open("rb", buffering=0) as file:
        try:
            finished = supervisor.run(
                command,
                cwd=suite.source.working_dir,
                env=env,
                stop=stop.is_due,
                grace_seconds=assignment.grace_seconds,
                on_tick=lambda: translator.feed(file.readall()),
            )
        finally:
            translator.finish()
    return ending.ended(translator.progress, finished, stop.cause, suite.source.root, config)
