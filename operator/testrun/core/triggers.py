"""Whether a project wants a run for an event. Each function gives the reason why not, or None."""

import re
from collections.abc import Sequence

from testrun.api.events import Deployment, MergeGroup, Pull, Push
from testrun.api.project import BranchFilter, PathFilter, PullRequestTrigger, Triggers
from testrun.core.patterns import selects

REQUESTED = "requested"  # the action of a pull request that a person asked to test
_NEW_CODE = ("opened", "reopened", "synchronize", REQUESTED)
# Nothing that a browser and this could read as different hosts: no user, no backslash, no escapes.
_URL = re.compile(r"https?://(?P<host>[A-Za-z0-9.-]{1,253})(:[0-9]{1,5})?([/?#][!-~]{0,1700})?")


def _filtered(what: str, name: str, wanted: Sequence[str] | None, ignored: Sequence[str] | None) -> str | None:
    if wanted and not selects(wanted, name):
        return f"{what} {name} does not match {', '.join(wanted)}"
    if ignored and selects(ignored, name):
        return f"{what} {name} is ignored by {', '.join(ignored)}"
    return None


def _branch(trigger: BranchFilter, what: str, name: str) -> str | None:
    return _filtered(what, name, trigger.branches, trigger.branches_ignore)


def against_paths(trigger: PathFilter, files: Sequence[str] | None) -> str | None:
    if files is None:
        return None
    if trigger.paths and not any(selects(trigger.paths, file) for file in files):
        return f"no path matched {', '.join(trigger.paths)}"
    if trigger.paths_ignore and all(selects(trigger.paths_ignore, file) for file in files):
        return f"every path is ignored by {', '.join(trigger.paths_ignore)}"
    return None


def against_push(triggers: Triggers, push: Push) -> str | None:
    trigger = triggers.push
    if trigger is None:
        return "the project has no push trigger"
    for_branches, for_tags = trigger.branches or trigger.branches_ignore, trigger.tags or trigger.tags_ignore
    if push.ref.startswith("refs/tags/"):
        if for_branches and not for_tags:
            return "the push trigger names branches only"
        return _filtered("tag", push.ref.removeprefix("refs/tags/"), trigger.tags, trigger.tags_ignore)
    if not push.ref.startswith("refs/heads/"):
        return f"{push.ref} is neither a branch nor a tag"
    if for_tags and not for_branches:
        return "the push trigger names tags only"
    return _branch(trigger, "branch", push.ref.removeprefix("refs/heads/")) or against_paths(trigger, push.files)


def against_pull(triggers: Triggers, pull: Pull) -> str | None:
    """Apart from its paths, which GitHub has to be asked for."""
    trigger = triggers.pull_request
    if trigger is None:
        return "the project has no pullRequest trigger"
    if pull.draft and not trigger.drafts:
        return "the pull request is a draft"
    if trigger.labels and not _has_label(trigger, pull.labels):
        return f"the pull request has none of the labels {', '.join(trigger.labels)}"
    return _branch(trigger, "base branch", pull.base)


def against_action(triggers: Triggers, pull: Pull) -> str | None:
    """A run is due for new code, or when the pull request comes to pass a filter."""
    trigger = triggers.pull_request or PullRequestTrigger()
    labelled = pull.action == "labeled" and _has_label(trigger, [pull.added_label or ""])
    readied = pull.action == "ready_for_review" and not trigger.drafts
    due = pull.action in _NEW_CODE or labelled or readied or pull.base_changed
    return None if due else f"the action {pull.action} starts no runs"


def _has_label(trigger: PullRequestTrigger, labels: Sequence[str]) -> bool:
    return not {label.casefold() for label in trigger.labels or []}.isdisjoint(map(str.casefold, labels))


def speaks_for_branch(triggers: Triggers, pull: Pull, default_branch: str) -> bool:
    """Whether it may cancel the runs that pushes to its branch started. Anyone can open one from main."""
    return against_pull(triggers, pull) is None and pull.ref != f"refs/heads/{default_branch}"


def against_merge_group(triggers: Triggers, group: MergeGroup) -> str | None:
    if triggers.merge_group is None:
        return "the project has no mergeGroup trigger"
    return _branch(triggers.merge_group, "base branch", group.base)


def against_deployment(triggers: Triggers, deployment: Deployment) -> str | None:
    trigger = triggers.deployment
    if trigger is None:
        return "the project has no deployment trigger"
    environments = [pattern.lower() for pattern in trigger.environments or []]
    if reason := _filtered("environment", deployment.environment.lower(), environments, None):
        return reason
    url = _URL.fullmatch(deployment.url or "")
    if url is None:
        return "the deployment has no plain http or https environment_url"
    # With dots as slashes, a * stays within one label.
    allowed = [host.lower().replace(".", "/") for host in trigger.allowed_hosts or []]
    if not selects(allowed, url["host"].lower().replace(".", "/")):
        return f"host {url['host']} is not in triggers.deployment.allowedHosts"
    return None
