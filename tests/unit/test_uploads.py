"""Uploaded working copies: what is refused, and that what is accepted stays in its folder."""

import io
import os
import tarfile
import tempfile
import tracemalloc
from pathlib import Path

import pytest
from hypothesis import given
from hypothesis import strategies as st

from testrun.core import names
from testrun.runner import protocol, uploads
from tests.unit.builders import run

FOLDER = (tarfile.DIRTYPE, "")


def archive(file, entries, **headers):
    """Each entry is a file's content, or a type and what it links to."""
    with tarfile.open(file, "w:gz") as tar:
        for name, entry in entries.items() if isinstance(entries, dict) else entries:
            info, content = tarfile.TarInfo(name), entry if isinstance(entry, bytes) else b""
            info.size, info.mode, info.pax_headers = len(content), 0o4500 if name.endswith(".sh") else 0o400, headers
            if isinstance(entry, tuple):
                info.type, info.linkname = entry
            tar.addfile(info, io.BytesIO(content))
    return file


def test_files_folders_links_and_the_executable_bit_arrive(tmp_path):
    entries = {".": FOLDER, "./é/" + "x" * 200: os.urandom(700_000), "run.sh": b"#!", "empty": FOLDER}
    links = {"link": (tarfile.SYMTYPE, "run.sh"), "copy": (tarfile.LNKTYPE, "./run.sh")}
    uploads.check(file := archive(tmp_path / "upload", entries | links))
    uploads.unpack(file, root := tmp_path / "root")
    assert (root / "é" / ("x" * 200)).read_bytes() == entries["./é/" + "x" * 200]
    assert ((root / "link").readlink(), (root / "copy").read_bytes()) == (Path("run.sh"), b"#!")
    assert ((root / "run.sh").stat().st_mode & 0o7777, (root / "empty").is_dir()) == (0o755, True)


@pytest.mark.parametrize(
    ("entries", "cause"),
    [
        ({"../x": b""}, "outside"),
        ({"/x": b""}, "outside"),
        ({"a": (tarfile.SYMTYPE, ".."), "a/x": b""}, "under a file or a link"),
        ([("a", (tarfile.SYMTYPE, "../x")), ("a", b"")], "twice"),
        ({"a": (tarfile.LNKTYPE, "../x")}, "no file, folder or link"),
        ({"a": (tarfile.FIFOTYPE, "")}, "no file, folder or link"),
        ({"x" * 256: b""}, "too long a path"),
        ({"x" * 99_999: b""}, "headers are too long"),
        ({"a": bytes(600), "b": (tarfile.LNKTYPE, "a")}, "more than 1000 bytes"),
        ({"a/b/c/d/e/f": b""}, "more than 5 files"),
        ({}, "empty"),
    ],
)
def test_a_bad_archive_is_refused_with_its_cause(tmp_path, monkeypatch, entries, cause):
    monkeypatch.setattr(protocol, "MAX_UPLOAD_UNPACKED_BYTES", 1000)
    monkeypatch.setattr(protocol, "MAX_UPLOAD_ENTRIES", 5)
    with pytest.raises(uploads.InvalidUploadError, match=cause):
        uploads.check(archive(tmp_path / "upload", entries))


def test_an_archive_that_is_cut_anywhere_is_refused(tmp_path):
    whole = (file := archive(tmp_path / "upload", {"a": b"one", "b": b"two"})).read_bytes()
    for size in range(len(whole)):
        file.write_bytes(whole[:size])
        with pytest.raises(uploads.InvalidUploadError):
            uploads.check(file)


_PATHS = st.lists(st.sampled_from(["a", "b", "a", "b", "..", "."]), min_size=1, max_size=3).map("/".join)
_ENTRIES = st.just(b"x") | st.tuples(st.sampled_from([tarfile.SYMTYPE, tarfile.LNKTYPE, tarfile.DIRTYPE]), _PATHS)


@given(st.lists(st.tuples(_PATHS, _ENTRIES), max_size=4))
def test_what_passes_the_check_unpacks_inside_its_folder(entries):
    with tempfile.TemporaryDirectory() as scratch:
        file, root = archive(Path(scratch, "upload"), entries), Path(scratch, "1/2/3/root")
        root.mkdir(parents=True)
        try:
            uploads.check(file)
        except uploads.InvalidUploadError:
            return
        uploads.unpack(file, root)
        assert [len(list(folder.iterdir())) for folder in root.parents[:4]] == [1, 1, 1, 2]


def test_a_folders_uploads_share_a_scope_that_is_never_a_projects():
    def scope(digest, folder):
        return names.scope(run(project="shop", source={"upload": {"id": digest * 64, "folder": folder}}))

    assert scope("a", "mine") == scope("b", "mine")
    assert len({scope("a", "mine"), scope("a", "yours"), scope("a", "shop"), names.scope(run(project="shop"))}) == 4


def test_a_check_does_not_hold_the_paths_in_memory(tmp_path):
    folder = "/".join(["x" * 240] * 4)
    file = archive(tmp_path / "upload", {f"{folder}/😀{number}": b"" for number in range(1000)})
    tracemalloc.start()
    uploads.check(file)
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert peak < 3_000_000  # the paths take 4 MB
