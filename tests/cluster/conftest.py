from functools import partial

import pytest

from tests.cluster.harness import Cluster, setting
from tests.cluster.projects import Project
from tests.standins.github import GitHub


@pytest.fixture(scope="session")
def cluster():
    with Cluster.connect() as cluster:
        cluster.install()
        yield cluster


@pytest.fixture
def ns(cluster):
    """A new namespace that enforces Pod Security `restricted`."""
    with cluster.namespace() as namespace:
        yield namespace


@pytest.fixture
def github():
    """With GitHub's real rate limits. Any request that GitHub would hold against its client fails the test."""
    with GitHub(setting("HOST_ADDRESS")) as github:
        yield github
    assert github.violations == []


@pytest.fixture
def project(github, ns):
    """Makes projects whose runs, unless a `template` says otherwise, never get a node."""
    return partial(Project, ns, github)
