"""Asking a process that runs in the test's own loop, through its console."""

import asyncio
import json
from contextlib import asynccontextmanager

from aiohttp.test_utils import TestClient, TestServer

from tests.support.in_process import open_bus, running, status_of
from tests.support.waiting import eventually
from tocsin.console.app import console_app


class Asked:
    def __init__(self, process, client):
        self.process, self.client = process, client
        self.notices = []

    @property
    def delivery(self):
        return self.process.sensors[0].leading().delivery

    async def _lines(self, method, route, query):
        reply = await self.client.request(method, f"/api/{route}", params=query, headers={"Tocsin-Command": "1"})
        lines = [json.loads(line) for line in (await reply.read()).split(b"\n") if line]
        self.notices = [line["notice"] for line in lines if "notice" in line]
        return [line for line in lines if "notice" not in line and "progress" not in line]

    async def get(self, route, **query):
        return await self._lines("GET", route, query)

    async def post(self, route, **query):
        return await self._lines("POST", route, query)

    async def pages(self, route, size, **query):
        found = []
        while page := await self.get(route, limit=size, after=found[-1]["cursor"] if found else "", **query):
            assert len(page) <= size
            found += page
        return found

    async def summaries(self, **query):
        return [line["summary"] for line in await self.get("why", **query) if line["summary"]]

    async def until(self, **counts):
        def is_so():
            status = status_of(self.process, 0)
            return all(getattr(status, name) == count for name, count in counts.items())

        await eventually(is_so, f"the status to hold {counts}", 60)

    async def journalled(self):
        await asyncio.wait_for(self.process.sensors[0].leading().journal.stored(), 30)


@asynccontextmanager
async def asked(where, *manifests):
    """Leaving the block is a crash, just after a commit."""
    async with running(open_bus(where), *manifests) as process, TestClient(TestServer(console_app(process))) as client:
        yield (tocsin := Asked(process, client))
        await tocsin.journalled()
