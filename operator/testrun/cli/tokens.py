"""`testrun token`."""

import sys

import typer
from pydantic import TypeAdapter, ValidationError

from testrun.adapters import signin
from testrun.api.base import Duration, duration
from testrun.cli import running
from testrun.cli.options import Format
from testrun.cli.output import document


def own(target: running.Target, output: Format) -> None:
    value = running.on_cluster(target, lambda kube, _: signin.own_token(kube))
    if output is Format.TABLE:
        print(value)
    else:
        document({"token": value}, output)


def issue(target: running.Target, lifetime: str, account: str | None, output: Format) -> None:
    try:
        span = duration(TypeAdapter(Duration).validate_python(lifetime))
    except ValidationError:
        raise typer.BadParameter("must be a duration such as 30m or 24h", param_hint="--duration") from None
    issued = running.on_cluster(target, lambda kube, namespace: signin.issue(kube, namespace, span, account))
    expiry = issued.expires_at.isoformat(timespec="seconds")
    if output is Format.TABLE:
        print(f"It has the rights of {issued.account}, until {expiry}.", file=sys.stderr)
        print(issued.value)
    else:
        document({"token": issued.value, "expirationTime": expiry, "account": issued.account}, output)
