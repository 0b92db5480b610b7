"""schemathesis against the API on loopback. Most requests name a run and a project that exist."""

import asyncio
import os
import sys
import tempfile
from contextlib import ExitStack
from datetime import UTC, datetime
from pathlib import Path

from testrun.adapters.database import results
from testrun.adapters.github.client import GitHub
from testrun.runner.protocol import Batch, Failure, Planned, Result, TestCase
from tests.servers import S3, Postgres
from tests.unit.served import serve

CHECKS = "not_a_server_error,content_type_conformance,response_schema_conformance,ignored_auth"
HOOKS = 'import schemathesis\nschemathesis.serializer.alias("application/gzip", "application/octet-stream")\n'
CONFIG = """
hooks = "hooks.py"
suppress-health-check = ["filter_too_much", "too_slow"]

[dictionaries]
namespaces.values = ["shop"]
projects.values = ["web"]
runs.values = ["run"]
paths.values = ["report/index.html", "attachments/a/trace.zip"]

[parameters]
"path.namespace" = { dictionary = "namespaces", probability = 0.9 }
"query.namespace" = { dictionary = "namespaces", probability = 0.8 }
"path.project" = { dictionary = "projects", probability = 0.8 }
"path.run" = { dictionary = "runs", probability = 0.8 }
"path.path" = { dictionary = "paths", probability = 0.2 }
"query.trace" = { dictionary = "paths", probability = 0.2 }
"""
FILES = {"report/index.html": b"<p>", "attachments/a/trace.zip": b"PK", "logs/pod/runner.log": b"one\ntwo\n"}

SETTINGS = {"api_requests_per_minute": 0, "reports_url": "http://*.reports.localhost", "suggestions_enabled": True}


async def main(data, storage):
    # The project has no Secret, so nothing is asked of GitHub.
    async with GitHub.connect(guard=None) as github, serve(data, github, **SETTINGS, **storage) as served:
        served.add_project()
        run = await served.add_run(files=FILES, project="web")
        events = [Planned([TestCase("a", "", "a.spec.ts", 1, "a")]), Result("a", "failed", failure=Failure("why"))]
        await served.database.write(results.record, run, 0, Batch("pod", 0, events), datetime.now(UTC))
        fuzzer = await asyncio.create_subprocess_exec(
            Path(sys.executable).with_name("schemathesis"),
            "run",
            str(served.http.make_url("/api/v1/openapi.json")),
            "--header=Authorization: Bearer ann",
            f"--checks={CHECKS}",
            f"--max-examples={examples}",
            "--phases=coverage,fuzzing",
            "--max-redirects=0",
            "--no-color",
            cwd=folder,
        )
        return await fuzzer.wait()


examples, name, folder = sys.argv[1:]
Path(folder, "schemathesis.toml").write_text(CONFIG)
Path(folder, "hooks.py").write_text(HOOKS)
with tempfile.TemporaryDirectory() as data, ExitStack() as stack:
    storage = {}
    if name == "api-on-servers":
        postgres, s3 = stack.enter_context(Postgres()), stack.enter_context(S3())
        os.environ |= s3.environment
        storage = {"database_url": postgres.new_database(), "artifacts_url": s3.new_bucket()}
    sys.exit(asyncio.run(main(Path(data), storage)))
