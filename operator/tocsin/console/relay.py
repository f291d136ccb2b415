"""The page for a namespace of a cluster: served from here, with the answers of a resource's leading pods in one."""

from collections.abc import AsyncGenerator, Mapping, Sequence
from contextlib import aclosing, suppress
from typing import Protocol

import aiohttp
import msgspec
from aiohttp import web

from tocsin.console.listed import Listed
from tocsin.console.protocol import ASKED_ONCE, COMMAND_HEADER, CONTENT_TYPE, KEYED_ONLY, ONLY_LOOKING, is_refused
from tocsin.console.routes.examples import reason_lines
from tocsin.console.site import EditorRoutes, site
from tocsin.core.errors import TocsinError

_encode = msgspec.json.Encoder().encode_lines


class Cluster(Protocol):
    async def reach(self, resource: str) -> tuple[Sequence[str], Mapping[str, str]]:
        """The HOST:PORT of the console of each of its leading pods, and the headers to send. Raises TocsinError."""

    async def listed(self) -> Listed | None:
        """None if the user may not list the resources."""


def relay_app(session: aiohttp.ClientSession, cluster: Cluster, editor: EditorRoutes) -> web.Application:
    async def answer(request: web.Request) -> web.StreamResponse:
        response = web.StreamResponse(headers={"Content-Type": CONTENT_TYPE})
        with suppress(ConnectionError):
            try:
                async with aclosing(_answers(session, cluster, request)) as chunks:
                    async for status, chunk in chunks:
                        await _send(request, response, status, chunk)
            except TocsinError as error:
                resource = request.query.get("resource")
                is_absent = resource and (listed := await cluster.listed()) and not listed.is_ready(resource)
                await _send(request, response, 404 if is_absent else 503, b"\n" + _encode([{"problem": str(error)}]))
        return response

    return site(answer, editor)


async def _send(request: web.Request, response: web.StreamResponse, status: int, chunk: bytes) -> None:
    if not response.prepared:
        response.set_status(status)
        await response.prepare(request)
    await response.write(chunk)


async def _answers(
    session: aiohttp.ClientSession, cluster: Cluster, request: web.Request
) -> AsyncGenerator[tuple[int, bytes]]:
    """Pieces of the answer, each with the status of its origin."""
    route, body, resource = request.match_info["route"], await request.read(), request.query.get("resource", "")
    if route == "reasons":
        yield 200, _encode(reason_lines())
        return
    if route == "roster" and (listed := await cluster.listed()):
        yield 200, _encode(listed.roster) or b"\n"
        return
    # A search names no resource, since a chain may lead anywhere, but says from whose page it was made.
    consoles, headers = await cluster.reach(resource or request.query.get("near", ""))
    for index, console in enumerate(consoles[: 1 if route in ASKED_ONCE else None]):
        if is_refused(console, request.method, route):
            raise TocsinError(ONLY_LOOKING)
        url = request.url.with_query({**request.query, **({KEYED_ONLY: "1"} if index else {})}).relative()
        try:
            async with session.request(
                request.method, f"http://{console}{url}", data=body or None, headers={**headers, COMMAND_HEADER: "1"}
            ) as reply:
                async for chunk in reply.content.iter_any():
                    yield reply.status, chunk
        except (aiohttp.ClientError, TimeoutError):
            raise TocsinError("a pod does not answer") from None
    if route == "overview" and resource and (listed := await cluster.listed()):
        yield 200, _encode([{"faultsElsewhere": listed.source_faults(resource)}])
