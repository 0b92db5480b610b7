"""What the cluster says about shards that have not finished. It can end a run, but never pass one."""

import re
from datetime import datetime, timedelta

from pydantic import TypeAdapter, ValidationError

from testrun.api.base import duration
from testrun.api.status import Phase
from testrun.api.workloads import CLONE, RUNNER, Container, Pod, State
from testrun.core.observation import Observation, Obstacle, Standing
from testrun.core.text import one_line
from testrun.runner.protocol import Problem

AT_ONCE = timedelta(0)
# Long enough for objects that one `kubectl apply` creates just after the TestRun.
BRIEFLY = timedelta(seconds=5)
# Long enough for the kubelet to pull again, in case the registry only hiccuped.
PULL_PATIENCE = timedelta(seconds=30)

_PULL_REFUSED = re.compile(r"not found|unknown|denied|unauthorized|forbidden|failed to resolve", re.IGNORECASE)
_PROBLEM = TypeAdapter(Problem)


def _error(reason: str, message: str) -> Standing:
    return Standing(Phase.ERROR, reason, message)


def _quoted(message: str) -> str:
    return one_line(message, 700).rstrip(".")


def refused(message: str) -> Obstacle:
    """Explains the API server's refusal to create a pod, a Job or a Secret."""
    cause = _quoted(message.rpartition("is forbidden: ")[2])
    if "violates PodSecurity" in message:
        advice = "Remove what it names from spec.podTemplate."
        return Obstacle("PodSecurityRefused", f"The pod {cause}. {advice}", AT_ONCE)
    if "exceeded quota" in message or "failed quota" in message:
        # Waiting helps only if something else is using the quota.
        in_use = re.search(r"used: \S*=[1-9]", message) is not None
        advice = "Raise the ResourceQuota, or set resources that fit it in spec.podTemplate."
        return Obstacle("QuotaExceeded", f"{cause[:1].upper()}{cause[1:]}. {advice}", None if in_use else AT_ONCE)
    if re.match(r'User ".*" cannot ', cause):  # an API server that has just started has not read the roles yet
        return Obstacle("KubernetesUnavailable", f"{cause}. If this lasts, check that account's role.")
    advice = "Change spec.podTemplate to suit the namespace's policies."
    # A new namespace refuses pods until it has its service account, and an admission webhook may be restarting.
    return Obstacle("PodRefused", f"Kubernetes refused the pod: {cause}. {advice}", PULL_PATIENCE)


def endure(obstacle: Obstacle, seen: Observation, since: datetime) -> Standing:
    """Pending while the obstacle may still pass, and Error after that."""
    patience = duration(seen.run.spec.start_timeout)
    if obstacle.patience is not None:
        patience = min(patience, obstacle.patience)
    phase = Phase.ERROR if seen.now - since >= patience else Phase.PENDING
    return Standing(phase, obstacle.reason, obstacle.message)


def diagnose(seen: Observation) -> dict[int, Standing]:
    """Each shard that is lost or held up."""
    shards = seen.progress.shards
    unfinished = [index for index in seen.active if not (index in shards and shards[index].finished)]
    if seen.job is None:
        deleted = _error("JobDeleted", f"Job {seen.run.status.job} was deleted before the tests ended. Run again.")
        return dict.fromkeys(unfinished, deleted)
    return {index: standing for index in unfinished if (standing := _diagnose_shard(seen, index))}


def of_task(seen: Observation, pod: Pod) -> Standing | None:
    """Why a pod with no shard will not succeed."""
    obstacle = next(filter(None, map(_waiting, pod.all_containers)), None)
    held_up = endure(obstacle, seen, pod.accepted) if obstacle and pod.accepted else None
    return _lost(pod, said_goodbye=False) or (held_up if held_up and held_up.phase.finished else None)


def _diagnose_shard(seen: Observation, index: int) -> Standing | None:
    pod, heard = seen.pod_of(index), seen.progress.shards.get(index)
    if pod is None:
        job = seen.job_named(seen.job_name_of(index))
        if heard or (job and job.gave_up_on(index if index < seen.run.pods else 0)):
            name = heard.pod if heard else f"of shard {index + 1}"
            return _error("PodLost", f"Pod {name} was removed before its tests ended. Run again.")
        suspension = next((each for each in job.conditions if each.type == "Suspended"), None) if job else None
        if job and suspension and suspension.status == "True":
            advice = f"See `kubectl describe job {job.metadata.name}`, or raise spec.timeout."
            message = f"Job {job.metadata.name} is suspended, as by a queue such as Kueue. {advice}"
            return Standing(Phase.PENDING, "JobSuspended", message)
        return _not_started(seen, None, suspension.last_transition_time if suspension else None)
    if lost := _lost(pod, said_goodbye=bool(heard and heard.ended)):
        return lost

    name, settings = pod.metadata.name, seen.settings
    if heard:
        if seen.silent_for(heard.last_seen) > settings.silence_timeout:
            advice = "Check its node, and that nothing cut it off from the operator."
            return _error("RunnerSilent", f"The runner in pod {name} stopped reporting. {advice}")
        return None
    if pod.runner.running is None:
        return _not_started(seen, pod, pod.metadata.creation_timestamp)
    if seen.silent_for(pod.runner.running.started_at or seen.now) > settings.contact_timeout:
        advice = "Allow that traffic in the namespace's NetworkPolicies, and check that the pod has cluster DNS."
        return _error("OperatorUnreachable", f"The runner in pod {name} cannot reach {settings.url}. {advice}")
    return None


