from types import SimpleNamespace

from testrun.adapters.database import deliveries, runs
from testrun.api.events import GitHubEvent, Noise
from testrun.api.spec import Trigger
from testrun.core import requests
from testrun.core.decisions import Decision
from testrun.webhook.context import Context
from testrun.webhook.effects import Effects
from tests.unit.builders import SETTINGS, SHA, T0, project, run


async def test_a_run_whose_claim_was_lost_is_shared_even_after_its_ttl_removed_it(database):
    shop, trigger, created = project(), Trigger(event="push", commit=SHA), []
    name = requests.run_name(shop, trigger, requests.dedup_key(shop, trigger), None)
    await database.write(runs.save, run(name, {"phase": "Passed"}))
    event = GitHubEvent(name="push", repository="acme/shop", subject=Noise(why=""))
    delivery = await database.write(deliveries.add, "guid", shop.key, event, T0, T0)

    async def get(*_):
        return None

    async def create(_, manifest):
        created.append(manifest)
        return manifest

    context = Context(SETTINGS, SimpleNamespace(get=get, create=create), None, database)
    outcome = await Effects(context, shop, delivery).start_or_share(trigger)
    assert (outcome.decision, outcome.runs, created) == (Decision.SHARED, (name,), [])
