"""One namespace's objects, by the thousand. kubectl's proxy and httpx would take the CPU that is being measured."""

import asyncio
import os
from contextlib import asynccontextmanager

from pydantic_core import from_json, to_json

from testrun.adapters.kube import Kube
from tests.cluster.harness import setting

METADATA = "application/json;as=PartialObjectMetadata;g=meta.k8s.io;v=v1"
_LISTED = "application/json;as=PartialObjectMetadataList;g=meta.k8s.io;v=v1"
_PAGE = 1000
_AT_ONCE = {"propagationPolicy": "Background", "gracePeriodSeconds": 0}


async def each(work, items, at_once):
    remaining = iter(items)

    async def worker():
        for item in remaining:
            await work(item)

    async with asyncio.TaskGroup() as workers:
        for _ in range(at_once):
            workers.create_task(worker())


class Objects:
    def __init__(self, namespace, server, session, options):
        self.namespace, self.path = namespace.name, namespace.path
        self._server, self._session, self._options = server, session, options

    @classmethod
    @asynccontextmanager
    async def of(cls, namespace):
        os.environ["KUBECONFIG"] = setting("KUBECONFIG")
        async with Kube.as_kubectl(None) as (kube, _), kube.session() as session:
            yield cls(namespace, kube.server, session, await kube.request_options())

    def _request(self, method, path, body, accept, params):
        kind = "application/merge-patch+json" if method == "PATCH" else "application/json"
        headers = self._options["headers"] | {"Content-Type": kind, "Accept": accept, "Accept-Encoding": "identity"}
        data = None if body is None else to_json(body)
        return self._session.request(
            method, self._server + path, data=data, params=params, headers=headers, timeout=None, read_bufsize=2**20
        )

    async def call(self, method, path, body=None, accept="application/json", **params):
        async with self._request(method, path, body, accept, params) as answer:
            assert answer.ok, f"{method} {path}: {await answer.text()}"
            return from_json(await answer.read())

    async def create(self, plural, body):
        """Returns its metadata."""
        return (await self.call("POST", self.path(plural), body, METADATA))["metadata"]

    async def create_run(self, name, spec, **metadata):
        run = {"apiVersion": "testrun.dev/v1alpha1", "kind": "TestRun", "metadata": {"name": name, **metadata}}
        return await self.create("testruns", run | {"spec": spec})

    async def set_status(self, plural, name, status):
        await self.call("PATCH", self.path(plural, name, "status"), {"status": status}, METADATA)

    async def delete(self, plural, name):
        await self.call("DELETE", self.path(plural, name), _AT_ONCE, f"{METADATA},application/json")

    async def watch(self, plural, accept="application/json", **params):
        """Each event's type and object, beginning with what exists."""
        while True:
            async with self._request("GET", self.path(plural), None, accept, params | {"watch": "true"}) as answer:
                assert answer.ok, await answer.text()
                async for line in answer.content:
                    event = from_json(line)
                    assert event["type"] != "ERROR", event
                    params["resourceVersion"] = event["object"]["metadata"]["resourceVersion"]
                    yield event["type"], event["object"]

    async def purge(self, *paths):
        """Dependents first: the garbage collector takes 20 steps a second, and everyone would queue behind these."""

        async def empty(*paths):
            for path in paths:
                while len((await self.call("DELETE", path, _AT_ONCE, _LISTED, limit=_PAGE))["items"] or ()) == _PAGE:
                    pass

        owned = map(self.path, ("pods", "jobs", "secrets", "testruns"))
        await asyncio.gather(empty(*owned, *paths), empty(self.path("events")))
