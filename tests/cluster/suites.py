"""Small suites to run, and readers for what comes of them."""

import base64
import io
import json
import re
import zipfile

from tests.cluster.harness import REPO

IMPORTS = "import { test, expect } from '@playwright/test';\n"
HANG = "test.setTimeout(0); await new Promise(() => setInterval(() => {}, 1000));"


def spec(**bodies):
    """A test for each keyword, on lines 2, 3 and so on."""
    return IMPORTS + "".join(f"test('{title}', async () => {{ {body} }});\n" for title, body in bodies.items())


def config(text):
    return {"playwright.config.js": f"module.exports = {{ {text} }};\n"}


def sleep(seconds):
    return f"test.setTimeout(0); await new Promise(done => setTimeout(done, {seconds * 1000}));"


PASSING = {"one.spec.ts": spec(passes="expect(1).toBe(1);")}
HANGING = {"one.spec.ts": spec(passes="", hangs=HANG, waits="")}
# The run stays Pending, at no cost.
NEVER_SCHEDULED = {"podTemplate": {"spec": {"nodeSelector": {"no-such-label": "true"}}}}


def shop():
    return {file.name: file.read_text() for file in (REPO / "examples/shop").iterdir() if file.is_file()}


def runner(**container):
    return {"spec": {"containers": [{"name": "runner", **container}]}}


def outcomes(artifacts):
    return {test["title"]: test["outcome"] for test in json.loads(artifacts["results.json"])["tests"]}


def logs(artifacts, container="runner"):
    return b"".join(text for path, text in artifacts.items() if path.endswith(f"/{container}.log")).decode()


def titles_in_html(artifacts):
    """Playwright embeds its report's data in the page, as a zip."""
    packed = re.search(rb"data:application/zip;base64,([A-Za-z0-9+/=]{20,})", artifacts["report/index.html"])[1]
    report = json.loads(zipfile.ZipFile(io.BytesIO(base64.b64decode(packed))).read("report.json"))
    return sorted(test["title"] for file in report["files"] for test in file["tests"])
