"""The options of `testrun analyze`, `suggest` and `generate`."""

import contextlib
from collections.abc import Iterator
from pathlib import Path
from typing import Annotated

import typer

from testrun import suggest as extra
from testrun.cli.exits import CommandError
from testrun.cli.options import Format, KubeConfig, KubeContext, Namespace, Output

Folder = Annotated[Path, typer.Argument(metavar="[DIR]", exists=True, file_okay=False, help="The app and its tests.")]
Base = Annotated[str | None, typer.Option(metavar="REF", help="Find what has changed since this branch or commit.")]
Provider = Annotated[str | None, typer.Option(help="openai, anthropic or offline. By default, the first with a key.")]
Model = Annotated[str | None, typer.Option(help="The provider's model.")]
Limit = Annotated[int, typer.Option(min=1, max=50, help="The most suggestions.")]


@contextlib.contextmanager
def _with_extra() -> Iterator[None]:
    try:
        extra.require_extra()
        yield
    except extra.SuggestError as error:
        from testrun.cli.display import safe

        raise CommandError(safe(str(error))) from None


def analyze(folder: Folder = Path(), base: Base = None, output: Output = Format.TABLE) -> None:
    """Show what a repository holds, its routes, and which of them the tests visit."""
    with _with_extra():
        from testrun.cli import advising

        advising.analyze(folder, base, output)


def suggest(
    folder: Folder = Path(),
    base: Base = None,
    provider: Provider = None,
    model: Model = None,
    limit: Limit = 10,
    output: Output = Format.TABLE,
) -> None:
    """Suggest tests for what a change leaves untested."""
    with _with_extra():
        from testrun.cli import advising

        advising.suggest(advising.Request(folder, base, provider, model, limit, output))


def generate(
    ctx: typer.Context,
    folder: Folder = Path(),
    base: Base = None,
    provider: Provider = None,
    model: Model = None,
    limit: Limit = 10,
    to: Annotated[Path | None, typer.Option(help="The drafts' folder, within DIR. By default, the suite's.")] = None,
    verify: Annotated[bool, typer.Option("--verify", help="Run the drafts on the cluster, and mark each.")] = False,
    local: Annotated[bool, typer.Option("--local", help="Verify on this computer, with your own rights.")] = False,
    output: Output = Format.TABLE,
    namespace: Namespace = None,
    context: KubeContext = None,
    kubeconfig: KubeConfig = None,
) -> None:
    """Write drafts of the suggested tests.

    With --verify, ARGS are options of `testrun run`, and it exits with 1 if a draft fails.
    """
    arguments = ["--local"] * local + ctx.meta["arguments"]
    if arguments and not verify:
        raise CommandError("--local and ARGS need --verify.")
    arguments[:0] = [
        f"--{name}={value}" for name, value in {"namespace": namespace, "context": context}.items() if value
    ]
    with _with_extra():
        from testrun.cli import advising

        advising.generate(
            advising.Request(folder, base, provider, model, limit, output), to, arguments if verify else None
        )
