"""Merges the shards' blobs into one HTML and one JSON report. Also the `merge` command, for when no shard did."""

import filecmp
import os
from collections import defaultdict
from collections.abc import Callable, Collection, Mapping
from pathlib import Path
from typing import Any

from testrun.runner import blobs, protocol, scrubbing
from testrun.runner.client import Client, GoneError, RefusedError
from testrun.runner.framework import Framework
from testrun.runner.playwright import NEVER_OPEN, Playwright
from testrun.runner.pod import Pod
from testrun.runner.problems import ProblemError, problem_of
from testrun.runner.processes import Supervisor
from testrun.runner.stopping import Stop, StoppedError
from testrun.runner.text import log
from testrun.runner.workspace import Workspace

# The user's settings for their own reporters, which must not redirect ours.
_REPORTER_VARIABLES = ("PLAYWRIGHT_HTML_ATTACHMENTS_", "PLAYWRIGHT_JSON_", "PW_TEST_REPORTER")
_READ_BY_REPORTERS = ("PLAYWRIGHT_HTML_", "PW_TEST_HTML_", *_REPORTER_VARIABLES)
_REPORTERS = ("html", "json")
_MAX_DRAFTED_BYTES = 100 * 1024  # unpacked; the verdict waits for a draft, so it has to be quick


def main(pod: Pod) -> int:
    stop, supervisor = Stop(), Supervisor(pod.redactor)
    stop.watch_signals()
    try:
        workspace = Workspace(pod, supervisor, stop)
        publish(workspace, Playwright(workspace), Client(pod, stop), {}, None, stop=stop.is_due)
    except (GoneError, StoppedError) as error:
        log(f"The reports were not merged: {str(error) or 'the pod is being stopped'}.")
        return 1
    except Exception as error:
        log(problem_of(error).message)
        return 1
    finally:
        supervisor.end_all()
    return 0


def _folders(pod: Pod) -> tuple[Path, Path]:
    return pod.scratch("merge-input"), pod.scratch("merge-output")


def _environment(workspace: Workspace, output: Path) -> dict[str, str]:
    html, json = output / protocol.HTML_REPORT, output / protocol.PLAYWRIGHT_JSON
    env = {name: value for name, value in workspace.env.items() if not name.startswith(_REPORTER_VARIABLES)}
    env |= NEVER_OPEN
    env |= {"PLAYWRIGHT_HTML_OUTPUT_DIR": str(html), "PLAYWRIGHT_HTML_REPORT": str(html)}
    return env | {"PLAYWRIGHT_JSON_OUTPUT_NAME": str(json)}


def _if_complete(output: Path) -> Path | None:
    """The exit code tells nothing: it is 0 when a reporter throws, on some versions."""
    is_complete = all((output / name).is_file() for name in (protocol.HTML_INDEX, protocol.PLAYWRIGHT_JSON))
    return output if is_complete else None


class Draft:
    """A merge by the process that ran the tests, since most of a small merge is Playwright's start.

    It is a guess, made before the ledger is known. It counts only if the real merge would get the very same input.
    """

    def __init__(self, workspace: Workspace) -> None:
        self._workspace = workspace
        self._files: tuple[Path, Path] | None = None  # the blob, and the folder of its reports
        self.is_written = False

    def order(self, blob: Path, tests: Collection[str]) -> dict[str, object]:
        """For js/drafting.cjs, about the first turn's blob. Empty when it is not worth a try."""
        workspace, pod = self._workspace, self._workspace.pod
        try:
            if workspace.stop.is_due() or blobs.unpacked_bytes(blob) > _MAX_DRAFTED_BYTES:
                return {}
            inputs, output = _folders(pod)
            target = inputs / Path(protocol.blob_path(pod.shard, 1)).name
            blobs.rewrite(scrubbing.scrub(blob, pod.scratch("draft") / blob.name, pod.redactor), target, tests, "")
        except (scrubbing.UnreadableError, *blobs.DAMAGE):
            return {}
        self._files, env = (target, output), _environment(workspace, output)
        return {
            "folder": str(inputs),
            "reporters": _REPORTERS,
            "cwd": str(workspace.source.working_dir),
            "prefixes": _READ_BY_REPORTERS,
            "variables": {name: value for name, value in env.items() if name.startswith(_READ_BY_REPORTERS)},
        }

    def of(self, reports: list[Path]) -> Path | None:
        """Its folder, if it was made of exactly these."""
        if not (self.is_written and self._files and len(reports) == 1):
            return None
        blob, output = self._files
        return _if_complete(output) if blob.is_file() and filecmp.cmp(blob, reports[0], shallow=False) else None


