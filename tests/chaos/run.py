"""Two replicas on a real three-node bus, under faults: python -m tests.chaos.run --events N --faults N --seed N"""

import argparse
import asyncio
import json
import os
import random
import secrets
import shutil
import subprocess
import sys
import tempfile
from collections import Counter, defaultdict
from contextlib import AsyncExitStack, aclosing
from pathlib import Path

import httpx
import msgspec
from aiohttp import web

from tests.chaos.cluster import Cable, Cluster
from tests.chaos.faults import Faults, leads, patiently
from tests.chaos.members import Members
from tests.chaos.pairs import BOTH_IDS, RETRY, pair_trigger, true_pairs
from tests.chaos.resized import Resized
from tests.support.random_sensors import random_events, random_logic
from tests.support.secrets import GivenSecrets
from tests.support.servers import program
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


def pairs_sensor(url):
    return manifest(
        "Sensor",
        PAIRS.name,
        dependencies=[{"name": name, "eventSourceName": "ci", "eventName": name} for name in "ab"],
        triggers=[
            pair_trigger(url, "repeatable", retryStrategy=RETRY),
            pair_trigger(url, "once", atLeastOnce=False),
            pair_trigger(url, "fussy"),
            {"template": {"name": "emits", "emit": {"eventName": "pair", "payload": BOTH_IDS}}},
        ],
        state=STATE,
    )


def rules_sensor(rng, url):
    spec = random_logic(rng)
    for trigger in spec["triggers"]:
        del trigger["template"]["log"]
        trigger["template"]["http"] = {"url": f"{url}/rules"}
        trigger["retryStrategy"] = RETRY
    return manifest("Sensor", RULES.name, **spec, state=STATE)


def steppable_clock(folder):
    """The file that sets the replicas' clock, and the environment that has them read it."""
    library = next(Path("/usr/lib").glob("*/faketime/libfaketimeMT.so.1"), None)
    if library is None:
        print("******** SKIPPED: the stepped clock, since libfaketime is not installed ********", file=sys.stderr)
        return None, {}
    (file := folder / "clock").write_text("+0")
    settings = {"FAKETIME_TIMESTAMP_FILE": str(file), "FAKETIME_CACHE_DURATION": "1", "DONT_FAKE_MONOTONIC": "1"}
    return file, settings | {"LD_PRELOAD": str(library)}


def enter_own_network():
    """Start again in a network namespace, so that no firewall rule touches the machine's own. False if it cannot."""
    if "TOCSIN_CHAOS_NETWORK" in os.environ:
        assert str(Path("/proc/self/ns/net").readlink()) != os.environ["TOCSIN_CHAOS_NETWORK"]
        subprocess.run([program("ip"), "link", "set", "lo", "up"], check=True)
        return True
    unshare = ["unshare", "--net", *([] if os.geteuid() == 0 else ["--map-root-user"])]
    if shutil.which("unshare") and subprocess.run([*unshare, "true"], capture_output=True).returncode == 0:
        os.environ["TOCSIN_CHAOS_NETWORK"] = str(Path("/proc/self/ns/net").readlink())
        os.execvp("unshare", [*unshare, sys.executable, "-m", "tests.chaos.run", *sys.argv[1:]])
    print("******** SKIPPED: cuts between bus nodes, since no network namespace can be made ********", file=sys.stderr)
    return False


async def read_all(stream):
    last, found = (await stream.bounds()).last, []
    async with aclosing(await stream.read()) as reader:
        while not found or found[-1].seq < last:
            # The consumer may be on a server whose copy is behind. The next one may be put elsewhere.
            if not (batch := await reader.take(6)):
                raise BusUnavailable("the stream gave less than it holds")
            found += batch
    return found


async def servers_agree(stream):
    """nats-server 2.9 can leave its copies of a stream numbered differently. A reader lands on any of them."""
    last = (await stream.bounds()).last
    wanted = await stream.get(last)
    for _ in range(12):
        async with aclosing(await stream.read(seq=last)) as reader:
            batch = await reader.take(6)
        if not batch or (batch[0].seq, batch[0].data) != (last, wanted.data):
            return False
    return True


def uninterrupted_firings(spec, messages, started, until):
    engine = Engine(SensorSpec.model_validate(spec), RULES, started=started, tables={})
    for message in messages:
        engine.feed(wire.decode(message.data, message.arrival), message.arrival)
    while not engine.advance(until):
        pass
    return {firing.id for firing in engine.take_firings()}


