"""What is fuzzed. Each target takes any bytes, and may raise only if the product is at fault."""

import asyncio
import contextlib
import functools
import gzip
import io
import json
import re
import tarfile
import tempfile
import zipfile
from dataclasses import asdict
from pathlib import Path
from urllib.parse import urljoin, urlsplit

from aiohttp import web
from pydantic import TypeAdapter, ValidationError

from testrun.adapters import listings
from testrun.adapters.database import catalog, plans, results, runs
from testrun.adapters.database.engine import Database
from testrun.api import payloads
from testrun.api.base import Duration, duration
from testrun.api.project import Pattern
from testrun.api.session import Session
from testrun.cli import specfiles, specs
from testrun.cli.exits import CommandError
from testrun.controller import reporter
from testrun.core import (
    account,
    artifacts,
    check,
    clients,
    egress,
    evidence,
    lifecycle,
    links,
    manifests,
    patterns,
    podspec,
    reports,
    storagestate,
)
from testrun.core.session import SessionError
from testrun.core.work import Work
from testrun.runner import (
    arguments,
    documents,
    lockfiles,
    matching,
    npmlocks,
    protocol,
    pyprojects,
    remotes,
    scrubbing,
    sightings,
    trees,
    uploads,
    zstd,
)
from testrun.runner.cache import UncachableError
from testrun.runner.problems import ProblemError
from testrun.runner.redaction import Redactor, Stream
from testrun.server import runners
from testrun.server.dashboard import paths
from tests.suggest.apps import analysed
from tests.suggest.test_routes import APPS
from tests.unit import builders

TARGETS = {}
SECRET = "c4nary/+ &é-7f3a9"
JWT = "eyJhbGciOiJIUzI1NiJ9.eyJleHAiOjE5MDAwMDAwMDAsImlhdCI6MTgwMDAwMDAwMH0.c2ln"
_PATTERN, _DURATION = TypeAdapter(Pattern), TypeAdapter(Duration)
_VALUES = [
    None,
    True,
    0,
    -1,
    1e308,
    2**31 - 1,
    2**63 - 1,
    10**30,
    float("nan"),
    "",
    "\ud800",
    "\0",
    "../x",
    "1e999",
    "long " * 40_000,
    [],
    [None],
    [[]],
    [{}],
    {},
    {"name": []},
]


def target(*seeds):
    def register(function):
        encoded = [each.encode() if isinstance(each, str) else each for each in seeds]
        TARGETS[function.__name__] = function, encoded
        return function

    return register


def text(data):
    return data.decode(errors="replace")


def _places(node):
    for key in list(node) if isinstance(node, dict) else range(len(node)) if isinstance(node, list) else ():
        yield node, key
        yield from _places(node[key])


def document(data):
    """A JSON object. Each two bytes after it give one of its fields another type, as edits to the text seldom do."""
    try:
        found, end = json.JSONDecoder().raw_decode(data.decode("latin-1"))
        for where, what in zip(data[end::2], data[end + 1 :: 2], strict=False):
            if places := list(_places(found)):
                node, key = places[where % len(places)]
                node[key] = json.loads(json.dumps(_VALUES[what % len(_VALUES)]))
    except (ValueError, RecursionError):
        return {}
    return found if isinstance(found, dict) else {}


@target("release/**/v[0-9]+.*\nrelease/a/v12.x", "!**/*.md?\ndocs/a.md", "/bookings/{id}/a%20b\n/bookings/1/a%20b")
def pattern(data):
    wanted, _, name = text(data).partition("\n")
    with contextlib.suppress(ValidationError):
        _PATTERN.validate_python(wanted)
        patterns.selects([wanted], name)
    re.compile(matching.path_pattern(wanted[:1024]))
    assert patterns.selects([re.sub("(.)", r"\\\1", name[:128], flags=re.S)], name[:128])


@target("1h30m", "0.5s250ms", "999999h999999h")
def span(data):
    with contextlib.suppress(ValidationError):
        assert duration(_DURATION.validate_python(text(data))).total_seconds() >= 0


