import base64
import gzip
import io
import json
import zipfile
from itertools import pairwise
from urllib.parse import quote, quote_plus

import pytest
from hypothesis import given
from hypothesis import strategies as st

from testrun.runner import documents, scrubbing
from testrun.runner.redaction import Redactor, Stream
from tests.runner.harness import IMPORT, VERSIONS
from tests.unpacking import sightings

JWT = "eyJhbGciOiJIUzI1NiJ9.eyJzdWIiOiJjYW5hcnkifQ.c2lnbmF0dXJlLWNhbmFyeQ"
secrets = st.text("abXY09 /+=&\"\\é界~'", min_size=6, max_size=30).map(lambda text: f"k{text}z")
ENCODINGS = [
    str.encode,
    lambda text: quote(text, safe="").encode(),
    lambda text: quote_plus(text).encode(),
    lambda text: json.dumps(text).encode(),
    lambda text: json.dumps(json.dumps(text, ensure_ascii=False), ensure_ascii=False).encode(),
]


@given(secrets, st.sampled_from(ENCODINGS), st.lists(st.integers(0, 200), max_size=5))
def test_a_value_is_found_in_each_form_wherever_the_writes_are_split(secret, encode, cuts):
    data = b"before\n: " + encode(secret) + b" :\nafter"
    stream, edges = Stream(Redactor([f"{secret}\r\n"])), [0, *sorted(cuts), None]
    written = b"".join(stream.feed(data[start:end]) for start, end in pairwise(edges)) + stream.flush()
    assert written == b"before\n: " + encode("REDACTED") + b" :\nafter"


@given(secrets, st.binary(max_size=5), st.binary(max_size=5), st.sampled_from([b"+/", b"-_"]))
def test_base64_loses_the_value_at_any_offset_and_still_decodes(secret, before, after, alphabet):
    redacted = Redactor([secret]).data(base64.b64encode(before + secret.encode() + after, alphabet))
    assert secret[2:-2].encode() not in base64.b64decode(redacted, alphabet, validate=True)


@pytest.mark.parametrize(
    ("text", "redacted"),
    [
        (f"token={JWT}&a=b", "token=REDACTED&a=b"),
        ("  - authorization: Basic dXNlcjpwYXNz", "  - authorization: Basic REDACTED"),
        ('{"Authorization":"k3y-0f-s0me-api"}', '{"Authorization":"REDACTED"}'),
        ("curl -H 'Cookie: sid=abc; theme=dark' /", "curl -H 'Cookie: sid=REDACTED; theme=REDACTED' /"),
        ("Bearer sk-proj-Ab12Cd34", "Bearer REDACTED"),
        ("'set-cookie': [ 'sid=abc' ]", "'set-cookie': [ 'sid=REDACTED' ]"),
        ('Cookie: sid="abc"; b=c', "Cookie: sid=REDACTED; b=REDACTED"),
        ("//app.example.org/a.css", "//redacted.invalid/a.css"),
        ("https://h.test/hook/1 https://h.test/a", "https://redacted.invalid/REDACTED https://redacted.invalid/a"),
        ("P\\u0026ss'word P&amp;ss&#39;word", "REDACTED REDACTED"),
        (f"ghs_12345_{JWT}", "ghs_12345_REDACTED"),
        ('Received: "hun\x1b[7mter\x1b[27m2"', 'Received: "REDACTED"'),
        ("open https://stage.example.com/cart", "open https://redacted.invalid/cart"),
        ("login failed for pa55-w0rd", "login failed for REDACTED"),
        ("line bGluZSBvZiBhIHByaXZhdGUga2V5", "line REDACTED"),
        ("field 0123456789abcdef-refresh", "field REDACTED"),
    ],
)
def test_what_is_redacted(text, redacted):
    values = [
        "hunter2",
        "P&ss'word",
        "app.example.org",
        "https://h.test/hook/1",
        "https://stage.example.com",
        "postgres://shop:pa55-w0rd@db/shop",
        "BEGIN\r\nbGluZSBvZiBhIHByaXZhdGUga2V5\r\nEND",
        '{"refresh_token": "0123456789abcdef-refresh"}',
    ]
    assert Redactor(values).text(text) == redacted


