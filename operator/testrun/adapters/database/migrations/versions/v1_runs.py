"""Runs, their shards and their tests."""

from alembic import op
from sqlalchemy import JSON, Boolean, Column, Float, ForeignKey, Integer, String, Text

revision = "1"
down_revision = None


def upgrade() -> None:
    op.create_table("keys", Column("name", String, primary_key=True), Column("value", String, nullable=False))
    op.create_table(
        "runs",
        Column("uid", String, primary_key=True),
        Column("namespace", String, nullable=False),
        Column("name", String, nullable=False, index=True),
        Column("created_at", Float, nullable=False),
        Column("commit", String, index=True),
        Column("artifacts", String, nullable=False),
        Column("resource", JSON, nullable=False),
        Column("merged", Boolean, nullable=False),
        Column("stored", Boolean, nullable=False),
        Column("loss", Text),
        Column("archived_at", Float, index=True),
    )
    op.create_table(
        "shards",
        Column("run", String, ForeignKey("runs.uid", ondelete="CASCADE"), primary_key=True),
        Column("shard", Integer, primary_key=True),
        Column("state", JSON, nullable=False),
    )
    op.create_table(
        "tests",
        Column("run", String, ForeignKey("runs.uid", ondelete="CASCADE"), primary_key=True),
        Column("id", String, primary_key=True),
        Column("shard", Integer, primary_key=True),
        Column("project", String, nullable=False),
        Column("file", String, nullable=False),
        Column("line", Integer, nullable=False),
        Column("title", Text, nullable=False),
        Column("outcome", String, nullable=False),
        Column("attempts", Integer, nullable=False),
        Column("duration_ms", Integer, nullable=False),
        Column("failure", JSON),
        Column("attachments", JSON),
    )