@target(
    '{"lockfileVersion":3,"packages":{"":{},"node_modules/a":{"resolved":"file:a","integrity":"x","bin":{}},'
    '"w/node_modules/b":{"link":true,"resolved":"b"}},"scripts":{"prepare":"x"},"npm-version":"10.1"}',
    '{"project":{"dependencies":["a"],"optional-dependencies":{"test":["pytest"]}},"dependency-groups":{"dev":'
    '[{"include-group":"e2e"}],"e2e":["b"]},"tool":{"uv":{"package":false},"poetry":{"group":{"dev":{}}}}}',
    "yarn@4.1.0\n__metadata:\n  version: 6\nlockfileVersion: '6.0'",
)
def lockfile(data):
    for name in lockfiles.LOCKFILES:
        assert lockfiles.choose({name: text(data)}, text(data)).command
    pyprojects.project(found := document(data))
    with contextlib.suppress(UncachableError):
        assert not any(".." in root.split("/") or root.startswith("/") for root in npmlocks.layout(found).roots)
        npmlocks.root_scripts(found, found)


@target(
    '{"type":"stdout","text":"a"}\n{"type":"stderr","base64":"YQo="}\n',
    '{"method":"onStdIO","params":{"resultId":"1","type":"stdout","data":"YQ==","isBase64":true}}',
    '{"headers":[{"name":"Cookie","value":"sid=0123456789abcdef"}],"cookies":[{"name":"a","value":"b"}]}',
)
def records(data):
    editor = documents.Editor(Redactor([SECRET]), lambda body: body, playwrights=True)
    for lines in (data.splitlines(keepends=True), [json.dumps(document(data)).encode()]):
        documents.credentials(b"".join(lines))
        list(editor.redact(lines))


@target(
    "a \x1b[31mBearer abcdefgh1234\n", f"cookie: a=b; c=d\nAuthorization: Basic abcdefgh12 {JWT}", "pg://u:secret@h/d"
)
def redaction(data):
    cut = data[0] % (len(data) + 1) if data else 0
    whole, stream = data[:cut] + SECRET.encode() + data[cut:], Stream(redactor := Redactor([SECRET]))
    assert SECRET.encode() not in stream.feed(whole[: cut + 5]) + stream.feed(whole[cut + 5 :]) + stream.flush()
    assert len(redactor.for_binary().data(whole)) == len(whole)
    Redactor([text(data)]).text(text(data))


def _zip():
    with zipfile.ZipFile(packed := io.BytesIO(), "w") as archive:
        archive.writestr("0.trace", json.dumps({"type": "stdout", "text": SECRET}) + "\n")
        archive.writestr("resources/a", gzip.compress(SECRET.encode(), mtime=0))
    return packed.getvalue()


@target(_zip(), gzip.compress(_zip(), mtime=0))
def attachment(data):
    with tempfile.TemporaryDirectory() as folder, contextlib.suppress(scrubbing.UnreadableError):
        (file := Path(folder, "trace.zip")).write_bytes(data)
        scrubbing.scrub(file, Path(folder, "copy"), scrubbing.learn(file, Redactor([SECRET])), playwrights=True)


_PASS = links.Pass("uid", "user", 1)


@target(_PASS.signed(b"key"), "report/data/a.png", "/runs?a=b", "2001:db8::1, 192.0.2.1", "auth.shop.svc")
def link(data):
    given = data.decode(errors="surrogateescape")
    assert links.Pass.verified(b"key", given) in (None, _PASS)
    assert urlsplit(urljoin("https://own.example/", paths.local(given))).netloc == "own.example"
    if not artifacts.refusal(given):
        assert str(Path("/run", given)) == f"/run/{given}"
        assert ".." not in Path(given).parts
    clients.address("192.0.2.1", [given], 1)
    assert egress.own_service(given, "shop", "local") in (None, f"{given.lower().partition('.')[0]}.shop.svc.local")


@target("https://me:pass@example.com:8/a.git", "git@[::1]:a/b", "-xj2 --config=a -g -c -- b")
def source(data):
    with contextlib.suppress(ProblemError):
        remote = remotes.parse(text(data))
        assert not remote.url.startswith("-")
        assert not (remote.login and "@" in urlsplit(remote.url).netloc)
    with contextlib.suppress(ProblemError):
        arguments.parse(text(data).split(" "), 2).with_config("config")