def publish(
    workspace: Workspace,
    framework: Framework,
    client: Client,
    own: Mapping[int, Path],
    draft: Draft | None,
    *,
    stop: Callable[[], bool],
) -> None:
    """`own` has the blobs that this pod has already, by turn."""
    if isinstance(framework, Playwright):
        _Merger(workspace, framework, client, stop).publish(own, draft)


def _ledger(blobs: list[dict[str, Any]], tests: list[dict[str, Any]]) -> protocol.Ledger:
    return protocol.Ledger([protocol.Blob(**each) for each in blobs], [protocol.Entry(**each) for each in tests])


class _Merger:
    def __init__(self, workspace: Workspace, playwright: Playwright, client: Client, stop: Callable[[], bool]) -> None:
        self._workspace, self._playwright, self._client, self._stop = workspace, playwright, client, stop
        self._pod = workspace.pod

    def publish(self, own: Mapping[int, Path], draft: Draft | None) -> None:
        ledger = self._client.ask("GET", "/ledger", _ledger)
        found = self._gather(ledger, own)
        if not found:
            return
        reports = self._with_the_rest(ledger, found)
        output = (draft.of(reports) if draft else None) or self._merge(reports)
        if not output and len(found) > 1:
            # A whole zip can still hold nonsense, and one such aborts the merge.
            usable = {key: blob for key, blob in found.items() if self._merge([blob])}
            log(f"Merging {len(usable)} of {len(found)} reports: Playwright cannot read the rest.")
            output = self._merge(self._with_the_rest(ledger, usable)) if usable else None
        if not output:
            raise ProblemError("RunnerFailed", "Playwright could not merge the reports. Its output is above.")
        self._upload(output)

    def _gather(self, ledger: protocol.Ledger, own: Mapping[int, Path]) -> dict[tuple[int, int], Path]:
        """Each whole blob, by shard and turn, with only the results that count."""
        folder, found, kept = self._pod.scratch("blobs"), {}, defaultdict(set)
        for test in ledger.tests:
            kept[test.shard, test.turn].add(protocol.without_viewport(test.id, test.viewport))
        for blob in ledger.blobs:
            key, path = (blob.shard, blob.turn), protocol.blob_path(blob.shard, blob.turn)
            target = folder / Path(path).name
            try:
                is_here = blob.shard == self._pod.shard and blob.turn in own
                file = own[blob.turn] if is_here else folder / "download"
                if not (is_here or self._client.download(path, file)):
                    raise RefusedError("it is missing")
                blobs.rewrite(file, target, kept[key], blob.viewport)
                blobs.origin(target)
            except (RefusedError, *blobs.DAMAGE) as error:
                log(f"The report {path} cannot be merged, so its tests have no steps or output: {error}.")
            else:
                found[key] = target
        return found

    def _with_the_rest(self, ledger: protocol.Ledger, found: Mapping[tuple[int, int], Path]) -> list[Path]:
        rest = [test for test in ledger.tests if (test.shard, test.turn) not in found]
        if not rest:
            return list(found.values())
        folder, config = self._pod.scratch("composed"), blobs.origin(next(iter(found.values())))
        files = {path: folder / str(n) for n, path in enumerate(path for test in rest for path in test.attachments)}
        stored = {path: file for path, file in files.items() if self._client.download(path, file)}
        root = self._workspace.source.root
        blobs.compose(
            folder / "rest.zip", rest, config, stored, lambda file: os.path.relpath(root / file, config["rootDir"])
        )
        return [*found.values(), folder / "rest.zip"]

    def _merge(self, reports: list[Path]) -> Path | None:
        """The folder that holds the merged reports under their artifact paths, or None if Playwright failed."""
        inputs, output = _folders(self._pod)
        for blob in reports:
            os.link(blob, inputs / blob.name)
        command = self._playwright.command("merge-reports", f"--reporter={','.join(_REPORTERS)}", str(inputs))
        cwd, env = self._workspace.source.working_dir, _environment(self._workspace, output)
        if self._workspace.supervisor.run(command, cwd=cwd, env=env, stop=self._stop).stopped:
            raise StoppedError
        return _if_complete(output)

    def _upload(self, output: Path) -> None:
        index, redactor = output / protocol.HTML_INDEX, self._pod.redactor
        report = sorted(file for file in (output / protocol.HTML_REPORT).rglob("*") if file.is_file() and file != index)
        scrubbing.scrub_report(index, redactor)
        json = scrubbing.scrub(output / protocol.PLAYWRIGHT_JSON, output / "redacted.json", redactor, playwrights=True)
        self._client.upload(protocol.PLAYWRIGHT_JSON, json)
        for file in report:
            self._client.upload(file.relative_to(output).as_posix(), file)
        if not self._client.upload(protocol.HTML_INDEX, index):
            raise ProblemError("RunnerFailed", "The merged report was not stored.")
