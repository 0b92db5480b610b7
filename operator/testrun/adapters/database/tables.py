"""The schema. A change here needs a migration."""

from sqlalchemy import JSON, Boolean, Column, Float, ForeignKey, Index, Integer, MetaData, String, Table, Text, false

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
    Column("artifact_bytes", Integer),  # measured once it is stored
    Column("expired", Boolean, nullable=False, server_default=false()),  # its artifacts were removed
    # Copied from the resource, to search by.
    Column("project", String),
    Column("scope", String),
    Column("branch", String),
    Column("environment", String),
    Column("tested_commit", String, index=True),  # also of a run with no trigger
    Column("representative", Boolean, nullable=False, server_default=false()),
    Column("phase", String),
    Column("duration_ms", Integer),
    # They hold what is filtered by, so that no search reads the resources.
    Index("runs_listed", "created_at", "uid", "namespace", "project", "branch", "phase"),
    Index("runs_of_scope", "scope", "representative", "created_at", "uid", "branch", "phase", "duration_ms"),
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
    Column("digest", String),  # of its file; for a result that was kept, of the source that gave it
    Column("quarantined", Boolean, nullable=False, server_default=false()),
)

# Each time that a test proved flaky. It is forgotten with the last run that showed it.
flakes = Table(
    "flakes",
    metadata,
    Column("scope", String, primary_key=True),
    Column("test", String, primary_key=True),
    Column("occasion", String, primary_key=True),  # the commit, or the run if it has none
    Column("run", ForeignKey("runs.uid", ondelete="CASCADE"), nullable=False, index=True),
    Column("seen_at", Float, nullable=False),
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
    Index("deliveries_of_project", "project", "id"),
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
    Index("claims_of_ref", "project", "ref", "delivery"),
)

approvals = Table(
    "approvals",
    metadata,
    Column("delivery", Integer, ForeignKey("deliveries.id", ondelete="CASCADE"), primary_key=True),
    Column("project", String, nullable=False),
    Column("commit", String, nullable=False, index=True),
)
