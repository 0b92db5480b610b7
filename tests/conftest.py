import os
from contextlib import closing

import pytest
from hypothesis import settings

from testrun.adapters.artifacts import Artifacts
from testrun.adapters.database.engine import Database
from tests.servers import S3, Postgres

settings.register_profile("seeded", derandomize=True, database=None, deadline=None)
settings.load_profile("seeded")

for name in ("OPENAI_API_KEY", "ANTHROPIC_API_KEY", *(name for name in os.environ if name.startswith("AWS_"))):
    os.environ.pop(name, None)
# Cluster tests name their own kubeconfig, so nothing can reach the one that the developer's shell points at.
os.environ["KUBECONFIG"] = os.devnull


@pytest.fixture(scope="session")
def postgres():
    with Postgres() as server:
        yield server


@pytest.fixture(scope="session")
def s3():
    with S3() as server, pytest.MonkeyPatch.context() as patch:
        for name, value in server.environment.items():
            patch.setenv(name, value)
        yield server


@pytest.fixture(params=["volume", "servers"])
def storage(request):
    """The settings for SQLite and a folder, and then for PostgreSQL and S3."""
    if request.param == "volume":
        return {}
    postgres, s3 = map(request.getfixturevalue, ("postgres", "s3"))
    return {"database_url": postgres.new_database(), "artifacts_url": s3.new_bucket()}


@pytest.fixture
def database(storage, tmp_path):
    with closing(Database(storage.get("database_url", tmp_path / "testrun.db"))) as database:
        yield database


@pytest.fixture
def store(storage, tmp_path):
    return Artifacts(storage.get("artifacts_url", tmp_path / "artifacts"))
