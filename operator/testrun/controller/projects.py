"""Keeps each TestProject's status saying whether its credentials work."""

from datetime import UTC, datetime

from testrun.adapters.github.access import secret_of
from testrun.adapters.github.client import GitHubError
from testrun.api.project import TestProjectStatus
from testrun.api.resources import TestProject
from testrun.controller.context import Context
from testrun.core import conditions, credentials, readiness
from testrun.core.observation import ConditionState

# Secrets are not watched, so a change to one shows within these.
_WHEN_READY = 300.0
_WHEN_NOT = 15.0


async def _try_credentials(context: Context, project: TestProject) -> ConditionState:
    try:
        secret = await secret_of(context.kube, project)
        if not credentials.webhook_secrets(secret):
            return "False", "CredentialsInvalid", f"Secret {secret.metadata.name} needs a webhookSecret, in UTF-8."
        repository = context.github.repository(project.spec.github, credentials.identity(secret))
        if isinstance(repository.identity, credentials.Token):
            if not (await repository.call("GET", "")).get("permissions", {}).get("push", True):
                return "False", "PermissionsMissing", "The token's user needs write access, to post commit statuses."
            return "True", "TokenAccepted", "The token reaches the repository. Runs report commit statuses."
        installation = await repository.installation()
    except credentials.CredentialsError as error:
        return "False", "CredentialsInvalid", str(error)
    except GitHubError as error:
        return "Unknown" if error.passes else "False", error.reason, str(error)
    if installation.get("suspended_at"):
        return "False", "AccessDenied", "The App's installation is suspended. Unsuspend it on GitHub."
    if missing := readiness.missing_permissions(project.spec.triggers, installation["permissions"]):
        return "False", "PermissionsMissing", f"Give the App's installation these permissions: {', '.join(missing)}."
    return "True", "AppInstalled", "The App is installed on the repository. Runs report checks."


async def check_project(context: Context, key: str) -> float | None:
    namespace, _, name = key.partition(".")
    project = await context.kube.get(TestProject, namespace, name)
    if project is None:
        return None
    state = await _try_credentials(context, project)
    ready = conditions.updated(project.status.conditions, {"Ready": state}, datetime.now(UTC))
    status = TestProjectStatus(webhook_path=project.webhook_path, conditions=ready)
    if status != project.status:
        await context.kube.set_status(project, status.to_json())
    return _WHEN_READY if state[0] == "True" else _WHEN_NOT
