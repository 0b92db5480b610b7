"""The Kubernetes API. Bodies go as JSON and come back as our own small models, not the client's large ones."""

import asyncio.sslproto
import logging
import os
from collections.abc import AsyncIterator, Mapping, Sequence
from contextlib import asynccontextmanager
from datetime import timedelta
from typing import Any, Self, TypeVar
from urllib.parse import quote

import aiohttp
from kubernetes.aio import client, config
from kubernetes.aio.config.kube_config import KubeConfigMerger
from pydantic import ValidationError
from pydantic_core import from_json

from testrun.api.base import Json, Resource
from testrun.core.text import invalid

log = logging.getLogger(__name__)

R = TypeVar("R", bound=Resource)

PAGE_SIZE = 100  # a pod takes 50 KB as Python objects
_TIMEOUT = aiohttp.ClientTimeout(total=20)
# A log may be quiet for long; after this much silence the caller asks again, in case the connection died.
_LOG_TIMEOUT = aiohttp.ClientTimeout(sock_connect=20, sock_read=300)
_METADATA = "application/json;as=PartialObjectMetadata{};g=meta.k8s.io;v=v1"


class KubeError(Exception):
    """`status` is 0 when the API server gave no answer."""

    def __init__(self, status: int, message: str) -> None:
        super().__init__(message)
        self.status = status


def _path(kind: type[Resource], namespace: str | None, *rest: str) -> str:
    root = f"/apis/{kind.api}" if "/" in kind.api else f"/api/{kind.api}"
    parts = [*(["namespaces", namespace] if namespace else []), kind.plural, *rest]
    return "/".join([root, *(quote(part, safe="") for part in parts)])  # names come from users


def _kubeconfig() -> str:
    return os.environ.get("KUBECONFIG") or "~/.kube/config"


