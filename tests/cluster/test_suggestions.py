"""Offline drafts for the example app, run in a pod."""

import json
import shutil

from tests.cluster.commands import document
from tests.cluster.harness import REPO, in_operator


def test_drafts_pass_and_then_fail_when_their_page_is_broken(ns, tmp_path):
    shop = shutil.copytree(REPO / "examples/shop", tmp_path / "shop", ignore=shutil.ignore_patterns("node_modules"))
    answer = document(ns, "generate", shop, "--provider=offline", "--verify")
    marks = {draft["file"]: draft["status"] for draft in answer["drafts"]}
    assert marks == {"home.spec.js": "passing", "api-products.spec.js": "passing"}

    for file, (whole, broken) in {"index.html": ("<h2>Cart</h2>", ""), "server.js": ("json(200,", "json(500,")}.items():
        (shop / file).write_text((shop / file).read_text().replace(whole, broken))
    failing = document(ns, "run", shop, "--filename", _only(tmp_path, marks), code=1)
    errors = {test["file"]: test["error"]["message"] for test in failing["tests"]}
    assert "Cart" in errors["home.spec.js"]
    assert "500" in errors["api-products.spec.js"]


def _only(folder, files):
    run = {"apiVersion": "testrun.dev/v1alpha1", "kind": "TestRun", "metadata": {"name": "broken"}}
    (folder / "run.json").write_text(json.dumps(run | {"spec": {"args": list(files)}}))
    return folder / "run.json"


ANALYSE = """
import asyncio, io, tarfile
from testrun.suggest.jobs import Job, Jobs

async def archive():
    with tarfile.open(fileobj=(packed := io.BytesIO()), mode="w:gz") as tar:
        for name, text in {".gitignore": b"*.log", "s.js": b"createServer(r => r.url === '/a')"}.items():
            entry = tarfile.TarInfo(name)
            entry.size = len(text)
            tar.addfile(entry, io.BytesIO(text))
    yield packed.getvalue()

print(asyncio.run(Jobs().answer(Job(task="generate"), archive())).decode())
"""


def test_the_operators_image_can_draft_tests(cluster):
    answer = json.loads(in_operator("python", "-c", ANALYSE).stdout)
    assert [draft["file"] for draft in answer["drafts"]] == ["tests/a.spec.ts"]
