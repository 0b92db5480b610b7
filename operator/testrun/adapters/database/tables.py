"""The schema. A change here needs a migration."""

from sqlalchemy import JSON, Boolean, Column, Float, ForeignKey, Integer, MetaData, String, Table, Text

metadata = MetaData()

keys = Table(
    "keys",
    metadata,
    Column("name", String, primary_key=True),
    Column("value", String, nullable=False),
)

runs = Table(
    "runs",
    metadata,
    Column("uid", String, primary_key=True),
    Column("namespace", String, nullable=False),
    Column("name", String, nullable=False, index=True),
    Column("created_at", Float, nullable=False),
    Column("commit", String, index=True),
    Column("artifacts", String, nullable=False),
    # The TestRun as last seen, so that one that is deleted can still be stored and reported.
    Column("resource", JSON, nullable=False),
    Column("merged", Boolean, nullable=False, default=False),
    Column("stored", Boolean, nullable=False, default=False),
    Column("loss", Text),  # why something could not be stored
    # When the TestRun was gone and nothing was left to do. Retention counts from then.
    Column("archived_at", Float, index=True),
)

shards = Table(
    "shards",
    metadata,
    Column("run", ForeignKey("runs.uid", ondelete="CASCADE"), primary_key=True),
    Column("shard", Integer, primary_key=True),
    Column("state", JSON, nullable=False),
)

tests = Table(
    "tests",
    metadata,
    Column("run", ForeignKey("runs.uid", ondelete="CASCADE"), primary_key=True),
    Column("id", String, primary_key=True),
    Column("shard", Integer, primary_key=True),
    Column("turn", Integer, primary_key=True, server_default="0"),
    Column("viewport", String, nullable=False, server_default=""),
    Column("project", String, nullable=False),
    Column("file", String, nullable=False),
    Column("line", Integer, nullable=False),
    Column("title", Text, nullable=False),
    Column("outcome", String, nullable=False),
    Column("attempts", Integer, nullable=False, default=0),
    Column("duration_ms", Integer, nullable=False, default=0),
    Column("failure", JSON(none_as_null=True)),
    Column("attachments", JSON(none_as_null=True)),
    Column("evidence", JSON(none_as_null=True)),
    # From the plan. A test that runs wherever it is needed, or was kept from an earlier run, has no group.
    Column("group", String),
    Column("position", Integer),
    Column("estimate_ms", Integer),
    Column("digest", String),  # of its file
)

history = Table(
    "history",
    metadata,
    Column("scope", String, primary_key=True),
    Column("test", String, primary_key=True),
    Column("duration_ms", Integer, nullable=False),
    Column("failed", Boolean, nullable=False),
    Column("digest", String, nullable=False),
    Column("seen_at", Float, nullable=False),
)

profiles = Table(
    "profiles",
    metadata,
    Column("scope", String, primary_key=True),
    Column("selection", String, primary_key=True),
    Column("profile", JSON, nullable=False),
    Column("seen_at", Float, nullable=False),
)

deliveries = Table(
    "deliveries",
    metadata,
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

# Which delivery relies on which run: the one that started it, and those that share it.
claims = Table(
    "claims",
    metadata,
    Column("delivery", Integer, ForeignKey("deliveries.id", ondelete="CASCADE"), nullable=False, index=True),
    Column("run", String, nullable=False),
    Column("project", String, nullable=False),
    Column("commit", String, nullable=False, index=True),
    Column("ref", String),
    Column("pull", Integer),
    Column("dedup_key", String),
)

approvals = Table(
    "approvals",
    metadata,
    Column("delivery", Integer, ForeignKey("deliveries.id", ondelete="CASCADE"), primary_key=True),
    Column("project", String, nullable=False),
    Column("commit", String, nullable=False, index=True),
)
