"""What the operator and the runner tell each other.

Plain dataclasses, because the runner has no pydantic; the operator validates these same classes.

Every request carries `Authorization: Bearer <run token>`, and its path is relative to `Assignment.url`:

    POST /shards/<index>/events    a Batch, answered by a Reply
    POST /shards/<index>/next      an Idle, answered by a Next
    POST /shards/<index>/share     a Listing, answered by a Share
    GET  /ledger                   a Ledger, for merging
    PUT  /artifacts/<path>         one file, with Content-Length; repeating it replaces the file
    GET  /artifacts/<path>         a blob, an attachment or the upload, or 404
    GET  /session                  a session.Grant
    PUT  /session                  what the renewCommand produced
    GET  /cache/<key>              cached dependencies, or 404
    POST /cache/<key>              asks to be the one that saves them, answered by {"granted": bool}
    PUT  /cache/<key>              saves them, with Content-Length

A shard works in turns, numbered from 1, each of which is one invocation of the framework. It asks what is `next`,
starts the framework, sends what that lists, and runs its `share`.

401, 409 and 410 are final: the token is wrong, another runner owns the shard, or the run is closed.
400 and 413 refuse that one request. Anything else is worth repeating.
"""

from dataclasses import dataclass, field
from typing import Any, Literal

from testrun.runner.sightings import Sightings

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
SHARD_VARIABLE = "TESTRUN_SHARD"  # of a pod that replaces a lost one

HEARTBEAT_SECONDS = 3.0
SHARED_HEARTBEAT_SECONDS = 0.5  # while others may want its tests
MAX_LISTING_BYTES = 64 * 1024 * 1024
MAX_BATCH_BYTES = 8 * 1024 * 1024
MAX_TEXT_CHARS = 8000  # of one title or error
MAX_ARTIFACT_BYTES = 5 * 1024**3
MAX_ARTIFACT_PATH_BYTES = 700  # and 200 for each part of it
MAX_UPLOAD_BYTES = 256 * 1024**2
MAX_UPLOAD_UNPACKED_BYTES = 2 * 1024**3
MAX_UPLOAD_ENTRIES = 200_000

# Paths under /artifacts.
ATTACHMENTS = "attachments"
BLOBS = "blobs"
HTML_REPORT = "report"
HTML_INDEX = f"{HTML_REPORT}/index.html"  # uploaded last: it marks the merge as done
VIEWER_INDEX = f"{HTML_REPORT}/trace/index.html"  # of the trace viewer
PLAYWRIGHT_JSON = "playwright.json"
UPLOAD = "upload.tar.gz"  # the source of a run that has spec.source.upload

Framework = Literal["playwright", "pytest"]
# An entry of spec.quarantine: a digest of its file and title, which could outgrow a Secret; its project; its viewport.
Quarantined = tuple[str, str | None, str | None]


def blob_path(shard: int, turn: int) -> str:
    return f"{BLOBS}/shard-{shard}-{turn}.zip"


def in_viewport(test_id: str, viewport: str) -> str:
    """A test counts once for each viewport."""
    return f"{test_id}@{viewport}" if viewport else test_id


def without_viewport(test_id: str, viewport: str) -> str:
    """The id that the framework knows."""
    return test_id.removesuffix(in_viewport("", viewport))


@dataclass(frozen=True)
class Assignment:
    """The work of one Job, the same for all of its pods."""

    url: str
    source: Literal["git", "configMap", "upload", "image", "local"]
    image: str
    shards: int
    deadline: float  # seconds since the epoch
    grace_seconds: float
    run_id: str = ""
    run_name: str = ""
    git_url: str = ""
    git_revision: str = ""  # empty for the default branch
    working_dir: str = ""
    framework: Framework | Literal["auto"] = "auto"
    command: str = ""  # runs in place of a framework
    task: str = ""  # the shell command of a cleanup or a renewal
    install: str = "auto"
    cache: bool = False
    args: list[str] = field(default_factory=list)
    base_url: str | None = None
    workers: int | None = None
    forbid_only: bool = False  # the default for a config that does not set `forbidOnly`
    quarantine: bool = False  # some failures do not count, so the framework leaves its limit on them to the operator
    quarantined: list[Quarantined] = field(default_factory=list)
    session: bool = False
    evidence: dict[str, Any] | None = None  # spec.evidence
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
    "TestsDiffer",
    "SessionExpired",
    "CommandFailed",
    "OOMKilled",
    "RunnerFailed",
]


