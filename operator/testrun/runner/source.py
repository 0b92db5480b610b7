"""Puts the tests in a writable folder whose path is the same in every pod, as merging their reports requires."""

import contextlib
import hashlib
import os
import shutil
import stat
from dataclasses import dataclass
from pathlib import Path

from testrun.runner import protocol
from testrun.runner.client import Client
from testrun.runner.pod import Pod, empty_folder
from testrun.runner.problems import ProblemError
from testrun.runner.stopping import Stop
from testrun.runner.text import log

# Build tools write to these folders of node_modules, so they must not lead back to the read-only image.
_TOOL_CACHES = {".cache", ".vite", ".vite-temp", ".tmp"}


@dataclass(frozen=True)
class Source:
    root: Path
    working_dir: Path
    commit: str | None = None
    original: Path | None = None  # the image's folder that `root` is a copy of
    content: str = ""  # a digest, of a source that can change under its name

    def locate(self, path: str) -> Path:
        """A path as the user wrote it. One that names the image's read-only folder leads to the copy."""
        if self.original and Path(path).is_relative_to(self.original):
            return self.root / Path(path).relative_to(self.original)
        return Path(os.path.normpath(self.working_dir / path))

    def folders(self) -> list[Path]:
        """From the working directory up to the root."""
        return [folder for folder in lineage(self.working_dir) if folder.is_relative_to(self.root)]


def lineage(folder: Path) -> list[Path]:
    return [folder, *folder.parents]


def prepare(pod: Pod, stop: Stop) -> Source:
    assignment = pod.assignment
    root, inner, commit, original = pod.source_dir, assignment.working_dir, None, None
    if assignment.source == "git":
        commit = (root / ".git" / "HEAD").read_text().strip()  # the clone leaves it detached
    elif assignment.source == "configMap":
        _copy_config_map(pod.config_map_dir, empty_folder(root))
    elif assignment.source == "upload":
        _fetch_upload(Client(pod, stop), pod.scratch("upload") / protocol.UPLOAD, empty_folder(root))
    elif assignment.source == "local":
        root = Path.cwd()
    else:
        original, inner = image_folder(Path.cwd(), inner)
        root = _mirror(original.resolve(), empty_folder(root), skip=pod.work_dir)
    content = _digest(root) if assignment.source in ("configMap", "image") else ""
    return Source(root, _working_dir(root, inner), commit, original, content)


def _digest(root: Path) -> str:
    digest = hashlib.sha256()
    for folder, subfolders, names in os.walk(root):
        subfolders[:] = sorted(set(subfolders) - {".git", "node_modules"})
        for file in (Path(folder, name) for name in sorted(names)):
            if not file.is_symlink():
                digest.update(os.fsencode(file.relative_to(root)) + b"\0")
                with file.open("rb") as content:
                    while chunk := content.read(1024 * 1024):
                        digest.update(chunk)
    return digest.hexdigest()[:16]


def image_folder(cwd: Path, working_dir: str) -> tuple[Path, str]:
    """The image's folder that is the root of the source, and the working directory within it."""
    if working_dir.startswith("/") or cwd == Path("/"):
        return cwd / working_dir, ""
    return cwd, working_dir


def _working_dir(root: Path, inner: str) -> Path:
    folder = Path(os.path.realpath(root / inner))
    if not folder.is_relative_to(root):
        raise ProblemError(
            "SourceInvalid", f"spec.workingDir {inner!r} leads outside the source. Use a path within it."
        )
    if not folder.is_dir():
        names = ", ".join(sorted(entry.name for entry in root.iterdir() if entry.name != ".git")[:20])
        raise ProblemError(
            "SourceInvalid", f"spec.workingDir {inner!r} is not a folder of the source, which holds: {names}."
        )
    return folder


def _fetch_upload(client: Client, archive: Path, target: Path) -> None:
    from testrun.runner import uploads  # every pod compiles what it imports

    if not client.download(protocol.UPLOAD, archive):
        raise ProblemError(
            "SourceInvalid", "This namespace has no such upload, or no longer. Upload the folder with `testrun run`."
        )
    uploads.unpack(archive, target)
    archive.unlink()


def _copy_config_map(mount: Path, target: Path) -> None:
    """The kubelet keeps the content in `..data`, behind links that Playwright would not follow."""
    for entry in mount.iterdir():
        if entry.name.startswith(".."):
            continue
        if entry.is_dir():
            (target / entry.name).mkdir()
            _copy_config_map(entry, target / entry.name)
        else:
            _copy_file(entry, target / entry.name)


def _mirror(original: Path, target: Path, skip: Path) -> Path:
    """Copy `original` to the same path under `target`. Links stand for all around it, such as a node_modules above."""
    if original == Path("/"):
        raise ProblemError(
            "SourceInvalid",
            "The run has no spec.source and the image has no WORKDIR. "
            "Set spec.source, or set spec.workingDir to the image's folder that holds the tests.",
        )
    if not (os.access(original, os.R_OK | os.X_OK) and original.is_dir()):
        raise ProblemError(
            "SourceInvalid",
            f"The image has no folder {original} that user {os.getuid()} can read. Check spec.workingDir.",
        )
    copy = target / original.relative_to("/")
    copy.mkdir(parents=True)
    _copy_folder(original, copy, skip)
    for parent in original.parents:
        with contextlib.suppress(PermissionError):
            _link_entries(parent, target / parent.relative_to("/"))
    return copy


def _copy_folder(folder: Path, target: Path, skip: Path) -> None:
    for entry in folder.iterdir():
        copy = target / entry.name
        try:
            if entry.name == "node_modules" and entry.is_dir():
                copy.mkdir()
                _link_entries(entry, copy)
            elif entry.is_symlink():
                copy.symlink_to(entry.readlink())
            elif entry.is_dir() and entry != skip:
                copy.mkdir()
                _copy_folder(entry, copy, skip)
            elif entry.is_file():
                _copy_file(entry, copy)
        except PermissionError:
            log(f"Leaving out {entry}, which user {os.getuid()} cannot read.")


def _link_entries(folder: Path, target: Path) -> None:
    for entry in folder.iterdir():
        if entry.name not in _TOOL_CACHES:
            with contextlib.suppress(FileExistsError):
                (target / entry.name).symlink_to(entry)


def _copy_file(file: Path, copy: Path) -> None:
    shutil.copyfile(file, copy)
    copy.chmod(stat.S_IMODE(file.stat().st_mode) | stat.S_IRUSR | stat.S_IWUSR)
