"""GitHub's published example of each event, delivered to the sidecar."""

import pytest

from tests.standins.github import webhook_examples

EVERYTHING = {"push": {}, "pullRequest": {}, "mergeGroup": {}, "deployment": {"allowedHosts": ["**"]}}


def expected(event, payload):
    action = payload.get("action")
    if event == "push":
        return "Ignored" if payload["deleted"] else "Started"
    if event == "pull_request" and action in ("opened", "reopened", "synchronize"):
        pull = payload["pull_request"]
        assert pull["head"]["repo"]["id"] == pull["base"]["repo"]["id"]
        return "Started" if pull["state"] == "open" else "Ignored"
    if event == "deployment_status":
        status = payload["deployment_status"]
        return "Started" if status["state"] == "success" and status.get("environment_url") else "Ignored"
    # No comment among them is a command, and no check among them is ours.
    return "Started" if (event, action) == ("merge_group", "checks_requested") else "Ignored"


@pytest.mark.parametrize(
    "event",
    ["push", "pull_request", "merge_group", "deployment_status", "issue_comment", "check_run", "check_suite", "ping"],
)
def test_every_example_is_accepted_and_gets_the_right_decision(project, ns, event):
    shop = project()
    template = ns.get("testprojects", "shop")["spec"]
    examples = list(webhook_examples(event))
    assert examples
    for number, payload in enumerate(examples):
        # A project for each, because the examples share their commits and would be deduplicated.
        github = template["github"] | {"repository": payload.get("repository", {}).get("full_name", "acme/shop")}
        ns.create("testprojects", f"p{number}", spec=template | {"github": github, "triggers": EVERYTHING})
        shop.url = f"{shop.url.rpartition('.')[0]}.p{number}"
        shop.decides(expected(event, payload), event, payload, form=number % 2 == 1)