@dataclass(frozen=True)
class Wanted:
    """The official image that a suite needs."""

    framework: Framework
    version: str


@dataclass(frozen=True)
class Problem:
    """Why the tests could not be run. A container with no shard writes it, as JSON, to its termination log."""

    reason: ProblemReason
    message: str  # names the cause and says what to do
    wanted: Wanted | None = None


@dataclass(frozen=True)
class TestCase:
    id: str  # the same in every shard; distinct for each project, repeat and viewport
    project: str
    file: str  # relative to the root of the source
    line: int
    title: str  # describe blocks and title, joined by " › "


@dataclass(frozen=True)
class Listed(TestCase):
    group: str  # tests that must run in one pod have the id of the first of them here
    block: str  # likewise those that must be re-run together


@dataclass(frozen=True)
class Idle:
    pod: str
    turn: int  # the one that it would take
    startup_ms: int = 0  # what its last turn cost beyond its own tests
    idle_ms: int = 0


@dataclass(frozen=True)
class Next:
    action: Literal["run", "wait", "end"]
    viewport: str = ""
    seconds: float = 0  # to wait, before asking again


@dataclass(frozen=True)
class Listing:
    """The whole suite in one viewport, in the framework's order."""

    pod: str
    turn: int
    viewport: str
    tests: list[Listed]
    workers: int = 1
    repeated: list[TestCase] = field(default_factory=list)  # setup and teardown, which run wherever they are needed
    needs: dict[str, list[str]] = field(default_factory=dict)  # by project, the projects of such tests
    files: dict[str, str] = field(default_factory=dict)  # a digest of each spec
    ordered: bool = False  # the suite may count on its files running in this order
    teardown: bool = False
    fail_on_flaky: bool = False
    max_failures: int = 0


@dataclass(frozen=True)
class Share:
    tests: list[str]  # in the order to run them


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
    content: str = ""  # a digest of a ConfigMap's or an image's files
    type: Literal["prepared"] = "prepared"


@dataclass(frozen=True)
class Planned:
    """Tests that this turn will run beyond its share, such as a setup project's. They come before any result."""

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
    evidence: Sightings | None = None  # of the last attempt
    type: Literal["result"] = "result"


LeftoverKind = Literal["browser", "profile", "playwright", "other"]  # profile: it uses a temporary one of a browser


@dataclass(frozen=True)
class Leftover:
    """A process that outlived Playwright."""

    kind: LeftoverKind
    command: str


@dataclass(frozen=True)
class Noted:
    """What happened outside tests. It is sent at once, so that it survives the pod."""

    errors: list[Failure] = field(default_factory=list)  # "No tests found" is not one
    leftovers: list[Leftover] = field(default_factory=list)
    evidence: Sightings | None = None
    type: Literal["noted"] = "noted"


@dataclass(frozen=True)
class Released:
    """Of the tests that a Reply asked for, those that this shard will not run."""

    tests: list[str]
    type: Literal["released"] = "released"


@dataclass(frozen=True)
class Ended:
    """No more results will come from this shard."""

    # The framework's own word, the worst of all turns; `passed` also needs exit code 0. `none` when it never gave one.
    status: Literal["passed", "failed", "timedout", "interrupted", "none"]
    stopped_by: Literal["deadline", "operator", "signal"] | None = None
    problem: Problem | None = None
    # The turns that made it `failed`, if each had a test that failed.
    failed_turns: list[int] = field(default_factory=list, compare=False)
    type: Literal["ended"] = "ended"


@dataclass(frozen=True)
class Uploaded:
    """The shard's last event, sent whatever happened: its attachments, and these blobs, are stored."""

    blobs: list[int] = field(default_factory=list)  # by turn
    type: Literal["uploaded"] = "uploaded"


Event = Prepared | Planned | Result | Noted | Released | Ended | Uploaded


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
    release: list[str] = field(default_factory=list)  # tests that an idle shard would take over


@dataclass(frozen=True)
class Entry(TestCase):
    """A test's result that counts, and where it ran."""

    viewport: str
    shard: int
    turn: int
    outcome: Outcome
    attempts: int
    duration_ms: int
    error: str
    attachments: list[str]


@dataclass(frozen=True)
class Blob:
    shard: int
    turn: int
    viewport: str


@dataclass(frozen=True)
class Ledger:
    blobs: list[Blob]
    tests: list[Entry]
