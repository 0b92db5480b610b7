"""The options of the commands that read or steer runs on a cluster."""

from pathlib import Path
from typing import Annotated

import typer

from testrun.cli import exits
from testrun.cli.options import (
    AllNamespaces,
    Browser,
    Detach,
    Format,
    KubeConfig,
    KubeContext,
    Limit,
    Namespace,
    Output,
    Port,
    Project,
    Run,
    RunOrNewest,
)


def list_runs(
    project: Project = None,
    branch: Annotated[str | None, typer.Option(help="Only those of this branch.")] = None,
    phase: Annotated[str | None, typer.Option(help="Only those in this phase, such as Failed.")] = None,
    limit: Limit = 50,
    all_namespaces: AllNamespaces = False,
    output: Output = Format.TABLE,
    namespace: Namespace = None,
    context: KubeContext = None,
    kubeconfig: KubeConfig = None,
) -> None:
    """List runs, newest first, with those whose TestRun is gone."""
    from testrun.api.status import Phase
    from testrun.cli import lists, running

    phases = {each.lower(): each for each in Phase}
    if phase and phase.lower() not in phases:
        raise typer.BadParameter(f"must be one of {', '.join(Phase)}", param_hint="--phase")
    filters = {"project": project, "branch": branch, "phase": phases.get((phase or "").lower())}
    target = running.Target(namespace, context, all_namespaces)
    running.with_api(target, lambda cluster: lists.runs(cluster, limit, output, **filters))


def get(
    run: RunOrNewest = None,
    watch: Annotated[
        bool, typer.Option("--watch", "-w", help="Follow it to its end. Ctrl-C leaves it running.")
    ] = False,
    output: Output = Format.TABLE,
    namespace: Namespace = None,
    context: KubeContext = None,
    kubeconfig: KubeConfig = None,
) -> None:
    """Show a run and its failures, and exit by its verdict."""
    from testrun.cli import following, running
    from testrun.cli.display import Display

    manner = following.Manner(Display(stderr=output is not Format.TABLE), output)
    target = running.Target(namespace, context)
    exits.by_phase(running.with_api(target, lambda cluster: following.get(cluster, run, manner, watch=watch)))


def logs(
    run: RunOrNewest = None,
    follow: Annotated[bool, typer.Option("--follow", "-f", help="Keep printing until the run is over.")] = False,
    shard: Annotated[int | None, typer.Option(min=0, help="Only this shard's, counted from 0.")] = None,
    timestamps: Annotated[bool, typer.Option("--timestamps", help="Lead each line with its time.")] = False,
    namespace: Namespace = None,
    context: KubeContext = None,
    kubeconfig: KubeConfig = None,
) -> None:
    """Print the logs of a run's pods, also after the pods are gone."""
    from testrun.cli import files, running
    from testrun.cli.display import safe

    def write(text: str) -> None:
        print(safe(text), flush=True)

    running.with_api(
        running.Target(namespace, context),
        lambda cluster: files.logs(cluster, run, write, follow=follow, shard=shard, timestamps=timestamps),
    )


def cancel(run: Run, namespace: Namespace = None, context: KubeContext = None, kubeconfig: KubeConfig = None) -> None:
    """Stop a run. Its cleanup still runs, and its reports are kept."""
    from testrun.cli import following, running

    target = running.Target(namespace, context)
    if refusal := running.on_cluster(target, lambda kube, ns: following.cancel(kube, ns, run, "`testrun cancel`")):
        raise exits.CommandError(refusal)
    print(f"testrun.testrun.dev/{run} cancelled")


def rerun(
    run: Run,
    failed: Annotated[bool, typer.Option("--failed", help="Only what failed or did not finish.")] = False,
    detach: Detach = False,
    output: Output = Format.TABLE,
    namespace: Namespace = None,
    context: KubeContext = None,
    kubeconfig: KubeConfig = None,
) -> None:
    """Repeat a run on the same source, and follow it as `run` does."""
    from testrun.cli import following, running
    from testrun.cli.display import Display

    manner = following.Manner(Display(stderr=output is not Format.TABLE), output, detach)
    phase = running.with_api(
        running.Target(namespace, context),
        lambda cluster: following.start(
            cluster, lambda: cluster.api.rerun(cluster.namespace, run, failed_only=failed), manner
        ),
    )
    if phase:
        exits.by_phase(phase)


def trigger(
    project: Annotated[str, typer.Argument(help="The TestProject.")],
    ref: Annotated[str | None, typer.Option(help="A branch, tag or SHA. By default, the default branch.")] = None,
    watch: Annotated[bool, typer.Option("--watch", "-w", help="Follow it as `run` does.")] = False,
    output: Output = Format.TABLE,
    namespace: Namespace = None,
    context: KubeContext = None,
    kubeconfig: KubeConfig = None,
) -> None:
    """Start a project's run by hand. It reports a check like any other."""
    from testrun.cli import following, running
    from testrun.cli.display import Display

    manner = following.Manner(Display(stderr=output is not Format.TABLE), output, detach=not watch)
    phase = running.with_api(
        running.Target(namespace, context),
        lambda cluster: following.start(cluster, lambda: cluster.api.trigger(cluster.namespace, project, ref), manner),
    )
    if phase:
        exits.by_phase(phase)


