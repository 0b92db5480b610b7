"""Starts the runner on this computer, as a pod would."""

import asyncio
import contextlib
import dataclasses
import json
import os
import signal
import sys
from collections.abc import AsyncIterator, Callable, Mapping
from pathlib import Path

from testrun.adapters.runner_archive import runner_archive
from testrun.runner import processes, protocol
from testrun.runner.redaction import Redactor


class Launcher:
    def __init__(self, source: Path, scratch: Path, logs: Path, token: str, echo: Callable[[str], None] | None) -> None:
        self._source, self._scratch, self._logs, self._echo = source, scratch, logs, echo
        self._process: asyncio.subprocess.Process | None = None
        self._supervisor = processes.Supervisor(Redactor())  # adopts what a runner that is killed leaves
        self._inherited = processes.descendants()  # from a shell that became us, as with `> >(tee log)`
        logs.mkdir()
        (scratch / protocol.ARCHIVE_FILE).write_bytes(runner_archive())
        (scratch / protocol.TOKEN_FILE).write_text(token)

    def stop(self, number: signal.Signals = signal.SIGTERM) -> None:
        """On SIGTERM the runner ends all that it started, and delivers what it has."""
        if self._process and self._process.returncode is None:
            with contextlib.suppress(ProcessLookupError):
                self._process.send_signal(number)

    @contextlib.asynccontextmanager
    async def running(
        self, command: str, told: protocol.Assignment, env: Mapping[str, str]
    ) -> AsyncIterator[asyncio.Task[str]]:
        """The task gives why the runner failed, or nothing."""
        scratch, ending = self._scratch, self._scratch / f"{command}.ending"
        (scratch / protocol.ASSIGNMENT_FILE).write_text(json.dumps(dataclasses.asdict(told)))
        options = {"run-dir": scratch, "work-dir": scratch / "work", "termination-log": ending, "give-up-seconds": 1}
        options["cgroup-dir"] = scratch  # what else this computer kills for memory says nothing of the run
        own = {"TESTRUN_POD": "local", protocol.SHARD_VARIABLE: "0", protocol.CPUS_VARIABLE: str(os.cpu_count() or 1)}
        process = self._process = await asyncio.create_subprocess_exec(
            *(sys.executable, "-I", "-S", scratch / protocol.ARCHIVE_FILE, command),
            *(f"--{name}={value}" for name, value in options.items()),
            cwd=self._source,
            env={**env, **own},
            stdin=asyncio.subprocess.DEVNULL,
            stdout=asyncio.subprocess.PIPE,
            stderr=asyncio.subprocess.STDOUT,
            start_new_session=True,  # so that Ctrl-C reaches it only through us
            preexec_fn=processes.end_with_parent,
        )
        exited = asyncio.create_task(self._follow(process, self._logs / f"{command}.log", ending))
        try:
            yield exited
        finally:
            self.stop()
            await exited

    async def _follow(self, process: asyncio.subprocess.Process, log: Path, ending: Path) -> str:
        assert process.stdout
        rest = b""
        with log.open("wb", buffering=0) as file:
            while chunk := await process.stdout.read(65536):
                file.write(chunk)
                if self._echo:
                    *lines, rest = (rest + chunk).split(b"\n")
                    if lines:
                        self._echo(b"\n".join(lines).decode(errors="replace"))
        if rest and self._echo:
            self._echo(rest.decode(errors="replace"))
        if not (code := await process.wait()):
            return ""
        self._supervisor.end_all(spared=self._inherited)
        with contextlib.suppress(OSError, ValueError):
            return str(json.loads(ending.read_bytes())["message"])
        return f"The runner ended with {f'exit code {code}' if code > 0 else f'signal {-code}'}. See {log}."
