"""Runs commands, and answers for every process that they leave behind."""

import contextlib
import ctypes
import os
import selectors
import signal
import subprocess
import sys
import time
from collections import defaultdict
from collections.abc import Callable, Collection, Mapping, Sequence
from dataclasses import dataclass
from functools import partial
from pathlib import Path

from testrun.runner import text
from testrun.runner.redaction import Redactor, Stream

_LINUX = sys.platform == "linux"  # anything else is a laptop, under `testrun run --local`
_LIBC = ctypes.CDLL(None)
_PR_SET_PDEATHSIG, _PR_SET_CHILD_SUBREAPER = 1, 36
_TICK_SECONDS = 0.02
_TRICKLE_BYTES = 8 * 1024  # in a tick; far from filling a pipe
_TERM_SECONDS = 2.0  # between SIGTERM and SIGKILL
_KILL_SECONDS = 5.0  # a process stuck in the kernel ignores even SIGKILL
_KEPT_BYTES = 64 * 1024
_PIPE_BYTES = 1024 * 1024  # the most that a pipe can hold, so one read empties it


@dataclass(frozen=True)
class Finished:
    code: int  # negative for a signal
    stopped: bool  # we cut it short
    output: str  # the end of stdout and stderr, interleaved
    stdout: str  # for programs to read, and the only one that is not redacted
    stderr: str

    @property
    def how(self) -> str:
        return f"exit code {self.code}" if self.code >= 0 else f"signal {-self.code}"


def parent_of(stat: bytes) -> int:
    """The parent's id in a /proc/PID/stat line, whose second field may itself hold spaces and brackets."""
    return int(stat.rpartition(b")")[2].split()[1])


def _parents_from_proc() -> dict[int, int]:
    parents = {}
    for entry in Path("/proc").iterdir():
        if entry.name.isdigit():
            with contextlib.suppress(OSError, IndexError):  # it has just exited
                parents[int(entry.name)] = parent_of((entry / "stat").read_bytes())
    return parents


def _ps(*options: str) -> list[tuple[int, int, list[str]]]:
    """The id, the parent and the words of each living process but `ps` itself."""
    command = ["ps", *options, "-o", "pid=", "-o", "ppid=", "-o", "stat=", "-o", "command="]
    with subprocess.Popen(command, stdout=subprocess.PIPE, errors="replace", start_new_session=True) as ps:
        rows = [line.split() for line in ps.stdout or ()]
    living = (row for row in rows if len(row) > 3 and row[0].isdigit() and row[1].isdigit() and row[2][0] != "Z")
    return [(int(row[0]), int(row[1]), row[3:]) for row in living if int(row[0]) != ps.pid]


def _parents_from_ps() -> dict[int, int]:
    """Only Linux lets us adopt orphans. Elsewhere they are known by the run's id in their environment."""
    own, run = os.getpid(), os.environ.get("TESTRUN_ID")
    return {
        pid: own if run and parent == 1 and f"TESTRUN_ID={run}" in words else parent
        for pid, parent, words in _ps("axeww")
        if pid != own
    }


def command_of(pid: int) -> list[str]:
    """Empty for a zombie, and for one that has just exited."""
    if not _LINUX:
        return [word for _, _, words in _ps("ww", "-p", str(pid)) for word in words]
    with contextlib.suppress(OSError):
        if line := Path(f"/proc/{pid}/cmdline").read_bytes():
            return line.decode(errors="replace").rstrip("\0").split("\0")
    return []


def end_with_parent() -> None:
    """Has this process get SIGTERM when its parent dies."""
    if _LINUX:
        _LIBC.prctl(_PR_SET_PDEATHSIG, signal.SIGTERM, 0, 0, 0)


def descendants(spared: Collection[int] = ()) -> list[int]:
    """Without `spared` and theirs."""
    children = defaultdict(list)
    for pid, parent in (_parents_from_proc() if _LINUX else _parents_from_ps()).items():
        if pid not in spared:
            children[parent].append(pid)
    found = children.pop(os.getpid(), [])
    for pid in found:
        found.extend(children.pop(pid, []))
    return found


