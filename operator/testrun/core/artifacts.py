"""Which files a runner may write."""

import re

from testrun.runner import protocol

_FOLDERS = (protocol.ATTACHMENTS, protocol.BLOBS, protocol.HTML_REPORT)
# A trailing #<digits> is how the local store names a file that it has not finished writing.
_FORBIDDEN = re.compile(r"[\x00-\x1f\x7f\\\ud800-\udfff]|#\d+$")


def malformed(path: str) -> str | None:
    parts = path.split("/")
    if _FORBIDDEN.search(path) or any(part in ("", ".", "..") for part in parts):
        return "the path has an empty, relative or unprintable part"
    if len(path.encode()) > protocol.MAX_ARTIFACT_PATH_BYTES or any(len(part.encode()) > 200 for part in parts):
        return f"a path has at most {protocol.MAX_ARTIFACT_PATH_BYTES} bytes, and each part at most 200"
    return None


def refusal(path: str) -> str | None:
    """The logs and the operator's own reports are out of a runner's reach."""
    if problem := malformed(path):
        return problem
    parts = path.split("/")
    if path != protocol.PLAYWRIGHT_JSON and (len(parts) < 2 or parts[0] not in _FOLDERS):
        return f"artifacts go under {', '.join(_FOLDERS)}"
    if path.startswith(f"{protocol.HTML_INDEX}/"):
        return f"{protocol.HTML_INDEX} is a file"
    return None
