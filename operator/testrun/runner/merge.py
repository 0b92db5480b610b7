"""Merges the shards' blobs into one HTML and one JSON report. Also the `merge` command, for when no shard did."""

import os
import zipfile
import zlib
from collections.abc import Callable
from pathlib import Path

from testrun.runner import install, protocol, scrubbing
from testrun.runner.client import Client, GoneError, RefusedError
from testrun.runner.playwright import NEVER_OPEN
from testrun.runner.pod import Pod
from testrun.runner.problems import ProblemError, problem_of
from testrun.runner.processes import Supervisor
from testrun.runner.stopping import Stop, StoppedError
from testrun.runner.text import log

# The user's settings for their own reporters, which must not redirect ours.
_REPORTER_VARIABLES = ("PLAYWRIGHT_HTML_ATTACHMENTS_", "PLAYWRIGHT_JSON_", "PW_TEST_REPORTER")


def main(pod: Pod) -> int:
    stop, supervisor = Stop(), Supervisor(pod.redactor)
    stop.watch_signals()
    try:
        client = Client(pod, stop)
        if blobs := fetch_blobs(pod, client, {}):
            Merger(pod, install.prepare(pod, supervisor, stop), supervisor, stop.is_due).publish(blobs, client)
    except (GoneError, StoppedError) as error:
        log(f"The reports were not merged: {str(error) or 'the pod is being stopped'}.")
        return 1
    except Exception as error:
        log(problem_of(error).message)
        return 1
    finally:
        supervisor.end_all()
    return 0


def is_whole(blob: Path) -> bool:
    try:
        with zipfile.ZipFile(blob) as archive:
            return any(name.endswith(".jsonl") for name in archive.namelist()) and archive.testzip() is None
    except (OSError, EOFError, ValueError, RuntimeError, zipfile.BadZipFile, zlib.error):
        return False


def fetch_blobs(pod: Pod, client: Client, known: dict[int, Path]) -> list[Path]:
    """Every whole blob of the run. `known` holds those that this pod has already."""
    folder = pod.scratch("blobs")
    blobs = []
    for shard in range(pod.assignment.shards):
        path = protocol.blob_path(shard)
        file = folder / Path(path).name
        try:
            if shard in known:
                os.link(known[shard], file)
            elif not client.download(path, file):
                raise RefusedError("it left no report")
            elif not is_whole(file):
                raise RefusedError("its report is damaged")
        except RefusedError as error:
            log(f"Shard {shard} is missing from the merged report: {error}.")
        else:
            blobs.append(file)
    return blobs


class Merger:
    def __init__(self, pod: Pod, suite: install.Suite, supervisor: Supervisor, stop: Callable[[], bool]) -> None:
        self._pod, self._suite, self._supervisor, self._stop = pod, suite, supervisor, stop

    def publish(self, blobs: list[Path], client: Client) -> None:
        output = self._merge(blobs)
        if not output and len(blobs) > 1:
            # A whole zip can still hold nonsense, and one such aborts the merge.
            usable = [blob for blob in blobs if self._merge([blob])]
            log(f"Merging {len(usable)} of {len(blobs)} reports: Playwright cannot read the rest.")
            output = self._merge(usable) if usable else None
        if not output:
            raise ProblemError("RunnerFailed", "Playwright could not merge the reports. Its output is above.")

        index = output / protocol.HTML_INDEX
        report = sorted(file for file in (output / protocol.HTML_REPORT).rglob("*") if file.is_file() and file != index)
        scrubbing.scrub_report(index, self._pod.redactor)
        json = scrubbing.scrub(
            output / protocol.PLAYWRIGHT_JSON, output / "redacted.json", self._pod.redactor, playwrights=True
        )
        client.upload(protocol.PLAYWRIGHT_JSON, json)
        for file in report:
            client.upload(file.relative_to(output).as_posix(), file)
        if not client.upload(protocol.HTML_INDEX, index):
            raise ProblemError("RunnerFailed", "The merged report was not stored.")

    def _merge(self, blobs: list[Path]) -> Path | None:
        """The folder that holds the merged reports under their artifact paths, or None if Playwright failed."""
        inputs, output = self._pod.scratch("merge-input"), self._pod.scratch("merge-output")
        for blob in blobs:
            os.link(blob, inputs / blob.name)
        html, json = output / protocol.HTML_REPORT, output / protocol.PLAYWRIGHT_JSON
        env = {name: value for name, value in self._suite.env.items() if not name.startswith(_REPORTER_VARIABLES)}
        env |= NEVER_OPEN
        env |= {"PLAYWRIGHT_HTML_OUTPUT_DIR": str(html), "PLAYWRIGHT_HTML_REPORT": str(html)}
        env |= {"PLAYWRIGHT_JSON_OUTPUT_NAME": str(json)}
        command = self._suite.command("merge-reports", "--reporter=html,json", str(inputs))
        if self._supervisor.run(command, cwd=self._suite.source.working_dir, env=env, stop=self._stop).stopped:
            raise StoppedError
        # The exit code tells nothing: it is 0 when a reporter throws, on some versions.
        return output if (output / protocol.HTML_INDEX).is_file() and json.is_file() else None
