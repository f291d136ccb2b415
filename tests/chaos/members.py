"""Quiet Sensors that are added to the pool, edited, removed, and moved to a process of their own during the faults."""

import asyncio
import itertools
from collections import Counter
from functools import partial

import httpx
import yaml

from tests.chaos.faults import leads, patiently
from tests.chaos.pairs import RETRY, pair_trigger, true_pairs
from tests.support.tocsin import Tocsin, manifest
from tests.support.waiting import eventually
from tocsin.core.clock import wall_clock
from tocsin.core.event import Event
from tocsin.core.identity import Identity
from tocsin.runtime.delivery.failed import FailedFirings

MOST = 12


class Members:
    def __init__(self, rng, folder, bus, bus_url, sink_url):
        self.rng, self.bus, self.bus_url, self.sink_url = rng, bus, bus_url, sink_url
        self.folder = folder / "members"
        self.folder.mkdir(parents=True)
        self.done = Counter()
        # By name, how often each has been edited. Only those that have a place are sent events.
        self.edits, self.placed = {}, []
        self.lone = None
        self._put(self._new_name())

    def _new_name(self):
        self.edits[name := f"m{len(self.edits)}"] = 0
        return name

    def _manifest(self, name):
        triggers = [
            pair_trigger(self.sink_url, "member", retryStrategy=RETRY | {"steps": 50 + self.edits[name]}),
            pair_trigger(self.sink_url, "member-once", atLeastOnce=False),
        ]
        taking = [{"name": each, "eventSourceName": name, "eventName": each} for each in "ab"]
        return manifest("Sensor", name, dependencies=taking, triggers=triggers, state={"snapshotEvery": {"seconds": 9}})

    def manifests(self):
        return [self._manifest(name) for name in self.placed]

    def _put(self, name):
        self._write(name, self._manifest(name))

    def _take_out(self, name):
        """Its file stays, since a replica that is starting ends if a file goes between listing and reading."""
        self._write(name, {"apiVersion": "v1", "kind": "ConfigMap", "metadata": {"name": name}})

    def _write(self, name, document):
        (draft := self.folder.parent / "member.draft").write_text(yaml.safe_dump(document))
        draft.replace(self.folder / f"{name}.yaml")

    async def _await_place(self, name, replicas):
        async with httpx.AsyncClient(trust_env=False, timeout=2) as client:

            async def is_led():
                return any([await leads(client, replica, name) for replica in replicas])

            await eventually(is_led, f"{name} to have a leader", 240)
        self.placed.append(name)

    async def churn(self, replicas):
        await self._await_place("m0", replicas)
        for change in itertools.cycle(("added", "edited", "removed", "put back", "moved out", "edited", "put back")):
            name = self.rng.choice(self.placed)
            if change == "added":
                if len(self.edits) == MOST:
                    continue
                self._put(name := self._new_name())
                await self._await_place(name, replicas)
            elif change == "edited":
                self.edits[name] += 1
                self._put(name)
            elif change == "removed":
                self._take_out(name)
            elif change == "moved out":
                # As in a cluster, its own process starts while the pool may still be running it.
                self.lone = Tocsin(self.folder.parent, self._manifest(name), bus=self.bus_url)
                self.lone.launch()
                await asyncio.sleep(self.rng.uniform(0, 2))
                self._take_out(name)
            else:
                await self.gather()
            self.done[change] += 1
            await asyncio.sleep(self.rng.uniform(1, 6))

    async def gather(self):
        """Back into the pool, all of them."""
        for name in self.edits:
            self._put(name)
        await self.stop_lone(kill=self.rng.random() < 0.5)

    async def stop_lone(self, kill=False):
        if lone := self.lone:
            await asyncio.to_thread(lone.kill if kill else lone.stop)
            self.lone = None

    async def publish(self):
        for number in itertools.count():
            await asyncio.sleep(0.3)
            if self.placed:
                name, side = self.rng.choice(self.placed), self.rng.choice("ab")
                await patiently(partial(self.bus.publish, Event(f"m{number}", name, side, "test", wall_clock(), {})))

    async def judge(self, messages, calls):
        pairs, unknown = set(), set()
        for name in self.placed:
            pairs |= true_pairs(messages, name)[0]
            async for kept in FailedFirings(self.bus, Identity("Sensor", name)).scan():
                unknown.add(tuple(kept.failure.firing.events[side].id for side in "ab"))
        repeatable, once = calls["/member"], calls["/member-once"]
        return {
            "pairs": len(pairs),
            "members' firings lost": len(pairs - repeatable.keys()) + len(pairs - once.keys() - unknown),
            "members' firings wrongly paired": len((repeatable.keys() | once.keys()) - pairs),
            "members' firings repeated with another ID": sum(len(ids) > 1 for ids in repeatable.values()),
            "members' firings repeated with atLeastOnce: false": sum(ids.total() - 1 for ids in once.values()),
        }