class Chaos:
    def __init__(self, folder, events, faults, seed, own_network):
        self.own_network = own_network
        self.accepted_by_fussy = set()
        self.folder, self.event_count, self.fault_count = folder, events, faults
        self.rng = random.Random(seed)
        # By path and body, how often each Idempotency-Key came.
        self.calls = defaultdict(lambda: defaultdict(Counter))

    async def receive(self, request):
        body = json.loads(await request.read() or "{}")
        pair, firing_id = (body.get("a"), body.get("b")), request.headers["Idempotency-Key"]
        ids = self.calls[request.path][pair]
        ids[firing_id] += 1
        if request.path == "/fussy":
            if firing_id.startswith("00") and ids.total() == 1:
                return web.Response(status=500)
            self.accepted_by_fussy.add(pair)
        return web.Response()

    async def run(self):
        async with AsyncExitStack() as stack:
            app = web.Application()
            app.router.add_post("/{path}", self.receive)
            url = f"http://{await stack.enter_async_context(listening(app, Address('127.0.0.1', 0), ''))}"
            self.cluster = Cluster(self.folder, self.own_network, (64 << 20) + 650 * self.event_count)
            servers = [stack.enter_context(server) for server in self.cluster.servers]
            address = BusAddress.model_validate({"url": ",".join(server.url for server in servers)})
            self.bus = JetStreamBus(address, GivenSecrets())
            stack.push_async_callback(self.bus.close)
            await stack.enter_async_context(alongside(self.bus.maintain()))
            await eventually(lambda: not self.bus.trouble, "the cluster to form", 120)

            self.rules = rules_sensor(self.rng, url)
            cables = [await stack.enter_async_context(Cable(servers)) for _ in range(2)]
            clock_file, env = steppable_clock(self.folder)
            self.members = Members(random.Random(self.rng.random()), self.folder, self.bus, address.url, url)
            stack.push_async_callback(self.members.stop_lone)
            self.resized = Resized(random.Random(self.rng.random()), self.folder, self.bus, url)
            manifests = (pairs_sensor(url), self.rules, self.members.folder, self.resized.file)
            self.replicas = [
                Tocsin(self.folder, *manifests, bus=cable.url, env=env, flags=["--watch"]) for cable in cables
            ]
            for replica in self.replicas:
                stack.push_async_callback(asyncio.to_thread, replica.stop)
                await asyncio.to_thread(replica.__enter__)
            journal = names.stored_name("journal", PAIRS)
            self.faults = Faults(self.rng, self.replicas, cables, self.cluster, self.bus, journal, clock_file)

            others = self.publish_for_rules(), self.members.churn(self.replicas), self.members.publish()
            async with alongside(*others, self.resized.churn(), self.resized.publish()) as spawn:
                publishing = spawn(self.publish_pairs())
                for number in range(self.fault_count):
                    await self.faults.inflict(number)
                    print(f"fault {number + 1} of {self.fault_count}", file=sys.stderr)
                await publishing
            await self.members.gather()
            if not await patiently(lambda: servers_agree(self.bus.events)):
                return {"no verdict": "the bus's servers disagree on the event stream", "must be 0": {"disagree": 1}}
            report = await self.judge()
            print("before the wipe:", json.dumps(report), file=sys.stderr)
            # A wipe would destroy the evidence.
            if not any(report["must be 0"].values()):
                report["must be 0"] |= await self.wipe_while_down()
            return report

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
        async def newest_for(sensor):
            # An idle Sensor in a pool does not journal its way past the events of others.
            names = [(each["eventSourceName"], each["eventName"]) for each in sensor["spec"]["dependencies"]]
            found = [await self.bus.events.newest(self.bus.subject(*each)) for each in names]
            return max((message.seq for message in found if message), default=0)

        async def has_finished(owner, sensor):
            last, (place, pending) = await patiently(lambda: newest_for(sensor)), await self.place_of(owner)
            return place and place.position.seq >= last and not pending

        async def finished():
            await asyncio.sleep(1)
            if not await self.resized.has_finished(self.place_of):
                return False
            sensors = [pairs_sensor(""), self.rules, *self.members.manifests()]
            return all([await has_finished(Identity("Sensor", each["metadata"]["name"]), each) for each in sensors])

        await eventually(finished, "the Sensors to catch up", 300 + self.event_count / 1000)
        for replica in self.replicas:
            replica.process.terminate()
        for replica in self.replicas:
            await asyncio.to_thread(replica.process.wait, 60)
        messages = await patiently(lambda: read_all(self.bus.events))
        place, _ = await self.place_of(RULES)
        store = FailedFirings(self.bus, PAIRS)
        kept = [kept.failure async for kept in store.scan()]
        kept_of = defaultdict(set)
        for failure in kept:
            kept_of[failure.firing.trigger].add((failure.firing.events["a"].id, failure.firing.events["b"].id))
        unknown = kept_of["once"]
        made = [json.loads(message.data) for message in messages if message.subject == "default.pairs.pair"]
        emitted = Counter((event["data"]["a"], event["data"]["b"]) for event in made)

        pairs, stored = true_pairs(messages, "ci")
        of_members = await self.members.judge(messages, self.calls)
        of_resized, resized_faults = await self.resized.judge(messages, self.calls)
        repeatable, once = self.calls["/repeatable"], self.calls["/once"]
        wanted = uninterrupted_firings(self.rules["spec"], messages, place.started, place.now)
        fired = self.calls["/rules"][None, None].keys()
        return {
            "events": self.event_count,
            "faults": dict(self.faults.done),
            "moments": dict(self.faults.moments),
            "slowest takeover, s": round(max(self.faults.takeovers, default=0), 1),
            "servers that hung, and were restarted": self.faults.hung_servers,
            "pairs": len(pairs),
            "repeats": sum(ids.total() - 1 for ids in repeatable.values()),
            "kept as unknown, with atLeastOnce: false": len(unknown),
            "firings of random rules": len(wanted),
            "changes to members": dict(self.members.done),
            "members' pairs": of_members.pop("pairs"),
            **of_resized,
            "must be 0": {
                "events lost by the bus": self.event_count - len(stored),
                "lost": len(pairs - repeatable.keys()) + len(pairs - once.keys() - unknown),
                "wrongly paired": len((repeatable.keys() | once.keys() | unknown) - pairs),
                "repeated with another ID": sum(len(ids) > 1 for ids in repeatable.values()),
                "repeated with atLeastOnce: false": sum(ids.total() - 1 for ids in once.values()),
                "with no outcome": len(pairs - self.accepted_by_fussy - kept_of["fussy"]),
                "with two outcomes": len(self.accepted_by_fussy & kept_of["fussy"]),
                "emitted events lost": len(pairs - emitted.keys()),
                "emitted events stored twice": emitted.total() - len(emitted),
                "rule firings lost": len(wanted - fired),
                "rule firings made up": len(fired - wanted),
                **of_members,
                **resized_faults,
            },
        }

    async def wipe_while_down(self):
        """Last, since what it destroys cannot be accounted for: all that can be asked is that the loss shows."""
        replica = self.replicas[0]
        await asyncio.to_thread(replica.__enter__)
        before = await eventually(lambda: asyncio.to_thread(lambda: replica.status()["journalSince"]))
        await asyncio.to_thread(replica.stop)
        for server in self.cluster.servers:
            server.kill()
            shutil.rmtree(server.folder / "jetstream")
        for server in self.cluster.servers:
            await asyncio.to_thread(server.start)
        await asyncio.to_thread(replica.__enter__)
        after = await eventually(lambda: asyncio.to_thread(lambda: replica.status()["journalSince"]))
        async with httpx.AsyncClient(trust_env=False, timeout=2) as client:
            await eventually(lambda: leads(client, replica, PAIRS.name))
        self.calls.clear()
        for name in "ab":
            await patiently(lambda name=name: self.bus.publish(Event(name, "ci", name, "test", wall_clock(), {})))
        await eventually(lambda: self.calls["/repeatable"], "a firing on the new bus")
        return {
            "wipes that do not show": int(after == before),
            "refired after a wipe": len(self.calls["/repeatable"]) - 1,
        }


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--events", type=int, default=100_000)
    parser.add_argument("--faults", type=int, default=50)
    parser.add_argument("--seed", type=int, default=secrets.randbelow(10**6))
    parser.add_argument("--keep", type=Path, help="leave the logs and the servers' files in this folder")
    given = parser.parse_args()
    own_network = enter_own_network()
    print(f"seed {given.seed}", file=sys.stderr)
    with tempfile.TemporaryDirectory() as scratch:
        chaos = Chaos(given.keep or Path(scratch), given.events, given.faults, given.seed, own_network)
        report = asyncio.run(asyncio.wait_for(chaos.run(), 600 + 30 * given.faults))
    print(json.dumps(report, indent=2))
    return int(any(report["must be 0"].values()))


if __name__ == "__main__":
    sys.exit(main())