def _lost(pod: Pod, *, said_goodbye: bool) -> Standing | None:
    name = pod.metadata.name
    disruption = pod.condition("DisruptionTarget", "True")
    if disruption or pod.reason == "Evicted":
        cause = _quoted(pod.message or (disruption.message if disruption else ""))
        return _error("Evicted", f"Pod {name} was evicted: {cause}. Run again, or request more in spec.podTemplate.")
    if pod.metadata.deletion_timestamp:
        return _error("PodLost", f"Pod {name} was deleted before its tests ended. Run again.")
    if pod.phase == "Failed" and pod.reason:
        return _error("PodLost", f"Pod {name} failed with {pod.reason}: {_quoted(pod.message)}. Run again.")
    if said_goodbye and pod.phase == "Running":
        return None  # the kubelet is stopping it, and says why once it has

    runner = pod.runner
    if runner.terminated and runner.terminated.started_at:
        return _exited(pod, runner, runner.terminated)
    for container in reversed(pod.all_containers):  # those before the one that failed were killed for it
        # A sidecar that exits is restarted, so only a failed pod shows that a user's container was fatal.
        fatal = container.name in (CLONE, RUNNER) or pod.phase == "Failed"
        if fatal and container.terminated and container.terminated.exit_code:
            return _exited(pod, container, container.terminated)
    return None


def _exited(pod: Pod, container: Container, ending: State) -> Standing:
    where = f"Container {container.name} of pod {pod.metadata.name}"
    if ending.reason == "OOMKilled":
        return _error("OOMKilled", f"{where} ran out of memory. Raise its limit in spec.podTemplate, or lower workers.")
    if unsupported := _unsupported_image(container, ending):
        return _error(unsupported.reason, unsupported.message)
    if container.name not in (CLONE, RUNNER):
        return _error("InitFailed", f"{where} exited with code {ending.exit_code}. See its log.")
    try:
        problem = _PROBLEM.validate_json(ending.message)
    except ValidationError:
        return _error("RunnerCrashed", f"{where} exited with code {ending.exit_code} before it reported. See its log.")
    return _error(problem.reason, problem.message)


def _unsupported_image(container: Container, state: State) -> Obstacle | None:
    if container.name not in (CLONE, RUNNER) or not re.search(r"executable file \S* ?not found", state.message):
        return None
    message = f"Image {container.image} has no python3. Use an official Playwright image, or add Python 3.10 or later."
    return Obstacle("ImageUnsupported", message, AT_ONCE)


def _not_started(seen: Observation, pod: Pod | None, admitted: datetime | None) -> Standing | None:
    """`admitted` is when its Job was resumed, or its pod made."""
    if pod and pod.accepted:
        if any(container.name == CLONE and container.running for container in pod.init_containers):
            return None
        obstacle = next(filter(None, map(_waiting, pod.all_containers)), None)
        return endure(obstacle, seen, pod.accepted) if obstacle else _overdue(seen, _last_step(pod, pod.accepted))

    unschedulable = pod.condition("PodScheduled", "False") if pod else None
    if unschedulable:
        advice = "Ask for less in spec.podTemplate, add nodes, or raise spec.startTimeout."
        obstacle = Obstacle("Unschedulable", f"No node takes the pod: {_quoted(unschedulable.message)}. {advice}")
    else:
        obstacle = refused(seen.refusal) if seen.refusal and not pod else None

    # A shard that waits for room taken by the run's other shards is not stuck.
    heard = (shard.last_seen for shard in seen.progress.everyone.values())
    since = max([seen.start, seen.listening_since, admitted or seen.start, *heard])
    return endure(obstacle, seen, since) if obstacle else _overdue(seen, since)


def _last_step(pod: Pod, accepted: datetime) -> datetime:
    return max([accepted, *(c.terminated.finished_at or accepted for c in pod.init_containers if c.terminated)])


def _overdue(seen: Observation, since: datetime) -> Standing | None:
    timeout = seen.run.spec.start_timeout
    if seen.now - since < duration(timeout):
        return None
    advice = f"See `kubectl describe pods -l testrun.dev/run={seen.run.metadata.name}`, or raise spec.startTimeout."
    return _error(
        "StartTimeout", f"A pod did not start within {timeout}; its image may still be being pulled. {advice}"
    )


def _waiting(container: Container) -> Obstacle | None:
    state = container.waiting
    if state is None:
        return None
    if state.reason in ("ErrImagePull", "ImagePullBackOff", "InvalidImageName", "ErrImageNeverPull"):
        advice = "Check its name, and imagePullSecrets in spec.podTemplate."
        message = f"Image {container.image} cannot be pulled: {_quoted(state.message)}. {advice}"
        # A transfer that broke off deserves more attempts than a registry that said no.
        patience = PULL_PATIENCE if _PULL_REFUSED.search(state.message) else None
        return Obstacle("ImagePullFailed", message, patience if "ImagePull" in state.reason else AT_ONCE)
    if state.reason in ("CreateContainerConfigError", "CreateContainerError", "RunContainerError"):
        message = f"Container {container.name} cannot start: {_quoted(state.message)}. Fix spec.podTemplate or env."
        return _unsupported_image(container, state) or Obstacle("ContainerInvalid", message, PULL_PATIENCE)
    return None