def test_short_and_common_values_and_plain_titles_are_left_alone():
    text = (
        "1 passed in Production: true. Authorization: requires login; cookie: accepts the banner; Bearer authentication"
    )
    assert Redactor(["1", "true", "", "production", "passed"]).text(text) == text


def test_a_line_without_end_is_passed_on_in_pieces_that_hide_no_value():
    stream = Stream(Redactor(["hunter2"]))
    written = [stream.feed(b"ter2" + b"." * 99_993 + b"hun") for _ in range(30)]
    assert any(written)
    assert b"hunter2" not in b"".join(written) + stream.flush()


def test_a_value_that_is_also_part_of_the_format_leaves_the_format_whole():
    record = {"type": "before", "startTime": 1234567, "title": "before 1234567"}

    def redacted(playwrights):
        editor = documents.Editor(Redactor(["before", "1234567"]), bytes, playwrights)
        return json.loads(editor.redact([json.dumps(record).encode()]))

    assert redacted(True) == record | {"title": "REDACTED REDACTED"}
    assert redacted(False) == {"type": "REDACTED", "startTime": "REDACTED", "title": "REDACTED REDACTED"}


@pytest.mark.parametrize(
    ("name", "content", "redacted"),
    [
        ("a.jsonl", b'{"type":"stdout","text":["a"]}\n{"type":"stdout","data":"b"}\n', None),
        ("a.db", b"\0hunter2\0Bearer a1b2c3d4e5f6\0", b"\0REDACTE\0Bearer REDACTEDXXXX\0"),
    ],
)
def test_an_attachment_keeps_its_own_format(tmp_path, name, content, redacted):
    (tmp_path / name).write_bytes(content)
    assert scrubbing.scrub(tmp_path / name, tmp_path / "out", Redactor(["hunter2"])).read_bytes() == (
        redacted or content
    )


PIECES = ["plain", "kSECRETz", "kSEC\x1b[1mRETz", "\x1b]", "\x07", "Bearer ", "abcd1234", JWT, '{"Cookie":"a=b"}']


@given(st.lists(st.lists(st.sampled_from(PIECES), max_size=3), max_size=4))
def test_lines_are_redacted_together_as_they_are_alone(pieces):
    lines = [f"{''.join(line)}\n".encode() for line in pieces]
    editor = documents.Editor(Redactor(["kSECRETz"]), bytes, playwrights=True)
    assert editor.redact(lines) == b"".join(editor.redact([line]) for line in lines)


def test_a_long_log_loses_a_cookie_that_only_its_end_names(tmp_path):
    cookie = "c00k1e" * 4
    lines = [{"url": f"/{n}/{cookie}"} for n in range(5000)] + [{"name": "Cookie", "value": f"id={cookie}"}]
    with zipfile.ZipFile(tmp_path / "trace.zip", "w") as trace:
        trace.writestr("0.network", "\n".join(map(json.dumps, lines)))
    with zipfile.ZipFile(scrubbing.scrub(tmp_path / "trace.zip", tmp_path / "clean.zip", Redactor())) as clean:
        *urls, _ = map(json.loads, clean.read("0.network").splitlines())
    assert urls == [{"url": f"/{n}/REDACTED"} for n in range(5000)]


def test_a_blob_loses_the_cookies_of_each_of_its_many_traces(tmp_path):
    cookies = [[{"name": "c", "value": f"cookie-{test}-{number}-canary"} for number in range(10)] for test in range(30)]
    files = {
        f"resources/{n}.zip": zipped({"0.network": json.dumps({"cookies": each})}) for n, each in enumerate(cookies)
    }
    (tmp_path / "blob.zip").write_bytes(zipped(files | {"report.jsonl": '{"error": "cookie-29-9-canary"}'}))
    copy = scrubbing.scrub(tmp_path / "blob.zip", tmp_path / "out", Redactor())
    assert sightings({"blob": copy.read_bytes()}, ["canary"]) == set()


