"""What is done to the processes, one fault at a time."""

import asyncio
from collections import Counter
from contextlib import suppress

import httpx

from tocsin.core.errors import BusUnavailable
from tocsin.core.waiting import wait_for_event

KINDS = (
    "kill",
    "freeze",
    "cut off",
    "kill bus node",
    "change stream leader",
    "fill bus",
    "step clock",
    "retry at once",
    "cut bus network",
)
MOMENTS = ("at random", "during a snapshot", "during a trim")
HUNG_SECONDS = 45


async def patiently(call):
    async with asyncio.timeout(240):
        while True:
            with suppress(BusUnavailable):
                return await call()
            await asyncio.sleep(0.2)


async def leads(client, replica, name):
    with suppress(httpx.HTTPError):
        resources = (await client.get(f"{replica.url}/status")).json()["resources"]
        return any(each["name"] == name and each["leader"] and each["ready"] for each in resources)


class Faults:
    def __init__(self, rng, replicas, cables, cluster, bus, journal, clock_file):
        self.rng, self.replicas, self.cables, self.cluster = rng, replicas, cables, cluster
        self.bus, self.journal, self.clock_file = bus, journal, clock_file
        missing = {"step clock": not clock_file, "cut bus network": not cluster.own_network}
        self.kinds = [kind for kind in KINDS if not missing.get(kind)]
        # Filling a large bus takes long, so after the first round its turn comes only in every fifth.
        self.kinds += 4 * [kind for kind in self.kinds if kind != "fill bus"]
        self.done, self.moments = Counter(), Counter()
        self.takeovers = []
        self.hung_servers = 0

    async def inflict(self, number):
        kind, moment = self.kinds[number % len(self.kinds)], self.rng.choice(MOMENTS)
        leader = await self.leader()
        self.moments[moment if await self._wait_for(moment) else "at random"] += 1
        await getattr(self, kind.replace(" ", "_"))(leader)
        self.done[kind] += 1

    async def _wait_for(self, moment):
        """Eavesdrop on the bus, to strike as the leader is in the middle of it."""
        if moment == "at random":
            await asyncio.sleep(self.rng.uniform(0, 1))
            return True
        seen = asyncio.Event()

        async def overheard(message):
            # A snapshot's entries follow the place, which otherwise ends a record.
            if moment == "during a trim" or 0 < message.data.find(b'"@place"') < len(message.data) - 300:
                seen.set()

        subjects = [self.journal, f"tocsin_journals.{self.journal}"]
        if moment == "during a trim":
            streams = (self.journal, "tocsin_journals")
            subjects = [f"$JS.API.STREAM.{verb}.{stream}" for verb in ("PURGE", "MSG.DELETE") for stream in streams]
        with suppress(BusUnavailable):
            client = self.bus._connected().client
            subscriptions = [await client.subscribe(subject, cb=overheard) for subject in subjects]
            await wait_for_event(seen, 4)
            for subscription in subscriptions:
                with suppress(Exception):
                    await subscription.unsubscribe()
        return seen.is_set()

    async def leader(self, other_than=None):
        async with asyncio.timeout(180), httpx.AsyncClient(trust_env=False, timeout=2) as client:
            while True:
                for index, replica in enumerate(self.replicas):
                    if index != other_than:
                        assert replica.process.poll() is None, (
                            f"a replica ended with {replica.process.returncode}: see {replica.log}"
                        )
                        if await leads(client, replica, "pairs"):
                            return index
                await asyncio.sleep(0.1)

    async def _await_takeover(self, leader):
        started = asyncio.get_running_loop().time()
        await self.leader(other_than=leader)
        self.takeovers.append(asyncio.get_running_loop().time() - started)

    async def kill(self, leader):
        self.replicas[leader].kill()
        if self.rng.random() < 0.5:
            await self._await_takeover(leader)
        await asyncio.to_thread(self.replicas[leader].start)

    async def freeze(self, leader):
        self.replicas[leader].freeze()
        await self._await_takeover(leader)
        await asyncio.sleep(self.rng.uniform(0, 1))
        self.replicas[leader].thaw()

    async def cut_off(self, leader):
        self.cables[leader].whole.clear()
        await (self._await_takeover(leader) if self.rng.random() < 0.7 else asyncio.sleep(3))
        self.cables[leader].whole.set()

    async def kill_bus_node(self, _):
        server = self.rng.choice(self.cluster.servers)
        server.kill()
        await asyncio.sleep(self.rng.uniform(1, 8))
        await asyncio.to_thread(server.start)
        await self._await_replicas()

    async def change_stream_leader(self, _):
        for stream in self.rng.sample(await self._streams(), 3):
            with suppress(BusUnavailable):
                await self.bus._connected().api(f"STREAM.LEADER.STEPDOWN.{stream}")
        await self._await_replicas()

    async def fill_bus(self, leader):
        """With a stream of someone else's, to where Tocsin stops by itself.

        At the limit itself, a 2.9 cluster's servers disagree on what they stored. test_room.py takes one server there.
        """
        connection, piece = self.bus._connected, bytes(1_000_000)
        await patiently(lambda: connection().api("STREAM.CREATE.filler", {"name": "filler", "num_replicas": 3}, 8))
        least_used = 0
        while True:
            account = await patiently(lambda: connection().api("INFO"))
            # The account's figure lags behind what was stored, and going by it alone would run into the limit.
            least_used = max(least_used, account["storage"])
            missing = (0.92 * account["limits"]["max_storage"] - least_used) // 3
            if missing <= 0:
                break
            for _ in range(1 + min(int(missing) // len(piece) // 2, 50)):
                await patiently(lambda: connection().store("filler", piece))
                least_used += 3 * len(piece)
        await self._await_warning("BusFull")
        await asyncio.sleep(self.rng.uniform(0, 4))
        await patiently(lambda: connection().api("STREAM.PURGE.filler", seconds=8))

    async def step_clock(self, leader):
        self.clock_file.write_text(self.rng.choice(["+1h", "-1h", "+8d"]))
        await asyncio.sleep(3)
        await self._await_warning("ClockStepped")
        self.clock_file.write_text("+0")
        # libfaketime reads its file once a second, and a replica that started now would take that time for right.
        await asyncio.sleep(1)

    async def _await_warning(self, reason):
        async with asyncio.timeout(60), httpx.AsyncClient(trust_env=False, timeout=10) as client:
            while True:
                with suppress(httpx.HTTPError):
                    if reason in (await client.get(f"{self.rng.choice(self.replicas).url}/status")).text:
                        return
                await asyncio.sleep(0.2)

    async def retry_at_once(self, leader):
        command = ("failed", "retry", "sensor/pairs", "--trigger", "fussy")
        await asyncio.gather(*(asyncio.to_thread(self.replicas[leader].ask, *command, check=False) for _ in range(3)))

    async def cut_bus_network(self, _):
        with self.cluster.cut(self.rng.randrange(3)):
            await asyncio.sleep(self.rng.uniform(3, 12))
        await self._await_replicas()

    async def _streams(self):
        return sorted({"default", *await patiently(lambda: self.bus._list("STREAM.NAMES", "streams"))} - {"filler"})

    async def _await_replicas(self):
        """The bus promises nothing if a second server fails before the first has caught up."""
        now = asyncio.get_running_loop().time
        async with asyncio.timeout(300):
            for stream in await self._streams():
                hung_at = now() + HUNG_SECONDS
                while (behind := await self._peers_behind(stream)) != []:
                    # nats-server 2.10 can hang as it recovers. The others carry on, but no next fault could follow.
                    if behind and now() > hung_at:
                        self.hung_servers, hung_at = self.hung_servers + 1, now() + HUNG_SECONDS
                        (server := self.cluster.servers[behind[0]]).kill()
                        await asyncio.to_thread(server.start)
                    await asyncio.sleep(0.2)

    async def _peers_behind(self, stream):
        """Their numbers, or None if that cannot be told."""
        with suppress(BusUnavailable):
            peers = (await self.bus._connected().api(f"STREAM.INFO.{stream}"))["cluster"].get("replicas", [])
            if len(peers) == 2 and {peer["name"] for peer in peers} <= {"n0", "n1", "n2"}:
                # A peer counts as current for some seconds after it was last heard.
                return [int(peer["name"][1]) for peer in peers if not (peer["current"] and peer["active"] < 1e9)]
        return None
