"""`testrun run --local`: the operator's part for one run, with a subprocess for a pod."""

import asyncio
import contextlib
import json
import os
import secrets
import shutil
import signal
import tempfile
import uuid
from collections.abc import Sequence
from dataclasses import dataclass, replace
from datetime import UTC, datetime, timedelta
from pathlib import Path

from testrun.adapters import reporting
from testrun.adapters.artifacts import Artifacts
from testrun.adapters.database import results, runs
from testrun.adapters.database.engine import Database
from testrun.adapters.sessions import Keeper
from testrun.adapters.vaults import FileVault
from testrun.api.base import Json, Metadata, duration
from testrun.api.resources import TestRun
from testrun.api.settings import Settings
from testrun.api.spec import TestRunSpec
from testrun.api.status import Phase, TestRunStatus
from testrun.api.views import ShardView
from testrun.cli import folders, output, variables
from testrun.cli.display import Display, Failed
from testrun.cli.launcher import Launcher
from testrun.core import account, conditions, lifecycle, names, reports, tasks, tokens, verdict, work, wrapup
from testrun.core.observation import ConditionState, Observation, Standing
from testrun.core.session import SessionError
from testrun.runner import detection, protocol
from testrun.runner.source import Source
from testrun.server.runners import RunnerEndpoint
from testrun.server.serving import serving

_TICK_SECONDS = 0.25
_LATE = timedelta(seconds=30)  # for a runner to say for itself that the time ran out
_CANCELLED = Standing(Phase.CANCELLED, "Cancelled", "The run was interrupted.")
_PREPARING = Standing(Phase.RUNNING, "Preparing", "Installing dependencies and loading the tests.")
_SETTINGS = Settings.model_construct()  # they are about pods, and no decision made here reads them


@dataclass(frozen=True)
class Options:
    folder: Path
    name: str
    session: Path | None
    reports: Path | None
    redact: Sequence[str]
    logs: bool


async def run(spec: TestRunSpec, options: Options, display: Display) -> Json:
    """Gives the report."""
    if spec.shards != 1:
        display.say(f"A local run has one shard, not {spec.shards}. Use --workers to run tests side by side.", "yellow")
    for each in spec.env_from or []:
        if each.secret_ref and not each.prefix and not options.redact:
            advice = "Export its variables, and name them with --redact"
            display.say(f"A local run cannot read Secret {each.secret_ref.name} of spec.envFrom. {advice}.", "yellow")
    now, uid = datetime.now(UTC), str(uuid.uuid4())
    testrun = TestRun(
        metadata=Metadata(name=options.name, namespace="local", uid=uid, creation_timestamp=now),
        spec=spec.model_copy(update={"shards": 1, "trigger": None}),
        status=TestRunStatus(start_time=now),
    )
    os.environ["TESTRUN_ID"] = uid  # by which, on macOS, its orphans are known
    env = {**os.environ, **variables.resolve(spec, os.environ)}
    target = folders.for_reports(options.reports, f"{options.name}-{uid[:8]}")

    async with contextlib.AsyncExitStack() as stack:
        stack.callback(folders.claim, target)
        scratch = Path(stack.enter_context(tempfile.TemporaryDirectory(prefix="testrun-", ignore_cleanup_errors=True)))
        database = stack.enter_context(contextlib.closing(Database(scratch / "testrun.db")))
        keeper, vault = (
            await stack.enter_async_context(Keeper.connect(guard=None)),
            FileVault(options.session or Path()),
        )
        store, key, news = Artifacts(scratch / "store"), secrets.token_bytes(32), asyncio.Event()
        endpoint = RunnerEndpoint(database, store, key, keeper, lambda *_: vault, lambda _: news.set())
        port = await stack.enter_async_context(serving(endpoint.application(), 0, "127.0.0.1"))
        echo = display.say if options.logs else None
        launcher = Launcher(options.folder, scratch, target / folders.LOGS, tokens.for_run(key, uid), echo)
        told = _tidy(
            work.for_tests(testrun, f"http://127.0.0.1:{port}", now + duration(spec.timeout)), options, scratch
        )
        hidden = [*variables.secret_names(spec, os.environ), *options.redact, work.SERVICE_KEY_VARIABLE]
        told = replace(told, secret_variables=hidden, secret_paths=[str(scratch / "secrets")])
        env = {"PYTHONDONTWRITEBYTECODE": "1", **env, "TESTRUN_OUTPUT": str(scratch / "output")}
        local = _Run(testrun, told, env, endpoint, vault, launcher, display, news)
        for number in (signal.SIGINT, signal.SIGTERM, signal.SIGHUP):
            if signal.getsignal(number) != signal.SIG_IGN:  # as under nohup
                asyncio.get_running_loop().add_signal_handler(number, local.interrupt)
        with display.live():
            status = await local.to_the_end()
        for entry in (scratch / "store" / names.artifacts(testrun)).iterdir():
            shutil.move(entry, target / entry.name)
    display.verdict(status)
    display.say(f"Reports: {target}")
    tests = json.loads((target / reports.JSON).read_bytes())["tests"]
    return output.report(local.run, tests) | {"artifacts": str(target), "job": None}


