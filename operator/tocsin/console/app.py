"""The console port. Every pod serves it, so the code behind its routes is loaded only once somebody asks."""

from aiohttp import web

from tocsin.console.site import site
from tocsin.runtime.process.process import Process


def console_app(process: Process) -> web.Application:
    async def answer(request: web.Request) -> web.StreamResponse:
        from tocsin.console import api

        return await api.answer(process, request)

    return site(answer)