class Kube:
    def __init__(self, api: client.ApiClient, context: str | None = None, logs: client.ApiClient | None = None) -> None:
        self._api, self._context, self._logs = api, context, logs or api
        self.server: str = api.configuration.host

    @classmethod
    @asynccontextmanager
    async def in_cluster(cls) -> AsyncIterator[Self]:
        configuration = client.Configuration()
        config.load_incluster_config(client_configuration=configuration)
        configuration.connection_pool_maxsize = 0  # each followed log holds a connection
        # asyncio would fill a buffer of 256 KB for each of them.
        asyncio.sslproto.SSLProtocol.max_size = 8 * 1024
        # HTTPS_PROXY is there for GitHub.
        configuration.proxy, configuration.client_session_kwargs = None, {"trust_env": False}
        # Logs have connections of their own: one that has carried a large body keeps its buffers.
        async with client.ApiClient(configuration) as api, client.ApiClient(configuration) as logs:
            yield cls(api, logs=logs)

    @classmethod
    @asynccontextmanager
    async def as_kubectl(cls, context: str | None) -> AsyncIterator[tuple[Self, str]]:
        """With the context's namespace."""
        try:
            merged = KubeConfigMerger(_kubeconfig())
            # The client would take the last file's current context, and kubectl takes the first.
            current = (file.get("current-context") for file in merged.config_files.values())
            if not (context := context or next(filter(None, current), None)):
                raise config.ConfigException(f"there is no current context in {_kubeconfig()}; name one with --context")
            api = await config.new_client_from_config(_kubeconfig(), context)
        except config.ConfigException as error:
            raise KubeError(0, f"the kubeconfig cannot be used: {error}") from None
        chosen = merged.config["contexts"].get_with_name(context)["context"]
        async with api:
            yield cls(api, context), chosen.safe_get("namespace") or "default"

    async def renew(self) -> None:
        """Reads the kubeconfig again, which has its plugin issue a new token."""
        if self._context:
            await config.load_kube_config(_kubeconfig(), self._context, self._api.configuration)

    def session(self) -> aiohttp.ClientSession:
        """With `request_options`, for requests that the client cannot make: it neither streams nor stops at a 3xx."""
        connector = aiohttp.TCPConnector(ssl=self._api.rest_client.ssl_context, limit=0)
        return aiohttp.ClientSession(connector=connector, trust_env=True, cookie_jar=aiohttp.DummyCookieJar())

    async def request_options(self) -> Json:
        settings = self._api.configuration
        token = await settings.get_api_key_with_prefix("BearerToken", alias="authorization")
        headers = {"Authorization": token} if token else {}
        return {"headers": headers, "server_hostname": settings.tls_server_name, "proxy": settings.proxy}

    @asynccontextmanager
    async def _open(
        self, method: str, path: str, query: Json, body: object = None, accept: str = "*/*", *, is_log: bool = False
    ) -> AsyncIterator[aiohttp.ClientResponse]:
        api, timeout = (self._logs, _LOG_TIMEOUT) if is_log else (self._api, _TIMEOUT)
        patch_type = "json-patch" if isinstance(body, list) else "merge-patch"
        content_type = f"application/{patch_type}+json" if method == "PATCH" else "application/json"
        _, url, headers, _, _ = await api.param_serialize(
            method,
            path,
            query_params=list(query.items()),
            header_params={"Content-Type": content_type, "Accept": accept},
            auth_settings=["BearerToken"],
        )
        try:
            answer = await api.call_api(method, url, headers, body, _request_timeout=timeout)
            async with answer.response as response:
                if response.status >= 400:
                    is_json = response.content_type == "application/json"
                    message = (await response.json()).get("message", "") if is_json else await response.text()
                    raise KubeError(response.status, message)
                yield response
        except (aiohttp.ClientError, TimeoutError) as error:
            raise KubeError(0, f"the Kubernetes API did not answer: {error!r}") from error

    async def call(self, method: str, path: str, body: object = None, **query: object) -> Any:
        return await self._call(method, path, query, body, "*/*")

    async def _call(self, method: str, path: str, query: Json, body: object, accept: str) -> Any:
        async def attempt() -> Any:
            async with self._open(method, path, query, body, accept) as response:
                return await response.json(loads=from_json)

        try:
            return await attempt()
        except KubeError as error:
            if not (error.status == 401 and self._context):
                raise
        await self.renew()  # a plugin's token can expire while a run is followed
        return await attempt()

    async def get_json(self, kind: type[Resource], namespace: str, name: str) -> Json | None:
        try:
            found: Json = await self.call("GET", _path(kind, namespace, name))
        except KubeError as error:
            if error.status == 404:
                return None
            raise
        return found

    async def get(self, kind: type[R], namespace: str, name: str) -> R | None:
        found = await self.get_json(kind, namespace, name)
        return None if found is None else kind.model_validate(found)

    async def list_json(
        self, kind: type[Resource], namespace: str | None, labels: str = "", *, only_metadata: bool = False
    ) -> AsyncIterator[Json]:
        query: Json = {"labelSelector": labels, "limit": PAGE_SIZE}
        accept = _METADATA.format("List") if only_metadata else "*/*"
        while True:
            page = await self._call("GET", _path(kind, namespace), query, None, accept)
            for item in page["items"] or ():
                yield item
            query["continue"] = page["metadata"].get("continue")
            if not query["continue"]:
                return

    async def find(self, kind: type[R], namespace: str | None, labels: str = "") -> list[R]:
        """One object that cannot be read, in whichever namespace, does not hide the others."""
        found = []
        async for item in self.list_json(kind, namespace, labels):
            try:
                found.append(kind.model_validate(item))
            except ValidationError as error:
                log.warning("Leaving out %s %s: %s", kind.__name__, item["metadata"]["name"], invalid(error))
        return found

    async def readable(self, kind: type[Resource], namespaces: Sequence[str]) -> list[str | None]:
        """The namespaces to list, where None is all of them. One that was deleted has taken our Role with it."""
        allowed: list[str | None] = []
        for namespace in namespaces:
            try:
                await self.call("GET", _path(kind, namespace), limit=1)
                allowed.append(namespace)
            except KubeError as error:
                if error.status != 403:
                    raise
                log.error("Leaving out namespace %s; run `helm upgrade` once it exists: %s", namespace, error)
        return allowed if namespaces else [None]

    async def create(
        self, kind: type[R], body: Json, *, dry_run: bool = False, only_metadata: bool = False
    ) -> R | None:
        """None if an object of that name exists already."""
        path = _path(kind, body["metadata"]["namespace"])
        # Otherwise a misspelt field of a user's podTemplate would be dropped in silence.
        query = {"fieldValidation": "Strict"} | ({"dryRun": "All"} if dry_run else {})
        accept = _METADATA.format("") if only_metadata else "*/*"
        try:
            return kind.model_validate(await self._call("POST", path, query, body, accept))
        except KubeError as error:
            if error.status == 409:
                return None
            raise

    async def patch_named(
        self, kind: type[Resource], namespace: str, name: str, patch: Json, *, dry_run: bool = False
    ) -> None:
        await self.call("PATCH", _path(kind, namespace, name), patch, **({"dryRun": "All"} if dry_run else {}))

    async def patch(self, resource: Resource, patch: Json) -> None:
        """Does nothing if the object is gone."""
        try:
            await self.patch_named(type(resource), resource.metadata.namespace, resource.metadata.name, patch)
        except KubeError as error:
            if error.status != 404:
                raise

    async def set_status(self, resource: Resource, status: Json, expected: Mapping[str, str] | None = None) -> Json:
        """Fails with 422 if the name has passed to another object, or a JSON pointer of `expected` finds otherwise."""
        meta = resource.metadata
        tests = {"/metadata/uid": meta.uid, **(expected or {})}
        patch: list[Json] = [{"op": "test", "path": path, "value": value} for path, value in tests.items()]
        patch.append({"op": "add", "path": "/status", "value": status})
        patched: Json = await self.call("PATCH", _path(type(resource), meta.namespace, meta.name, "status"), patch)
        return patched

    async def delete(self, kind: type[Resource], namespace: str, name: str, uid: str | None = None) -> None:
        # By default, deleting a Job would orphan its pods.
        options = {"propagationPolicy": "Background", "preconditions": {"uid": uid}}
        try:
            await self.call("DELETE", _path(kind, namespace, name), options)
        except KubeError as error:
            if error.status not in (404, 409):
                raise

    async def review(self, kind: str, spec: Json) -> Json:
        """The status of a TokenReview, or of a review of rights."""
        api = "authentication.k8s.io/v1" if kind == "TokenReview" else "authorization.k8s.io/v1"
        answer = await self.call(
            "POST", f"/apis/{api}/{kind.lower()}s", {"apiVersion": api, "kind": kind, "spec": spec}
        )
        status: Json = answer["status"]
        return status

    async def request_token(self, namespace: str, account: str, audience: str, lifetime: timedelta) -> Json | None:
        """None if there is no such account, or we may not act as it."""
        path = f"/api/v1/namespaces/{quote(namespace, safe='')}/serviceaccounts/{quote(account, safe='')}/token"
        spec = {"audiences": [audience], "expirationSeconds": int(lifetime.total_seconds())}
        try:
            status: Json = (await self.call("POST", path, {"spec": spec}))["status"]
        except KubeError as error:
            if error.status in (403, 404):
                return None
            raise
        return status

    async def log(self, pod: Resource, container: str, *, since: str | None, follow: bool) -> AsyncIterator[bytes]:
        """Raw bytes, each line led by its time."""
        path = _path(type(pod), pod.metadata.namespace, pod.metadata.name, "log")
        query = {"container": container, "timestamps": True, "follow": follow} | ({"sinceTime": since} if since else {})
        async with self._open("GET", path, query, is_log=True) as response:
            async for chunk in response.content.iter_any():
                yield chunk
