"""Two replicas on a real three-node bus, under faults: python -m tests.chaos.run --events N --faults N --seed N"""

import argparse
import asyncio
import json
import random
import secrets
import sys
import tempfile
from collections import Counter, defaultdict
from contextlib import AsyncExitStack, aclosing, suppress
from pathlib import Path

import msgspec
from aiohttp import web

from tests.chaos.cluster import Cable, nats_cluster
from tests.chaos.faults import Faults
from tests.support.random_sensors import random_events, random_logic
from tests.support.secrets import GivenSecrets
from tests.support.tocsin import Tocsin, manifest
from tests.support.waiting import eventually
from tocsin.bus import names, wire
from tocsin.bus.address import BusAddress
from tocsin.bus.jetstream.bus import JetStreamBus
from tocsin.core.clock import wall_clock
from tocsin.core.errors import BusUnavailable
from tocsin.core.event import Event
from tocsin.core.identity import Identity
from tocsin.core.times import SECOND
from tocsin.core.waiting import alongside
from tocsin.engine.engine import Engine
from tocsin.resources.models.sensor import SensorSpec
from tocsin.runtime.delivery.failed import FailedFirings
from tocsin.runtime.journal.entries import PLACE
from tocsin.runtime.journal.recovery import Recovery
from tocsin.runtime.process.listening import Address, listening
from tocsin.runtime.sensor.place import Place

PAIRS, RULES = Identity("Sensor", "pairs"), Identity("Sensor", "rules")
STATE = {"snapshotEvery": {"seconds": 2, "events": 1000}}
RETRY = {"steps": 50, "duration": "200ms"}


def pairs_sensor(url):
    payload = [{"src": {"dependencyName": name, "contextKey": "id"}, "dest": name} for name in "ab"]

    def trigger(name, **delivery):
        return {"template": {"name": name, "http": {"url": f"{url}/{name}", "payload": payload}}, **delivery}

    return manifest(
        "Sensor",
        PAIRS.name,
        dependencies=[{"name": name, "eventSourceName": "ci", "eventName": name} for name in "ab"],
        triggers=[trigger("repeatable", retryStrategy=RETRY), trigger("once", atLeastOnce=False)],
        state=STATE,
    )


def rules_sensor(rng, url):
    spec = random_logic(rng)
    for trigger in spec["triggers"]:
        del trigger["template"]["log"]
        trigger["template"]["http"] = {"url": f"{url}/rules"}
        trigger["retryStrategy"] = RETRY
    return manifest("Sensor", RULES.name, **spec, state=STATE)


async def patiently(call):
    async with asyncio.timeout(240):
        while True:
            with suppress(BusUnavailable):
                return await call()
            await asyncio.sleep(0.2)


async def read_all(stream):
    last, found = (await stream.bounds()).last, []
    async with aclosing(await stream.read()) as reader:
        while not found or found[-1].seq < last:
            found += await reader.take(1)
    return found


def true_pairs(messages):
    """Worked out from the stream alone, with none of Tocsin's logic."""
    seen, held, pairs = set(), {}, set()
    for event in (json.loads(message.data) for message in messages):
        if event["source"] == "ci" and event["id"] not in seen:
            seen.add(event["id"])
            held[event["subject"]] = event["id"]
            if len(held) == 2:
                pairs.add((held.pop("a"), held.pop("b")))
    return pairs, seen


def uninterrupted_firings(spec, messages, started, until):
    engine = Engine(SensorSpec.model_validate(spec), RULES, started=started, tables={})
    for message in messages:
        engine.feed(wire.decode(message.data, message.arrival), message.arrival)
    while not engine.advance(until):
        pass
    return {firing.id for firing in engine.take_firings()}


