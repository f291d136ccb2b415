"""Requests through a proxy, by aiohttp."""

import asyncio
from contextlib import suppress
from types import SimpleNamespace

import aiohttp
from yarl import URL

from tocsin.core.errors import REPLY_BYTES, describe
from tocsin.net.causes import CLOSED, network_cause
from tocsin.net.transports.base import (
    DRAIN_BYTES,
    DRAIN_SECONDS,
    KEEP_ALIVE_SECONDS,
    BadExchange,
    Reply,
    Request,
    StaleConnection,
    idle_seconds,
)


class ProxiedTransport:
    def __init__(self, proxy: str) -> None:
        self._proxy = proxy
        self._kept = _session(aiohttp.TCPConnector(limit=0, keepalive_timeout=KEEP_ALIVE_SECONDS))
        self._fresh = _session(aiohttp.TCPConnector(limit=0, force_close=True))
        self._kept_briefly = False

    async def exchange(self, request: Request, *, fresh: bool = False) -> Reply:
        connection = SimpleNamespace(reused=False)

        async def once(sent: aiohttp.ClientRequest, send: aiohttp.ClientHandlerType) -> aiohttp.ClientResponse:
            """Given an error of its own, aiohttp would send a PUT or a GET again unasked."""
            try:
                return await send(sent)
            except (aiohttp.ServerDisconnectedError, aiohttp.ClientOSError) as error:
                raise (StaleConnection if connection.reused else BadExchange)(cause_of(error)) from None

        try:
            response = await (self._fresh if fresh or self._kept_briefly else self._kept).request(
                request.method,
                URL(f"{request.origin.scheme}://{request.origin.authority}{request.path}", encoded=True),
                headers=request.headers,
                data=request.body,
                proxy=self._proxy,
                ssl=request.tls,
                allow_redirects=False,
                middlewares=[once],
                trace_request_ctx=connection,
            )
        except (aiohttp.ClientError, ValueError) as error:
            raise BadExchange(cause_of(error)) from None
        async with response:
            reply = Reply(response.status, response.headers, *await _body(response, request.keep))
        # aiohttp has one idle time for all connections, so once a server allows less, none is kept.
        self._kept_briefly |= idle_seconds(reply.headers) < KEEP_ALIVE_SECONDS
        return reply

    async def close(self) -> None:
        await self._kept.close()
        await self._fresh.close()


def cause_of(error: Exception) -> str:
    """Why a request by aiohttp failed."""
    match error:
        case aiohttp.ServerDisconnectedError():
            return CLOSED
        case aiohttp.ClientHttpProxyError():
            return f"the proxy answered HTTP {error.status}"
        case aiohttp.ClientResponseError():
            return "its answer is not HTTP, or its headers are too long"
    return network_cause(error) or describe(error)


def _session(connector: aiohttp.TCPConnector) -> aiohttp.ClientSession:
    async def note_reuse(_session: object, trace: SimpleNamespace, _details: object) -> None:
        trace.trace_request_ctx.reused = True

    tracing = aiohttp.TraceConfig()
    tracing.on_connection_reuseconn.append(note_reuse)
    return aiohttp.ClientSession(
        connector=connector,
        cookie_jar=aiohttp.DummyCookieJar(),
        timeout=aiohttp.ClientTimeout(),
        skip_auto_headers=("Accept-Encoding", "Content-Type"),
        auto_decompress=False,
        trace_configs=[tracing],
    )


async def _body(response: aiohttp.ClientResponse, keep: int) -> tuple[bytes, bool]:
    """The start of the body, and whether there was more."""
    body, limit, ended = bytearray(), keep or REPLY_BYTES, False
    with suppress(TimeoutError, aiohttp.ClientError):
        async with asyncio.timeout(None if keep else DRAIN_SECONDS):
            while len(body) <= (keep or DRAIN_BYTES) and not ended:
                body += await response.content.readany()
                ended = response.content.at_eof()
    return bytes(body[:limit]), len(body) > limit or not ended
