"""The schema. A change here needs a migration."""

from sqlalchemy import (
    JSON,
    BigInteger,
    Boolean,
    Column,
    Dialect,
    Float,
    ForeignKey,
    Index,
    Integer,
    MetaData,
    String,
    Table,
    TypeDecorator,
    false,
)


class Text(TypeDecorator[str]):
    """PostgreSQL refuses a NUL, which a search, a name in a URL or a test's title can hold."""

    impl = String
    cache_ok = True

    def process_bind_param(self, value: str | None, dialect: Dialect) -> str | None:
        return value and value.replace("\0", "\ufffd")


metadata = MetaData()

keys = Table(
    "keys",
    metadata,
    Column("name", Text, primary_key=True),
    Column("value", Text, nullable=False),
)

runs = Table(
    "runs",
    metadata,
    Column("uid", Text, primary_key=True),
    Column("namespace", Text, nullable=False),
    Column("name", Text, nullable=False, index=True),
    Column("created_at", Float, nullable=False),
    Column("commit", Text, index=True),
    Column("artifacts", Text, nullable=False),
    # The TestRun as last seen, so that one that is deleted can still be stored and reported.
    Column("resource", JSON, nullable=False),
    Column("merged", Boolean, nullable=False, default=False),
    Column("stored", Boolean, nullable=False, default=False),
    Column("loss", Text),  # why something could not be stored
    # When the TestRun was gone and nothing was left to do. Retention counts from then.
    Column("archived_at", Float, index=True),
    Column("artifact_bytes", BigInteger),  # measured once it is stored
    Column("expired", Boolean, nullable=False, server_default=false()),  # its artifacts were removed
    # Copied from the resource, to search by.
    Column("project", Text),
    Column("scope", Text),
    Column("branch", Text),
    Column("environment", Text),
    Column("tested_commit", Text, index=True),  # also of a run with no trigger
    Column("representative", Boolean, nullable=False, server_default=false()),
    Column("phase", Text),
    Column("duration_ms", BigInteger),
    Column("ended_at", Float),
    Column("upload", Text, index=True),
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
    Column("id", Text, primary_key=True),
    Column("shard", Integer, primary_key=True),
    Column("turn", Integer, primary_key=True, server_default="0"),
    Column("viewport", Text, nullable=False, server_default=""),
    Column("project", Text, nullable=False),
    Column("file", Text, nullable=False),
    Column("line", Integer, nullable=False),
    Column("title", Text, nullable=False),
    Column("outcome", Text, nullable=False),
    Column("attempts", Integer, nullable=False, default=0),
    Column("duration_ms", Integer, nullable=False, default=0),
    Column("failure", JSON(none_as_null=True)),
    Column("attachments", JSON(none_as_null=True)),
    Column("evidence", JSON(none_as_null=True)),
    # From the plan. A test that runs wherever it is needed, or was kept from an earlier run, has no group.
    Column("group", Text),
    Column("position", Integer),
    Column("estimate_ms", Integer),
    Column("digest", Text),  # of its file; for a result that was kept, of the source that gave it
    Column("quarantined", Boolean, nullable=False, server_default=false()),
    Index("tests_counted", "run", "outcome", "viewport", "quarantined"),  # a running run is counted every few seconds
)

# Each time that a test proved flaky. It is forgotten with the last run that showed it.
flakes = Table(
    "flakes",
    metadata,
    Column("scope", Text, primary_key=True),
    Column("test", Text, primary_key=True),
    Column("occasion", Text, primary_key=True),  # the commit, or the run if it has none
    Column("run", ForeignKey("runs.uid", ondelete="CASCADE"), nullable=False, index=True),
    Column("seen_at", Float, nullable=False),
)

history = Table(
    "history",
    metadata,
    Column("scope", Text, primary_key=True),
    Column("test", Text, primary_key=True),
    Column("duration_ms", Integer, nullable=False),
    Column("failed", Boolean, nullable=False),
    Column("digest", Text, nullable=False),
    Column("seen_at", Float, nullable=False),
)

profiles = Table(
    "profiles",
    metadata,
    Column("scope", Text, primary_key=True),
    Column("selection", Text, primary_key=True),
    Column("profile", JSON, nullable=False),
    Column("seen_at", Float, nullable=False),
)

deliveries = Table(
    "deliveries",
    metadata,
    Column("id", Integer, primary_key=True),
    Column("guid", Text, nullable=False, index=True),
    Column("project", Text, nullable=False),
    Column("received_at", Float, nullable=False, index=True),
    Column("commit", Text, index=True),
    Column("ref", Text, index=True),
    Column("event", JSON, nullable=False),
    Column("default_branch", Text),
    Column("decision", Text, nullable=False),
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
    Column("run", Text, nullable=False),
    Column("project", Text, nullable=False),
    Column("commit", Text, nullable=False, index=True),
    Column("ref", Text),
    Column("pull", BigInteger),
    Column("dedup_key", Text),
    Column("position", Integer, nullable=False, server_default="0"),  # among those of its delivery
    Index("claims_of_ref", "project", "ref", "delivery"),
)

approvals = Table(
    "approvals",
    metadata,
    Column("delivery", Integer, ForeignKey("deliveries.id", ondelete="CASCADE"), primary_key=True),
    Column("project", Text, nullable=False),
    Column("commit", Text, nullable=False, index=True),
)
