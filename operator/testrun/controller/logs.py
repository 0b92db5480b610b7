"""Following containers' logs as they are written. Rotation, eviction and deletion all destroy them afterwards."""

import asyncio
import logging
import shutil
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path

from testrun.adapters import logs, spool
from testrun.adapters.kube import KubeError
from testrun.api.resources import TestRun
from testrun.api.workloads import Container, Pod
from testrun.controller.context import Context
from testrun.runner import scrubbing
from testrun.runner.redaction import Redactor

log = logging.getLogger(__name__)


@dataclass(frozen=True)
class _Follower:
    task: asyncio.Task[bool]
    state: Container  # as it was when the task began

    def has_all_of(self, container: Container) -> bool:
        """Only a stream that began after the container ended is known to be whole."""
        return container.terminated is not None and self.state == container and self.task.done() and self.task.result()


class LogCollector:
    def __init__(self, context: Context) -> None:
        self._context = context
        self._followers: dict[str, dict[Path, _Follower]] = {}

    def _folder(self, run: TestRun) -> Path:
        return logs.spool_of(self._context.settings, run)

    def follow(self, run: TestRun, pods: Sequence[Pod], *, to_the_end: bool = True) -> None:
        """Called at each reconcile, which is also what restarts a stream that broke."""
        followers = self._followers.setdefault(run.metadata.uid, {})
        for pod in pods:
            for container in pod.all_containers:
                if not (container.running or container.terminated or container.restart_count):
                    continue
                file = self._folder(run) / pod.metadata.name / f"{container.name}.log"
                last = followers.get(file)
                if last is None or (last.task.done() and not last.has_all_of(container)):
                    copying = self._copy(pod, container, file, follow=to_the_end and container.running is not None)
                    followers[file] = _Follower(asyncio.create_task(copying), container)

    async def _copy(self, pod: Pod, container: Container, file: Path, *, follow: bool) -> bool:
        try:
            stamp = spool.resume(file)
            chunks = self._context.kube.log(pod, container.name, since=stamp.decode() if stamp else None, follow=follow)
            await spool.append(file, spool.after(stamp, chunks))
        except (KubeError, OSError, UnicodeError) as error:
            log.debug("The log of %s in %s broke off: %s", container.name, pod.metadata.name, error)
            return False
        return True

    async def store(self, run: TestRun, pods: Sequence[Pod]) -> None:
        """Reads what is left of each log, and copies them all to the store."""
        await self._finish(run, seconds=2)  # streams end with their containers; one on a lost node never does
        self.follow(run, pods, to_the_end=False)
        await self._finish(run, seconds=60)

        folder = self._folder(run)
        files = sorted(folder.glob("*/*.log"))
        theirs = list(filter(logs.needs_redacting, files))
        redactor = await logs.redactor_of(self._context.kube, run) if theirs else Redactor()
        for file in files:
            path = f"{logs.stored_at(run)}/{file.relative_to(folder)}"
            if file in theirs:
                file = await asyncio.to_thread(scrubbing.scrub, file, folder / "redacted", redactor)
            await self._context.store.put(path, file, file.stat().st_size)

    async def discard(self, run: TestRun) -> None:
        """Only once the run is marked as stored: an attempt that is repeated needs these, as the pods may be gone."""
        self._followers.pop(run.metadata.uid, None)
        await asyncio.to_thread(shutil.rmtree, self._folder(run), ignore_errors=True)

    async def _finish(self, run: TestRun, seconds: float) -> None:
        followers = self._followers.get(run.metadata.uid, {})
        if followers:
            _, stuck = await asyncio.wait([follower.task for follower in followers.values()], timeout=seconds)
            for file in [file for file, follower in followers.items() if follower.task in stuck]:
                followers.pop(file).task.cancel()

    async def aclose(self) -> None:
        tasks = [follower.task for followers in self._followers.values() for follower in followers.values()]
        for task in tasks:
            task.cancel()
        await asyncio.gather(*tasks, return_exceptions=True)
