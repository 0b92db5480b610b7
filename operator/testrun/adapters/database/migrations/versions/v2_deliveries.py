"""The log of deliveries, and what they led to."""

from alembic import op
from sqlalchemy import JSON, Column, Float, ForeignKey, Integer, String, Text

revision = "2"
down_revision = "1"


def upgrade() -> None:
    op.create_table(
        "deliveries",
        Column("id", Integer, primary_key=True),
        Column("guid", String, nullable=False, index=True),
        Column("project", String, nullable=False),
        Column("received_at", Float, nullable=False, index=True),
        Column("commit", String, index=True),
        Column("ref", String, index=True),
        Column("event", JSON, nullable=False),
        Column("decision", String, nullable=False),
        Column("reason", Text, nullable=False),
        Column("attempts", Integer, nullable=False),
        Column("retry_at", Float, index=True),
    )
    op.create_table(
        "claims",
        Column("delivery", Integer, ForeignKey("deliveries.id", ondelete="CASCADE"), nullable=False, index=True),
        Column("run", String, nullable=False),
        Column("project", String, nullable=False),
        Column("commit", String, nullable=False, index=True),
        Column("ref", String),
        Column("pull", Integer),
        Column("dedup_key", String),
    )
    op.create_table(
        "approvals",
        Column("delivery", Integer, ForeignKey("deliveries.id", ondelete="CASCADE"), primary_key=True),
        Column("project", String, nullable=False),
        Column("commit", String, nullable=False, index=True),
    )
