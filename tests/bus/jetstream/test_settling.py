"""A timer may fire only when no event from before it can still appear, which a cluster's leader alone cannot tell."""

import asyncio
import json
from contextlib import ExitStack, asynccontextmanager, suppress

import pytest

from tests.chaos.cluster import Cluster
from tests.chaos.faults import patiently
from tests.support.in_process import open_bus
from tests.support.waiting import eventually
from tocsin.core.clock import wall_clock
from tocsin.core.errors import BusUnavailable
from tocsin.core.event import Event
from tocsin.core.waiting import alongside


def event(name):
    return Event(name, "src", "a", "test", wall_clock(), {})


@asynccontextmanager
async def bus_at(server):
    bus = open_bus(server)
    async with alongside(bus.maintain()):
        await eventually(lambda: not bus.trouble, "the cluster to form", 120)
        yield bus
    await bus.close()


async def test_a_leader_whose_followers_are_silent_gives_no_settled_bounds(tmp_path):
    with ExitStack() as stack:
        servers = {
            f"n{n}": stack.enter_context(each) for n, each in enumerate(Cluster(tmp_path, False, 1 << 30).servers)
        }
        async with bus_at(servers["n0"]) as bus:
            await patiently(lambda: bus.publish(event("stored")))
            leader = servers.pop((await patiently(bus.events.info))["cluster"]["leader"])
        async with bus_at(leader) as bus:
            for follower in servers.values():
                follower.freeze()
            try:
                sending = asyncio.create_task(bus.publish(event("on its way")))
                await asyncio.sleep(0)
                assert (await bus.events.bounds()).count == 1
                with pytest.raises(BusUnavailable):
                    await bus.events.settled_bounds()
            finally:
                for follower in servers.values():
                    follower.thaw()
            with suppress(BusUnavailable):
                await sending
            assert (await patiently(bus.events.settled_bounds)).count == 2


@pytest.mark.parametrize("guard", ["deny_delete", "permissions"])
async def test_a_stream_that_is_guarded_against_deletion_still_gives_its_bounds(tmp_path, guard):
    cluster = Cluster(tmp_path, False, 1 << 30)
    if guard == "permissions":
        for file in tmp_path.glob("n?.conf"):
            settings = json.loads(file.read_text())
            denied = {"publish": {"deny": ["$JS.API.STREAM.MSG.DELETE.default"]}}
            settings["accounts"]["A"]["users"][0]["permissions"] = denied
            file.write_text(json.dumps(settings, indent=1))
    with ExitStack() as stack:
        first, *_ = [stack.enter_context(server) for server in cluster.servers]
        async with bus_at(first) as bus:
            config = (await patiently(bus.events.info))["config"]
            await patiently(lambda: bus.events.configure("UPDATE", config | {"deny_delete": guard == "deny_delete"}))
            await patiently(lambda: bus.publish(event("stored")))
            assert (await patiently(bus.events.settled_bounds)).count == 1
