"""Names of what a run owns. They depend on the run alone, so a repeated step finds what it made before."""

import hashlib
import re

from testrun.api.resources import TestRun
from testrun.api.spec import Source

UPLOADS = "_uploads"  # a folder of the store; no namespace can have its name


def hashed(prefix: str, *identity: object, length: int = 50) -> str:
    digest = hashlib.sha256(repr(identity).encode()).hexdigest()[:10]
    return f"{prefix[: length - 11].replace('.', '-').rstrip('-')}-{digest}"


def job(run: TestRun, part: str | int | None = None) -> str:
    """Also the name of the Job's Secret. `part` is a role, or the shard that replaces a lost one.

    It leaves room for Kubernetes to add an index and a suffix.
    """
    name = hashed(run.metadata.name, run.metadata.uid)
    return name if part is None else f"{name}-{part}" if isinstance(part, str) else f"{name}-s{part}"


def scope(run: TestRun) -> str:
    """Runs of one scope share their history and their cache: those of a project, else those of a source."""
    spec, source = run.spec, run.spec.source or Source()
    if source.upload:
        folder = source.upload.folder or source.upload.id
        return f"{run.metadata.namespace}/{hashed('upload', folder, spec.working_dir)}"
    if spec.project:
        return project_scope(run.metadata.namespace, spec.project)
    origin = source.git.url if source.git else source.config_map.name if source.config_map else None
    image = None if origin else re.sub(r"(:[^/]*)?(@.*)?$", "", spec.image or "", count=1)
    return f"{run.metadata.namespace}/{hashed('source', origin, image, spec.working_dir)}"


def project_scope(namespace: str, project: str) -> str:
    return f"{namespace}/project-{project}"


def branch(ref: str | None) -> str | None:
    """A ref as people write it."""
    return ref and re.sub(r"^refs/(?:heads/|tags/|(pull/\d+)/head$)", r"\1", ref)


def selection(run: TestRun) -> str:
    """Runs of one scope and selection have the same tests, but for changes to the source."""
    return hashed("tests", run.spec.model_dump(include={"working_dir", "args", "viewports", "command", "workers"}))


def upload(namespace: str, digest: str) -> str:
    return f"{UPLOADS}/{namespace}/{digest}"


def artifacts(run: TestRun) -> str:
    return f"{run.metadata.namespace}/{run.metadata.name}/{run.metadata.uid}"
