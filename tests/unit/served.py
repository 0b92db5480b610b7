"""The API and the reports' origin on a real database and store, behind a stand-in for Kubernetes' API server."""

import json
import uuid
from contextlib import AsyncExitStack, asynccontextmanager, closing
from datetime import UTC, datetime, timedelta
from types import SimpleNamespace

import aiohttp
from aiohttp import web
from aiohttp.test_utils import TestClient, TestServer
from kubernetes.aio import client
from yarl import URL

from testrun.adapters.access import Access
from testrun.adapters.api import Api
from testrun.adapters.artifacts import Artifacts
from testrun.adapters.database import runs
from testrun.adapters.database.engine import Database
from testrun.adapters.kube import Kube
from testrun.adapters.transport import Transport
from testrun.api.resources import TestProject, TestRun
from testrun.core import names
from testrun.server import app, reports
from testrun.server.backend import Backend
from testrun.server.gate import Gate
from tests.unit.builders import SETTINGS

READ, EDIT = {"get", "list"}, {"get", "list", "create", "patch"}
SHARED = "system:serviceaccount:ops:testrun-user"
STORED = {"type": "ArtifactsStored", "status": "True", "reason": "Stored", "lastTransitionTime": "2030-01-01T00:00:00Z"}


class Kubernetes:
    """Each user's token is their name. `rights` has their verbs by namespace, where "" is all of them."""

    def __init__(self):
        self.rights = {"admin": {"": EDIT}, "ann": {"shop": EDIT}, "bob": {"blog": EDIT}, "viewer": {"shop": READ}}
        self.issued, self.objects, self.services = {}, {}, {}
        self.denied, self.reviewed = set(), []  # resources, whatever the rights; tokens

    def add(self, plural, namespace, name, **body):
        now = datetime.now(UTC).isoformat()
        meta = {"name": name, "namespace": namespace, "uid": str(uuid.uuid4()), "creationTimestamp": now}
        self.objects[plural, namespace, name] = body = body | {"metadata": body.get("metadata", {}) | meta}
        return body

    def application(self):
        server, objects = web.Application(), "/{api:apis/testrun.dev/v1alpha1|api/v1}/namespaces/{namespace}/{plural}"
        server.router.add_route("*", "/api/v1/namespaces/ops/services/{service}:http/proxy/{path:.*}", self._proxy)
        server.router.add_post("/api/v1/namespaces/ops/serviceaccounts/testrun-user/token", self._issue)
        server.router.add_post("/apis/{group}/v1/{kind:[a-z]+reviews}", self._review)
        server.router.add_route("*", objects, self._collection)
        server.router.add_route("*", objects + "/{name}", self._object)
        return server

    async def _review(self, request):
        spec, kind = (await request.json())["spec"], request.match_info["kind"]
        if kind == "tokenreviews":
            token, audiences = spec["token"], spec["audiences"]
            self.reviewed.append(token)
            is_valid = self.issued.get(token) == audiences if audiences else token in self.rights
            user = {"username": SHARED if token in self.issued else token}
            status = {"authenticated": True, "user": user, "audiences": audiences} if is_valid else {}
        elif kind == "subjectaccessreviews":
            asked, rights = spec["resourceAttributes"], (self.rights | {SHARED: {"": EDIT}})[spec["user"]]
            status = {"allowed": any(asked["verb"] in rights.get(each, ()) for each in ("", asked["namespace"]))}
            status["allowed"] &= asked["resource"] not in self.denied
        else:
            status = {"nonResourceRules": [{"nonResourceURLs": ["/healthz", "/testrun.dev/operators/ops/testrun"]}]}
        return web.json_response({"status": status})

    async def _issue(self, request):
        spec, token = (await request.json())["spec"], str(uuid.uuid4())
        self.issued[token] = spec["audiences"]
        expires = datetime.now(UTC) + timedelta(seconds=spec["expirationSeconds"])
        return web.json_response({"status": {"token": token, "expirationTimestamp": expires.isoformat()}})

    async def _collection(self, request):
        plural, namespace = request.match_info["plural"], request.match_info["namespace"]
        if request.method == "POST":
            body = await request.json()
            return web.json_response(self.add(plural, namespace, body["metadata"]["name"], **body))
        items = [body for key, body in self.objects.items() if key[:2] == (plural, namespace)]
        return web.json_response({"items": items, "metadata": {}})

    async def _object(self, request):
        found = self.objects.get(tuple(request.match_info[each] for each in ("plural", "namespace", "name")))
        for key, change in (json.loads(await request.read()) if request.method == "PATCH" else {}).items():
            found[key] |= change
        return web.json_response(found or {"message": "not found"}, status=200 if found else 404)

    async def _proxy(self, request):
        """As the real one does, it drops Authorization and says where it was asked."""
        path = request.raw_path.partition("/proxy")[2]
        url = URL(str(self.services[request.match_info["service"]].make_url("")) + path, encoded=True)
        headers = {name: value for name, value in request.headers.items() if name != "Authorization"}
        options = {"headers": headers | {"X-Forwarded-Uri": request.path}, "allow_redirects": False}
        async with (
            aiohttp.ClientSession() as session,
            session.request(request.method, url, data=await request.read(), **options) as answer,
        ):
            assert answer.content_type != "text/html", "the real one would rewrite it"
            assert "Location" not in answer.headers, "the real one would rewrite it"
            response = web.StreamResponse(status=answer.status, headers=answer.headers)
            await response.prepare(request)
            async for chunk in answer.content.iter_any():
                await response.write(chunk)
            return response


