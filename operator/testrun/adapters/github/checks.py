"""Putting a check on a commit, so that repeating any step does no harm."""

from dataclasses import dataclass, field, replace
from typing import Any

from testrun.adapters.github.client import GitHubError, Repository
from testrun.api.base import Json
from testrun.core.check import Annotation, Check
from testrun.core.credentials import Token
from testrun.core.text import one_line

_ANNOTATIONS_PER_REQUEST = 50
_STATES = {None: "pending", "success": "success", "skipped": "success", "action_required": "pending"}


@dataclass(frozen=True)
class Posted:
    """What GitHub is known to hold. After a failed write that is unknown, and `look_up` finds out."""

    id: int | None = None
    url: str | None = None
    annotated: frozenset[tuple[str, int, str]] = field(default_factory=frozenset)

    def missing(self, check: Check) -> list[Annotation]:
        return [each for each in check.annotations if _key(each) not in self.annotated]


def _key(annotation: Annotation) -> tuple[str, int, str]:
    return annotation.path, annotation.line, annotation.title


async def look_up(repository: Repository, check: Check) -> Posted:
    if isinstance(repository.identity, Token):
        return Posted()
    path = f"/commits/{check.commit}/check-runs"
    async for found in repository.pages(path, "check_runs", check_name=check.name, filter="all"):
        if found["external_id"] == check.key:
            annotations = repository.pages(f"/check-runs/{found['id']}/annotations")
            annotated = [(each["path"], each["start_line"], each["title"]) async for each in annotations]
            return Posted(found["id"], found["html_url"], frozenset(annotated))
    return Posted()


async def post(repository: Repository, check: Check, posted: Posted) -> Posted:
    """One write. Annotations that do not fit in it stay missing."""
    if isinstance(repository.identity, Token):
        await repository.call("POST", f"/statuses/{check.commit}", _commit_status(check))
        return Posted(annotated=frozenset(map(_key, check.annotations)))

    batch = posted.missing(check)[:_ANNOTATIONS_PER_REQUEST]
    try:
        found = await _write(repository, check, posted, batch)
    except GitHubError as error:
        if error.status != 422 or not batch:
            raise
        found = await _write(repository, check, posted, [])  # no annotation is worth losing the conclusion
    return replace(posted, id=found["id"], url=found["html_url"], annotated=posted.annotated | set(map(_key, batch)))


async def _write(repository: Repository, check: Check, posted: Posted, annotations: list[Annotation]) -> Any:
    output = {"title": check.title, "summary": check.summary, "annotations": list(map(_annotation, annotations))}
    body: Json = {"name": check.name, "status": check.status, "output": output}
    body["actions"] = [{"label": b.label, "description": b.description, "identifier": b.verb} for b in check.buttons]
    if check.conclusion:
        body["conclusion"] = check.conclusion
    if check.url:
        body["details_url"] = check.url
    if posted.id is not None:
        return await repository.call("PATCH", f"/check-runs/{posted.id}", body)
    return await repository.call("POST", "/check-runs", body | {"head_sha": check.commit, "external_id": check.key})


def _annotation(annotation: Annotation) -> Json:
    return {
        "path": annotation.path,
        "start_line": annotation.line,
        "end_line": annotation.line,
        "annotation_level": "failure",
        "title": annotation.title,
        "message": annotation.message,
    }


def _commit_status(check: Check) -> Json:
    state = _STATES.get(check.conclusion, "failure" if check.tests_failed else "error")
    link = {"target_url": check.url} if check.url else {}
    return {"state": state, "context": check.name, "description": one_line(check.title, 140), **link}
