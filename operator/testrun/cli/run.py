"""The options of `testrun run`."""

from pathlib import Path
from typing import Annotated, Any

import typer
from typer.core import TyperCommand

from testrun.cli import exits
from testrun.cli.exits import CommandError
from testrun.cli.options import Detach, Format, KubeConfig, KubeContext, Name, Namespace, Output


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
        typer.Argument(metavar="[DIR]", exists=True, file_okay=False, help="The source. With no other, this folder."),
    ] = None,
    file: Annotated[
        Path | None, typer.Option("--filename", "-f", help="A TestRun file, or - for stdin. Options override it.")
    ] = None,
    local: Annotated[bool, typer.Option("--local", help="Run on this computer, with no cluster.")] = False,
    git: Annotated[str | None, typer.Option(metavar="URL", help="Clone this repository, in place of DIR.")] = None,
    revision: Annotated[str | None, typer.Option(help="The branch, tag or SHA to clone.")] = None,
    project: Annotated[
        str | None, typer.Option(help="Begin from this TestProject's template, and with no DIR its repository.")
    ] = None,
    name: Name = None,
    image: Annotated[str | None, typer.Option(help="The image. By default, the official one for the suite.")] = None,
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
    detach: Detach = False,
    output: Output = Format.TABLE,
    namespace: Namespace = None,
    context: KubeContext = None,
    kubeconfig: KubeConfig = None,
) -> None:
    """Run a suite on the cluster, or on this computer.

    It exits with 0 if the run Passed, 1 if it Failed, and 2 otherwise.
    ARGS go to `playwright test`, pytest or the command. Ctrl-C cancels the run.
    """
    import asyncio

    from testrun.cli import specfiles, specs
    from testrun.cli.display import Display
    from testrun.cli.output import document

    flags = {
        "shards": int(shards) if shards and shards.isdecimal() else shards,
        "image": image,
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
    only_there = {"--git": git, "--revision": revision, "--project": project, "--detach": detach}
    only_here = {"--session": session, "--session-url": session_url, "--redact": redact}
    for option in (option for option, value in (only_there if local else only_here).items() if value):
        hint = " Playwright's own goes after `--`." if option == "--project" else ""
        raise CommandError(f"{option} {'cannot go with' if local else 'needs'} --local.{hint}")
    if folder and (git or revision):
        raise CommandError("Give DIR or a git source, not both.")
    if detach and (reports or logs):
        raise CommandError("--reports and --logs wait for the run, so they cannot go with --detach.")
    if local or not (folder or file or git or revision or project):
        folder = folder or Path()
    folder, display = folder and folder.resolve(), Display(stderr=detach or output is not Format.TABLE)
    wanted = specfiles.read(file) if file else specfiles.Wanted()

    if local and folder:
        spec = specs.checked(specs.with_local_session(specs.overridden(wanted.spec, flags), session, session_url))
        from testrun.cli import local as here

        name = name or specs.name_from(str(wanted.metadata.get("name") or folder.name))
        report = asyncio.run(here.run(spec, here.Options(folder, name, session, reports, redact or [], logs), display))
        if output is not Format.TABLE:
            document(report, output)
        exits.by_phase(report["phase"])
        return

    from testrun.cli import folders, following, running, submitting

    source = {key: value for key, value in {"url": git, "revision": revision}.items() if value} or None
    request = submitting.Request(wanted, flags, name, folder, source, project)
    manner = following.Manner(display, output, detach, logs, reports and folders.for_reports(reports, ""))

    async def start(cluster: running.Cluster) -> str | None:
        manifest = await submitting.manifest(cluster, request, display)
        return await following.start(cluster, lambda: submitting.create(cluster, manifest), manner)

    named = wanted.metadata.get("namespace")
    if phase := running.with_api(running.Target(namespace or (named and str(named)), context), start):
        exits.by_phase(phase)
