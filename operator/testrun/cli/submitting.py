"""`testrun run` on a cluster: from a working copy, a file or a URL to a TestRun."""

import getpass
import socket
import tempfile
from dataclasses import dataclass
from pathlib import Path

from testrun.adapters.kube import KubeError
from testrun.api.base import API_VERSION, Json
from testrun.api.exchange import Started
from testrun.api.resources import TestProject, TestRun
from testrun.cli import packing, specfiles, specs
from testrun.cli.display import Display
from testrun.cli.exits import CommandError
from testrun.cli.output import size
from testrun.cli.running import Cluster
from testrun.core import names
from testrun.core.text import count, some


@dataclass(frozen=True)
class Request:
    wanted: specfiles.Wanted
    flags: Json
    name: str | None
    folder: Path | None  # to upload
    git: Json | None
    project: str | None


async def manifest(cluster: Cluster, request: Request, display: Display) -> Json:
    spec = request.wanted.spec
    if request.project:
        spec = specs.from_template(await _template(cluster, request.project), spec) | {"project": request.project}
    spec = specs.overridden(spec, request.flags)
    source = specs.checked(spec).source
    if request.folder:
        spec = {key: value for key, value in spec.items() if key not in ("source", "trigger")}
    elif request.git is not None or (request.project and not source):
        known = source.git.to_json() if source and source.git else {}
        # A credential is for the URL that it came with.
        same = not request.git or request.git.get("url") in (None, known.get("url"))
        spec = spec | {"source": {"git": (known if same else {}) | (request.git or {})}}
    inner = specs.checked(spec).working_dir
    if others := request.wanted.others:
        display.say(f"Only the run is created. Apply the file's {', '.join(sorted(set(others)))} yourself.", "yellow")

    given = request.wanted.metadata
    origin = request.project or (request.folder.name if request.folder else "run")
    prefix = specs.name_from(str(given.get("name") or given.get("generateName") or origin))
    metadata = {key: given[key] for key in ("labels", "annotations") if key in given} | {"namespace": cluster.namespace}
    metadata |= {"name": request.name} if request.name else {"generateName": f"{prefix}-"}
    body = {"apiVersion": API_VERSION, "kind": "TestRun", "metadata": metadata, "spec": spec}
    if request.folder:
        if not (request.folder / (inner or "")).is_dir():
            raise CommandError(
                f"{request.folder} has no folder {inner}, which is the run's workingDir. Name its parent."
            )
        await create(cluster, body, dry_run=True)  # a mistake should not cost an upload
        body["spec"] = spec | {"source": {"upload": await _upload(cluster, request.folder, display)}}
    return body


async def _template(cluster: Cluster, name: str) -> Json:
    if not (project := await cluster.kube.get_json(TestProject, cluster.namespace, name)):
        advice = f"For a project of Playwright's, write `-- --project={name}`"
        raise CommandError(f"There is no TestProject {name} in namespace {cluster.namespace}. {advice}.")
    template: Json = project["spec"].get("template", {})
    return template


async def _upload(cluster: Cluster, folder: Path, display: Display) -> Json:
    with tempfile.TemporaryDirectory(prefix="testrun-") as scratch:
        archive = Path(scratch, "upload.tar.gz")
        packed = packing.pack(folder, archive)
        for what, left in (("environment files", packed.env_files), ("links that lead outside", packed.outside_links)):
            if left:
                display.say(f"Leaving out {what}: {some(left, len(left))}.", "yellow")
        display.say(f"Uploading {count(packed.files, 'file')} ({size(archive.stat().st_size)}).")
        uploaded = await cluster.api.upload(cluster.namespace, archive)
    return {"id": uploaded.id, "folder": names.hashed("copy", getpass.getuser(), socket.gethostname(), str(folder))}


async def create(cluster: Cluster, body: Json, *, dry_run: bool = False) -> Started:
    try:
        run = await cluster.kube.create(TestRun, body, dry_run=dry_run)
    except KubeError as error:
        if error.status == 404 and "namespaces" not in str(error):
            raise KubeError(0, "This cluster has no TestRun resource.") from None
        raise
    if run is None:
        raise CommandError(f"A TestRun of that name exists already in {cluster.namespace}. Choose another --name.")
    return Started(namespace=run.metadata.namespace, name=run.metadata.name, uid=run.metadata.uid)
