"""The record of each run, which outlives its TestRun."""

from datetime import UTC, datetime

from sqlalchemy import ColumnElement, Connection, bindparam, delete, insert, select, update

from testrun.adapters.database.tables import runs
from testrun.api.resources import TestProject, TestRun
from testrun.core import names

_INDEXED_CHARS = 300  # more than GitHub allows, and less than what PostgreSQL can index
_THIS_RUN = runs.c.uid == bindparam("run")
_UPDATE = update(runs).where(_THIS_RUN)
_OPEN = select(runs.c.resource).where(_THIS_RUN, ~runs.c.stored)


def save(db: Connection, run: TestRun) -> None:
    meta, trigger, took = run.metadata, run.spec.trigger, run.status.duration
    changing = {
        "resource": run.to_json(),
        "tested_commit": run.commit,
        "scope": names.scope(run),
        "phase": run.status.phase,
        "ended_at": run.status.completion_time and run.status.completion_time.timestamp(),
        "duration_ms": None if took is None else round(1000 * took.total_seconds()),
    }
    if not db.execute(_UPDATE, {"run": meta.uid} | changing).rowcount:
        row = {
            "uid": meta.uid,
            "namespace": meta.namespace,
            "name": meta.name,
            "created_at": datetime.now(UTC).timestamp(),
            "commit": trigger and trigger.commit,
            "artifacts": names.artifacts(run),
            "project": run.spec.project,
            "branch": trigger and trigger.ref and names.branch(trigger.ref[:_INDEXED_CHARS]),
            "upload": run.spec.source and run.spec.source.upload and run.spec.source.upload.id,
            "environment": trigger and trigger.environment,
            "representative": run.representative,
            "stored": run.status.decided("ArtifactsStored"),  # if its TestRun outlived an earlier database
        }
        db.execute(insert(runs), row | changing)


def find_open(db: Connection, uid: str) -> TestRun | None:
    """A run is open to its runners until it is stored."""
    resource = db.scalar(_OPEN, {"run": uid})
    return None if resource is None else TestRun.model_validate(resource)


def mark_merged(db: Connection, uid: str) -> None:
    db.execute(_UPDATE, {"run": uid, "merged": True})


def mark_stored(db: Connection, uid: str) -> None:
    db.execute(_UPDATE, {"run": uid, "stored": True})


def note_loss(db: Connection, uid: str, why: str) -> None:
    db.execute(_UPDATE, {"run": uid, "loss": why})


def archive(db: Connection, uid: str, now: datetime) -> None:
    db.execute(_UPDATE, {"run": uid, "archived_at": now.timestamp()})


def unarchived(db: Connection) -> list[str]:
    return list(db.scalars(select(runs.c.uid).where(runs.c.archived_at.is_(None))))


def load(db: Connection, uid: str) -> TestRun | None:
    resource = db.scalar(select(runs.c.resource).where(_THIS_RUN), {"run": uid})
    return None if resource is None else TestRun.model_validate(resource)


def _newest_first(db: Connection, namespace: str, condition: ColumnElement[bool]) -> list[TestRun]:
    query = select(runs.c.resource).where(runs.c.namespace == namespace, condition).order_by(runs.c.created_at.desc())
    return [TestRun.model_validate(resource) for resource in db.scalars(query.limit(200))]


def named(db: Connection, namespace: str, name: str) -> TestRun | None:
    return next(iter(_newest_first(db, namespace, runs.c.name == name)), None)


def of_commit(db: Connection, project: TestProject, commit: str) -> list[TestRun]:
    found = _newest_first(db, project.metadata.namespace, runs.c.commit == commit)
    return [run for run in found if run.spec.project == project.metadata.name]


def uploads(db: Connection) -> list[tuple[str, str, float, bool]]:
    """Of each run of an upload: that upload's path in the store, the uid, its creation and whether it has expired."""
    digest = runs.c.upload
    query = select(runs.c.namespace, digest, runs.c.uid, runs.c.created_at, runs.c.expired).where(digest.is_not(None))
    return [(names.upload(namespace, name), uid, at, gone) for namespace, name, uid, at, gone in db.execute(query)]


def remove(db: Connection, uid: str) -> None:
    db.execute(delete(runs).where(_THIS_RUN), {"run": uid})
