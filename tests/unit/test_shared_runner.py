"""The runner's Secret, through restarts and upgrades. `cluster/test_runs.py` shows pods that use it."""

import time
import uuid
from types import SimpleNamespace

import pytest

from testrun.adapters.kube import KubeError
from testrun.adapters.runner_archive import runner_archive, runner_name
from testrun.api.workloads import Secret
from testrun.controller import shared_runner
from testrun.controller.cache import Cache, Tracked
from tests.unit.builders import T0, run

ACTIVE = run()
HERE = ACTIVE.metadata.namespace


class Secrets(dict):
    """By namespace and name."""

    refusal = None

    async def get(self, _kind, namespace, name):
        return super().get((namespace, name))

    async def create(self, _kind, body, **_):
        meta = body["metadata"] | {"uid": str(uuid.uuid4()), "creationTimestamp": T0}
        if (key := (meta["namespace"], meta["name"])) in self:
            return None
        return self.setdefault(key, Secret.model_validate(body | {"metadata": meta}))

    async def delete(self, _kind, namespace, name, _uid=None):
        if self.refusal:
            raise KubeError(self.refusal, "refused")
        self.pop((namespace, name), None)


@pytest.fixture
def secrets():
    return Secrets()


@pytest.fixture
def start(secrets, database):
    def operator(*runs):
        cache = Cache()
        cache.runs = {each.metadata.uid: Tracked(each) for each in runs}
        return SimpleNamespace(kube=secrets, database=database, cache=cache)

    return operator


async def test_each_version_stays_until_the_namespace_has_no_run_left_to_store(start, secrets, database, monkeypatch):
    with monkeypatch.context() as older:
        older.setattr(shared_runner, "runner_name", lambda: "older")
        await shared_runner.provide(start(ACTIVE), HERE)
    upgraded = start(ACTIVE)
    for namespace in (HERE, "other"):
        await shared_runner.provide(upgraded, namespace)

    assert await shared_runner.tend(upgraded, HERE)
    assert secrets.keys() == {(HERE, "older"), (HERE, runner_name()), ("other", runner_name())}

    assert await shared_runner.tend(start(), HERE) is None
    assert secrets.keys() == {("other", runner_name())}
    assert await database.read(shared_runner.recorded) == {"other": [runner_name()]}


async def test_the_next_run_gets_it_again_at_once(start, secrets):
    operator = start()
    await shared_runner.provide(operator, HERE)
    await shared_runner.tend(operator, HERE)
    assert not secrets
    await shared_runner.provide(operator, HERE)
    assert secrets.keys() == {(HERE, runner_name())}


@pytest.mark.parametrize("change", [None, {"data": {"runner.pyz": "dGhlaXJz"}}, {"immutable": False}])
async def test_one_that_was_deleted_or_is_not_ours_is_replaced(start, secrets, monkeypatch, change):
    monkeypatch.setattr(shared_runner, "RECHECK_SECONDS", 0)
    await shared_runner.provide(operator := start(ACTIVE), HERE)
    ours = secrets.pop(key := (HERE, runner_name()))
    if change:
        secrets[key] = ours.model_copy(update=change)

    await shared_runner.tend(operator, HERE)

    assert (secrets[key].data, secrets[key].immutable) == (ours.data, True)


async def test_a_removal_that_fails_is_repeated_but_not_at_once_if_it_was_forbidden(start, secrets):
    await shared_runner.provide(start(), HERE)
    secrets.refusal = 500
    with pytest.raises(KubeError):
        await shared_runner.tend(start(), HERE)
    secrets.refusal = 403
    assert await shared_runner.tend(start(), HERE) is None

    secrets.refusal = None
    await shared_runner.tend(start(), HERE)
    assert not secrets


def test_each_start_of_a_version_packs_the_same_runner(monkeypatch):
    first = runner_archive()
    monkeypatch.setattr(time, "time", lambda: 2e9)
    assert runner_archive.__wrapped__() == first
