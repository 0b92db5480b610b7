"""Which of a test's attachments to show first."""

import re
from pathlib import PurePosixPath

from testrun.api.views import TestResult


def label(path: str) -> str:
    """Without the number that makes it unique."""
    return re.sub(r"^\d+-", "", PurePosixPath(path).name)


def trace(test: TestResult) -> str | None:
    """The error is that of the last attempt that failed. A flaky test's last attempt passed."""
    traces = [path for path in test.attachments if is_trace(path)]
    failing = traces[:-1] if test.outcome == "flaky" and len(traces) == test.attempts else traces
    return next(reversed(failing or traces), None)


def is_trace(path: str) -> bool:
    return label(path) == "trace.zip"


def screenshot(test: TestResult) -> str | None:
    """The difference from a snapshot says more than the page does, and the page more than the user's own images."""
    images = [path for path in reversed(test.attachments) if re.search(r"\.(png|jpe?g|gif|webp)$", path, re.IGNORECASE)]
    return max(
        images, key=lambda path: (path.endswith("-diff.png"), label(path).startswith("screenshot")), default=None
    )
