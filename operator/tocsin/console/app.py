"""The console port. Every pod serves it, so the code behind its routes is loaded only once somebody asks."""

import hmac
from pathlib import Path

from aiohttp import web

from tocsin.console.protocol import CONTENT_TYPE, VIEWER_HEADER
from tocsin.console.site import EditorRoutes, site
from tocsin.runtime.process.process import Process


def console_app(process: Process, editor: EditorRoutes | None = None) -> web.Application:
    async def answer(request: web.Request) -> web.StreamResponse:
        from tocsin.console import api

        return await api.answer(process, request)

    return site(answer, editor)


def viewers_route(process: Process, key_file: Path) -> web.RouteDef:
    """For the status port, which the pod network reaches: the routes that only look, for those who have the key."""

    async def answer(request: web.Request) -> web.StreamResponse:
        try:
            key = key_file.read_bytes().strip()
        except OSError:
            key = b""
        if not (key and hmac.compare_digest(key, request.headers.get(VIEWER_HEADER, "").encode(errors="replace"))):
            problem = b'{"problem":"the pod does not know that viewer key: a new one takes a minute to reach it"}\n'
            return web.Response(status=403, body=problem, content_type=CONTENT_TYPE)
        from tocsin.console import api

        return await api.answer(process, request, may_act=False)

    return web.route("*", "/look/{route}", answer)
