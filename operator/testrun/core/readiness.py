"""Whether an App's permissions allow what its project needs."""

from collections.abc import Mapping

from testrun.api.project import Triggers

# The least that serves every trigger. `issues` is what delivers comments on pull requests.
APP_PERMISSIONS = {
    "checks": "write",
    "contents": "read",
    "deployments": "read",
    "issues": "read",
    "merge_queues": "read",
    "metadata": "read",
    "pull_requests": "read",
}


def missing_permissions(triggers: Triggers, granted: Mapping[str, str]) -> list[str]:
    """Only those without which runs would fail. An event that the App cannot receive just never comes."""
    needed = ["checks", "contents", *(["pull_requests"] if triggers.pull_request else [])]
    return [
        f"{name}: {APP_PERMISSIONS[name]}"
        for name in needed
        if granted.get(name) not in (APP_PERMISSIONS[name], "write")
    ]
