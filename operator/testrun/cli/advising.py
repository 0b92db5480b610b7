"""`testrun analyze`, `suggest` and `generate`."""

import json
import os
import re
import subprocess
import sys
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path

from testrun.api.base import Json
from testrun.api.suggestions import Analysis, Draft, Suggestions
from testrun.cli import exits
from testrun.cli.display import Display
from testrun.cli.options import Format
from testrun.cli.output import document
from testrun.core.text import count, one_line, some
from testrun.suggest import SuggestError, analysis, changes, drafts, privacy, providers, survey
from testrun.suggest.advisor import Advisor
from testrun.suggest.source import Source
from testrun.suggest.tree import ancestors, folder


@dataclass(frozen=True)
class Request:
    folder: Path
    base: str | None
    provider: str | None
    model: str | None
    limit: int
    output: Format


def _analysed(root: Path, base: str | None) -> tuple[Source, Analysis]:
    changed, source = changes.since(root, base) if base else None, Source(root)
    found = analysis.analyze(source, changed, changes.commit(root))
    if found.warnings:
        Display(stderr=True).say(f"Not read: {some(found.warnings, len(found.warnings))}.", "yellow")
    return source, found


def _advisor(request: Request, target: str | None = None) -> tuple[Source, Advisor]:
    model = providers.choose(request.provider, request.model)
    source, found = _analysed(request.folder, request.base)
    if model:
        where = f"{providers.described(model).url} ({model.provider}, {model.name})"
        Display(stderr=True).say(f"Sending redacted code to {where}. `--provider offline` sends none.", "yellow")
    return source, Advisor(source, found, model, target)


def analyze(root: Path, base: str | None, output: Format) -> None:
    found, say = _analysed(root, base)[1], Display().say
    if output is not Format.TABLE:
        return document(found.model_dump(mode="json"), output)
    lines = found.coverage
    facts = {
        "Commit": [found.commit_sha or ""],
        "Files": [str(found.files)],
        "Languages": [f"{name} {files}" for name, files in found.languages.items()],
        "Frameworks": found.frameworks,
        "Dependencies": list(dict.fromkeys(each.name for each in found.dependencies)),
        "Structure": [f"{each.path} ({each.files})" for each in sorted(found.structure, key=lambda each: -each.files)],
        "Configuration": found.configuration,
        "Environments": [f"{each.kind} {each.detail} ({each.file})" for each in found.environments],
        "Changed": found.changed_files or (["nothing"] if base else []),
        "Coverage": [f"{lines.covered} of {count(lines.total, 'line')}"] if lines else [],
        "Tests": found.tests,
    }
    for label, values in facts.items():
        if any(values):
            say(f"{label + ':':15}{some(values, len(values), shown=8)}")
    width = max((len(route.label) for route in found.routes), default=5)
    say(f"\n{'ROUTE':{width}}  KIND  CHANGED  TESTS  FILE" if found.routes else "\nNo routes were found.")
    for route in found.routes:
        changed = "yes" if route.changed else ""
        say(
            f"{route.label:{width}}  {route.kind:4}  {changed:7}  {len(route.visited_by):<5}  {route.file}:{route.line}"
        )
    return None


def _heading(answer: Suggestions) -> str:
    provider = answer.provider
    return f"{answer.summary}\nProvider: {provider.name}" + (f" ({provider.model})" if provider.model else "")


def suggest(request: Request) -> None:
    answer, say = _advisor(request)[1].suggest(request.limit), Display().say
    if request.output is not Format.TABLE:
        return document(answer.model_dump(mode="json"), request.output)
    say(_heading(answer))
    for number, each in enumerate(answer.suggestions, 1):
        say(f"\n{number}. {each.title} [{each.priority}]", "bold")
        say(f"   Route: {each.route}\n   Files: {some(each.files, len(each.files))}\n   {each.reason}")
        say("\n".join(f"   - {step}" for step in each.steps))
    return None


def _run(source: Source, options: list[str], some_drafts: Sequence[Draft]) -> Json:
    """As `testrun run`, which shows its own progress and cancels the run at Ctrl-C."""
    homes = set(map(folder, survey.playwright_configs(source.tree)))
    home = next((place for place in ancestors(some_drafts[0].file) if place in homes), "")
    files = [os.path.relpath(draft.file, home or ".") for draft in some_drafts]
    # Playwright takes patterns, and `home.spec.js` would also find `my-home.spec.js`.
    files = [file if file.endswith(".py") else f"/{re.escape(file)}" for file in files]
    cut = options.index("--") if "--" in options else len(options)
    command = ["run", str(source.tree.root), *(["--working-dir", home] if home else []), *options[:cut], "-o", "json"]
    command += ["--", *options[cut + 1 :], *files]
    program = [sys.executable, "-P", "-c", "from testrun.cli.main import app; app(prog_name='testrun')"]
    env = {name: value for name, value in os.environ.items() if name not in privacy.KEY_VARIABLES}
    with subprocess.Popen([*program, *command], env=env, stdout=subprocess.PIPE) as process:
        try:
            report = process.communicate()[0]
        except KeyboardInterrupt:
            process.communicate()
            raise
    if not report.strip():
        raise SuggestError("The drafts stay unverified, as the run did not start.")
    return dict(json.loads(report))


def _within(root: Path, to: Path | None) -> str | None:
    if to and not to.resolve().is_relative_to(root.resolve()):
        raise SuggestError(f"--to must be a folder within {root.resolve()}.")
    return "/".join(to.resolve().relative_to(root.resolve()).parts) if to else None


def generate(request: Request, to: Path | None, verify_with: list[str] | None) -> None:
    source, advisor = _advisor(request, _within(request.folder, to))
    answer, target, say = advisor.generate(request.limit), drafts.Folder(request.folder), Display().say
    for draft in answer.drafts:
        target.write(draft)
    if verify_with is not None and answer.drafts:
        Display(stderr=True).say(f"Verifying {', '.join(draft.file for draft in answer.drafts)}.")
        marked = drafts.verify(answer.drafts, target, lambda each: _run(source, verify_with, each), advisor.repair)
        answer = answer.model_copy(update={"drafts": marked})

    if request.output is not Format.TABLE:
        document(answer.model_dump(mode="json"), request.output)
    else:
        say(_heading(answer) + "\n")
        for draft in answer.drafts:
            note = " (repaired)" * draft.repaired + (f": {one_line(draft.error, 200)}" if draft.error else "")
            say(
                f"{draft.status:11}{request.folder / draft.file}{note}",
                {"passing": "green", "failing": "red"}.get(draft.status, ""),
            )
        for each in answer.skipped:
            say(f"{'no draft':11}{each.route}: {each.reason}", "dim")
    if any(draft.status == "failing" for draft in answer.drafts):
        raise exits.RunFailedError
