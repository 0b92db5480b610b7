"""Columns for what only SQLite could read from JSON or from the order of rows, large numbers, and quick counts."""

from alembic import op
from sqlalchemy import BigInteger, Column, Float, Integer, String

revision = "5"
down_revision = "4"

_FILL = (
    """UPDATE runs SET
        ended_at = strftime('%s', json_extract(resource, '$.status.completionTime')),
        upload = json_extract(resource, '$.spec.source.upload.id')""",
    "UPDATE deliveries SET default_branch = json_extract(event, '$.default_branch')",
    "UPDATE claims SET position = rowid",
)


def upgrade() -> None:
    op.add_column("runs", Column("ended_at", Float))
    op.add_column("runs", Column("upload", String))
    op.add_column("deliveries", Column("default_branch", String))
    op.add_column("claims", Column("position", Integer, nullable=False, server_default="0"))
    if op.get_context().dialect.name == "sqlite":
        for statement in _FILL:
            op.execute(statement)
    else:  # it is empty at this version, and its integers have 32 bits
        for table, name in (("runs", "artifact_bytes"), ("runs", "duration_ms"), ("claims", "pull")):
            op.alter_column(table, name, type_=BigInteger)
    op.create_index("tests_counted", "tests", ["run", "outcome", "viewport", "quarantined"])
    op.create_index("ix_runs_upload", "runs", ["upload"])
