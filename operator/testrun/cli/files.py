"""A run's logs and artifacts, from the operator."""

import asyncio
import re
from collections.abc import Callable
from pathlib import Path

from testrun.api.exchange import Artifact
from testrun.api.views import RunDetail
from testrun.cli import folders, output
from testrun.cli.exits import CommandError
from testrun.cli.options import Format
from testrun.cli.running import Cluster

_STAMP = re.compile(r"^\d{4}-\d\d-\d\dT\S+ ")
_AT_ONCE = 8


async def logs(
    cluster: Cluster,
    run: str | None,
    write: Callable[[str], None],
    *,
    follow: bool,
    shard: int | None = None,
    timestamps: bool = False,
) -> None:
    detail = await _kept(cluster, run)
    pod = next((each.pod for each in detail.shards if each.index == shard), None)
    if shard is not None and pod is None:
        raise CommandError(f"No pod of {detail.name} has reported as shard {shard}. Leave out --shard to see all logs.")
    several = shard is None and detail.resource.spec.shards != 1
    async for piece in cluster.api.log(cluster.namespace, detail.uid, follow=follow):
        if pod and not piece.name.startswith(f"{pod}/"):
            continue
        # A pod's name is its Job's, which ends in a hash, and then what tells it from the others.
        prefix = f"[{re.sub(r'^.*-[0-9a-f]{10}-', '', piece.name)}] " if several else ""
        lines = piece.text.removesuffix("\n").split("\n")
        write("\n".join(prefix + (line if timestamps else _STAMP.sub("", line)) for line in lines))


async def _kept(cluster: Cluster, name: str | None) -> RunDetail:
    run = await cluster.run(name)
    if run.expired:
        raise CommandError(f"Retention has removed the logs and reports of {run.name}. `testrun get` has its results.")
    return run


async def stored(cluster: Cluster, run: str | None) -> RunDetail:
    detail = await _kept(cluster, run)
    if not detail.stored:
        raise CommandError(f"{detail.name} has no reports yet. Wait for them with `testrun get --watch {detail.name}`.")
    return detail


async def _all(cluster: Cluster, run: RunDetail) -> list[Artifact]:
    return [each async for each in cluster.api.all(cluster.api.artifacts, run.namespace, run.uid)]


async def artifacts(cluster: Cluster, run: str | None, folder: Path | None, *, only_list: bool, form: Format) -> None:
    detail = await stored(cluster, run)
    if only_list:
        columns: dict[str, Callable[[Artifact], object]] = {
            "PATH": lambda a: a.path,
            "SIZE": lambda a: output.size(a.size),
        }
        output.listing(await _all(cluster, detail), columns, form, "The run has no files.")
    elif form is Format.TABLE:
        print(await download(cluster, detail, folder))
    else:
        output.document({"artifacts": str(await download(cluster, detail, folder))}, form)


async def download(cluster: Cluster, run: RunDetail, chosen: Path | None) -> Path:
    found, turns = await _all(cluster, run), asyncio.Semaphore(_AT_ONCE)
    folder = folders.for_reports(chosen, f"{run.name}-{run.uid[:8]}")

    async def fetch(path: str) -> None:
        file = folders.place(folder, path)
        async with turns:
            file.parent.mkdir(parents=True, exist_ok=True)
            with file.open("wb") as target:
                async for chunk in cluster.api.artifact(run.namespace, run.uid, path):
                    target.write(chunk)

    try:
        await asyncio.gather(*(fetch(each.path) for each in found))
    except OSError as error:
        raise CommandError(f"The reports cannot go to {folder}: {error.strerror}.") from None
    finally:
        folders.claim(folder)
    return folder
