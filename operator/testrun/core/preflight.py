"""Whether a run may have, and will find, what its pods read."""

from collections.abc import Sequence

from testrun.api.resources import TestProject, TestRun
from testrun.api.workloads import ConfigMap, Secret
from testrun.core import account, manifests
from testrun.core.diagnosis import AT_ONCE, BRIEFLY
from testrun.core.observation import Obstacle
from testrun.core.podspec import Need
from testrun.core.session import is_service_key
from testrun.core.work import Work


def missing_project(run: TestRun) -> Obstacle:
    where = f"TestProject {run.spec.project} does not exist in namespace {run.metadata.namespace}"
    return Obstacle("ProjectNotFound", f"{where}. Create it, or fix spec.project.", BRIEFLY)


def unmet(need: Need, found: Secret | ConfigMap | None, projects: Sequence[TestProject]) -> Obstacle | None:
    if need.kind == "Secret":
        if any(project.spec.github.secret_ref.name == need.name for project in projects):
            advice = "Put what the run needs in a Secret of its own."
            return Obstacle("SecretForbidden", f"Secret {need.name} holds GitHub credentials. {advice}", AT_ONCE)
        if isinstance(found, Secret) and found.type == manifests.SECRET_TYPE:
            return Obstacle("SecretForbidden", f"Secret {need.name} belongs to another run. Use your own.", AT_ONCE)
    if need.optional:
        return None
    reason = f"{need.kind}NotFound"
    if found is None:
        return Obstacle(reason, f"{need.kind} {need.name} does not exist. Create it in the run's namespace.", BRIEFLY)
    if need.key is not None and need.key not in found.keys:
        return Obstacle(reason, f"{need.kind} {need.name} has no key {need.key}. Add it, or fix its name.", BRIEFLY)
    return None


def too_powerful(work: Work, need: Need, found: Secret | ConfigMap | None) -> Obstacle | None:
    """Of a session, a test pod may have only the access token."""
    session = work.run.spec.session
    if not (session and work.role == "test" and isinstance(found, Secret)):
        return None
    if need.name == session.secret_ref.name and not (need.key and account.may_enter_pod(need.key)):
        advice = "Tests get its access token anyway, and can name its email, password or publishableKey one by one."
        return Obstacle("SecretForbidden", f"Secret {need.name} holds the session's refresh token. {advice}", AT_ONCE)
    for key, value in found.values.items():
        if need.key in (None, key) and is_service_key(value):
            advice = "Move it to the session's Secret as serviceRoleKey, from where only spec.cleanup gets it."
            return Obstacle("SecretForbidden", f"{key} in Secret {need.name} is a service-role key. {advice}", AT_ONCE)
    return None