@target(
    json.dumps({"access_token": JWT, "refresh_token": "r", "expires_in": 3600, "user": {"id": 1}, "email": "a"}),
    '{"session":{"accessToken":"a","expiresAt":"2030-01-01T00:00:00Z","expires_in":"1","issued_at":1}}',
    "log\nbase64-eyJhY2Nlc3NfdG9rZW4iOiJhIn0",
)
def session(data):
    spec = Session(url="https://abc.supabase.co", secret_ref={"name": "user"})
    for content in (data, json.dumps(document(data)).encode()):
        with contextlib.suppress(account.MalformedError, SessionError):
            account.produced(content, 1.9e9)
        with contextlib.suppress(account.MalformedError, SessionError):
            tokens = account.read(keys := {"session.json": content}).tokens
            storagestate.grant(spec, "https://shop.example", tokens)
            _, saved = account.rewritten(keys, tokens)
            assert tokens.digest == account.tokens_of(account._session_in(json.loads(saved))).digest


@target(
    *(file.read_bytes() for file in sorted(Path(__file__).parents[2].glob("manifests/examples/*.yaml"))),
    '{"kind":"TestRun","spec":{"shards":2,"env":[{"name":"A","value":"b"}],"podTemplate":{"metadata":{"labels":{}},'
    '"spec":{"volumes":[{"name":"a","secret":{"secretName":"s","items":[{"key":"k"}]}}],"containers":[{"name":'
    '"runner","env":[],"envFrom":[],"resources":{"limits":{"cpu":1}},"volumeMounts":[{"mountPath":"/a"}]}]}}}}',
)
def manifest(data):
    for content in (data, json.dumps(document(data)).encode()):
        with contextlib.suppress(CommandError, podspec.TemplateError):
            spec = specs.checked(specfiles.parse(content).spec).to_json()
            list(podspec.needs(podspec.without_secrets(spec, [])))
            list(podspec.needs(manifests.job(Work.of(builders.run(**spec), "test"), builders.SETTINGS, "runner")))


_REPOSITORY = {"full_name": "a/b", "private": True, "default_branch": "main", "pushed_at": 1}
_SIDE = {"ref": "a", "sha": builders.SHA, "repo": _REPOSITORY}
_PAYLOAD = {
    "repository": _REPOSITORY,
    "sender": {"login": "a"},
    "action": "created",
    "ref": "refs/heads/main",
    "before": builders.SHA,
    "after": builders.SHA,
    "commits": [{"added": ["a"], "modified": [], "removed": []}],
    "pull_request": {"number": 1, "state": "open", "head": _SIDE, "base": _SIDE, "labels": [{"name": "a"}]},
    "issue": {"number": 1, "pull_request": {}},
    "comment": {"body": "/testrun approve aaaaaaa", "user": {"login": "a"}},
    "deployment": {"sha": builders.SHA, "ref": "a", "environment": "a"},
    "deployment_status": {"state": "success", "environment_url": "https://a.example"},
}


@target(json.dumps(_PAYLOAD))
def delivery(data):
    for event in payloads.PAYLOADS:
        with contextlib.suppress(ValidationError):
            payloads.parse(event, json.dumps(document(data))).model_dump_json()


_RUN = builders.launched(
    project="shop",
    trigger={"event": "push", "commit": builders.SHA},
    evidence={"requests": [{"path": "/a"}], "maxConsoleErrors": 0},
)
_LISTING = protocol.Listing("pod-0", 0, "", [protocol.Listed(name, "", "a.ts", 1, name, name, name) for name in "ab"])
_SEEN = sightings.Sightings(1, 1, [sightings.Matches(1, [1.0])])
_EVENTS = [
    protocol.Prepared("1.66.1", builders.SHA),
    protocol.Planned([protocol.TestCase("setup", "", "a.ts", 1, "setup")]),
    protocol.Result("a", "failed", 2, 5, protocol.Failure("why", "a.ts", 1), ["attachments/a"], _SEEN),
    protocol.Result("b", "flaky", 2, 5),
    protocol.Noted([protocol.Failure("why")], [protocol.Leftover("other", "sleep")]),
    protocol.Ended("failed", failed_turns=[0]),
    protocol.Uploaded([0]),
]


class _UndoError(Exception):
    pass


@functools.cache
def _database():
    folder = tempfile.TemporaryDirectory()
    return Database(Path(folder.name, "testrun.db")), folder


