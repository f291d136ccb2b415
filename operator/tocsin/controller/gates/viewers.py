"""Passes viewers' requests on to pods.

A Role can grant the API server's proxy to this one port by name. One for pods would cover every port of every pod.
"""

import base64
import hmac
import time

import aiohttp
import msgspec
from aiohttp import web
from yarl import URL

from tocsin.clients.kubernetes import Kubernetes, KubernetesError
from tocsin.console.protocol import CONTENT_TYPE, ONLY_LOOKING, VIEWER_HEADER, VIEWER_SECRET, is_looking
from tocsin.controller.children import KINDS
from tocsin.controller.names import MANAGED_BY, MANAGER
from tocsin.controller.settings import Settings
from tocsin.controller.status.reports import targets_of

_MOST_AT_ONCE = 256
# Requests with no valid key must not use up the operator's share of the API server.
_MOST_LOOK_UPS = 20
_REMEMBER_SECONDS = 2
_TIMEOUT = aiohttp.ClientTimeout(sock_connect=5, sock_read=120)


class _Busy(Exception):
    """Too much is asked at once."""


class ViewersGate:
    def __init__(self, api: Kubernetes, session: aiohttp.ClientSession, settings: Settings) -> None:
        self._api, self._session, self._namespaces = api, session, settings.namespaces
        self._keys: dict[str, bytes] = {}
        self._pods: dict[tuple[str, str], URL | None] = {}
        self._forget_at = 0.0
        self._look_ups = self._under_way = 0

    def app(self) -> web.Application:
        app = web.Application()
        app.add_routes([web.route("*", "/{namespace:[-a-z0-9]+}/{pod:[-.a-z0-9]+}/api/{route}", self._answer)])
        return app

    async def _answer(self, request: web.Request) -> web.StreamResponse:
        namespace, pod, route = (request.match_info[name] for name in ("namespace", "pod", "route"))
        if not is_looking(request.method, route):
            return _refusal(403, ONLY_LOOKING)
        if time.monotonic() > self._forget_at:
            self._keys, self._pods, self._look_ups = {}, {}, 0
            self._forget_at = time.monotonic() + _REMEMBER_SECONDS
        try:
            key = await self._key_of(namespace)
            if not (key and hmac.compare_digest(key, request.headers.get(VIEWER_HEADER, "").encode(errors="replace"))):
                return _refusal(403, f"that is not the viewer key of namespace {namespace}: run the command again")
            if (status_url := await self._find(namespace, pod)) is None:
                return _refusal(404, f"pod {pod} no longer runs", stopping=True)
            return await self._relay(request, status_url.with_path(f"/look/{route}").with_query(request.query), pod)
        except _Busy:
            return _refusal(429, "the operator has too many viewers at once: try again")
        except KubernetesError:
            return _refusal(503, "the operator cannot ask Kubernetes just now: try again")

    async def _key_of(self, namespace: str) -> bytes:
        if self._namespaces and namespace not in self._namespaces:
            return b""
        if (key := self._keys.get(namespace)) is None:
            if self._look_ups >= _MOST_LOOK_UPS * _REMEMBER_SECONDS:
                raise _Busy
            self._look_ups += 1
            secret = await self._api.find(KINDS["Secret"], namespace, VIEWER_SECRET) or {}
            key = self._keys[namespace] = base64.b64decode((secret.get("data") or {}).get("key", "")).strip()
        return key

    async def _find(self, namespace: str, pod: str) -> URL | None:
        if (namespace, pod) not in self._pods:
            ours, named = f"{MANAGED_BY}={MANAGER}", f"metadata.name={pod}"
            found = await self._api.list(KINDS["Pod"], namespace, labels=ours, fields=named)
            self._pods[namespace, pod] = targets_of(found).get(pod)
        return self._pods[namespace, pod]

    async def _relay(self, request: web.Request, url: URL, pod: str) -> web.StreamResponse:
        if self._under_way >= _MOST_AT_ONCE:
            raise _Busy
        self._under_way += 1
        response = web.StreamResponse(headers={"Content-Type": CONTENT_TYPE, "Cache-Control": "no-store"})
        headers = {VIEWER_HEADER: request.headers[VIEWER_HEADER]}
        try:
            async with self._session.get(url, headers=headers, timeout=_TIMEOUT, allow_redirects=False) as reply:
                if reply.content_type != CONTENT_TYPE:
                    return _refusal(502, f"pod {pod} takes no viewers: it may still await its turn in a rollout")
                response.set_status(reply.status)
                await response.prepare(request)
                async for chunk in reply.content.iter_any():
                    await response.write(chunk)
        except (aiohttp.ClientError, TimeoutError, ConnectionError):
            if not response.prepared:
                return _refusal(502, f"pod {pod} does not answer the operator", stopping=True)
            # Cut off, so that the caller does not take half an answer for the whole.
            if request.transport:
                request.transport.abort()
        finally:
            self._under_way -= 1
        return response


def _refusal(status: int, problem: str, **more: bool) -> web.Response:
    body = msgspec.json.encode({"problem": problem, **more}) + b"\n"
    return web.Response(status=status, body=body, content_type=CONTENT_TYPE)
