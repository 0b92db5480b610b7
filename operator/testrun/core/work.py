"""The kinds of Job that a run has, and what each one's runner is told."""

import re
from collections.abc import Sequence
from dataclasses import dataclass, replace
from datetime import datetime, timedelta
from typing import Literal

from testrun.api.base import Json, duration
from testrun.api.resources import TestRun
from testrun.api.settings import Settings
from testrun.api.spec import GitSource, Source
from testrun.api.workloads import Secret
from testrun.core import exposure, names, wrapup
from testrun.runner import protocol, quarantine

SERVICE_KEY_VARIABLE = "SUPABASE_SERVICE_ROLE_KEY"  # for the cleanup alone

Role = Literal["test", "merge", "cleanup", "renew"]


@dataclass(frozen=True)
class Work:
    """One Job, and the Secret of the same name."""

    run: TestRun
    role: Role
    name: str
    shard: int | None = None  # that it runs in place of a lost one

    @classmethod
    def of(cls, run: TestRun, role: Role, shard: int | None = None) -> "Work":
        return cls(run, role, names.job(run, shard if role == "test" else role), shard)

    @property
    def pods(self) -> int:
        return self.run.pods if self.role == "test" and self.shard is None else 1

    @property
    def limit(self) -> timedelta:
        spec = self.run.spec
        limits = {"test": spec.timeout, "cleanup": spec.cleanup_timeout, "renew": spec.start_timeout}
        return wrapup.MERGE_LIMIT if self.role == "merge" else duration(limits[self.role])

    def image(self, settings: Settings) -> str:
        return self.run.status.image or self.run.spec.image or settings.run_image


def assignment(
    work: Work, settings: Settings, pod: Json, secrets: Sequence[Secret], git_url: str, now: datetime
) -> protocol.Assignment:
    runner, keys = pod["containers"][0], {each.metadata.name: each.keys for each in secrets}
    run, source = work.run, work.run.spec.source or Source()
    return replace(
        for_tests(run, settings.url, (run.status.start_time or now if work.role == "test" else now) + work.limit),
        source="git" if source.git else "configMap" if source.config_map else "upload" if source.upload else "image",
        image=work.image(settings),
        # A pod with more than the access token installs nothing that test code could have saved.
        cache=run.spec.cache
        and settings.cache_size > 0
        and not (run.spec.session and work.role in ("renew", "cleanup")),
        git_url=git_url,
        # A later pod must get the commit that the first ones did, wherever the branch is by then.
        git_revision=tested_commit(run) or (source.git or GitSource()).revision or "",
        task=(run.spec.session and run.spec.session.renew_command if work.role == "renew" else run.spec.cleanup) or "",
        secret_variables=[*exposure.variables(runner, keys), SERVICE_KEY_VARIABLE],
        secret_paths=exposure.mounts(pod, runner, keys),
        # A Secret that is still named in a fork's run is one that the project lets forks have.
        fork=bool(run.untrusted and source.git and source.git.secret_ref is None),
    )


def tested_commit(run: TestRun) -> str | None:
    """Test code could have reported anything."""
    commit = run.status.commit
    return commit if commit and not run.spec.trigger and re.fullmatch("[0-9a-f]{40,64}", commit) else None


def for_tests(run: TestRun, operator_url: str, deadline: datetime) -> protocol.Assignment:
    """What does not depend on a pod."""
    spec = run.spec
    return protocol.Assignment(
        url=f"{operator_url.rstrip('/')}/runner/v1/runs/{run.metadata.uid}",
        source="local",
        image="",
        shards=run.pods,
        deadline=deadline.timestamp(),
        grace_seconds=duration(spec.grace_period).total_seconds(),
        run_id=run.metadata.uid,
        run_name=run.metadata.name,
        working_dir=spec.working_dir or "",
        framework=spec.framework,
        command=spec.command or "",
        task=spec.cleanup or "",
        install=spec.install,
        args=spec.args or [],
        base_url=spec.base_url,
        workers=spec.workers or (1 if spec.viewports else None),
        forbid_only=spec.trigger is not None,  # a stray test.only must not turn a check green
        quarantine=bool(spec.quarantine),
        quarantined=[quarantine.entry(q.file, q.title, q.project, q.viewport) for q in spec.quarantine or ()],
        session=spec.session is not None,
        evidence=spec.evidence.to_json() if spec.evidence else None,
        find_leftovers=spec.leak_check != "none",
    )