class Chaos:
    def __init__(self, folder, events, faults, seed):
        self.folder, self.event_count, self.fault_count = folder, events, faults
        self.rng = random.Random(seed)
        # By path and body, how often each Idempotency-Key came.
        self.calls = defaultdict(lambda: defaultdict(Counter))

    async def receive(self, request):
        body = json.loads(await request.read() or "{}")
        self.calls[request.path][body.get("a"), body.get("b")][request.headers["Idempotency-Key"]] += 1
        return web.Response()

    async def run(self):
        async with AsyncExitStack() as stack:
            app = web.Application()
            app.router.add_post("/{path}", self.receive)
            url = f"http://{await stack.enter_async_context(listening(app, Address('127.0.0.1', 0), ''))}"
            servers = [stack.enter_context(server) for server in nats_cluster(self.folder)]
            address = BusAddress.model_validate({"url": ",".join(server.url for server in servers)})
            self.bus = JetStreamBus(address, GivenSecrets())
            stack.push_async_callback(self.bus.close)
            await stack.enter_async_context(alongside(self.bus.maintain()))
            await eventually(lambda: not self.bus.trouble, "the cluster to form", 120)

            self.rules = rules_sensor(self.rng, url)
            cables = [await stack.enter_async_context(Cable(servers)) for _ in range(2)]
            self.replicas = [Tocsin(self.folder, pairs_sensor(url), self.rules, bus=cable.url) for cable in cables]
            for replica in self.replicas:
                stack.push_async_callback(asyncio.to_thread, replica.stop)
                await asyncio.to_thread(replica.__enter__)
            streams = ["default", *(names.stored_name("journal", owner) for owner in (PAIRS, RULES))]
            self.faults = Faults(self.rng, self.replicas, cables, servers, self.bus, streams)

            async with alongside(self.publish_for_rules()) as spawn:
                publishing = spawn(self.publish_pairs())
                for number in range(self.fault_count):
                    await self.faults.inflict(number)
                    print(f"fault {number + 1} of {self.fault_count}", file=sys.stderr)
                await publishing
            return await self.judge()

    async def publish_pairs(self):
        """Spread over the faults, so that each strikes under load."""
        sent, share = 0, self.event_count / self.fault_count
        while sent < self.event_count:
            allowed = min(self.event_count, int(share * (self.faults.done.total() + 1)))
            burst = range(sent, min(allowed, sent + max(1, int(share / 60))))
            events = [Event(f"e{n}", "ci", "ab"[n % 2], "test", wall_clock(), {"n": n}) for n in burst]
            await asyncio.gather(*(patiently(lambda event=event: self.bus.publish(event)) for event in events))
            sent += len(burst)
            await asyncio.sleep(0.1)

    async def publish_for_rules(self):
        rng = random.Random(self.rng.random())
        while True:
            prefix = secrets.token_hex(4)
            for arrival, event in random_events(rng, self.rules["spec"], 100, wall_clock()):
                await asyncio.sleep((arrival - wall_clock()) / SECOND)
                unique = msgspec.structs.replace(event, id=prefix + event.id)
                await patiently(lambda unique=unique: self.bus.publish(unique))

    async def place_of(self, owner):
        recovery = Recovery()
        for message in await patiently(lambda: read_all(self.bus.journal(owner))):
            recovery.read(message)
        pending = any(name.startswith("@firing/") for name in recovery.entries)
        return msgspec.json.decode(recovery.entries.get(PLACE, b"null"), type=Place | None), pending

    async def judge(self):
        messages = await patiently(lambda: read_all(self.bus.events))

        async def finished():
            await asyncio.sleep(1)
            places = [await self.place_of(owner) for owner in (PAIRS, RULES)]
            return all(place and place.position.seq >= messages[-1].seq and not pending for place, pending in places)

        await eventually(finished, "the Sensors to catch up", 300)
        for replica in self.replicas:
            replica.process.terminate()
        for replica in self.replicas:
            await asyncio.to_thread(replica.process.wait, 60)
        place, _ = await self.place_of(RULES)
        store = FailedFirings(self.bus, PAIRS)
        kept = [kept.failure async for kept in store.scan()]
        unknown = {(f.firing.events["a"].id, f.firing.events["b"].id) for f in kept if f.outcome == "unknown"}

        pairs, stored = true_pairs(messages)
        repeatable, once = self.calls["/repeatable"], self.calls["/once"]
        wanted = uninterrupted_firings(self.rules["spec"], messages, place.started, place.now)
        fired = self.calls["/rules"][None, None].keys()
        return {
            "events": self.event_count,
            "faults": dict(self.faults.done),
            "moments": dict(self.faults.moments),
            "slowest takeover, s": round(max(self.faults.takeovers, default=0), 1),
            "pairs": len(pairs),
            "repeats": sum(ids.total() - 1 for ids in repeatable.values()),
            "kept as unknown, with atLeastOnce: false": len(unknown),
            "firings of random rules": len(wanted),
            "must be 0": {
                "events lost by the bus": self.event_count - len(stored),
                "lost": len(pairs - repeatable.keys()) + len(pairs - once.keys() - unknown),
                "wrongly paired": len((repeatable.keys() | once.keys() | unknown) - pairs),
                "repeated with another ID": sum(len(ids) > 1 for ids in repeatable.values()),
                "repeated with atLeastOnce: false": sum(ids.total() - 1 for ids in once.values()),
                "rule firings lost": len(wanted - fired),
                "rule firings made up": len(fired - wanted),
            },
        }


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--events", type=int, default=100_000)
    parser.add_argument("--faults", type=int, default=50)
    parser.add_argument("--seed", type=int, default=secrets.randbelow(10**6))
    parser.add_argument("--keep", type=Path, help="leave the logs and the servers' files in this folder")
    given = parser.parse_args()
    print(f"seed {given.seed}", file=sys.stderr)
    with tempfile.TemporaryDirectory() as scratch:
        chaos = Chaos(given.keep or Path(scratch), given.events, given.faults, given.seed)
        report = asyncio.run(asyncio.wait_for(chaos.run(), 600 + 30 * given.faults))
    print(json.dumps(report, indent=2))
    return int(any(report["must be 0"].values()))


if __name__ == "__main__":
    sys.exit(main())
