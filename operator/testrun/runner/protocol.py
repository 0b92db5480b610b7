"""What the operator and the runner tell each other.

Plain dataclasses, because the runner has no pydantic; the operator validates these same classes.

Every request carries `Authorization: Bearer <run token>`, and its path is relative to `Assignment.url`:

    POST /shards/<index>/events    a Batch, answered by a Reply
    PUT  /artifacts/<path>         one file, with Content-Length; repeating it replaces the file
    GET  /artifacts/blobs/<name>   a shard's blob report, or 404
    GET  /artifacts/carried.json   by id, the outcome of each test that was kept from an earlier run

401, 409 and 410 are final: the token is wrong, another runner owns the shard, or the run is closed.
400 and 413 refuse that one request. Anything else is worth repeating.
"""

from dataclasses import dataclass, field
from typing import Literal

# Where the pod's volumes are mounted.
RUN_DIR = "/testrun/run"
CREDENTIAL_DIR = "/testrun/credential"  # only in the clone container
CONFIG_MAP_DIR = "/testrun/source"
WORK_DIR = "/testrun/work"

# Files in RUN_DIR.
ARCHIVE_FILE = "runner.pyz"
ASSIGNMENT_FILE = "assignment.json"
TOKEN_FILE = "token"

CPUS_VARIABLE = "TESTRUN_CPUS"  # the pod's CPU limit, else its request, rounded up

HEARTBEAT_SECONDS = 3.0
MAX_BATCH_BYTES = 8 * 1024 * 1024
MAX_TEXT_CHARS = 8000  # of one title or error
MAX_ARTIFACT_BYTES = 5 * 1024**3
MAX_ARTIFACT_PATH_BYTES = 700  # and 200 for each part of it

# Paths under /artifacts.
ATTACHMENTS = "attachments"
BLOBS = "blobs"
HTML_REPORT = "report"
HTML_INDEX = f"{HTML_REPORT}/index.html"  # uploaded last: it marks the merge as done
PLAYWRIGHT_JSON = "playwright.json"
CARRIED = "carried.json"


def blob_path(shard: int) -> str:
    return f"{BLOBS}/shard-{shard}.zip"


@dataclass(frozen=True)
class Assignment:
    """The work of one run, the same for all of its pods."""

    url: str
    source: Literal["git", "configMap", "image"]
    image: str
    shards: int
    deadline: float  # seconds since the epoch
    grace_seconds: float
    git_url: str = ""
    git_revision: str = ""  # empty for the default branch
    working_dir: str = ""
    install: str = "auto"
    args: list[str] = field(default_factory=list)
    base_url: str | None = None
    workers: int | None = None
    forbid_only: bool = False  # the default for a config that does not set `forbidOnly`
    failed_only: bool = False  # leave out what CARRIED names, where nothing else needs it
    fork: bool = False  # the commit chooses its submodules, so they get no credential
    secret_variables: list[str] = field(default_factory=list)  # their values are redacted
    secret_paths: list[str] = field(default_factory=list)  # and so is what these files and folders hold
    find_leftovers: bool = True


ProblemReason = Literal[
    "ImageUnsupported",
    "CloneFailed",
    "SourceInvalid",
    "InstallFailed",
    "VersionMismatch",
    "LoadFailed",
    "SetupFailed",
    "OOMKilled",
    "RunnerFailed",
]


@dataclass(frozen=True)
class Problem:
    """Why the tests could not be run. The clone container writes one, as JSON, to its termination log."""

    reason: ProblemReason
    message: str  # names the cause and says what to do


@dataclass(frozen=True)
class TestCase:
    id: str  # the same in every shard; distinct for each project and repeat
    project: str
    file: str  # relative to the root of the source
    line: int
    title: str  # describe blocks and title, joined by " › "


# The state of a test after an attempt, given its earlier attempts and its expected status.
# `notRun` is a skip that the test did not ask for, such as after a failure in its serial block.
Outcome = Literal["notRun", "running", "retrying", "interrupted", "skipped", "passed", "flaky", "failed"]


@dataclass(frozen=True)
class Failure:
    message: str  # without ANSI escapes
    file: str = ""  # relative to the root of the source; empty when unknown or outside it
    line: int = 0


@dataclass(frozen=True)
class Prepared:
    """The source is in place and its dependencies are installed."""

    playwright_version: str
    commit: str | None = None
    type: Literal["prepared"] = "prepared"


@dataclass(frozen=True)
class Planned:
    """Tests that this shard will run. A large plan comes in several events, all before any result."""

    tests: list[TestCase]
    type: Literal["planned"] = "planned"


@dataclass(frozen=True)
class Result:
    """The latest word on one test. Each replaces the one before, so it repeats what still holds."""

    test_id: str
    outcome: Outcome
    attempts: int = 1
    duration_ms: int = 0  # of all attempts
    failure: Failure | None = None  # of the last attempt that failed
    attachments: list[str] = field(default_factory=list)  # artifact paths, from all attempts
    type: Literal["result"] = "result"


LeftoverKind = Literal["browser", "profile", "playwright", "other"]  # profile: it uses a temporary one of a browser


@dataclass(frozen=True)
class Leftover:
    """A process that outlived Playwright."""

    kind: LeftoverKind
    command: str


@dataclass(frozen=True)
class Ended:
    """No more results will come from this shard."""

    # Playwright's own word; `passed` also needs exit code 0. `none` when it never gave one.
    status: Literal["passed", "failed", "timedout", "interrupted", "none"]
    stopped_by: Literal["deadline", "operator", "signal"] | None = None
    problem: Problem | None = None
    errors: list[Failure] = field(default_factory=list)  # the first few outside tests; "No tests found" is not one
    leftovers: list[Leftover] = field(default_factory=list)  # the first few
    type: Literal["ended"] = "ended"


@dataclass(frozen=True)
class Uploaded:
    """The shard's last event, sent whatever happened: its attachments, and its blob if any, are stored."""

    blob: bool
    type: Literal["uploaded"] = "uploaded"


Event = Prepared | Planned | Result | Ended | Uploaded


@dataclass(frozen=True)
class Batch:
    """Events numbered from 0, so that sending them twice is harmless. An empty batch is a heartbeat."""

    pod: str  # the first pod to report owns the shard
    first: int  # the number of events[0]
    events: list[Event]


@dataclass(frozen=True)
class Reply:
    stop: bool  # the run has its verdict: interrupt the tests, then upload as usual
    merge: bool  # this shard was the last to upload, so it merges the reports
