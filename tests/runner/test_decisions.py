"""The pure parts: parsers and decisions."""

import contextlib
import json
import re
from pathlib import Path
from types import SimpleNamespace

import pytest
from hypothesis import given
from hypothesis import strategies as st
from pydantic import TypeAdapter

from testrun.runner import (
    arguments,
    attachments,
    credentials,
    ending,
    lockfiles,
    memory,
    problems,
    processes,
    protocol,
    records,
    remotes,
    results,
    sender,
    text,
    versions,
)
from testrun.runner.channel import Channel
from testrun.runner.problems import ProblemError
from testrun.runner.redaction import Redactor
from testrun.runner.results import Attempt

ANY_TEXT = st.text(st.characters(exclude_categories=()) | st.sampled_from("\0\ud800\x1b[\r\n/\\."))
ROOT = Path("/repository")


def pieces(*parts: str) -> st.SearchStrategy[str]:
    """Text made of a format's own fragments, which reaches further into a parser than random characters do."""
    return st.lists(st.sampled_from(parts) | st.text(max_size=2), max_size=10).map("".join)


@given(ANY_TEXT, st.integers(1, 30))
def test_clipped_text_is_short_and_storable(value: str, limit: int) -> None:
    assert len(text.clip(value, limit)) <= limit
    assert b"\0" not in text.clip(value, limit).encode()
    assert len(text.tail(value, limit)) <= limit
    assert "\x1b" not in text.strip_ansi(value)


def test_a_tail_shows_only_the_last_state_of_a_progress_line() -> None:
    assert text.tail("first line\n10%\r\x1b[32m99%\x1b[0m\r\n\nfatal\n", 12) == "99%\nfatal"


@given(ANY_TEXT, st.integers(1, 400))
def test_a_termination_message_is_whole_json_under_2_kb(message: str, repeat: int) -> None:
    content = problems.termination_message(protocol.Problem("CloneFailed", message * repeat))
    assert len(content) < 2048
    assert json.loads(content)["reason"] == "CloneFailed"


@given(ANY_TEXT, ANY_TEXT, st.integers(1, 50))
def test_an_attachment_path_is_safe_whatever_its_name(name: str, file_name: str, repeat: int) -> None:
    path = attachments.artifact_path(3, 7, name * repeat, file_name)
    assert re.fullmatch(r"attachments/shard-3/7-[A-Za-z0-9_.-]{1,190}", path)


def test_batches_stay_within_the_limit_when_all_text_is_at_its_worst() -> None:
    worst = "\x01" * (2 * protocol.MAX_TEXT_CHARS)
    test = {"id": "1", "project": worst, "file": f"{ROOT}/{worst}", "line": 1, "titles": [worst]}
    events: list[protocol.Event] = []
    pod = SimpleNamespace(name="pod", redactor=Redactor(), assignment=SimpleNamespace(evidence=None, quarantined=[]))
    translator = records.Translator(pod, ROOT, 1, "", records.Outlets(events.append, lambda *_: None, lambda _: []))
    translator.handle({"type": "listing", "workers": 1, "tests": []})
    translator.handle({"type": "plan", "tests": [test] * 101})
    body, count = sender.encode_batch("pod", 5, events)
    assert len(body) <= protocol.MAX_BATCH_BYTES
    assert len(TypeAdapter(protocol.Batch).validate_json(body).events) == count < len(events)


@given(size=st.integers(1, 200))
def test_records_may_arrive_in_any_pieces(tmp_path_factory: pytest.TempPathFactory, size: int) -> None:
    lines = [{"type": "plan", "titles": ["é\u2028", "", "b"]}, {"type": "testBegin", "id": "1"}]
    data = "".join(json.dumps(line, ensure_ascii=False) + "\n" for line in lines).encode() + b'{"type": "cut'
    channel, read = Channel(folder := tmp_path_factory.mktemp("channel"), folder / "blob"), []
    for start in range(0, len(data), size):
        with (folder / "records.jsonl").open("ab") as file:
            file.write(data[start : start + size])
        read += channel.read()
    assert read == lines


ATTEMPTS = st.builds(
    Attempt,
    st.sampled_from(["passed", "failed", "timedOut", "skipped", "interrupted"]),
    st.sampled_from(["passed", "failed", "skipped"]),
    st.booleans(),
)


@given(st.lists(ATTEMPTS, min_size=1, max_size=4), st.booleans())
def test_only_an_attempt_that_went_as_expected_is_accepted(attempts: list[Attempt], final: bool) -> None:
    result = results.result("id", attempts, final=final)
    if result.outcome in ("passed", "flaky", "skipped"):
        assert any(attempt.status == attempt.expected for attempt in attempts)
    if result.outcome != "interrupted":
        assert (result.failure is not None) == (result.outcome in ("failed", "flaky", "retrying"))
    assert not (final and result.outcome == "retrying")


@given(st.lists(pieces("-c", "-j", "-x", "--config", "--reporter", "--grep", "--shard", "--", "="), max_size=6))
def test_arguments_without_our_options_pass_through_unchanged(args: list[str]) -> None:
    with contextlib.suppress(ProblemError):
        parsed = arguments.parse(args, shards=1)
        if (parsed.config, parsed.reporter, parsed.workers) == (None, None, None):
            assert parsed.with_config("w") == ["--config=w", *args]


@pytest.mark.parametrize(
    ("args", "config", "rest"),
    [
        (["-ca"], "a", [None]),
        (["-xc", "a"], "a", ["-x", None]),
        (["--config=a", "--config", "b"], "b", [None, None]),
        (["-g", "-cart", "--", "-c", "a"], None, ["-g", "-cart", "--", "-c", "a"]),
    ],
)
def test_the_config_option_in_each_spelling(args: list[str], config: str | None, rest: list[str | None]) -> None:
    assert arguments.parse(args, shards=2) == arguments.Arguments(config, None, None, rest)


