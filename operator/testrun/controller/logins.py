"""Makes sure of a run's session before any of its test pods exists."""

from testrun.adapters.locks import Locks
from testrun.adapters.vaults import SecretVault
from testrun.api.base import duration
from testrun.api.workloads import ROLE_LABEL, Secret
from testrun.controller.cache import Cache, owner_key
from testrun.controller.context import Context
from testrun.controller.launch import launch
from testrun.core import diagnosis, names, preflight, tasks
from testrun.core.observation import Observation, Obstacle
from testrun.core.podspec import Need
from testrun.core.session import SessionError
from testrun.core.work import Work

_RENEWING = Obstacle("SessionRenewing", "Waiting for session.renewCommand. See its pod, or raise spec.startTimeout.")
_PATIENCE = {"IdentityUnavailable": None, "SecretNotFound": diagnosis.BRIEFLY}

_turns = Locks()  # so that a session is not renewed between one run's look at it and that run's own renewal


async def secure(context: Context, seen: Observation) -> Obstacle | None:
    run, session = seen.run, seen.run.spec.session
    if session is None:
        return None
    namespace, name = run.metadata.namespace, session.secret_ref.name
    found = await context.kube.get(Secret, namespace, name)
    if obstacle := preflight.unmet(Need("Secret", name), found, context.cache.projects.of(namespace)):
        return obstacle
    vault = SecretVault(context.kube, namespace, name)
    async with _turns.hold(vault.key):
        try:
            await context.keeper.grant(session, vault, run.spec.base_url, seen.deadline, verify=True)
        except SessionError as error:
            if error.reason == "SessionExpired" and session.renew_command:
                return await _renew(context, seen, name)
            return Obstacle(error.reason, str(error), _PATIENCE.get(error.reason, diagnosis.AT_ONCE))
    return None


def _being_renewed(cache: Cache, namespace: str, secret: str) -> bool:
    return any(
        job.metadata.labels.get(ROLE_LABEL) == "renew"
        for run in (tracked.run for tracked in cache.runs.values())
        if run.spec.session and (run.metadata.namespace, run.spec.session.secret_ref.name) == (namespace, secret)
        if not (run.status.finished or run.status.job)
        for job in cache.jobs.of(owner_key(run))
    )


async def _renew(context: Context, seen: Observation, secret: str) -> Obstacle:
    """A run tries once. `seen` is older than the look at the session, so a renewal that it shows as over was too."""
    own = seen.job_named(names.job(seen.run, "renew"))
    if own is None:
        if _being_renewed(context.cache, seen.run.metadata.namespace, secret):
            return _RENEWING
        return await launch(context, Work.of(seen.run, "renew")) or _RENEWING
    failure = tasks.outcome(seen, own, duration(seen.run.spec.start_timeout))
    if failure is None:
        return _RENEWING
    message = f"The session is dead, and session.renewCommand did not renew it. {failure or 'Its session is dead too.'}"
    return Obstacle("SessionExpired", message, diagnosis.AT_ONCE)
