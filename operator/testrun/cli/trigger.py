"""`testrun trigger`: a project's run for a commit of one's choice."""

import re
import uuid

from testrun.adapters.github import reads
from testrun.adapters.github.access import repository_of
from testrun.adapters.github.client import GitHub
from testrun.adapters.kube import Kube
from testrun.api.resources import TestProject, TestRun
from testrun.api.spec import Trigger
from testrun.core import requests


async def trigger(kube: Kube, namespace: str, name: str, ref: str | None) -> None:
    project = await kube.get(TestProject, namespace, name)
    if project is None:
        raise SystemExit(f"There is no TestProject {name} in namespace {namespace}.")
    if project.spec.suspend:
        raise SystemExit(f"TestProject {name} is suspended.")
    if ref and re.fullmatch("[0-9a-fA-F]{40}", ref):  # so the caller need not be able to read the project's Secret
        wanted = Trigger(event="manual", commit=ref.lower())
    else:
        async with GitHub.connect() as github:
            commit = await reads.commit_of(await repository_of(kube, github, project), ref)
        wanted = Trigger(event="manual", commit=commit, ref=ref)
    run = requests.run_name(project, wanted, uuid.uuid4())
    await kube.create(TestRun, requests.manifest(project, wanted, run))
    print(f"testrun.testrun.dev/{run}")
