"""The runner, packed as one file that `python3` runs."""

import hashlib
import io
import zipfile
from functools import cache
from pathlib import Path

import testrun.runner


@cache
def runner_archive() -> bytes:
    package = Path(testrun.runner.__file__).parent
    buffer = io.BytesIO()
    with zipfile.ZipFile(buffer, "w", zipfile.ZIP_DEFLATED, strict_timestamps=False) as archive:
        archive.write(package / "__main__.py", "__main__.py")
        archive.writestr(zipfile.ZipInfo("testrun/__init__.py"), "")  # a plain name would be stamped with the time
        for file in sorted(package.rglob("*")):
            if file.is_file() and "__pycache__" not in file.parts:
                archive.write(file, f"testrun/runner/{file.relative_to(package)}")
    return buffer.getvalue()


@cache
def runner_name() -> str:
    """Of the Secret that holds this version."""
    return f"testrun-runner-{hashlib.sha256(runner_archive()).hexdigest()[:10]}"