class Direct(Transport):
    """As a script reaches the API: at its own address, with one token."""

    def __init__(self, session, url, token):
        self._session, self._url, self._token = session, url, token

    async def _prepare(self, *, files):
        return self._url, {"headers": {"Authorization": f"Bearer {self._token}"}}

    async def _renew(self, refused, attempt):
        return False


@asynccontextmanager
async def serve(folder, github=None, **settings):
    settings = SETTINGS.model_copy(update={"data_dir": folder} | settings)
    async with AsyncExitStack() as stack:
        enter, kubernetes = stack.enter_async_context, Kubernetes()
        server = await enter(TestServer(kubernetes.application()))

        async def kube_with(token=None):
            configuration = client.Configuration(str(server.make_url("")))
            configuration.api_key = {"BearerToken": f"Bearer {token}"} if token else {}
            return Kube(await enter(client.ApiClient(configuration)))

        async def projects():
            bodies = [body for key, body in kubernetes.objects.items() if key[0] == "testprojects"]
            return list(map(TestProject.model_validate, bodies))

        kube, store = await kube_with(), Artifacts(settings.artifacts)
        database = stack.enter_context(closing(Database(settings.database)))
        gate = Gate(Backend(settings, kube, github, database, store, Access(kube, cache_seconds=0.2), b"key", projects))
        http = await enter(TestClient(TestServer(app.application(gate))))
        other = await enter(TestClient(TestServer(reports.application(gate))))
        kubernetes.services = {"testrun-api": http.server, "testrun-reports": other.server}

        async def add_run(name="run", namespace="shop", *, files=(), status=None, live=True, **spec):
            """It has ended and is stored, unless `status` says otherwise."""
            status = status or {"phase": "Failed", "conditions": [STORED]}
            run = TestRun.model_validate(kubernetes.add("testruns", namespace, name, spec=spec, status=status))
            await database.write(runs.save, run)
            for path in files:
                await store.put(f"{names.artifacts(run)}/{path}", files[path], len(files[path]))
            if run.status.decided("ArtifactsStored"):
                await database.write(runs.mark_stored, run.metadata.uid)
            if not live:
                del kubernetes.objects["testruns", namespace, name]
            return run

        def add_project(name="web", namespace="shop", **spec):
            github = {"repository": f"acme/{name}", "secretRef": {"name": "github"}}
            return TestProject.model_validate(
                kubernetes.add("testprojects", namespace, name, spec={"github": github} | spec)
            )

        async def api(user):
            session = await enter(aiohttp.ClientSession(cookie_jar=aiohttp.DummyCookieJar()))
            return Api(Direct(session, str(http.make_url("")), user))

        async def through_kubernetes(token=None):
            return await enter(Api.through(await kube_with(token), "shop"))

        yield SimpleNamespace(
            settings=settings,
            database=database,
            store=store,
            kubernetes=kubernetes,
            http=http,
            reports=other,
            add_run=add_run,
            add_project=add_project,
            api=api,
            kube_with=kube_with,
            through_kubernetes=through_kubernetes,
        )
