"""What the browser must, and must not, have done for a run to pass."""

from typing import Annotated

from pydantic import Field, StringConstraints

from testrun.api.base import Json, Model, rule, rules

Pattern = Annotated[str, StringConstraints(min_length=1, max_length=256)]
Ceiling = Annotated[int, Field(ge=0, le=1_000_000)]

_LITERAL = r"[^\x00-\x1f/{}]*"
# With one placeholder to a segment, matching never backtracks far.
_PATH = rf"^(/{_LITERAL}(\{{[A-Za-z0-9_-]+\}}{_LITERAL})?)+$"


class RequiredRequest(Model):
    method: str | None = Field(default=None, max_length=16, pattern=r"^[A-Za-z]+$")
    """The HTTP method. Unset, it is any but OPTIONS."""
    path: str = Field(
        max_length=256,
        pattern=_PATH,
        json_schema_extra=rules(
            rule("!self.matches('[?#*]')", "must hold no query, fragment or *; a {placeholder} matches one segment")
        ),
    )
    """The path on any host, such as /bookings/{id}/confirm. Each segment may hold one placeholder."""
    status: int | None = Field(default=None, ge=100, le=599)
    """The status of the response. Unset, it is any from 200 to 299."""
    json_fields: Json | None = Field(default=None, alias="json", max_length=50)
    """Fields that the response's JSON must hold, nested as it is. A value such as "{id}" stands for any but null."""


class Ignore(Model):
    urls: list[Pattern] | None = Field(default=None, max_length=100)
    """Leaves out requests to, and console errors from, a URL that contains one of these. * stands for any text."""
    messages: list[Pattern] | None = Field(default=None, max_length=100)
    """Leaves out console errors, page errors and failed requests whose message contains one of these.
    * stands for any text."""


class Evidence(Model):
    requests: list[RequiredRequest] | None = Field(default=None, max_length=50)
    """Requests that a browser must have made, in any test of any shard. A mocked response does not count."""
    ordered: bool = False
    """The requests must have been made in the order of the list. Others may come between them."""
    max_console_errors: Ceiling | None = None
    """The most errors that pages may log to the console. Unset, they are only counted."""
    max_page_errors: Ceiling | None = None
    """The most exceptions that pages may leave uncaught. Unset, they are only counted."""
    max_failed_requests: Ceiling | None = None
    """The most requests that may fail in the network. Unset, they are only counted."""
    max_error_responses: Ceiling | None = None
    """The most responses with a status of 400 or more that `requests` does not ask for. Unset, they are only
    counted."""
    ignore: Ignore | None = None
    """What the four ceilings do not count."""
