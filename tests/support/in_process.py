"""Sensors and EventSources run in the test's own process, on a real bus, with a real endpoint for their calls."""

import asyncio
import inspect
import itertools
import json
from contextlib import asynccontextmanager
from dataclasses import replace

from aiohttp import web
from aiohttp.test_utils import TestServer

from tests.support.secrets import GivenSecrets
from tests.support.tocsin import Call, dependencies, manifest
from tests.support.waiting import eventually
from tocsin.bus.address import BusAddress
from tocsin.bus.jetstream.bus import JetStreamBus
from tocsin.bus.sqlite.bus import EmbeddedBus
from tocsin.core.clock import wall_clock
from tocsin.core.event import Event
from tocsin.core.waiting import alongside
from tocsin.resources.loading.validation import model_of
from tocsin.runtime.process.process import Process
from tocsin.runtime.process.supervisor import Member

_numbers = itertools.count()


def open_bus(where, **address):
    """On a NatsServer, or in a folder."""
    if hasattr(where, "url"):
        return JetStreamBus(BusAddress.model_validate({"url": where.url, **address}), GivenSecrets())
    return EmbeddedBus(where)


def sensor(*triggers, name="s", **spec):
    return manifest("Sensor", name, **{"dependencies": dependencies("a"), "triggers": list(triggers)} | spec)


def members_of(*manifests):
    resources = [model_of(document["kind"]).model_validate(document) for document in manifests]
    return [
        Member(resource, replace(resource.identity(), partition=partition), GivenSecrets())
        for resource in resources
        for partition in range(getattr(resource.spec, "partitions", 1))
    ]


@asynccontextmanager
async def running(bus, *manifests, wait=True, holder="here", **options):
    """Leaving the block is a crash, unless `process.stopping` was set and has taken effect."""
    members = members_of(*manifests)
    # As `tocsin run` decides it.
    pooled = sum(member.identity.kind == "Sensor" for member in members) > 1
    process = Process(bus, "127.0.0.1", **{"pooled": pooled} | options)
    process.holder = holder
    process.members.apply(members)
    async with alongside(process.run()):
        if wait:
            await eventually(lambda: process.status().ready and all(each.view for each in process.sensors), "a leader")
        yield process


async def stop(process):
    process.stopping.set()
    await eventually(lambda: not process.members.running)


async def publish(process, data, name="a", event_id=None, traceparent=""):
    event = Event(event_id or f"e{next(_numbers)}", "src", name, "webhook", wall_clock(), data, traceparent)
    await process.bus.publish(event)
    return event.id


def status_of(process, index=-1):
    return process.status().resources[index]


def warnings_of(process, index=-1):
    return {warning.reason for warning in status_of(process, index).warnings}


class Endpoint:
    """`answer` maps a call to its status, or to a response. It may be a coroutine function."""

    def __init__(self):
        self.calls = []
        self.answer = lambda call: 200

    async def __aenter__(self):
        app = web.Application(client_max_size=64 << 20)
        app.router.add_route("*", "/{path:.*}", self._receive)
        self._server = TestServer(app)
        await self._server.start_server()
        self.url = f"http://127.0.0.1:{self._server.port}"
        return self

    async def __aexit__(self, *_):
        await self._server.close()

    async def _receive(self, request):
        headers = {name.lower(): value for name, value in request.headers.items()}
        body = json.loads(await request.read() or "null")
        self.calls.append(call := Call(request.path, headers, body, asyncio.get_running_loop().time()))
        answer = self.answer(call)
        answer = await answer if inspect.isawaitable(answer) else answer
        return web.Response(status=answer) if isinstance(answer, int) else answer

    def trigger(self, name="call", conditions="a", payload="a", **delivery):
        http = {"url": f"{self.url}/{name}"} | ({"payloadFrom": payload} if payload else {})
        return {"template": {"name": name, "conditions": conditions, "http": http}, **delivery}

    def to(self, path):
        return [call for call in self.calls if call.path == path]