@pytest.mark.parametrize("args", [["--shard=1/2"], ["--ui"], ["--reporter"]])
def test_arguments_that_cannot_work_are_refused(args: list[str]) -> None:
    with pytest.raises(ProblemError, match=r"spec\.args"):
        arguments.parse(args, shards=2)


@given(pieces("https://", "ssh://", "git@", "host", ":", "@", "/", "[", "]", "::1", "-", "22", " ", '"', "\n"))
def test_a_url_is_refused_or_has_a_plain_host(url: str) -> None:
    with contextlib.suppress(ProblemError):
        remote = remotes.parse(url)
        assert not remote.url.startswith("-")
        if remote.scheme in ("https", "ssh"):
            assert re.fullmatch(r"[\w.:-]+", remote.host)
            assert not remote.host.startswith("-")


@pytest.mark.parametrize(
    ("url", "origin"),
    [
        ("https://robot:pw@Git.example:443/a", "https://git.example"),
        ("http://[::1]:8080/a", "http://[::1]:8080"),
        ("git@git.example:a/b.git", "ssh://git.example"),
        ("git+ssh://git@git.example:2222/a", "ssh://git.example:2222"),
    ],
)
def test_the_origin_of_a_url(url: str, origin: str) -> None:
    assert remotes.parse(url).origin == origin


@given(
    st.lists(st.text("abc +/=é", min_size=1), min_size=1, max_size=3),
    st.sampled_from(["\n", "\r\n"]),
    st.integers(0, 2),
    st.sampled_from(["utf-8", "utf-8-sig", "utf-16"]),
)
def test_a_secret_reads_the_same_however_it_was_saved(lines: list[str], end: str, ends: int, encoding: str) -> None:
    assert credentials.normalise((end.join(lines) + end * ends).encode(encoding)) == "\n".join(lines)


@pytest.mark.parametrize(
    ("found", "declared", "package"),
    [
        ({"package-lock.json": ""}, "pnpm@9.1.0", ""),
        ({"package-lock.json": "", "yarn.lock": ""}, "npm@10.0.0", ""),
        ({"package-lock.json": "", "yarn.lock": "# yarn lockfile v1"}, "", "yarn@1"),
        ({"yarn.lock": "\n__metadata:\n  version: 6\n"}, "", "@yarnpkg/cli-dist@3"),
        ({"pnpm-lock.yaml": "lockfileVersion: '6.0'"}, "", "pnpm@8"),
        ({"pnpm-lock.yaml": "lockfileVersion: '9.0'"}, "pnpm@9.15.0+sha512.ab", "pnpm@9.15.0"),
    ],
)
def test_the_manager_follows_the_lockfile_and_the_pin(found: dict[str, str], declared: str, package: str) -> None:
    assert lockfiles.choose(found, declared).package == package


@given(
    st.dictionaries(
        st.sampled_from(list(lockfiles.LOCKFILES)), pieces("lockfileVersion: ", "__metadata:", "6"), min_size=1
    ),
    pieces("pnpm@", "yarn@", "1.2.3", "-rc", "+"),
)
def test_the_manager_is_always_one_whose_lockfile_exists(found: dict[str, str], declared: str) -> None:
    manager = lockfiles.choose(found, declared)
    assert manager.command[0] in {lockfiles.LOCKFILES[name] for name in found}
    assert re.fullmatch(r"([@/a-z-]+@[\w.-]+)?", manager.package)


@pytest.mark.parametrize(
    ("image", "version"),
    [("host:5000/playwright:v1.56.1-noble@sha256:ab", "1.56.1"), ("shop:v1.2.3", None), ("playwright:latest", None)],
)
def test_the_version_in_an_images_tag(image: str, version: str | None) -> None:
    assert versions.tag_version(image) == version


@given(pieces(f"{ROOT}/", "a.ts", ":", "3", "(3:4)", "\n", "    at ", " {\n", "}", "node_modules/"))
def test_any_crash_output_gives_a_failure_within_the_source(output: str) -> None:
    failure = ending.crash(ROOT, output)
    assert not failure.file.startswith(("/", "node_modules/"))


@given(st.binary(max_size=15), st.integers(0, 2**22))
def test_a_process_name_cannot_hide_its_parent(name: bytes, parent: int) -> None:
    assert processes.parent_of(b"12 (%s) S %d 12 12 0" % (name, parent)) == parent


@given(pieces("0::/", "4:cpu,memory:/", "pod", "/", "\n"))
def test_counters_are_sought_under_the_mount(membership: str) -> None:
    files = memory.counter_files(Path("/cg"), membership)
    assert all(file.is_relative_to("/cg") for file in files)
    assert files[-1] == Path("/cg/memory.events")


def test_the_containers_own_cgroup_comes_before_the_root() -> None:
    files = memory.counter_files(Path("/cg"), "4:memory:/pod/a\n1:cpu:/other\n0::/pod/b\n")
    assert [str(file.parent) for file in files] == ["/cg/memory/pod/a", "/cg/memory", "/cg/pod/b", "/cg"]


def test_only_a_running_that_a_later_result_replaces_is_left_unsent():
    steps = [("a", "running"), ("b", "running"), ("a", "retrying"), ("a", "running"), ("c", "running"), ("c", "failed")]
    events = [protocol.Noted(), *(protocol.Result(*step) for step in steps)]
    assert sender.without_superseded(events) == [events[n] for n in (0, 2, 3, 4, 6)]