def _take(db, sent):
    """Whatever test code gets the endpoint to accept, its run can still be decided, reported and shown."""
    runs.save(db, _RUN)
    with runners._refusals():
        results.record(db, _RUN, 0, protocol.Batch("pod-0", 0, []), builders.T0)
        listing, listed = listings.read(io.BytesIO(json.dumps(sent.get("listing")).encode()))
        list(plans.share(db, _RUN, 0, listing, listed, builders.T0))
        results.record(db, _RUN, 0, runners._BATCH.validate_json(json.dumps(sent.get("batch"))), builders.T0)
    seen = builders.seen(_RUN, pods=[builders.pod()], progress=results.progress_of(db, _RUN))
    run = _RUN.model_copy(update={"status": lifecycle.decide(seen).status})
    status = run.status.to_json()  # which Kubernetes has to take
    assert len(json.dumps(status)) < 100_000
    assert all(abs(node[key]) < 2**63 for node, key in _places(status) if isinstance(node[key], int))
    runs.save(db, run)
    evidence.to_json(evidence.judge(run.spec.evidence, results.evidence_of(db, run)))
    if run.status.summary:
        check.for_run(builders.project(), run, reporter._findings(db, run))
    for render in (reports.results, reports.junit, reports.text, reports.html) if run.status.finished else ():
        "".join(render(run, list(results.each_test(db, run.metadata.uid)))).encode()
    catalog.find(db, "ns", "run").model_dump_json()
    catalog.results_of(db, run, limit=10).model_dump_json()
    raise _UndoError


@target(json.dumps({"listing": asdict(_LISTING), "batch": asdict(protocol.Batch("pod-0", 0, _EVENTS))}))
def events(data):
    if sent := document(data):
        with contextlib.suppress(_UndoError, web.HTTPBadRequest, web.HTTPConflict):
            asyncio.run(_database()[0].write(_take, sent))


def _tar():
    entries = [
        ("a", tarfile.DIRTYPE, ""),
        ("a/é", tarfile.REGTYPE, ""),
        ("b", tarfile.SYMTYPE, "a"),
        ("c", tarfile.LNKTYPE, "a/é"),
    ]
    with tarfile.open(fileobj=(packed := io.BytesIO()), mode="w") as tar:
        for name, kind, leads_to in entries:
            info = tarfile.TarInfo(name)
            info.type, info.linkname = kind, leads_to
            tar.addfile(info, io.BytesIO())
    return packed.getvalue()[:4096]


@contextlib.contextmanager
def _confined():
    """A folder to unpack into, some levels within one that must stay empty otherwise."""
    with tempfile.TemporaryDirectory() as outer:
        (root := Path(outer, "1/2/3/root")).mkdir(parents=True)
        yield root
        assert all(len(list(parent.iterdir())) == 1 for parent in root.parents[:4])


@target(_tar())
def upload(data):
    blocks = [bytearray(data[start : start + 512]) for start in range(0, len(data), 512)]
    for block in blocks:
        if block[257:262] == b"ustar":  # hardly any edit would get past a header's checksum
            block[148:156] = b"%06o\0 " % (sum(block[:148]) + 8 * 32 + sum(block[156:]))
    with tempfile.NamedTemporaryFile() as scratch:
        (file := Path(scratch.name)).write_bytes(gzip.compress(b"".join(blocks), 1))
        try:
            uploads.check(file)
        except uploads.InvalidUploadError:
            return
        with _confined() as root:
            uploads.unpack(file, root)


def _entry(mode, name, content=b""):
    return trees._HEADER.pack(mode, len(name), len(content)) + name + content


@target(_entry(0o40755, b"m") + _entry(0o100644, b"m/a", b"x") + _entry(0o120000, b"m/b", b"..") + _entry(0, b""))
def cache(data):
    with zstd.Writer(packed := io.BytesIO()) as writer:
        writer.write(data + bytes(1))
    with _confined() as root, contextlib.suppress(zstd.DamagedError, OSError):
        trees.unpack(io.BytesIO(packed.getvalue()), root, ["m"])


_SOURCES = [(files, name) for files, *_ in APPS.values() for name, content in files.items() if content]


@target(*(bytes([number]) + files[name].encode() for number, (files, name) in enumerate(_SOURCES)))
def routes(data):
    files, name = _SOURCES[data[0] % len(_SOURCES) if data else 0]
    with tempfile.TemporaryDirectory() as folder:
        analysed(Path(folder), files | {name: text(data[1:])}, [name]).model_dump_json()
