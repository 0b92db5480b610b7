"""The command line. Each command imports what it needs when it runs, which keeps `--help` quick."""

from typing import Annotated

import typer

from testrun.cli import exits, run, suggestions
from testrun.cli.options import Format, KubeContext, Namespace, Output


def _group(help_text: str) -> typer.Typer:
    # Typer's own tracebacks can show local variables, and those hold keys.
    return exits.App(
        help=help_text,
        no_args_is_help=True,
        add_completion=False,
        rich_markup_mode=None,
        pretty_exceptions_enable=False,
    )


app = _group("Run Playwright suites on Kubernetes.")
github = _group("Connect a GitHub repository.")
deliveries = _group("The log of GitHub's deliveries. Run these in the operator's pod, with `kubectl exec`.")
app.add_typer(github, name="github")
app.add_typer(deliveries, name="deliveries")
app.command(cls=run.WithArguments)(run.run)
app.command()(suggestions.analyze)
app.command()(suggestions.suggest)
app.command(cls=run.WithArguments)(suggestions.generate)


@app.command()
def operator() -> None:
    """Start the operator, which turns TestRuns into Jobs and reports on them."""
    from testrun.cli import running
    from testrun.controller import main

    running.in_pod(main.run)


@app.command()
def webhook() -> None:
    """Start the sidecar, which turns GitHub's deliveries into TestRuns."""
    from testrun.cli import running
    from testrun.webhook import main

    running.in_pod(main.run)


@app.command()
def trigger(
    project: Annotated[str, typer.Argument(help="The TestProject.")],
    ref: Annotated[str | None, typer.Option(help="A branch, tag or SHA. By default, the default branch.")] = None,
    namespace: Namespace = None,
    context: KubeContext = None,
) -> None:
    """Start a project's run by hand. It reports a check like any other."""
    from testrun.cli import running
    from testrun.cli.trigger import trigger

    running.on_cluster(context, namespace, lambda kube, where: trigger(kube, where, project, ref))


@github.command()
def setup(
    repository: Annotated[str, typer.Argument(help="The repository, as owner/name.")],
    url: Annotated[str, typer.Option(help="Where GitHub reaches the webhook, such as https://testrun.example.com.")],
    name: Annotated[str | None, typer.Option(help="The TestProject's name. By default, the repository's.")] = None,
    api_url: Annotated[
        str, typer.Option(help="For Enterprise Server, https://HOST/api/v3.")
    ] = "https://api.github.com",
    personal: Annotated[bool, typer.Option("--personal", help="The owner is you, not an organization.")] = False,
    browser: Annotated[bool, typer.Option(help="Open the page in a browser.")] = True,
    namespace: Namespace = None,
    context: KubeContext = None,
) -> None:
    """Create a GitHub App with the least permissions, and its Secret and TestProject."""
    import re

    from testrun.api.project import GitHubSettings
    from testrun.cli import running
    from testrun.cli.setup import set_up

    if not re.match("https?://", url):
        raise typer.BadParameter("must start with https:// or http://", param_hint="--url")
    project = name or re.sub("[^a-z0-9]+", "-", repository.rpartition("/")[2].lower())[:63].strip("-")
    wanted = {"repository": repository, "apiURL": api_url, "secretRef": {"name": f"{project}-github"}}
    running.on_cluster(
        context,
        namespace,
        lambda kube, where: set_up(
            kube, where, project, GitHubSettings.model_validate(wanted), url, personal=personal, browser=browser
        ),
    )


@deliveries.command("list")
def list_deliveries(
    project: Annotated[str | None, typer.Option(help="Only those of <namespace>.<project>.")] = None,
    limit: Annotated[int, typer.Option(min=1)] = 50,
    output: Output = Format.TABLE,
) -> None:
    """Show the newest deliveries, each with its decision and the reason."""
    from testrun.cli import running
    from testrun.cli.deliveries import show

    running.in_pod(lambda settings: show(settings, project, limit, as_json=output is Format.JSON))


@deliveries.command()
def replay(guid: Annotated[str, typer.Argument(help="From `list`.")], output: Output = Format.TABLE) -> None:
    """Decide a delivery again, by the project as it is now."""
    from testrun.cli import running
    from testrun.cli.deliveries import replay

    running.in_pod(lambda settings: replay(settings, guid, as_json=output is Format.JSON))
