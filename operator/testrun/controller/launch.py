"""Creating a run's Secret and Jobs. Each step can be repeated."""

import json

from testrun.adapters.database import results, runs
from testrun.adapters.github.access import repository_of
from testrun.adapters.github.client import GitHubError
from testrun.adapters.kube import KubeError
from testrun.adapters.runner_archive import runner_archive
from testrun.api.base import Json
from testrun.api.resources import TestProject, TestRun
from testrun.api.workloads import ConfigMap, Job, Secret
from testrun.controller.cache import owner_key
from testrun.controller.context import Context
from testrun.core import diagnosis, manifests, names, podspec, preflight, requests, tokens, verdict
from testrun.core.observation import Obstacle
from testrun.core.text import one_line
from testrun.runner import protocol


class _BlockedError(Exception):
    def __init__(self, obstacle: Obstacle) -> None:
        self.obstacle = obstacle


async def launch(context: Context, run: TestRun, role: manifests.Role) -> Obstacle | None:
    try:
        manifest = manifests.job(run, context.settings, role)
        if role == "test":
            pod = manifest["spec"]["template"]["spec"]
            await _create_secret(context, run, pod, await _check_needs(context, run, pod))
        name = manifest["metadata"]["name"]
        job = await context.kube.create(Job, manifest) or await context.kube.get(Job, run.metadata.namespace, name)
    except _BlockedError as blocked:
        return blocked.obstacle
    except podspec.TemplateError as error:
        return Obstacle("InvalidPodTemplate", f"{error}.", diagnosis.AT_ONCE)
    except KubeError as error:
        return _explain(error)
    if job:
        context.cache.jobs.put(owner_key(run), job)
    return None


def _explain(error: KubeError) -> Obstacle:
    cause = one_line(str(error), 700)
    if error.status in (400, 422):
        message = f"Fix spec.podTemplate; the tests run in the container named runner. {cause}"
        return Obstacle("InvalidPodTemplate", message, diagnosis.AT_ONCE)
    if error.status == 403:
        return diagnosis.refused(str(error))
    return Obstacle("KubernetesUnavailable", f"The Job could not be created: {cause}. Check the API server.")


async def _check_needs(context: Context, run: TestRun, pod: Json) -> list[Secret]:
    """Returns the Secrets that the pod reads."""
    namespace = run.metadata.namespace
    found: dict[tuple[str, str], Secret | ConfigMap | None] = {}
    for need in podspec.needs(pod):
        if need.name == names.job(run):
            continue
        if (key := (need.kind, need.name)) not in found:
            kind: type[Secret | ConfigMap] = Secret if need.kind == "Secret" else ConfigMap
            found[key] = await context.kube.get(kind, namespace, need.name)
        if obstacle := preflight.unmet(need, found[key], context.cache.projects.of(namespace)):
            raise _BlockedError(obstacle)
    return [each for each in found.values() if isinstance(each, Secret)]


async def _create_secret(context: Context, run: TestRun, pod: Json, secrets: list[Secret]) -> None:
    project = context.cache.project(run.metadata.namespace, run.spec.project)
    if run.spec.project and project is None:
        raise _BlockedError(preflight.missing_project(run))

    git = run.spec.source and run.spec.source.git
    url = (git.url or (project.spec.github.clone_url if project else "")) if git else ""
    clone_token = None
    if git and project and git.secret_ref is None and project.spec.github.is_clone_url(url):
        if await context.kube.get(Secret, run.metadata.namespace, names.job(run)):
            return  # an earlier attempt got this far, and GitHub limits how many tokens it issues
        clone_token = await _clone_token(context, run, project)

    token = tokens.for_run(context.token_key, run.metadata.uid)
    work = manifests.assignment(run, context.settings, pod, secrets, url, failed_only=await _carry_over(context, run))
    await context.kube.create(Secret, manifests.secret(run, work, runner_archive(), token, clone_token))


async def _carry_over(context: Context, run: TestRun) -> bool:
    trigger = run.spec.trigger
    if not (trigger and trigger.failed_only and trigger.rerun_of):
        return False
    earlier = await context.database.read(runs.named, run.metadata.namespace, trigger.rerun_of)
    if earlier is None or not requests.can_carry_over(earlier, run):
        return False
    progress = await context.database.read(results.progress_of, earlier.metadata.uid)
    if verdict.has_faults_outside_tests(earlier.spec, progress):
        return False
    # In a file, because all shards must see the same list, and the run's own results soon replace these.
    if kept := await context.database.write(results.carry_over, earlier.metadata.uid, run.metadata.uid):
        content = json.dumps(kept).encode()
        await context.store.put(f"{names.artifacts(run)}/{protocol.CARRIED}", content, len(content))
    return True


async def _clone_token(context: Context, run: TestRun, project: TestProject) -> str | None:
    try:
        return await (await repository_of(context.kube, context.github, project)).clone_token()
    except GitHubError as error:
        if run.spec.trigger and run.spec.trigger.public:
            return None
        patience = None if error.passes else diagnosis.BRIEFLY
        raise _BlockedError(Obstacle(error.reason, f"No token to clone with. {error}", patience)) from None
