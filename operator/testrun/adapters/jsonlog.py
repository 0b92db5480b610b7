"""The containers' log: one JSON object a line, which names the run that it is about."""

import json
import logging
from contextvars import ContextVar
from datetime import UTC, datetime

from aiohttp.http import HttpProcessingError

from testrun.api.resources import TestRun

_subject: ContextVar[dict[str, str] | None] = ContextVar("subject", default=None)


def about(run: TestRun) -> None:
    """For all that this task logs from here on, and the tasks that it starts."""
    _subject.set({"namespace": run.metadata.namespace, "run": run.metadata.name})


class Formatter(logging.Formatter):
    def format(self, record: logging.LogRecord) -> str:
        line = {
            "time": datetime.fromtimestamp(record.created, UTC).isoformat(timespec="milliseconds"),
            "level": record.levelname,
            "logger": record.name,
            "message": record.getMessage(),
            **(_subject.get() or {}),
            **getattr(record, "fields", {}),
        }
        if record.exc_info:
            error = record.exc_info[1]
            quotes_request = isinstance(error, HttpProcessingError)  # the line at fault may hold a token
            line["exception"] = type(error).__name__ if quotes_request else self.formatException(record.exc_info)
        return json.dumps(line)


def start(level: str) -> None:
    handler = logging.StreamHandler()
    handler.setFormatter(Formatter())
    # Libraries stay at WARNING, because their debug lines hold request bodies and tokens.
    logging.basicConfig(level=logging.WARNING, handlers=[handler])
    logging.getLogger("testrun").setLevel(level)
    logging.captureWarnings(True)
