"""The page's port under `console -n`."""

import asyncio
from types import SimpleNamespace

import aiohttp
from aiohttp.test_utils import TestClient, TestServer

from tocsin.console.listed import Listed
from tocsin.console.relay import relay_app


async def test_a_sensor_that_is_gone_is_said_to_be_though_its_forward_hangs():
    async def listed():
        return Listed([{"kind": "Sensor", "metadata": {"name": "other", "namespace": "apps"}}])

    cluster = SimpleNamespace(listed=listed, reach=lambda resource: asyncio.Event().wait())
    async with aiohttp.ClientSession() as session, TestClient(TestServer(relay_app(session, cluster, None))) as page:
        reply = await page.get("/api/overview", params={"resource": "sensor/gone"}, headers={"Tocsin-Command": "1"})
        assert (reply.status, (await reply.text()).strip()) == (404, '{"problem":"there is no sensor/gone"}')
