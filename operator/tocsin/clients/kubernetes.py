"""A small Kubernetes client: plain dicts in and out, any kind, one error type.

The `kubernetes` library finds the cluster and the credentials. Its typed APIs cost 30 MiB and 2 s to import, and know
no custom kind, so the requests are made here.
"""

import asyncio
import os
import re
from collections.abc import AsyncGenerator, AsyncIterator, Callable, Mapping
from contextlib import asynccontextmanager, suppress
from dataclasses import dataclass
from importlib import import_module
from pathlib import Path
from typing import Any, Self
from urllib.parse import quote
from urllib.request import getproxies_environment

import aiohttp
import msgspec
from yarl import URL

from tocsin.core.errors import TocsinError, describe
from tocsin.core.event import Json
from tocsin.net.client import USER_AGENT, retry_after
from tocsin.net.transports.proxied import cause_of
from tocsin.net.urls import origin_of, proxy_for

Object = dict[str, Any]

MERGE_PATCH = "application/merge-patch+json"
APPLY_PATCH = "application/apply-patch+yaml"

_REQUEST_SECONDS = 30
_PAGE_SIZE = 250
# Half of aiohttp's longest line: one event of a watch, whose object may reach 3 MiB.
_READ_BUFFER = 4 << 20
_WARNING = re.compile(r'299 \S+ "((?:[^"\\]|\\.)*)"')


class KubernetesError(TocsinError):
    """`status` is the HTTP status, or 0 if there was no answer; `reason` is the API's word, such as AlreadyExists."""

    def __init__(
        self, message: str, status: int = 0, reason: str = "", retry_after: float = 0, reply: str = ""
    ) -> None:
        super().__init__(message)
        self.status, self.reason, self.retry_after, self.reply = status, reason, retry_after, reply


@dataclass(frozen=True, slots=True)
class ApiResource:
    """Where a kind's objects are. Write one out, or ask `Kubernetes.resource_for`."""

    api_version: str
    plural: str
    kind: str = ""
    namespaced: bool = True

    def path(self, namespace: str | None = None, name: str | None = None, subresource: str = "") -> str:
        """With no namespace, the path of every namespace's objects."""
        parts = ["namespaces", namespace] if self.namespaced and namespace else []
        parts += [self.plural] if name is None else [self.plural, name]
        return _group_path(self.api_version) + _segments(*parts, *filter(None, [subresource]))


def _group_path(api_version: str) -> str:
    return ("/apis" if "/" in api_version else "/api") + _segments(*api_version.split("/", 1))


def _segments(*parts: str) -> str:
    # A name can come from an event, and an empty one would address the whole collection.
    for part in parts:
        if part in ("", ".", "..") or "/" in part:
            raise KubernetesError(f"{part[:80]!r} is not a valid name in Kubernetes", 400, "BadRequest")
    return "".join("/" + quote(part, safe=":") for part in parts)


