"""The API's routes. The server and the OpenAPI document are both made from this table."""

import inspect
from collections.abc import AsyncIterator, Callable
from dataclasses import dataclass
from functools import cached_property
from typing import Annotated, Any, Literal, get_args, get_origin, get_type_hints

from pydantic import Field, StringConstraints

from testrun.api.exchange import Input, RerunRequest, TriggerRequest
from testrun.api.status import Phase
from testrun.api.suggestions import Question
from testrun.api.views import Shown
from testrun.server.calls import files, reading, steering, suggestions

Word = Annotated[str, StringConstraints(max_length=4096, pattern=r"^[^\x00]*$")]


class Paged(Input):
    limit: int = Field(default=50, ge=1, le=500)
    """The most items in one page."""
    after: Word | None = Field(default=None, alias="continue")
    """From the page before."""


class LongPaged(Paged):
    limit: int = Field(default=500, ge=1, le=5000)
    """The most items in one page."""


class ByNamespace(Paged):
    namespace: Word | None = None
    """Unset, it is every namespace in which the caller may list."""


class ByProject(ByNamespace):
    project: Word | None = None
    """The name of a TestProject."""


class RunFilter(ByProject):
    branch: Word | None = None
    """A branch or a tag."""
    phase: Phase | None = None
    """Only runs in this phase."""


class TestFilter(LongPaged):
    outcome: list[Shown] = Field(default=[])
    """Only tests with one of these outcomes."""
    search: Word = ""
    """Words that are all in a test's name."""


class Ranking(Input):
    order: Literal["slowest", "flakiest"] = "slowest"
    """What ranks the tests."""
    limit: int = Field(default=20, ge=1, le=500)
    """How many."""


class OfTest(Paged):
    test: Word
    """The test's id."""


class LogChoice(Input):
    name: Word | None = None
    """One log, as pod/container. Unset, it is all of them."""
    follow: bool = False
    """Go on until the run is stored."""
    tail: int | None = Field(default=None, ge=0)
    """Begin this many bytes before the end of each log."""


class Target(Input):
    path: Word | None = None
    """A file of the report, or an attachment. Unset, it is the report."""
    trace: Word | None = None
    """An attachment to open in the trace viewer."""


@dataclass(frozen=True)
class Operation:
    method: Literal["GET", "POST"]
    path: str
    call: Callable[..., Any]  # takes the Service, and by name the fields of the path, the query and the body
    query: type[Input] = Input
    body: type[Input] | None = None
    status: int = 200
    media: Literal["json", "file", "redirect", "upload"] = "json"

    @cached_property
    def _returns(self) -> Any:
        return get_type_hints(self.call)["return"]

    @property
    def streams(self) -> bool:
        return get_origin(self._returns) is AsyncIterator

    @property
    def answer(self) -> Any:
        """The model of the answer, or of each of its lines."""
        return get_args(self._returns)[0] if self.streams else self._returns

    @property
    def summary(self) -> str:
        return inspect.getdoc(self.call) or ""

    @property
    def is_light(self) -> bool:
        return self.streams or self.media in ("file", "redirect")


_PROJECT, _RUN = "/namespaces/{namespace}/projects/{project}", "/namespaces/{namespace}/runs/{run}"

OPERATIONS = [
    Operation("GET", "/whoami", reading.whoami),
    Operation("GET", "/projects", reading.projects, ByNamespace),
    Operation("GET", "/runs", reading.runs, RunFilter),
    Operation("GET", "/deliveries", reading.deliveries, ByProject),
    Operation("GET", _PROJECT, reading.project),
    Operation("GET", f"{_PROJECT}/tests", reading.project_tests, Ranking),
    Operation("GET", f"{_PROJECT}/history", reading.test_history, OfTest),
    Operation("POST", f"{_PROJECT}/trigger", steering.trigger, body=TriggerRequest, status=201),
    Operation("POST", _PROJECT + "/deliveries/{guid}/replay", steering.replay),
    Operation("GET", _RUN, reading.run),
    Operation("GET", f"{_RUN}/tests", reading.tests, TestFilter),
    Operation("GET", f"{_RUN}/watch", reading.watch),
    Operation("GET", f"{_RUN}/logs", files.logs, LongPaged),
    Operation("GET", f"{_RUN}/log", files.log, LogChoice),
    Operation("GET", f"{_RUN}/artifacts", files.artifacts, LongPaged),
    Operation("GET", _RUN + "/artifacts/{path}", files.artifact, media="file"),
    Operation("GET", f"{_RUN}/open", files.open, Target, status=303, media="redirect"),
    Operation("POST", f"{_RUN}/cancel", steering.cancel, status=204),
    Operation("POST", f"{_RUN}/rerun", steering.rerun, body=RerunRequest, status=201),
    Operation("POST", "/namespaces/{namespace}/uploads", files.upload, status=201, media="upload"),
    Operation("GET", "/health", suggestions.health),
    Operation("GET", "/provider", suggestions.provider),
    Operation("POST", "/analyze", suggestions.analyze, body=Question),
    Operation("POST", "/suggest-tests", suggestions.suggest_tests, body=Question),
    Operation("POST", "/generate-tests", suggestions.generate_tests, body=Question),
]
