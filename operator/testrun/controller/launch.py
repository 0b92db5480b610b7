"""Creating a Job and its Secret. Each step can be repeated."""

from datetime import UTC, datetime

from testrun.adapters.database import results, runs
from testrun.adapters.github.access import repository_of
from testrun.adapters.github.client import GitHubError, NotYetError
from testrun.adapters.kube import KubeError
from testrun.adapters.runner_archive import runner_name
from testrun.api.base import Json
from testrun.api.resources import TestProject, TestRun
from testrun.api.workloads import ConfigMap, Job, Secret
from testrun.controller import shared_runner
from testrun.controller.cache import owner_key
from testrun.controller.context import Context
from testrun.core import account, diagnosis, manifests, podspec, preflight, requests, tokens, verdict
from testrun.core.observation import Obstacle
from testrun.core.text import one_line
from testrun.core.work import Work, assignment


class _BlockedError(Exception):
    def __init__(self, obstacle: Obstacle) -> None:
        self.obstacle = obstacle


async def launch(context: Context, work: Work) -> Obstacle | None:
    run, kube = work.run, context.kube
    try:
        manifest = manifests.job(work, context.settings, runner_name())
        pod = manifest["spec"]["template"]["spec"]
        secrets = await _check_needs(context, work, pod)
        # First, or waiting runs could fill a quota with their own Secrets and leave it no room.
        await shared_runner.provide(context, run.metadata.namespace)
        await _create_secret(context, work, pod, secrets)
        job = await kube.create(Job, manifest) or await kube.get(Job, run.metadata.namespace, work.name)
    except _BlockedError as blocked:
        return blocked.obstacle
    except podspec.TemplateError as error:
        return Obstacle("InvalidPodTemplate", f"{error}.", diagnosis.AT_ONCE)
    except KubeError as error:
        return _explain(error)
    if job:
        context.cache.jobs.put(owner_key(job), job)
    return None


def _explain(error: KubeError) -> Obstacle:
    cause = one_line(str(error), 700)
    if error.status in (400, 422):
        message = f"Fix spec.podTemplate; the tests run in the container named runner. {cause}"
        return Obstacle("InvalidPodTemplate", message, diagnosis.AT_ONCE)
    if error.status in (403, 404):
        return diagnosis.refused(str(error))
    return Obstacle("KubernetesUnavailable", f"The Job could not be created: {cause}. Check the API server.")


async def _check_needs(context: Context, work: Work, pod: Json) -> list[Secret]:
    """Returns the Secrets that the pod reads."""
    namespace = work.run.metadata.namespace
    found: dict[tuple[str, str], Secret | ConfigMap | None] = {}
    for need in podspec.needs(pod):
        if need.kind == "Secret" and need.name in (work.name, runner_name()):
            continue
        if (key := (need.kind, need.name)) not in found:
            kind: type[Secret | ConfigMap] = Secret if need.kind == "Secret" else ConfigMap
            found[key] = await context.kube.get(kind, namespace, need.name)
        projects = context.cache.projects.of(namespace)
        if obstacle := preflight.unmet(need, found[key], projects) or preflight.too_powerful(work, need, found[key]):
            raise _BlockedError(obstacle)
    return [each for each in found.values() if isinstance(each, Secret)]


async def _create_secret(context: Context, work: Work, pod: Json, secrets: list[Secret]) -> None:
    run, kube, namespace = work.run, context.kube, work.run.metadata.namespace
    project = context.cache.project(namespace, run.spec.project)
    if run.spec.project and project is None:
        raise _BlockedError(preflight.missing_project(run))

    git = run.spec.source and run.spec.source.git
    url = (git.url or (project.spec.github.clone_url if project else "")) if git else ""
    values = {manifests.RUN_TOKEN: tokens.for_run(context.token_key, run.metadata.uid)}
    if git and project and git.secret_ref is None and project.spec.github.is_clone_url(url):
        if await kube.get(Secret, namespace, work.name):
            return  # an earlier attempt got this far, and GitHub limits how many tokens it issues
        values[manifests.CLONE_TOKEN] = await _clone_token(context, run, project)
    if work.role == "cleanup" and run.spec.session and not run.untrusted:
        session = await kube.get(Secret, namespace, run.spec.session.secret_ref.name)
        values[manifests.SERVICE_KEY] = (session and account.service_key(session.values)) or ""
    if work.role == "test" and work.shard is None:
        await _carry_over(context, run)

    told = assignment(work, context.settings, pod, secrets, url, datetime.now(UTC))
    await kube.create(Secret, manifests.secret(work, told, values), only_metadata=True)


async def _carry_over(context: Context, run: TestRun) -> None:
    repeats = run.spec.repeats
    if not (repeats and repeats.failed_only):
        return
    earlier = await context.database.read(runs.named, run.metadata.namespace, repeats.of)
    if earlier and requests.can_carry_over(earlier, run):
        progress = await context.database.read(results.progress_of, earlier)
        if not verdict.has_faults_outside_tests(earlier.spec, progress):
            await context.database.write(results.carry_over, earlier.metadata.uid, run.metadata.uid)


async def _clone_token(context: Context, run: TestRun, project: TestProject) -> str:
    try:
        return await (await repository_of(context.kube, context.github, project)).clone_token() or ""
    except GitHubError as error:
        if run.spec.trigger and run.spec.trigger.public and not isinstance(error, NotYetError):
            return ""
        patience = None if error.passes else diagnosis.BRIEFLY
        raise _BlockedError(Obstacle(error.reason, f"No token to clone with. {error}", patience)) from None
