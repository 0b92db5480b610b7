"""From a TestProject to its repository."""

from testrun.adapters.github.client import GitHub, GitHubError, Repository
from testrun.adapters.kube import Kube
from testrun.api.resources import TestProject
from testrun.api.workloads import Secret
from testrun.core import credentials


async def secret_of(kube: Kube, project: TestProject) -> Secret:
    name = project.spec.github.secret_ref.name
    secret = await kube.get(Secret, project.metadata.namespace, name)
    if secret is None:
        raise credentials.CredentialsError(f"Secret {name} of the project does not exist; create it.")
    return secret


async def repository_of(kube: Kube, github: GitHub, project: TestProject) -> Repository:
    try:
        return github.repository(project.spec.github, credentials.identity(await secret_of(kube, project)))
    except credentials.CredentialsError as error:
        raise GitHubError("CredentialsInvalid", str(error)) from None
