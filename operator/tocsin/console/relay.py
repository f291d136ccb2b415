"""The page for a resource in a cluster: served on this machine, with the answers of all its leading pods in one."""

from collections.abc import Callable, Sequence
from contextlib import suppress

import aiohttp
import msgspec
from aiohttp import web

from tocsin.console.protocol import ASKED_ONCE, COMMAND_HEADER, CONTENT_TYPE, KEYED_ONLY, ONLY_LOOKING, is_refused
from tocsin.console.site import site


def relay_app(session: aiohttp.ClientSession, consoles: Callable[[], Sequence[str]]) -> web.Application:
    """`consoles` gives the HOST:PORT of each pod's console as they now are."""

    async def answer(request: web.Request) -> web.StreamResponse:
        response = web.StreamResponse(headers={"Content-Type": CONTENT_TYPE})
        route, body = request.match_info["route"], await request.read()
        with suppress(ConnectionError):
            await response.prepare(request)
            for index, console in enumerate(consoles()[: 1 if route in ASKED_ONCE else None]):
                if is_refused(console, request.method, route):
                    await response.write(msgspec.json.encode({"problem": ONLY_LOOKING}) + b"\n")
                    break
                query = {**request.query, **({KEYED_ONLY: "1"} if index else {})}
                url = request.url.with_query(query).relative()
                try:
                    async with session.request(
                        request.method, f"http://{console}{url}", data=body or None, headers={COMMAND_HEADER: "1"}
                    ) as reply:
                        async for chunk in reply.content.iter_any():
                            await response.write(chunk)
                except (aiohttp.ClientError, TimeoutError):
                    await response.write(b"\n" + msgspec.json.encode({"problem": "a pod does not answer"}) + b"\n")
                    break
        return response

    return site(answer)
