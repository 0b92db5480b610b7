"""The command line. Each command imports what it needs when it runs, which keeps `--help` quick."""

import os
import sys
from pathlib import Path
from typing import Annotated

import typer

from testrun.cli import commands, exits, run, suggestions
from testrun.cli.exits import CommandError
from testrun.cli.options import Browser, Group, KubeConfig, KubeContext, ListingGroup, Name, Namespace


def _group(help_text: str, kind: type[Group] = Group) -> typer.Typer:
    # Typer's own tracebacks can show local variables, and those hold keys.
    return exits.App(
        cls=kind,
        help=help_text,
        no_args_is_help=True,
        rich_markup_mode=None,
        pretty_exceptions_enable=False,
        context_settings={"help_option_names": ["-h", "--help"], "max_content_width": 120},
    )


def _print_version(wanted: bool) -> None:
    if wanted:
        from importlib.metadata import version

        print(version("testrun-operator"))
        raise typer.Exit


app = _group("Run Playwright suites on Kubernetes.")
github = _group("Connect a GitHub repository.")
deliveries = _group("List GitHub's deliveries, or replay one.", ListingGroup)
app.add_typer(github, name="github")
app.add_typer(deliveries, name="deliveries")

app.command(cls=run.WithArguments)(run.run)
app.command("list")(commands.list_runs)
for command in (
    commands.get,
    commands.logs,
    commands.report,
    commands.artifacts,
    commands.cancel,
    commands.rerun,
    commands.trigger,
    commands.flaky,
    commands.dashboard,
    commands.token,
    commands.doctor,
    suggestions.analyze,
    suggestions.suggest,
):
    app.command()(command)
app.command(cls=run.WithArguments)(suggestions.generate)
deliveries.command("list")(commands.list_deliveries)
deliveries.command()(commands.replay)


@app.callback()
def _root(
    version: Annotated[
        bool, typer.Option("--version", is_eager=True, callback=_print_version, help="Show the version.")
    ] = False,
) -> None:
    pass


@app.command()
def init(
    folder: Annotated[
        Path,
        typer.Argument(metavar="[DIR]", exists=True, file_okay=False, help="In the repository, at or above the suite."),
    ] = Path(),
    file: Annotated[Path, typer.Option("--filename", "-f", help="Where to write it, or - for stdout.")] = Path(
        "testproject.yaml"
    ),
    repository: Annotated[str | None, typer.Option(help="As owner/name. By default, the git remote's.")] = None,
    name: Name = None,
    namespace: Namespace = None,
) -> None:
    """Write a TestProject for a repository."""
    from testrun.cli import init

    init.write(init.project(folder.resolve(), name, namespace, repository), file)


@github.command()
def setup(
    repository: Annotated[str, typer.Argument(help="The repository, as owner/name.")],
    url: Annotated[str, typer.Option(help="Where GitHub reaches the webhook, such as https://testrun.example.com.")],
    name: Annotated[str | None, typer.Option(help="The TestProject's name. By default, the repository's.")] = None,
    api_url: Annotated[
        str, typer.Option(help="For Enterprise Server, https://HOST/api/v3.")
    ] = "https://api.github.com",
    personal: Annotated[bool, typer.Option("--personal", help="The owner is you, not an organization.")] = False,
    browser: Browser = True,
    namespace: Namespace = None,
    context: KubeContext = None,
    kubeconfig: KubeConfig = None,
) -> None:
    """Create a GitHub App with the least permissions, and its Secret and TestProject."""
    import re

    from testrun.adapters.github.client import GitHubError
    from testrun.api.project import GitHubSettings
    from testrun.cli import running, specs
    from testrun.cli.setup import set_up

    if not re.match("https?://", url):
        raise typer.BadParameter("must start with https:// or http://", param_hint="--url")
    project = name or specs.name_from(repository.rpartition("/")[2])
    wanted = {"repository": repository, "apiURL": api_url, "secretRef": {"name": f"{project}-github"}}
    try:
        running.on_cluster(
            running.Target(namespace, context),
            lambda kube, where: set_up(
                kube, where, project, GitHubSettings.model_validate(wanted), url, personal=personal, browser=browser
            ),
        )
    except GitHubError as error:
        raise CommandError(str(error)) from None


@app.command()
def operator() -> None:
    """Start the operator, which turns TestRuns into Jobs and reports on them."""
    from testrun.cli import inpod
    from testrun.controller import main

    inpod.start(main.run)


@app.command()
def webhook() -> None:
    """Start the sidecar, which turns GitHub's deliveries into TestRuns."""
    from testrun.cli import inpod
    from testrun.webhook import main

    inpod.start(main.run)


@app.command()
def backup() -> None:
    """Write the history and the artifacts to stdout, as a tar. Run it in the operator's pod."""
    from testrun.adapters import backup
    from testrun.cli import inpod

    inpod.start(backup.to_stdout)


@app.command()
def restore() -> None:
    """Add a backup from stdin to this install. Run it in the operator's pod."""
    from testrun.adapters import backup
    from testrun.cli import inpod

    try:
        inpod.start(backup.from_stdin)
    except backup.BackupError as error:
        raise CommandError(str(error)) from None


def complete() -> None:
    """`kubectl_complete-testrun`, through which kubectl completes a plugin's words."""
    import contextlib
    import shlex

    words = ["testrun", *sys.argv[1:]]
    os.environ |= {
        "_TESTRUN_COMPLETE": "complete_bash",
        "COMP_WORDS": shlex.join(words),
        "COMP_CWORD": str(len(words) - 1),
    }
    with contextlib.suppress(SystemExit):
        app(prog_name="testrun")
    print(":0")
