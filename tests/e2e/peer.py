"""Runs in a pod, as the world around Tocsin: it sends webhooks, and receives and records the calls that they cause."""

import asyncio
import itertools
from collections import Counter

import aiohttp
from aiohttp import web

routes = web.RouteTableDef()
calls = {}
loads = {}


@routes.post("/receive/{name}")
async def receive(request):
    call = {"id": request.headers.get("Idempotency-Key"), "token": request.headers.get("X-Token")}
    call["body"] = await request.json() if request.can_read_body else None
    calls.setdefault(request.match_info["name"], []).append(call)
    return web.Response(status=int(request.query.get("status", 200)))


@routes.get("/calls/{name}")
async def received(request):
    return web.json_response(calls.get(request.match_info["name"], []))


@routes.post("/send")
async def send(request):
    """One attempt for each body, in order."""
    order = await request.json()
    return web.json_response([await post(order["url"], body) for body in order["bodies"]])


@routes.post("/loads/{name}")
async def start_load(request):
    load = loads[request.match_info["name"]] = Load(request.match_info["name"], (await request.json())["url"])
    return web.json_response(load.tally())


@routes.get("/loads/{name}")
async def show_load(request):
    return web.json_response(loads[request.match_info["name"]].tally())


@routes.delete("/loads/{name}")
async def stop_load(request):
    load = loads[request.match_info["name"]]
    load.stopping = True
    await load.task
    return web.json_response(load.tally())


class Load:
    """Sends n = 0, 1, 2... As a real sender does, it repeats an event under the same ID until it is accepted."""

    def __init__(self, name, url):
        self.accepted, self.refusals, self.stopping = 0, Counter(), False
        self.task = asyncio.create_task(self._run(name, url))

    def tally(self):
        return {"accepted": self.accepted, "refusals": self.refusals}

    async def _run(self, name, url):
        for n in itertools.count():
            while (outcome := await post(url, {"n": n, "of": name}, {"Idempotency-Key": f"{name}-{n}"})) != "200":
                self.refusals[outcome] += 1
                await asyncio.sleep(0.2)
            self.accepted += 1
            if self.stopping:
                return
            await asyncio.sleep(0.02)


async def post(url, body, headers=None):
    # A connection for each request, as most webhook senders make.
    try:
        timeout = aiohttp.ClientTimeout(total=30)
        async with aiohttp.request("POST", url, json=body, headers=headers, timeout=timeout) as reply:
            return str(reply.status)
    except (aiohttp.ClientError, TimeoutError) as error:
        return type(error).__name__


if __name__ == "__main__":
    app = web.Application()
    app.add_routes(routes)
    web.run_app(app, port=8080, access_log=None)
