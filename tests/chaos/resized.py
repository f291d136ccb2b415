"""A keyed Sensor whose number of partitions keeps changing during the faults."""

import asyncio
import itertools
import json
from contextlib import suppress
from dataclasses import replace
from functools import partial

import yaml

from tests.chaos.faults import patiently
from tests.chaos.pairs import RETRY, pair_trigger, true_pairs
from tests.support.tocsin import manifest
from tests.support.waiting import eventually
from tocsin.bus.subjects import newest_of, subjects_of
from tocsin.core.clock import wall_clock
from tocsin.core.errors import BusUnavailable
from tocsin.core.event import Event
from tocsin.core.identity import Identity
from tocsin.engine.admission.partitions import Partition, Split
from tocsin.runtime.delivery.failed import FailedFirings
from tocsin.runtime.resizing.shares import Journals

NAME, MOST, KEYS = "resized", 3, 12
IDENTITY = Identity("Sensor", NAME)


class Resized:
    def __init__(self, rng, folder, bus, sink_url):
        self.rng, self.bus, self.sink_url = rng, bus, sink_url
        self.file = folder / f"{NAME}.yaml"
        self._put(2)

    def _put(self, count):
        self.count = count
        taking = [
            {"name": each, "eventSourceName": NAME, "eventName": each, "key": "context.partitionKey"} for each in "ab"
        ]
        triggers = [
            pair_trigger(self.sink_url, "resized", retryStrategy=RETRY),
            pair_trigger(self.sink_url, "resized-once", atLeastOnce=False),
        ]
        document = manifest("Sensor", NAME, dependencies=taking, triggers=triggers, partitions=count)
        (draft := self.file.with_suffix(".draft")).write_text(yaml.safe_dump(document))
        draft.replace(self.file)

    async def _share(self):
        return await patiently(lambda: Journals(self.bus, IDENTITY).stored_share(1))

    async def _has_its_count(self):
        await asyncio.sleep(0.5)
        return (share := await self._share()).count == self.count and not share.resize

    async def churn(self):
        """One change in three comes before the last is complete."""
        while True:
            await asyncio.sleep(self.rng.uniform(0.5, 5))
            self._put(self.rng.choice([count for count in range(1, MOST + 1) if count != self.count]))
            if self.rng.random() < 0.67:
                await eventually(self._has_its_count, "a resize", 300)

    async def publish(self):
        for number in itertools.count():
            await asyncio.sleep(0.05)
            key, side = f"k{self.rng.randrange(KEYS)}", self.rng.choice("ab")
            await patiently(
                partial(self.bus.publish, Event(f"r{number}", NAME, side, "test", wall_clock(), {}, partition_key=key))
            )

    async def has_finished(self, place_of):
        if not await self._has_its_count():
            return False
        with suppress(BusUnavailable):
            for index in range(self.count):
                shards = dict.fromkeys([(NAME, side) for side in "ab"], Partition(index, Split(self.count)).shards)
                newest = await newest_of(self.bus.events, subjects_of(self.bus, shards, shards))
                place, pending = await place_of(replace(IDENTITY, partition=index))
                if pending or not place or any(each.seq > place.position.seq for each in newest if each):
                    return False
            return True

    async def judge(self, messages, calls):
        ours = [(json.loads(each.data)["partitionkey"], each) for each in messages if f".{NAME}." in each.subject]
        pairs, unknown = set(), set()
        for key in {key for key, _ in ours}:
            pairs |= true_pairs([message for its_key, message in ours if its_key == key], NAME)[0]
        for index in range(self.count):
            async for kept in FailedFirings(self.bus, replace(IDENTITY, partition=index)).scan():
                unknown.add(tuple(kept.failure.firing.events[side].id for side in "ab"))
        repeatable, once = calls["/resized"], calls["/resized-once"]
        return {"resizes": (await self._share()).resizes, "resized pairs": len(pairs)}, {
            "resized firings lost": len(pairs - repeatable.keys()) + len(pairs - once.keys() - unknown),
            "resized firings wrongly paired": len((repeatable.keys() | once.keys()) - pairs),
            "resized firings repeated with another ID": sum(len(ids) > 1 for ids in repeatable.values()),
            "resized firings repeated with atLeastOnce: false": sum(ids.total() - 1 for ids in once.values()),
        }
