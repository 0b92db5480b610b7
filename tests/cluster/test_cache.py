"""The dependency cache."""

from tests.cluster.harness import REPO
from tests.cluster.suites import PASSING, logs


def test_one_pod_of_the_first_run_saves_and_the_second_run_restores(ns):
    files = {name: (REPO / "examples/shop" / name).read_text() for name in ("package.json", "package-lock.json")}
    first = ns.run(files | PASSING, name="first", shards=2)
    first.passes()
    assert logs(first.artifacts()).count("Cache: saved") == 1

    second = ns.run(name="second", source=first.spec["source"])
    second.passes()
    log = logs(second.artifacts())
    assert "Cache: restored" in log
    assert "npm ci" not in log
