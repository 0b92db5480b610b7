"""Check runs and commit statuses, with the limits that the OpenAPI description states only in prose."""

from __future__ import annotations

from dataclasses import dataclass, field
from typing import TYPE_CHECKING

from . import shapes
from .calls import Call, Refusal, Violation, endpoint, found, next_id, timestamp

if TYPE_CHECKING:
    from .accounts import App
    from .repository import Repository

MAX_BYTES = 65535
MAX_STATUSES = 1000


@dataclass(eq=False)
class CheckRun:
    repo: Repository = field(repr=False)
    app: App = field(repr=False)
    name: str
    head_sha: str
    suite_id: int
    id: int = field(default_factory=next_id)
    status: str = "queued"
    conclusion: str | None = None
    external_id: str = ""
    details_url: str | None = None
    started_at: str = field(default_factory=timestamp)
    completed_at: str | None = None
    title: str | None = None
    summary: str | None = None
    text: str | None = None
    annotations: list[dict] = field(default_factory=list)
    actions: list[dict] = field(default_factory=list)
    history: list[tuple[str, str | None]] = field(default_factory=list)  # (status, conclusion) after each write
    times: list[float] = field(default_factory=list)  # time.monotonic() at each write's arrival


@dataclass
class Status:
    sha: str
    state: str
    creator: str
    at: float
    context: str = "default"
    description: str | None = None
    target_url: str | None = None
    id: int = field(default_factory=next_id)
    created_at: str = field(default_factory=timestamp)


def _require(condition: object, message: str) -> None:
    if not condition:
        raise Violation(422, f"Validation Failed: {message}")


def _require_commit(call: Call, sha: str) -> None:
    if not call.repo.has_commit(sha):
        raise Refusal(422, f"No commit found for SHA: {sha}")


def _require_size(fields: dict, *names: str) -> None:
    for name in names:
        _require(len(fields.get(name, "").encode()) <= MAX_BYTES, f"{name} is over {MAX_BYTES} bytes")


def _validate(body: dict) -> None:
    _require(body.get("name") != "", "name is empty")
    _require(body.get("conclusion") != "stale", "only GitHub sets the conclusion stale")
    if body.get("status") == "completed" or "completed_at" in body:
        _require("conclusion" in body, "a completed check run needs a conclusion")
    if "output" not in body:
        return
    _require("title" in body["output"], "output needs a title")
    _require_size(body["output"], "summary", "text")
    for note in body["output"].get("annotations", []):
        _require_size(note, "message", "raw_details")
        _require(len(note.get("title", "")) <= 255, "an annotation's title is over 255 characters")
        _require(1 <= note["start_line"] <= note["end_line"], "an annotation's lines start at 1 and run forward")
        if "start_column" in note or "end_column" in note:
            first = note.get("start_column", 1)
            _require(note["start_line"] == note["end_line"], "an annotation with columns must stay on one line")
            _require(1 <= first <= note.get("end_column", first), "an annotation's columns start at 1 and run forward")


def _apply(run: CheckRun, call: Call) -> None:
    body = call.body
    if output := body.get("output"):
        run.title, run.summary, run.text = output["title"], output["summary"], output.get("text")
        run.annotations += output.get("annotations", [])
    for name in ("name", "external_id", "details_url", "started_at", "actions"):
        setattr(run, name, body.get(name, getattr(run, name)))
    if "conclusion" in body:
        run.conclusion, run.completed_at = body["conclusion"], body.get("completed_at", timestamp())
    status = "completed" if run.conclusion else body.get("status", run.status)
    run.times.append(call.at)
    run.history.append((status, run.conclusion))
    run.status = status  # last, because tests poll it from another thread


def _run(call: Call) -> CheckRun:
    return found(next((run for run in call.repo.check_runs if run.id == call.params["check_run_id"]), None))


@endpoint("checks/create", "checks:write")
def create_check_run(call: Call) -> dict:
    app, sha = call.caller.app, call.body["head_sha"]
    _validate(call.body)
    _require_commit(call, sha)
    run = CheckRun(call.repo, app, call.body["name"], sha, call.repo.suites.setdefault((app.id, sha), next_id()))
    _apply(run, call)
    call.repo.check_runs.append(run)
    return shapes.check_run(run)


@endpoint("checks/update", "checks:write")
def update_check_run(call: Call) -> dict:
    run = _run(call)
    if run.app is not call.caller.app:
        raise Violation(403, "This check run belongs to another App")
    _validate(call.body)
    # GitHub promises nothing about reopening a run, so a client must not depend on it.
    reopens = run.conclusion and "status" in call.body and "conclusion" not in call.body
    _require(not reopens, "a completed check run cannot be reopened; create another")
    _apply(run, call)
    return shapes.check_run(run)


@endpoint("checks/get", "checks:read", public=True)
def get_check_run(call: Call) -> dict:
    return shapes.check_run(_run(call))


@endpoint("checks/list-for-ref", "checks:read", public=True)
def list_check_runs(call: Call) -> dict:
    query, commit = call.params, call.repo.find(call.params["ref"])
    if commit is None:
        raise Refusal(422, f"No commit found for SHA: {query['ref']}")
    runs = [run for run in call.repo.check_runs if run.head_sha == commit.sha]
    if query["filter"] == "latest":
        runs = list({(run.app.id, run.name): run for run in runs}.values())
    runs = [
        run
        for run in sorted(runs, key=lambda run: -run.id)
        if query.get("check_name", run.name) == run.name
        and query.get("status", run.status) == run.status
        and query.get("app_id", run.app.id) == run.app.id
    ]
    return {"total_count": len(runs), "check_runs": [shapes.check_run(run) for run in call.page(runs)]}


@endpoint("checks/list-annotations", "checks:read", public=True)
def list_annotations(call: Call) -> list:
    absent = dict.fromkeys(("start_column", "end_column", "title", "raw_details"))
    return [absent | note for note in call.page(_run(call).annotations)]


def _status(status: Status) -> dict:
    plain = "id", "state", "context", "description", "target_url", "created_at"
    return {name: getattr(status, name) for name in plain} | {
        "updated_at": status.created_at,
        "creator": shapes.user(status.creator),
    }


@endpoint("repos/create-commit-status", "statuses:write")
def create_status(call: Call) -> dict:
    creator = f"{call.caller.app.slug}[bot]" if call.caller.app else call.caller.login
    status = Status(call.params["sha"], creator=creator, at=call.at, **call.body)
    description = status.description or ""
    _require(len(description) <= 140, "description is over 140 characters")
    _require(all(ord(letter) <= 0xFFFF for letter in description), "description holds 4-byte Unicode")
    _require_commit(call, status.sha)
    same = sum(old.sha == status.sha and old.context.lower() == status.context.lower() for old in call.repo.statuses)
    _require(same < MAX_STATUSES, f"this SHA and context already have {MAX_STATUSES} statuses")
    call.repo.statuses.append(status)
    return _status(status)


@endpoint("repos/list-commit-statuses-for-ref", "statuses:read", public=True)
def list_statuses(call: Call) -> list:
    sha = found(call.repo.find(call.params["ref"])).sha
    return [_status(status) for status in call.page([s for s in reversed(call.repo.statuses) if s.sha == sha])]