def _tidy(told: protocol.Assignment, options: Options, scratch: Path) -> protocol.Assignment:
    """Keeps the framework's own files out of the user's folder. Playwright's traces there would not be redacted."""
    source = Source(options.folder, options.folder / told.working_dir)
    if told.framework == "auto" and source.working_dir.is_dir():
        told = replace(told, framework=detection.framework_of(source, told.command))
    if told.command or {"--last-failed", "--lf", "--ff", "--failed-first"} & set(told.args):
        return told
    own = f"--override-ini=cache_dir={scratch}/pytest" if told.framework == "pytest" else f"--output={scratch}/output"
    return replace(told, args=[own, *told.args])


@dataclass
class _Run:
    run: TestRun
    told: protocol.Assignment
    env: dict[str, str]
    endpoint: RunnerEndpoint
    vault: FileVault
    launcher: Launcher
    display: Display
    news: asyncio.Event
    interrupted: bool = False
    started: bool = False

    def interrupt(self) -> None:
        if self.run.status.finished and self.run.spec.cleanup and not self.interrupted:
            self.display.say("Press Ctrl-C again to stop the cleanup.")
        else:
            self.display.say("Stopping.")
            self.launcher.stop()
        self.interrupted = True
        self.news.set()

    async def to_the_end(self) -> TestRunStatus:
        await self._note(Standing(Phase.PENDING, "Starting", "Starting the runner."))
        obstacle = await self._sign_in()
        if standing := _CANCELLED if self.interrupted else obstacle:
            await self._note(standing)
        else:
            await self._test()
        seen = await self._observe()
        if seen.progress.prepared and self.told.framework == "playwright":  # Python's install was in the scratch
            self.told = replace(self.told, install="none")
        states = {tasks.CLEANED_UP: await self._clean_up()} if self.run.spec.cleanup and self.started else {}
        if seen.progress.blobs and not seen.progress.merged:
            await self._task("merge", "", wrapup.MERGE_LIMIT, {})
            seen = await self._observe()
        if seen.progress.loss:
            states["ArtifactsStored"] = "False", "Incomplete", "Some files were not kept, because the disk is full."
        await self._save(self.run.status.model_copy(update={"conditions": conditions.updated([], states, seen.now)}))
        await reporting.store_reports(
            self.endpoint.database, self.endpoint.store, self.run, merged=seen.progress.merged
        )
        return self.run.status

    async def _observe(self) -> Observation:
        progress = await self.endpoint.database.read(results.progress_of, self.run)
        return Observation(
            datetime.now(UTC), self.run.metadata.creation_timestamp, _SETTINGS, self.run, progress=progress
        )

    async def _save(self, status: TestRunStatus) -> None:
        self.run = self.run.with_status(status)
        await self.endpoint.database.write(runs.save, self.run)

    async def _note(self, standing: Standing, seen: Observation | None = None) -> None:
        seen, before = seen or await self._observe(), self.run.status
        status = lifecycle.with_results(seen, before if before.finished else lifecycle.with_standing(seen, standing))
        # As on a cluster, a session can be replaced only until there is a Job.
        status = status.model_copy(update={"job": "local" if self.started else None})
        if status != before:
            await self._save(status)
        if seen.progress.count("failed") > self.display.failures_shown:
            read = self.endpoint.database.read
            failed = await read(results.with_outcomes, self.run.metadata.uid, ["failed"], seen.progress.count("failed"))
            self.display.failures(Failed(t.id, t.name, t.failure.message if t.failure else "") for t in failed)
        state = "done" if status.finished else "testing" if seen.progress.summary.total else "installing"
        running = [test.name for test in seen.progress.sample("running")]
        shard = ShardView(index=0, state=state, summary=seen.progress.summary, running=running, spans=[])
        self.display.progress(status, [shard])

    async def _test(self) -> None:
        self.started = True
        await self._note(_PREPARING)
        async with self.launcher.running("test", self.told, self.env) as exited:
            exited.add_done_callback(lambda _: self.news.set())
            while True:
                self.news.clear()
                over = exited.done()  # before the results, which a runner delivers before it exits
                seen = await self._observe()
                standing = self._standing(seen, exited.result() if over else None)
                if self.interrupted and not self.run.status.finished:
                    self.launcher.stop()  # Ctrl-C may have come while it was being started
                await self._note(standing, seen)
                if over:
                    return
                with contextlib.suppress(TimeoutError):
                    await asyncio.wait_for(self.news.wait(), _TICK_SECONDS)

    def _standing(self, seen: Observation, ending: str | None) -> Standing:
        spec = self.run.spec
        if self.interrupted:
            return _CANCELLED
        if judged := verdict.judge(self.run, seen.progress):
            return judged
        if ending is not None:
            return Standing(Phase.ERROR, "RunnerFailed", ending or "Another program stopped the runner.")
        if seen.now > seen.deadline + duration(spec.grace_period) + _LATE:
            self.launcher.stop(signal.SIGKILL)
            return verdict.timed_out(spec, seen.progress)
        if seen.progress.summary.total:
            return Standing(Phase.RUNNING, "Testing", "Running the tests.")
        return _PREPARING

    async def _task(self, command: str, shell: str, limit: timedelta, env: dict[str, str]) -> str:
        """Why it failed, or nothing."""
        told = replace(self.told, task=shell, deadline=(datetime.now(UTC) + limit).timestamp())
        async with self.launcher.running(command, told, self.env | env) as exited:
            return await exited

    async def _clean_up(self) -> ConditionState:
        spec, env = self.run.spec, {}
        self.display.say("Cleaning up.")
        with contextlib.suppress(SessionError):
            if spec.session and (key := account.service_key((await self.vault.read()).keys)):
                env[work.SERVICE_KEY_VARIABLE] = key
        return tasks.cleaned_up(await self._task("cleanup", spec.cleanup or "", duration(spec.cleanup_timeout), env))

    async def _sign_in(self, *, may_renew: bool = True) -> Standing | None:
        """What keeps the run from starting, if anything."""
        spec, session = self.run.spec, self.run.spec.session
        if session is None:
            return None
        try:
            until = datetime.fromtimestamp(self.told.deadline, UTC)
            await self.endpoint.keeper.grant(session, self.vault, spec.base_url, until, verify=True)
            await self._credentials()
        except SessionError as error:
            if not (error.reason == "SessionExpired" and session.renew_command) or self.interrupted:
                return Standing(Phase.ERROR, error.reason, str(error))
            failure = "Its session is dead too."
            if may_renew:
                await self._note(Standing(Phase.PENDING, "SessionRenewing", "Running session.renewCommand."))
                limit = duration(spec.start_timeout)
                if not (failure := await self._task("renew", session.renew_command, limit, await self._credentials())):
                    return await self._sign_in(may_renew=False)
            message = f"The session is dead, and session.renewCommand did not renew it. {failure}"
            return Standing(Phase.ERROR, "SessionExpired", message)
        return None

    async def _credentials(self) -> dict[str, str]:
        """Those of the session's file, named as a Secret's keys are. From now on the runner redacts them."""
        keys = (await self.vault.read()).keys
        known = account.read(keys)
        hidden = [known.password, known.client_secret, known.tokens.refresh_token, account.service_key(keys) or ""]
        folder = Path(self.told.secret_paths[0])
        folder.mkdir(exist_ok=True)
        for value in hidden:
            (folder / secrets.token_hex(8)).write_text(value, encoding="utf-8")
        named = {
            "email": known.username,
            "password": known.password,
            "publishableKey": known.publishable_key,
            "clientId": known.client_id,
            "clientSecret": known.client_secret,
        }
        return {name: value for name, value in named.items() if value}
