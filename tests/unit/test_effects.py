"""What deliveries do to a project's runs, on a real log."""

import asyncio
import uuid

import pytest

from testrun.adapters.database import deliveries, runs
from testrun.api.events import Command, Deployment, GitHubEvent, Push
from testrun.api.spec import Trigger
from testrun.core import check, requests
from testrun.core.decisions import Decision
from testrun.webhook import events
from testrun.webhook.context import Context
from testrun.webhook.effects import Effects
from tests.unit.builders import SETTINGS, SHA, T0, project, run

PUSH = Push(ref="refs/heads/main", commit=SHA, before="b" * 40, forced=False, files=None)


class Sidecar:
    """With as much of the Kubernetes API as the effects use."""

    def __init__(self, database, **spec):
        self.database, self.project = database, project(**spec)
        self.context = Context(SETTINGS, self, None, database)
        self.live, self.created, self.dies = {}, [], False

    async def get(self, _kind, _namespace, name):
        return self.live.get(name)

    async def create(self, _kind, manifest):
        meta = manifest["metadata"]
        if meta["name"] in self.live:
            return None
        self.live[meta["name"]] = made = run(meta["name"], meta={"labels": meta["labels"]}, **manifest["spec"])
        self.created.append(made)
        if self.dies:
            raise asyncio.CancelledError
        return made

    async def end(self, name, phase, *, removed=False):
        ended = self.live[name] = self.live[name].model_copy(update={"status": run(status={"phase": phase}).status})
        await self.database.write(runs.save, ended)
        if removed:
            del self.live[name]

    async def log(self, guid, subject=PUSH):
        event = GitHubEvent(name=subject.kind, repository="acme/shop", default_branch="main", subject=subject)
        delivery = await self.database.write(deliveries.add, guid, self.project.key, event, T0, T0)
        return Effects(self.context, self.project, delivery)

    async def push(self, guid):
        outcome = await events.on_push(await self.log(guid), PUSH)
        return outcome.decision, *outcome.runs


@pytest.fixture
def sidecar(database):
    return Sidecar(database)


async def test_a_run_whose_claim_was_lost_is_shared_even_after_its_ttl_removed_it(sidecar):
    shop, trigger = sidecar.project, Trigger(event="push", commit=SHA)
    name = requests.run_name(shop, trigger, requests.dedup_key(shop, trigger), None)
    await sidecar.database.write(runs.save, run(name, {"phase": "Passed"}))
    assert (await sidecar.push("guid"), sidecar.created) == ((Decision.SHARED, name), [])


@pytest.mark.parametrize("removed", [False, True])
async def test_a_copy_of_an_event_starts_nothing_after_a_cancellation_but_a_new_push_does(sidecar, removed):
    _, first = await sidecar.push("starts")
    await sidecar.push("shares")
    await sidecar.end(first, "Cancelled", removed=removed)
    assert [await sidecar.push(guid) for guid in ("starts", "shares")] == [(Decision.SHARED, first)] * 2

    decision, second = await sidecar.push("back to the commit")
    assert (decision, await sidecar.push("starts")) == (Decision.STARTED, (Decision.SHARED, second))
    assert len(sidecar.created) == 2


async def test_an_event_finds_its_cancelled_run_although_the_sidecar_died_before_the_claim(sidecar):
    sidecar.dies = True
    with pytest.raises(asyncio.CancelledError):
        await sidecar.push("guid")
    sidecar.dies, (name,) = False, sidecar.live
    await sidecar.end(name, "Cancelled", removed=True)
    assert await sidecar.push("guid") == (Decision.SHARED, name)


async def test_a_replay_is_no_copy_and_runs_once_however_often_it_is_tried(sidecar):
    _, name = await sidecar.push("guid")
    await sidecar.database.write(deliveries.replay, "guid", T0)
    (replay,) = await sidecar.database.read(deliveries.newest, 1)
    for decision in (Decision.STARTED, Decision.SHARED):
        await sidecar.end(name, "Cancelled")
        outcome = await events.on_push(Effects(sidecar.context, sidecar.project, replay), PUSH)
        assert outcome.decision == decision
        (name,) = outcome.runs


async def test_each_press_of_rerun_runs_once_even_if_its_copy_comes_after_the_ttl(sidecar):
    _, name = await sidecar.push("push")
    await sidecar.end(name, "Cancelled")
    for guid in ("press", "press", "another press"):
        do = await sidecar.log(guid, Command(verb="rerun", actor="ann", commit=SHA))
        (repeated,) = (await do.repeat([sidecar.live[name]], failed_only=False)).runs
        if repeated in sidecar.live:
            await sidecar.end(repeated, "Failed", removed=True)
    assert len(sidecar.created) == 3


async def test_no_preview_of_a_commit_shares_its_check_with_another(database):
    sidecar = Sidecar(database, triggers={"deployment": {"allowedHosts": ["*.example.com"]}})
    await sidecar.log("the commit is the repository's own")

    async def deploy(url):
        deployment = Deployment(commit=SHA, environment="Preview", url=url)
        await events.on_deployment(await sidecar.log(str(uuid.uuid4()), deployment), deployment)

    def names():
        return [check.for_run(sidecar.project, each, check.Findings()).name for each in sidecar.created]

    long = f"https://{'b' * 200}.example.com"
    urls = ["https://a.example.com", "https://b.example.com", f"{long}/?key=hush", f"{long}/admin"]
    await asyncio.gather(*map(deploy, urls))
    first = names()
    assert (len(set(first)), first[0], "hush" in str(first)) == (4, "testrun / shop (Preview)", False)

    for earlier in list(sidecar.created):
        await sidecar.end(earlier.metadata.name, "Cancelled", removed=True)
        await deploy(earlier.spec.trigger.url)
    assert names() == first * 2


async def test_a_redeployment_takes_over_the_check_that_can_be_required_and_the_failure_stays(database, monkeypatch):
    sidecar = Sidecar(database, triggers={"deployment": {"allowedHosts": ["*.example.com"]}})
    await sidecar.log("the commit is the repository's own")
    posted = []

    async def post(_, wanted):
        posted.append(wanted)

    monkeypatch.setattr(Effects, "post_instead_of_run", post)
    for host in ("a", "b", "b", "a"):  # the last two are copies
        deployment = Deployment(commit=SHA, environment="Preview", url=f"https://{host}.example.com")
        await events.on_deployment(await sidecar.log(host, deployment), deployment)
        await sidecar.end(sidecar.created[0].metadata.name, "Failed")

    assert [each.spec.trigger.environment for each in sidecar.created] == ["Preview"] * 2
    (kept,) = posted
    assert (kept.name.startswith("testrun / shop (Preview, a-example-com-"), kept.conclusion) == (True, "failure")
