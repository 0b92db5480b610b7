"""Names of what a run owns. They depend on the run alone, so a repeated step finds what it made before."""

import hashlib

from testrun.api.resources import TestRun


def hashed(prefix: str, *identity: object, length: int = 50) -> str:
    digest = hashlib.sha256(repr(identity).encode()).hexdigest()[:10]
    return f"{prefix[: length - 11].replace('.', '-').rstrip('-')}-{digest}"


def job(run: TestRun) -> str:
    """Also the name of the run's Secret. It leaves room for Kubernetes to add an index and a suffix."""
    return hashed(run.metadata.name, run.metadata.uid)


def merge_job(run: TestRun) -> str:
    return f"{job(run)}-merge"


def artifacts(run: TestRun) -> str:
    return f"{run.metadata.namespace}/{run.metadata.name}/{run.metadata.uid}"
