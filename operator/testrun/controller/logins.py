"""Makes sure of a run's session before any of its test pods exists."""

from testrun.adapters.vaults import SecretVault
from testrun.api.base import duration
from testrun.api.workloads import ROLE_LABEL, Secret
from testrun.controller.context import Context
from testrun.controller.launch import launch
from testrun.core import diagnosis, names, preflight, tasks
from testrun.core.observation import Observation, Obstacle
from testrun.core.podspec import Need
from testrun.core.session import SessionError
from testrun.core.work import Work

_RENEWING = Obstacle("SessionRenewing", "Waiting for session.renewCommand. See its pod, or raise spec.startTimeout.")
_PATIENCE = {"IdentityUnavailable": None, "SecretNotFound": diagnosis.BRIEFLY}


async def secure(context: Context, seen: Observation) -> Obstacle | None:
    run, session = seen.run, seen.run.spec.session
    if session is None:
        return None
    namespace, name = run.metadata.namespace, session.secret_ref.name
    found = await context.kube.get(Secret, namespace, name)
    if obstacle := preflight.unmet(Need("Secret", name), found, context.cache.projects.of(namespace)):
        return obstacle
    try:
        vault = SecretVault(context.kube, namespace, name)
        await context.keeper.grant(session, vault, run.spec.base_url, seen.deadline, verify=True)
    except SessionError as error:
        if error.reason == "SessionExpired" and session.renew_command:
            return await _renew(context, seen, names.renewal(name, error.dead))
        return Obstacle(error.reason, str(error), _PATIENCE.get(error.reason, diagnosis.AT_ONCE))
    return None


async def _renew(context: Context, seen: Observation, name: str) -> Obstacle:
    """A run tries once. `seen` is older than the look at the session, so a renewal that it shows as over was too."""
    own = next((job for job in seen.jobs if job.metadata.labels.get(ROLE_LABEL) == "renew"), None)
    if own is None:
        return await launch(context, Work(seen.run, "renew", name)) or _RENEWING
    failure = tasks.outcome(seen, own, duration(seen.run.spec.start_timeout))
    if failure is None:
        return _RENEWING
    message = f"The session is dead, and session.renewCommand did not renew it. {failure or 'Its session is dead too.'}"
    return Obstacle("SessionExpired", message, diagnosis.AT_ONCE)