def report(
    run: RunOrNewest = None,
    browser: Browser = True,
    port: Port = 0,
    namespace: Namespace = None,
    context: KubeContext = None,
    kubeconfig: KubeConfig = None,
) -> None:
    """Open a run's HTML report, with its traces."""
    from testrun.cli import pages, running

    running.with_api(
        running.Target(namespace, context), lambda cluster: pages.report(cluster, run, port, browser=browser)
    )


def dashboard(
    run: Annotated[str | None, typer.Argument(help="Begin at this run's page.")] = None,
    browser: Browser = True,
    port: Port = 0,
    namespace: Namespace = None,
    context: KubeContext = None,
    kubeconfig: KubeConfig = None,
) -> None:
    """Open the dashboard, signed in."""
    from testrun.cli import pages, running

    target = running.Target(namespace, context)
    running.with_api(target, lambda cluster: pages.dashboard(cluster, run, port, browser=browser))


def artifacts(
    run: RunOrNewest = None,
    folder: Annotated[Path | None, typer.Argument(metavar="[DIR]", help="By default, one in ~/.cache/testrun.")] = None,
    only_list: Annotated[bool, typer.Option("--list", help="List the files, and download nothing.")] = False,
    output: Output = Format.TABLE,
    namespace: Namespace = None,
    context: KubeContext = None,
    kubeconfig: KubeConfig = None,
) -> None:
    """Download a run's reports, traces and logs."""
    from testrun.cli import files, running

    target = running.Target(namespace, context)
    running.with_api(target, lambda cluster: files.artifacts(cluster, run, folder, only_list=only_list, form=output))


def flaky(
    project: Annotated[str | None, typer.Argument(help="The TestProject, if the namespace has several.")] = None,
    limit: Annotated[int, typer.Option(min=1, max=500, help="The most to show.")] = 50,
    output: Output = Format.TABLE,
    namespace: Namespace = None,
    context: KubeContext = None,
    kubeconfig: KubeConfig = None,
) -> None:
    """List flaky tests. They passed on a retry, or both passed and failed on one commit."""
    from testrun.cli import lists, running

    running.with_api(running.Target(namespace, context), lambda cluster: lists.flaky(cluster, project, limit, output))


def list_deliveries(
    project: Project = None,
    limit: Limit = 50,
    all_namespaces: AllNamespaces = False,
    output: Output = Format.TABLE,
    namespace: Namespace = None,
    context: KubeContext = None,
    kubeconfig: KubeConfig = None,
) -> None:
    """Show the newest deliveries, each with its decision and the reason."""
    from testrun.cli import lists, running

    target = running.Target(namespace, context, all_namespaces)
    running.with_api(target, lambda cluster: lists.deliveries(cluster, project, limit, output))


def replay(
    guid: Annotated[str, typer.Argument(help="From `list`.")],
    project: Annotated[str | None, typer.Option(help="The TestProject, if the namespace has several.")] = None,
    output: Output = Format.TABLE,
    namespace: Namespace = None,
    context: KubeContext = None,
    kubeconfig: KubeConfig = None,
) -> None:
    """Decide a delivery again, by the project as it is now."""
    from testrun.cli import lists, running

    running.with_api(running.Target(namespace, context), lambda cluster: lists.replay(cluster, guid, project, output))


def token(
    lifetime: Annotated[str, typer.Option("--duration", help="How long it lasts; 10m at least.")] = "1h",
    account: Annotated[str | None, typer.Option("--service-account", help="Whose rights it has.")] = None,
    own: Annotated[bool, typer.Option("--own", help="Print your kubeconfig's token, with all your rights.")] = False,
    output: Output = Format.TABLE,
    namespace: Namespace = None,
    context: KubeContext = None,
    kubeconfig: KubeConfig = None,
) -> None:
    """Print an expiring token for the HTTP API and the dashboard."""
    from testrun.cli import running, tokens

    target = running.Target(namespace, context)
    if not own:
        tokens.issue(target, lifetime, account, output)
    elif account or lifetime != "1h":
        raise typer.BadParameter("goes with neither --service-account nor --duration", param_hint="--own")
    else:
        tokens.own(target, output)


def doctor(
    output: Output = Format.TABLE,
    namespace: Namespace = None,
    context: KubeContext = None,
    kubeconfig: KubeConfig = None,
) -> None:
    """Say what to fix. It checks the install, RBAC, storage and GitHub credentials."""
    from testrun.cli import doctor, running

    if not doctor.examine(running.Target(namespace, context), output):
        raise typer.Exit(2)
