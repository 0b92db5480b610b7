"""What lists of runs are filtered by, flaky and quarantined tests, and the size of each run's files."""

from alembic import op
from sqlalchemy import Boolean, Column, Float, ForeignKey, Integer, String, false

revision = "4"
down_revision = "3"

_FILL_RUNS = """
UPDATE runs SET
    project = json_extract(resource, '$.spec.project'),
    scope = namespace || '/project-' || json_extract(resource, '$.spec.project'),
    branch = json_extract(resource, '$.spec.trigger.ref'),
    environment = json_extract(resource, '$.spec.trigger.environment'),
    tested_commit = coalesce("commit", json_extract(resource, '$.status.commit')),
    representative = NOT coalesce(json_extract(resource, '$.spec.trigger.fork'), 0),
    phase = json_extract(resource, '$.status.phase'),
    duration_ms = round(86400000 * (
        julianday(json_extract(resource, '$.status.completionTime'))
        - julianday(json_extract(resource, '$.status.startTime'))
    ))
"""
_SHORTEN_BRANCHES = """
UPDATE runs SET branch = CASE
    WHEN branch GLOB 'refs/heads/*' THEN substr(branch, 12)
    WHEN branch GLOB 'refs/tags/*' THEN substr(branch, 11)
    WHEN branch GLOB 'refs/pull/*/head' THEN substr(branch, 6, length(branch) - 10)
    ELSE branch
END
"""
_RESULTS = "FROM tests JOIN runs ON run = uid WHERE scope IS NOT NULL AND representative AND shard >= 0"
_FILL_FLAKES = f"""
INSERT OR IGNORE INTO flakes (scope, test, occasion, run, seen_at)
SELECT scope, id, coalesce(tested_commit, uid), uid, max(created_at) {_RESULTS}
GROUP BY scope, id, coalesce(tested_commit, uid), environment
HAVING sum(outcome = 'flaky') OR (sum(outcome = 'passed') AND sum(outcome = 'failed'))
"""
_FILL_HISTORY = f"""
INSERT OR IGNORE INTO history (scope, test, duration_ms, failed, digest, seen_at)
SELECT scope, id, tests.duration_ms, outcome = 'failed', '', max(created_at) {_RESULTS}
AND outcome IN ('passed', 'flaky', 'failed') GROUP BY scope, id
"""


def upgrade() -> None:
    for name in ("project", "scope", "branch", "environment", "tested_commit", "phase"):
        op.add_column("runs", Column(name, String))
    for name in ("duration_ms", "artifact_bytes"):
        op.add_column("runs", Column(name, Integer))
    for table, name in (("runs", "representative"), ("runs", "expired"), ("tests", "quarantined")):
        op.add_column(table, Column(name, Boolean, nullable=False, server_default=false()))
    op.create_table(
        "flakes",
        Column("scope", String, primary_key=True),
        Column("test", String, primary_key=True),
        Column("occasion", String, primary_key=True),
        Column("run", String, ForeignKey("runs.uid", ondelete="CASCADE"), nullable=False, index=True),
        Column("seen_at", Float, nullable=False),
    )
    if op.get_context().dialect.name == "sqlite":  # any other database is empty at this version
        for statement in (_FILL_RUNS, _SHORTEN_BRANCHES, _FILL_FLAKES, _FILL_HISTORY):
            op.execute(statement)
    op.create_index("ix_runs_tested_commit", "runs", ["tested_commit"])
    op.create_index("runs_listed", "runs", ["created_at", "uid", "namespace", "project", "branch", "phase"])
    op.create_index(
        "runs_of_scope", "runs", ["scope", "representative", "created_at", "uid", "branch", "phase", "duration_ms"]
    )
    op.create_index("deliveries_of_project", "deliveries", ["project", "id"])
    op.create_index("claims_of_ref", "claims", ["project", "ref", "delivery"])