class Supervisor:
    """Runs one command at a time, on the main thread. Nothing else in the runner may start or wait for a process."""

    def __init__(self, redactor: Redactor) -> None:
        self._redactor = redactor
        # Orphans become our children even when we are not PID 1, so a new session or group hides nothing.
        if _LINUX:
            _LIBC.prctl(_PR_SET_CHILD_SUBREAPER, 1, 0, 0, 0)
        # A pipe outlives its command: an install may leave a server running for the tests.
        self._pipes = selectors.DefaultSelector()
        self._child: subprocess.Popen[bytes] | None = None

    def run(
        self,
        command: Sequence[str],
        *,
        cwd: Path,
        env: Mapping[str, str],
        stop: Callable[[], bool],
        grace_seconds: float = 0,
        quiet: bool = False,
        interrupt_group: bool = False,
        on_tick: Callable[[], None] = lambda: None,
        on_output: Callable[[], None] = lambda: None,
    ) -> Finished:
        """Wait for `command`. Once `stop()` holds it gets SIGINT, and after the grace everything is ended."""
        output, stdout, stderr = bytearray(), bytearray(), bytearray()
        streams = {number: Stream(self._redactor) for number in (text.STDOUT, text.STDERR)}

        def receive(stream: int, data: bytes) -> None:
            """No data flushes what was held back."""
            safe = streams[stream].feed(data) if data else streams[stream].flush()
            for buffer, more in ((output, safe), (stdout, data) if stream == text.STDOUT else (stderr, safe)):
                buffer += more
                del buffer[:-_KEPT_BYTES]
            if not quiet:
                text.echo(stream, safe)
            on_output()

        pipe = subprocess.PIPE
        child = self._child = subprocess.Popen(
            command, cwd=cwd, env=env, stdin=subprocess.DEVNULL, stdout=pipe, stderr=pipe, start_new_session=True
        )
        for stream, reader in ((text.STDOUT, child.stdout), (text.STDERR, child.stderr)):
            assert reader
            self._pipes.register(reader, selectors.EVENT_READ, (reader, partial(receive, stream)))

        interrupted_at, forced = None, False
        woke_at, received = 0.0, 0
        while child.returncode is None:
            if interrupted_at is None:
                if stop():
                    interrupted_at = time.monotonic()
                    (os.killpg if interrupt_group else os.kill)(child.pid, signal.SIGINT)
            elif time.monotonic() - interrupted_at >= grace_seconds:
                forced = True
                if grace_seconds:
                    self._unblock(child)
                self.end_all()
                break
            # Waking for each line of many quick tests would cost more than their results do.
            if 0 < received < _TRICKLE_BYTES:
                time.sleep(max(0, woke_at + _TICK_SECONDS - time.monotonic()))
            woke_at, received = time.monotonic(), self._pump(_TICK_SECONDS)
            self._reap()
            on_tick()
        self._pump(0)
        if not forced:  # what it says after that, such as that a worker died, is our doing
            on_tick()
        for stream in streams:
            receive(stream, b"")
        code = -signal.SIGKILL if child.returncode is None else child.returncode
        return Finished(
            code, interrupted_at is not None, *(each.decode(errors="replace") for each in (output, stdout, stderr))
        )

    def _unblock(self, child: "subprocess.Popen[bytes]") -> None:
        """Playwright writes its reports last, and may be waiting for a teardown, a worker or a server that hangs."""
        started = time.monotonic()
        os.kill(child.pid, signal.SIGINT)  # the second one skips the teardown
        _signal(set(descendants()) - {child.pid}, signal.SIGTERM)
        while child.returncode is None and (waited := time.monotonic() - started) < 2 * _TERM_SECONDS:
            if waited >= _TERM_SECONDS:
                _signal(set(descendants()) - {child.pid}, signal.SIGKILL)
            self._pump(_TICK_SECONDS)
            self._reap()

    def wait_until(self, done: Callable[[], bool], seconds: float) -> None:
        """Keeps reading and reaping meanwhile."""
        deadline = time.monotonic() + seconds
        while self._may_have_descendants() and not done() and time.monotonic() < deadline:
            self._pump(5 * _TICK_SECONDS)

    def end_all(self, spared: Collection[int] = ()) -> None:
        """SIGTERM to every descendant, then SIGKILL until none is left."""
        started, number = time.monotonic(), signal.SIGTERM
        while self._may_have_descendants() and (waited := time.monotonic() - started) < _TERM_SECONDS + _KILL_SECONDS:
            if not (left := descendants(spared)):
                return
            if number == signal.SIGTERM or waited >= _TERM_SECONDS:
                _signal(left, number)
                number = signal.SIGKILL
            self._pump(_TICK_SECONDS)

    def _pump(self, timeout: float) -> int:
        """Returns how many bytes came."""
        received = 0
        for key, _ in self._pipes.select(timeout):
            reader, receive = key.data
            receive(data := os.read(key.fd, _PIPE_BYTES))
            received += len(data)
            if not data:
                self._pipes.unregister(reader)
                reader.close()
        return received

    def _may_have_descendants(self) -> bool:
        return self._reap() or not _LINUX

    def _reap(self) -> bool:
        """Collect every child that has exited, and tell whether any is still alive."""
        while True:
            try:
                pid, status = os.waitpid(-1, os.WNOHANG)
            except ChildProcessError:
                return False
            if not pid:
                return True
            if self._child and pid == self._child.pid and self._child.returncode is None:
                self._child.returncode = os.waitstatus_to_exitcode(status)


def _signal(pids: Collection[int], number: signal.Signals) -> None:
    for pid in pids:
        with contextlib.suppress(ProcessLookupError, PermissionError):
            os.kill(pid, number)
