"""Options that several commands have."""

import os
from enum import StrEnum
from pathlib import Path
from typing import Annotated, Any

import typer
from typer.core import TyperGroup

_WITH_VALUE = ("-n", "--namespace", "--context", "--kubeconfig", "-o", "--output")
_WITHOUT = ("-A", "--all-namespaces")


class Format(StrEnum):
    TABLE = "table"
    JSON = "json"
    YAML = "yaml"


class Group(TyperGroup):
    """As with kubectl, `-n shop list` is `list -n shop`."""

    def parse_args(self, ctx: Any, args: list[str]) -> list[str]:
        cut = args.index("--") if "--" in args else len(args)
        args = [word[:2] + word[3:] if word.startswith(("-n=", "-o=")) else word for word in args[:cut]] + args[cut:]
        at = 0
        while at < len(args):
            word = args[at]
            if not (word in _WITHOUT or word[:2] in _WITH_VALUE or word.partition("=")[0] in _WITH_VALUE):
                break
            at += 2 if word in _WITH_VALUE else 1
        return super().parse_args(ctx, self.in_order(args[:at], args[at:]))

    def in_order(self, shared: list[str], rest: list[str]) -> list[str]:
        return [*rest[:1], *shared, *rest[1:]]


class ListingGroup(Group):
    """With no command, it lists."""

    def in_order(self, shared: list[str], rest: list[str]) -> list[str]:
        bare = not rest or (rest[0].startswith("-") and rest[0] not in ("-h", "--help"))
        return super().in_order(shared, ["list", *rest] if bare else rest)


def _use_kubeconfig(file: Path | None) -> Path | None:
    if file:
        os.environ["KUBECONFIG"] = str(file)
    return file


def _name(text: str | None) -> str | None:
    import re

    if text is not None and not re.fullmatch("[a-z0-9]([-a-z0-9.]{0,61}[a-z0-9])?", text):
        raise typer.BadParameter("must be at most 63 of a-z, 0-9, - and .")
    return text


def _run(text: str | None) -> str | None:
    """Also as kubectl prints it, after its kind."""
    return _name(text and text.rpartition("/")[2])


def _run_names(ctx: typer.Context) -> list[str]:
    from testrun.cli import running

    return running.run_names(running.Target(ctx.params.get("namespace"), ctx.params.get("context")))


Namespace = Annotated[str | None, typer.Option("--namespace", "-n", callback=_name, help="By default, the context's.")]
AllNamespaces = Annotated[bool, typer.Option("--all-namespaces", "-A", help="In all namespaces that you may see.")]
KubeContext = Annotated[str | None, typer.Option("--context", help="The kubeconfig context to use.")]
KubeConfig = Annotated[
    Path | None, typer.Option(exists=True, dir_okay=False, callback=_use_kubeconfig, help="The kubeconfig to use.")
]
Output = Annotated[Format, typer.Option("--output", "-o", help="With json or yaml, stdout holds nothing else.")]
Name = Annotated[str | None, typer.Option(callback=_name, help="Its name.")]
Project = Annotated[str | None, typer.Option(callback=_name, help="Only those of this TestProject.")]
Limit = Annotated[int, typer.Option(min=1, help="The most to show.")]
Run = Annotated[str, typer.Argument(callback=_run, autocompletion=_run_names, help="The run's name.")]
RunOrNewest = Annotated[
    str | None,
    typer.Argument(callback=_run, autocompletion=_run_names, help="Its name or uid. By default, the newest."),
]
Detach = Annotated[bool, typer.Option("--detach", "-d", help="Print the new run's name, and do not wait for it.")]
Browser = Annotated[bool, typer.Option(help="Open the page in a browser.")]
Port = Annotated[int, typer.Option(min=0, max=65535, help="The port on this computer; 0 is any free one.")]
