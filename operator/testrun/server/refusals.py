"""What the layers below raise, as an answer to a caller."""

from collections.abc import Iterator
from contextlib import contextmanager

from aiohttp import web
from pydantic import ValidationError

from testrun.adapters.database.paging import BadCursorError
from testrun.adapters.github.client import GitHubError
from testrun.adapters.kube import KubeError
from testrun.adapters.volume import VolumeFullError
from testrun.api.exchange import ApiError
from testrun.core.text import invalid, one_line
from testrun.runner.uploads import InvalidUploadError, TooLargeError


@contextmanager
def as_api_errors() -> Iterator[None]:
    try:
        yield
    except ValidationError as error:
        raise ApiError(400, f"{invalid(error)}.") from None
    except BadCursorError as error:
        raise ApiError(400, f"{error}.") from None
    except InvalidUploadError as error:
        raise ApiError(413 if isinstance(error, TooLargeError) else 400, f"The upload is refused: {error}.") from None
    except VolumeFullError as error:
        raise ApiError(507, f"Nothing was stored: {error}.") from None
    except GitHubError as error:
        raise ApiError(503 if error.passes else 422, str(error)) from None
    except KubeError as error:
        # Its 401 and 403 are about the operator, not the caller.
        status = 422 if error.status in (400, 403, 404, 422) else 503
        raise ApiError(status, f"Kubernetes refused the operator's request: {one_line(str(error), 700)}") from None
    except web.HTTPClientError as error:
        raise ApiError(error.status, error.text or error.reason) from None


def headers_of(error: ApiError) -> dict[str, str]:
    challenge = {"WWW-Authenticate": "Bearer"} if error.status == 401 else {}
    return challenge | ({"Retry-After": str(error.retry_after)} if error.retry_after else {})