class Kubernetes:
    """Uses `kubeconfig`, else KUBECONFIG, else the pod's ServiceAccount, else ~/.kube/config. Connects when used.

    `warned` hears each of the API server's warnings, such as that of a field which it does not know and has dropped.
    """

    def __init__(
        self,
        kubeconfig: str | Path | None = None,
        context: str | None = None,
        *,
        warned: Callable[[str], None] = lambda _: None,
    ) -> None:
        self._kubeconfig, self._context, self._warned = kubeconfig, context, warned
        self._session: aiohttp.ClientSession | None = None
        self._configuration: Any = None
        self._opening = asyncio.Lock()
        self._discovered: dict[str, list[ApiResource]] = {}

    async def __aenter__(self) -> Self:
        return self

    async def __aexit__(self, *_: object) -> None:
        await self.close()

    async def close(self) -> None:
        session, self._session = self._session, None
        if session:
            await session.close()

    async def resource_for(self, api_version: str, kind: str) -> ApiResource:
        return await self._discover(api_version, kind, lambda resource: resource.kind == kind)

    async def resource_named(self, api_version: str, plural: str) -> ApiResource:
        return await self._discover(api_version, plural, lambda resource: resource.plural == plural)

    async def get(self, resource: ApiResource, namespace: str | None, name: str) -> Object:
        return await self.request("GET", resource.path(namespace, name))

    async def find(self, resource: ApiResource, namespace: str | None, name: str) -> Object | None:
        """Like `get`, with None for an object that does not exist."""
        try:
            return await self.get(resource, namespace, name)
        except KubernetesError as error:
            if error.status != 404:
                raise
            return None

    async def pages(
        self, resource: ApiResource, namespace: str | None = None, *, labels: str = "", fields: str = ""
    ) -> AsyncIterator[Object]:
        """One consistent listing, a page at a time. Each has `items` and `metadata.resourceVersion`."""
        query = {"labelSelector": labels, "fieldSelector": fields, "limit": str(_PAGE_SIZE)}
        while True:
            page = await self.request("GET", resource.path(namespace), query=query)
            # The items of a built-in kind's list do not say what they are.
            kind = {"apiVersion": resource.api_version, "kind": page["kind"].removesuffix("List")}
            yield page | {"items": [kind | item for item in page["items"] or ()]}
            query["continue"] = page["metadata"].get("continue", "")
            if not query["continue"]:
                return

    async def list(
        self, resource: ApiResource, namespace: str | None = None, *, labels: str = "", fields: str = ""
    ) -> list[Object]:
        pages = self.pages(resource, namespace, labels=labels, fields=fields)
        return [item async for page in pages for item in page["items"]]

    async def watch(
        self,
        resource: ApiResource,
        namespace: str | None = None,
        *,
        resource_version: str = "",
        labels: str = "",
        fields: str = "",
        seconds: int = 300,
        opened: Callable[[], object] | None = None,
    ) -> AsyncGenerator[tuple[str, Object], None]:
        """(ADDED, MODIFIED, DELETED or BOOKMARK, object) until the server ends the watch, after `seconds` at most.

        A version that is too old raises status 410. `opened` is called once the server has accepted the watch.
        """
        query = {
            "watch": "true",
            "allowWatchBookmarks": "true",
            "resourceVersion": resource_version,
            "labelSelector": labels,
            "fieldSelector": fields,
            "timeoutSeconds": str(seconds),
        }
        async with self._reply("GET", resource.path(namespace), query, seconds + _REQUEST_SECONDS) as reply:
            if opened:
                opened()
            async for line in reply.content:
                change = msgspec.json.decode(line)
                if change["type"] == "ERROR":
                    raise _refusal(change["object"].get("code", 500), change["object"])
                yield change["type"], change["object"]

    async def create(self, resource: ApiResource, body: Object) -> Object:
        return await self.request("POST", resource.path(body["metadata"].get("namespace")), body=body)

    async def replace(self, resource: ApiResource, body: Object, *, subresource: str = "") -> Object:
        path = resource.path(body["metadata"].get("namespace"), body["metadata"]["name"], subresource)
        return await self.request("PUT", path, body=body)

    async def patch(
        self,
        resource: ApiResource,
        namespace: str | None,
        name: str,
        patch: Json,
        *,
        content_type: str = MERGE_PATCH,
        subresource: str = "",
    ) -> Object:
        path = resource.path(namespace, name, subresource)
        return await self.request("PATCH", path, body=patch, content_type=content_type)

    async def apply(
        self, resource: ApiResource, body: Object, *, field_manager: str = "tocsin", subresource: str = ""
    ) -> Object:
        """Server-side apply, taking over the fields that conflict."""
        path = resource.path(body["metadata"].get("namespace"), body["metadata"]["name"], subresource)
        query = {"fieldManager": field_manager, "force": "true"}
        return await self.request("PATCH", path, query=query, body=body, content_type=APPLY_PATCH)

    async def delete(self, resource: ApiResource, namespace: str | None, name: str, *, uid: str = "") -> bool:
        """Delete an object, only if it has that `uid` when one is given, and what it owns. False if it was missing."""
        options = {"propagationPolicy": "Background"} | ({"preconditions": {"uid": uid}} if uid else {})
        try:
            await self.request("DELETE", resource.path(namespace, name), body=options)
        except KubernetesError as error:
            if error.status != 404:
                raise
            return False
        return True

    async def request(
        self,
        method: str,
        path: str,
        *,
        query: Mapping[str, str] | None = None,
        body: Json = None,
        content_type: str = "application/json",
    ) -> Object:
        async with self._reply(method, path, query or {}, _REQUEST_SECONDS, body, content_type) as reply:
            return msgspec.json.decode(await reply.read(), type=Object)

    async def _discover(self, api_version: str, word: str, wanted: Callable[[ApiResource], bool]) -> ApiResource:
        # A miss asks again, since a CRD may have been installed meanwhile.
        if not any(map(wanted, self._discovered.get(api_version, ()))):
            try:
                listing = await self.request("GET", _group_path(api_version))
            except KubernetesError as error:
                if error.status != 404:
                    raise
            else:
                self._discovered[api_version] = [
                    ApiResource(api_version, entry["name"], entry["kind"], entry["namespaced"])
                    for entry in listing.get("resources", ())
                    if "/" not in entry["name"]
                ]
        for resource in filter(wanted, self._discovered.get(api_version, ())):
            return resource
        raise KubernetesError(f"the cluster has no {word} in {api_version}: is its CRD installed?", 404, "NoSuchKind")

    @asynccontextmanager
    async def _reply(
        self,
        method: str,
        path: str,
        query: Mapping[str, str],
        seconds: float,
        body: Json = None,
        content_type: str = "application/json",
    ) -> AsyncIterator[aiohttp.ClientResponse]:
        session = self._session or await self._open()
        configuration = self._configuration
        headers = {"Accept": "application/json", "Content-Type": content_type, "User-Agent": USER_AGENT}
        if token := await configuration.get_api_key_with_prefix("BearerToken"):
            headers["Authorization"] = token.strip()
        url = URL(configuration.host.rstrip("/") + path, encoded=True)
        try:
            async with session.request(
                method,
                url.with_query({name: value for name, value in query.items() if value}),
                headers=headers,
                data=None if body is None else msgspec.json.encode(body),
                timeout=aiohttp.ClientTimeout(total=seconds, sock_connect=10),
                proxy=configuration.proxy,
                server_hostname=configuration.tls_server_name,
            ) as reply:
                for warning in _WARNING.findall(",".join(reply.headers.getall("Warning", ()))):
                    self._warned(re.sub(r"\\(.)", r"\1", warning))
                if reply.status >= 300:
                    status: Object = {}
                    with suppress(msgspec.DecodeError):
                        status = msgspec.json.decode(await reply.read(), type=Object)
                    raise _refusal(reply.status, status, retry_after(reply.headers))
                yield reply
        except (aiohttp.ClientError, aiohttp.http.HttpProcessingError, TimeoutError, msgspec.DecodeError) as error:
            raise KubernetesError(f"no answer from the Kubernetes API at {url.host}: {cause_of(error)}") from None

    async def _open(self) -> aiohttp.ClientSession:
        async with self._opening:
            if self._session is None:
                # The import is slow enough, under a CPU limit, to cost a Sensor its lease.
                rest = await asyncio.to_thread(import_module, "kubernetes.aio.client.rest")
                try:
                    self._configuration = await _find_cluster(self._kubeconfig, self._context)
                    tls = rest.RESTClientObject(self._configuration).ssl_context
                except Exception as error:
                    raise KubernetesError(
                        f"no Kubernetes cluster to talk to ({describe(error)}): set KUBECONFIG to a working "
                        "kubeconfig, or run in a pod that mounts its ServiceAccount's token"
                    ) from None
                if not self._configuration.proxy and (origin := origin_of(self._configuration.host)):
                    self._configuration.proxy = proxy_for(origin, getproxies_environment())
                connector = aiohttp.TCPConnector(limit=0, ssl=tls)
                self._session = aiohttp.ClientSession(connector=connector, read_bufsize=_READ_BUFFER)
            return self._session


async def _find_cluster(kubeconfig: str | Path | None, context: str | None) -> Any:
    from kubernetes.aio import client, config

    configuration = client.Configuration()
    path = kubeconfig or os.environ.get("KUBECONFIG")
    if not path and "KUBERNETES_SERVICE_HOST" in os.environ:
        config.load_incluster_config(configuration)
        return configuration
    loader = await config.load_kube_config(str(path or "~/.kube/config"), context, configuration, persist_config=False)

    async def renew(_: object) -> None:
        await loader.load_from_exec_plugin()
        configuration.api_key["BearerToken"] = loader.token

    # A cloud's credential plugin gives a token that lasts minutes. The loader runs it again only near the end.
    if hasattr(loader, "exec_plugin_expiry"):
        configuration.refresh_api_key_hook = renew
    return configuration


def _refusal(code: int, status: Object, wait: float = 0) -> KubernetesError:
    detail = str(status.get("message") or "no reason given")
    return KubernetesError(f"Kubernetes answered {code}: {detail[:600]}", code, status.get("reason", ""), wait, detail)
