"""The options of `testrun run`."""

from pathlib import Path
from typing import Annotated, Any

import typer
from typer.core import TyperCommand

from testrun.cli import exits
from testrun.cli.options import Format, Output


class WithArguments(TyperCommand):
    """What follows `--` is the framework's, even with no DIR before it."""

    def parse_args(self, ctx: Any, args: list[str]) -> list[str]:
        cut = args.index("--") if "--" in args else len(args)
        ctx.meta["arguments"] = args[cut + 1 :]
        return super().parse_args(ctx, args[:cut])

    def collect_usage_pieces(self, ctx: Any) -> list[str]:
        return [*super().collect_usage_pieces(ctx), "[-- ARGS]"]


def _variable(text: str) -> dict[str, str]:
    name, equals, value = text.partition("=")
    if not (name and equals):
        raise typer.BadParameter("must be NAME=VALUE", param_hint="--env")
    return {"name": name, "value": value.replace("$", "$$")}  # the shell has done all the expanding that is wanted


def run(
    ctx: typer.Context,
    folder: Annotated[
        Path | None,
        typer.Argument(metavar="[DIR]", exists=True, file_okay=False, help="The source. By default, this folder."),
    ] = None,
    file: Annotated[
        Path | None, typer.Option("--filename", "-f", help="A TestRun file, or - for stdin. Options override it.")
    ] = None,
    local: Annotated[bool, typer.Option("--local", help="Run on this computer, with no cluster.")] = False,
    name: Annotated[str | None, typer.Option(help="The run's name.")] = None,
    shards: Annotated[str | None, typer.Option(metavar="N|auto", help="How many pods share the tests.")] = None,
    workers: Annotated[int | None, typer.Option(help="Workers in each shard.")] = None,
    working_dir: Annotated[str | None, typer.Option(help="The folder of the source that holds the config.")] = None,
    base_url: Annotated[str | None, typer.Option(help="The site to test.")] = None,
    viewport: Annotated[list[str] | None, typer.Option(help="desktop, mobile, a device or a size. Repeatable.")] = None,
    env: Annotated[list[str] | None, typer.Option("--env", "-e", metavar="NAME=VALUE", help="Repeatable.")] = None,
    timeout: Annotated[str | None, typer.Option(help="The limit on the whole run, such as 90s or 1h.")] = None,
    max_failures: Annotated[int | None, typer.Option(help="Stop after this many failed tests.")] = None,
    framework: Annotated[str | None, typer.Option(help="auto, playwright or pytest.")] = None,
    command: Annotated[str | None, typer.Option(help="A shell command to run in place of a framework.")] = None,
    install: Annotated[str | None, typer.Option(help="auto, none or a shell command.")] = None,
    cleanup: Annotated[str | None, typer.Option(help="A shell command to run afterwards, whatever the ending.")] = None,
    leak_check: Annotated[str | None, typer.Option(help="browsers, strict or none.")] = None,
    session: Annotated[
        Path | None, typer.Option(exists=True, dir_okay=False, help="Local: the session's JSON file. It is rewritten.")
    ] = None,
    session_url: Annotated[str | None, typer.Option(help="Local: the Supabase project of --session.")] = None,
    redact: Annotated[
        list[str] | None, typer.Option(metavar="NAME", help="Local: redact this variable's value. Repeatable.")
    ] = None,
    reports: Annotated[Path | None, typer.Option(help="The folder for the reports.")] = None,
    logs: Annotated[bool, typer.Option("--logs", help="Also print what the install and the tests print.")] = False,
    output: Output = Format.TABLE,
) -> None:
    """Run a suite, and exit with 0 if it Passed, 1 if it Failed, and 2 otherwise.

    ARGS go to `playwright test`, pytest or the command. Ctrl-C cancels the run.
    """
    import asyncio
    import re

    from testrun.cli import specs
    from testrun.cli.display import Display
    from testrun.cli.output import document

    flags = {
        "shards": int(shards) if shards and shards.isdecimal() else shards,
        "workers": workers,
        "workingDir": working_dir,
        "baseURL": base_url,
        "viewports": viewport,
        "env": list(map(_variable, env or [])),
        "timeout": timeout,
        "maxFailures": max_failures,
        "framework": framework,
        "command": command,
        "install": install,
        "cleanup": cleanup,
        "leakCheck": leak_check,
        "args": ctx.meta["arguments"],
    }
    if not local:
        raise SystemExit("Add --local.")
    if name and not re.fullmatch("[a-z0-9]([-a-z0-9.]{0,61}[a-z0-9])?", name):
        raise typer.BadParameter("must be at most 63 of a-z, 0-9, - and .", param_hint="--name")
    folder, display = (folder or Path()).resolve(), Display(stderr=output is not Format.TABLE)
    try:
        wanted = specs.read(file) if file else specs.Wanted()
        spec = specs.checked(specs.with_local_session(specs.overridden(wanted.spec, flags), session, session_url))
        from testrun.cli import local as here

        name = name or specs.name_from(str(wanted.metadata.get("name") or folder.name))
        options = here.Options(folder, name, session, reports, redact or [], logs)
        status, stored = asyncio.run(here.run(spec, options, display))
    except specs.SpecError as error:
        raise SystemExit(str(error)) from None
    display.verdict(status)
    display.say(f"Reports: {stored}")
    if output is not Format.TABLE:
        document(here.report(status, stored), output)
    exits.by_phase(status.phase)
