"""The routes on --listen. They give counts and causes, never event data."""

from typing import TYPE_CHECKING

import msgspec

from tocsin.runtime.process.front import Answer, Answers
from tocsin.runtime.process.metrics import render
from tocsin.runtime.process.process import Process

if TYPE_CHECKING:
    from aiohttp import web


def health_answers(process: Process) -> Answers:
    async def healthz() -> Answer:
        if stuck := [runner.identity.name for runner in process.runners if runner.stuck]:
            return Answer([f"stuck: {', '.join(stuck)}\n".encode()], 503)
        return Answer([b"ok\n"])

    async def readyz() -> Answer:
        status = await process.status_in_turns()
        if status.ready:
            return Answer([b"ok\n"])
        causes = [f"{each.kind} {each.name}: {each.problem.message}" for each in status.resources if each.problem]
        return Answer([("\n".join(causes or ["starting or stopping"]) + "\n").encode()], 503)

    async def status() -> Answer:
        return Answer([msgspec.json.encode(await process.status_in_turns())], content_type="application/json")

    async def metrics() -> Answer:
        pieces = await render(process.runners, process.bus.room)
        return Answer(pieces, content_type="text/plain; version=0.0.4; charset=utf-8")

    return {f"/{route.__name__}": route for route in (healthz, readyz, status, metrics)}


def health_app(process: Process) -> "web.Application":
    from aiohttp import web

    answers = health_answers(process)

    async def answer(request: web.Request) -> web.Response:
        pieces, status, content_type = await answers[request.path]()
        return web.Response(body=b"".join(pieces), status=status, headers={"Content-Type": content_type})

    app = web.Application()
    app.add_routes([web.get(path, answer) for path in answers])
    return app
