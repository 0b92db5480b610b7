"""Where each test is planned, and the history that plans are made from."""

from alembic import op
from sqlalchemy import JSON, Boolean, Column, Float, ForeignKey, Integer, PrimaryKeyConstraint, String, Text

revision = "3"
down_revision = "2"


def upgrade() -> None:
    # SQLite cannot add to a primary key.
    op.rename_table("tests", "tests_before")
    op.create_table(
        "tests",
        Column("run", String, ForeignKey("runs.uid", ondelete="CASCADE"), nullable=False),
        Column("id", String, nullable=False),
        Column("shard", Integer, nullable=False),
        Column("turn", Integer, nullable=False, server_default="0"),
        Column("viewport", String, nullable=False, server_default=""),
        Column("project", String, nullable=False),
        Column("file", String, nullable=False),
        Column("line", Integer, nullable=False),
        Column("title", Text, nullable=False),
        Column("outcome", String, nullable=False),
        Column("attempts", Integer, nullable=False),
        Column("duration_ms", Integer, nullable=False),
        Column("failure", JSON),
        Column("attachments", JSON),
        Column("evidence", JSON),
        Column("group", String),
        Column("position", Integer),
        Column("estimate_ms", Integer),
        Column("digest", String),
        PrimaryKeyConstraint("run", "id", "shard", "turn", name="tests_key"),
    )
    kept = "run, id, shard, project, file, line, title, outcome, attempts, duration_ms, failure, attachments"
    op.execute(f"INSERT INTO tests ({kept}) SELECT {kept} FROM tests_before")
    op.drop_table("tests_before")
    op.create_table(
        "history",
        Column("scope", String, primary_key=True),
        Column("test", String, primary_key=True),
        Column("duration_ms", Integer, nullable=False),
        Column("failed", Boolean, nullable=False),
        Column("digest", String, nullable=False),
        Column("seen_at", Float, nullable=False),
    )
    op.create_table(
        "profiles",
        Column("scope", String, primary_key=True),
        Column("selection", String, primary_key=True),
        Column("profile", JSON, nullable=False),
        Column("seen_at", Float, nullable=False),
    )
