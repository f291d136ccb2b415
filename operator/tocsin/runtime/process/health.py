"""The routes on --listen. They give counts and causes, never event data."""

import msgspec
from aiohttp import web

from tocsin.runtime.process.process import Process


def health_app(process: Process) -> web.Application:
    async def healthz(_: web.Request) -> web.Response:
        if stuck := [runner.identity.name for runner in process.runners if runner.stuck]:
            return web.Response(status=503, text=f"stuck: {', '.join(stuck)}\n")
        return web.Response(text="ok\n")

    async def readyz(_: web.Request) -> web.Response:
        status = process.status()
        if status.ready:
            return web.Response(text="ok\n")
        causes = [f"{each.kind} {each.name}: {each.problem.message}" for each in status.resources if each.problem]
        return web.Response(status=503, text="\n".join(causes or ["starting or stopping"]) + "\n")

    async def status(_: web.Request) -> web.Response:
        return web.Response(body=msgspec.json.encode(process.status()), content_type="application/json")

    async def metrics(_: web.Request) -> web.Response:
        from tocsin.runtime.process.metrics import render

        content_type = "text/plain; version=0.0.4; charset=utf-8"
        return web.Response(body=render(process.runners, process.bus.room), headers={"Content-Type": content_type})

    app = web.Application()
    app.add_routes([web.get(f"/{route.__name__}", route) for route in (healthz, readyz, status, metrics)])
    return app
