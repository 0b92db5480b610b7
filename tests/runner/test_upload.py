"""A run whose source is an uploaded folder."""

from testrun.runner import protocol
from tests.unit.test_uploads import archive


def test_the_command_runs_in_the_unpacked_folder(runner, operator, tmp_path):
    files = {"e2e/check.sh": b"#!/bin/sh\ngrep -q mine ../data.txt\n", "data.txt": b"mine"}
    operator.artifacts[protocol.UPLOAD] = archive(tmp_path / "upload", files).read_bytes()
    runner.run(source="upload", working_dir="e2e", command="./check.sh", install="none")
    assert operator.outcomes() == {"./check.sh": "passed"}, runner.log


def test_a_missing_upload_is_named(runner, operator):
    runner.run(source="upload", command="true")
    assert operator.ended.problem.reason == "SourceInvalid"
    assert "no such upload" in operator.ended.problem.message
