import json
from contextlib import closing

from alembic import command
from alembic.config import Config
from sqlalchemy import create_engine

from testrun.adapters.database import catalog, trends, upkeep
from testrun.adapters.database.engine import MIGRATIONS, Database
from tests.unit.builders import SHA, T0, at, run

OLD_SHARD = {"pod": "pod-0", "last_seen": at(60).isoformat(), "ended": {"status": "passed", "type": "ended"}}


def _store_as_version_2(file, stored):
    engine = create_engine(f"sqlite:///{file}")
    with engine.begin() as db:
        config = Config(attributes={"connection": db})
        config.set_main_option("script_location", str(MIGRATIONS))
        command.upgrade(config, "2")
        for number, (each, outcomes) in enumerate(stored):
            meta, commit = each.metadata, each.spec.trigger and each.spec.trigger.commit
            db.exec_driver_sql(
                'INSERT INTO runs (uid, namespace, name, created_at, "commit", artifacts, resource, merged, stored) '
                "VALUES (?, 'ns', ?, ?, ?, 'x', ?, 1, 1)",
                (meta.uid, meta.name, at(number).timestamp(), commit, json.dumps(each.to_json())),
            )
            db.exec_driver_sql("INSERT INTO shards VALUES (?, 0, ?)", (meta.uid, json.dumps(OLD_SHARD)))
            for test, outcome in outcomes.items():
                db.exec_driver_sql(
                    "INSERT INTO tests (run, id, shard, project, file, line, title, outcome, attempts, duration_ms) "
                    "VALUES (?, ?, 0, '', 'a.spec.ts', 1, ?, ?, 1, 70)",
                    (meta.uid, test, test, outcome),
                )
    engine.dispose()


def _ended(name, phase, **trigger):
    status = {"phase": phase, "startTime": T0, "completionTime": at(61.5)}
    return run(name, status, project="shop", trigger={"event": "push", "commit": SHA} | trigger)


async def test_a_database_of_version_2_opens_whole(tmp_path):
    stored = [
        (_ended("red", "Failed", ref="refs/heads/fix/cart"), {"a": "failed", "b": "passed"}),
        (_ended("green", "Passed", ref="refs/tags/v1"), {"a": "passed", "b": "passed"}),
        (_ended("fork", "Passed", ref="refs/pull/12/head", fork=True), {"b": "flaky"}),
        (run("plain"), {}),
    ]
    _store_as_version_2(tmp_path / "testrun.db", stored)

    with closing(Database(tmp_path / "testrun.db")) as database:
        listed = (await database.read(catalog.page, None)).items
        assert [(each.name, each.project, each.branch, each.duration_ms) for each in listed] == [
            ("plain", None, None, None),
            ("fork", "shop", "pull/12", 61_500),
            ("green", "shop", "v1", 61_500),
            ("red", "shop", "fix/cart", 61_500),
        ]
        await database.write(lambda db: db.exec_driver_sql("UPDATE runs SET created_at = 0 WHERE name = 'plain'"))
        assert [each.uid for each in await database.read(upkeep.unmeasured)][:2] == ["uid-plain", "uid-red"]
        (failed,) = (await database.read(catalog.page, ["ns"], phase="Failed")).items
        red = await database.read(catalog.find, "ns", failed.uid)
        assert [(shard.state, shard.summary.total) for shard in red.shards] == [("done", 2)]
        results = (await database.read(catalog.results_of, red.resource)).items
        assert [(test.id, test.novelty) for test in results] == [("a", "knownFlaky"), ("b", None)]
        assert [test.id for test in await database.read(trends.flakiest, "ns", "shop")] == ["a"]
        assert {test.id for test in await database.read(trends.slowest, "ns", "shop")} == {"a", "b"}
        assert [(day.runs, day.passed) for day in await database.read(trends.days, "ns", "shop", T0)] == [(2, 1)]