def zipped(files):
    with zipfile.ZipFile(buffer := io.BytesIO(), "w", zipfile.ZIP_DEFLATED) as archive:
        for name, content in files.items():
            archive.writestr(name, content)
    return buffer.getvalue()


def test_archives_are_redacted_all_the_way_down_or_not_stored(tmp_path):
    files = {"a.zip": zipped({"b.txt.gz": gzip.compress(b"hunter2"), "c": "kept"}), "broken.zip": b"PK\x03\x04hunter2"}
    (file := tmp_path / "in.zip").write_bytes(zipped(files))
    copy = {"out": scrubbing.scrub(file, tmp_path / "out", Redactor(["hunter2"])).read_bytes()}
    assert {secret for _, secret in sightings(copy, ["hunter2", "kept"])} == {"kept"}

    file.write_bytes(files["broken.zip"])
    with pytest.raises(scrubbing.UnreadableError):
        scrubbing.scrub(file, tmp_path / "out", Redactor())


LEAKY = (
    IMPORT
    + """
const { SECRET, MOUNT } = process.env, opaque = ['opaque', 'cookie', 'canary'].join('-');
test('titled ' + SECRET, async ({ request }, info) => {
  const serve = (_, answer) => answer.setHeader('Set-Cookie', `sid=${opaque}`).end(opaque);
  const server = require('http').createServer(serve);
  await new Promise(done => server.listen(0, '127.0.0.1', done));
  const url = `http://127.0.0.1:${server.address().port}/?${new URLSearchParams({ SECRET })}`;
  const headers = { Authorization: 'Basic ' + Buffer.from('user:' + SECRET).toString('base64') };
  const body = await (await request.post(url, { headers, data: { SECRET } })).text();
  await request.get(url);
  process.stdout.write(SECRET.slice(0, 9));
  await new Promise(done => setTimeout(done, 100));
  process.stdout.write(Buffer.from(SECRET.slice(9) + '\\n'));
  console.error(require('fs').readFileSync(MOUNT + '/key', 'utf8'));
  await info.attach(SECRET, { body: JSON.stringify({ SECRET }), contentType: 'application/json' });
  await info.attach('packed', { body: require('zlib').gzipSync(SECRET), contentType: 'application/gzip' });
  const sent = [{ name: 'Authorization', value: ['header', 'canary'].join('-') }];
  await info.attach('headers', { body: JSON.stringify(sent), contentType: 'application/json' });
  server.close();
  expect.soft(SECRET).toBe(SECRET.replace('canary', 'kanari'));
  expect('JWT').toBe('');
});"""
).replace("JWT", JWT)


@pytest.mark.parametrize("version", VERSIONS)
def test_no_canary_leaves_the_runner(runner, operator, version):
    secret, mounted = 'env canary/"+&=é', "mounted-canary"
    (runner.folder / "mount").mkdir()
    (runner.folder / "mount/key").write_text(mounted + "\n")
    runner.env |= {"SECRET": secret, "MOUNT": str(runner.folder / "mount"), "FLAG": "true", "ONE": "1"}
    runner.suite({"a.spec.js": LEAKY}, version)
    operator.merge = True
    runner.run(secret_variables=["SECRET", "FLAG", "ONE"], secret_paths=[runner.env["MOUNT"]])

    assert operator.outcomes() == {"titled REDACTED": "failed"}
    assert operator.merged_titles() == ["titled REDACTED"]
    assert any(path.endswith("trace.zip") for path in operator.artifacts)
    outputs = {path: content for path, content in operator.artifacts.items() if not path.startswith("report/trace/")}
    outputs |= {"log": runner.log.encode(), "events": repr(operator.shards).encode()}
    assert sightings(outputs, [secret, secret[:9], mounted, JWT, "opaque-cookie-canary", "header-canary"]) == set()
