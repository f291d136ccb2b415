"""The real engine, journal, lease and dispatcher, run as several replicas over the faulty bus."""

import asyncio
import math
import random
from collections import Counter
from dataclasses import dataclass, field, replace
from functools import partial

import msgspec

from tests.simulation import virtual_time
from tests.simulation.faulty_bus import Link, Storage
from tests.simulation.virtual_time import START, clock
from tests.support.secrets import GivenSecrets
from tocsin.bus import names, wire
from tocsin.bus.restored import stops_of
from tocsin.core.errors import ActionFailed, ActionResult
from tocsin.core.identity import Identity
from tocsin.core.times import HOUR, SECOND
from tocsin.core.waiting import alongside, poll_until, wait_for_event
from tocsin.engine.admission.partitions import Split
from tocsin.resources.models.sensor import SensorSpec
from tocsin.runtime.delivery.failed import FailedFirings
from tocsin.runtime.sensor.runner import SensorRunner
from tocsin.runtime.sensor.sharing import Sharing

# Timers may still fire after the last event. Firings are compared up to this long after it.
AFTERMATH = 20 * SECOND


@dataclass
class Attempt:
    trigger: str
    firing: object
    time: int
    succeeded: bool


@dataclass
class Outcome:
    horizon: int
    attempts: list = field(default_factory=list)
    kept: dict = field(default_factory=dict)
    faults: Counter = field(default_factory=Counter)
    # What the Sensor published, in order.
    published: list = field(default_factory=list)
    # When each journal that was led began, by which the operator tells that one was lost.
    journals: set = field(default_factory=set)
    wiped_at: int = 0
    # The firing log.
    logged: list = field(default_factory=list)

    def decided(self):
        """Every firing that was acted on or kept, by ID. Each repeat must be the same in full."""
        found = {}
        for firing in [each.firing for each in self.attempts] + [each.firing for each in self.kept.values()]:
            if firing.time <= self.horizon and "$failure" not in firing.events:
                content = msgspec.json.encode(firing, order="sorted")
                assert found.setdefault(firing.id, content) == content, f"two different firings have the ID {firing.id}"
        return found


class Receiver:
    """Refuses one firing in 16 for ever, and one in 8 the first time."""

    def __init__(self, trigger, link, outcome, refused_once):
        self.name, self.link, self.outcome, self.refused_once = trigger.template.name, link, outcome, refused_once
        self.emits = bool(trigger.template.emit)

    async def perform(self, firing):
        if self.link.crashed.is_set():
            raise asyncio.CancelledError
        if self.emits:
            self.outcome.attempts.append(Attempt(self.name, firing, clock(), True))
            return ActionResult({"of": [event.id for event in firing.events.values()]})
        fails = firing.id[0] == "0" or (firing.id[0] in "12" and firing.id not in self.refused_once)
        self.refused_once.add(firing.id)
        self.outcome.attempts.append(Attempt(self.name, firing, clock(), not fails))
        await self.link.travel()
        if fails:
            raise ActionFailed("refused", status=500, reply="no", result=ActionResult({"body": "no"}))
        return ActionResult({"body": firing.id})

    def launcher(self):
        """In some lives of a process the first attempts go in batches, and in others each has a worker."""
        return Batches(self) if len(self.outcome.attempts) % 4 < 3 else None

    async def close(self):
        pass


class Batches:
    """A launcher for a Receiver. Now and then even a success is left to a worker, as one after a redirect is."""

    def __init__(self, receiver):
        self.wake, self.receiver, self.tasks = asyncio.Event(), receiver, {}

    async def launch(self, firings):
        for firing in firings:
            task = asyncio.create_task(self.receiver.perform(firing))
            task.add_done_callback(lambda task: (task.cancelled() or task.exception(), self.wake.set()))
            self.tasks[task] = firing

    def collect(self):
        successes, others = [], []
        for task in [task for task in self.tasks if task.done()]:
            firing = self.tasks.pop(task)
            if task.cancelled() or task.exception() or firing.id[1] == "0":
                others.append((firing, lambda task=task: task))
            else:
                successes.append((firing, task.result()))
        return successes, others

    def abandon(self):
        for task in self.tasks:
            task.cancel()
        self.tasks = {}


class World:
    def __init__(self, seed, spec, events, fault_rate, replicas, upsets):
        self.upsets = upsets
        self.rng = random.Random(seed)
        random.seed(seed)
        self.spec = SensorSpec.model_validate(spec)
        self.events, self.fault_rate, self.replicas = events, fault_rate, replicas
        self.outcome = Outcome(horizon=events[-1][0] + AFTERMATH)
        # Waits between attempts do go by the node's clock.
        self.skewed = fault_rate and not any(each.retry_strategy or each.rate_limit for each in self.spec.triggers)
        self.storage = Storage()
        self.identity = Identity("Sensor", "s", created=START)
        self.runners = {}
        self.most_partitions = 0
        # Given a process's runner at each of its calls to the bus. If that returns true, the process crashes.
        self.crashes_now = lambda runner: False
        # From an event's arrival until it can be read.
        self.seconds_to_store = lambda: 0
        # Cleared to stop every replica.
        self.up = asyncio.Event()
        self.up.set()
        self.refused_once = set()

    def link(self):
        def rate():
            return self.fault_rate if clock() < self.outcome.horizon else 0

        return Link(self.storage, self.rng, rate, self.outcome.faults)

    async def run(self):
        async with alongside(*(upset(self) for upset in self.upsets)) as self.spawn:
            self.start_partitions()
            for arrival, event in self.events:
                self.storage.next_arrival = arrival
                await asyncio.sleep((arrival - clock()) / SECOND + self.seconds_to_store())
                subject = names.event_subject("default", event.source, event.subject, event.partition_key)
                self.storage.logs["events"].append(wire.encode(event, 1 << 20), subject, arrival)
            self.storage.next_arrival = math.inf
            await asyncio.sleep((self.outcome.horizon - clock()) / SECOND + 15)
            await self.settle()
            for view in [runner.view for runner in self.runners.values() if runner.view]:
                async for _, endings in view.firing_log.newest_first():
                    self.outcome.logged += endings or []
        for partition in range(self.most_partitions):
            store = FailedFirings(self.link(), Identity("Sensor", "s", partition=partition))
            kept = {kept.failure.firing.id: kept.failure async for kept in store.scan()}
            owners = {Split(self.spec.partitions).owner(each.firing.key) for each in kept.values()}
            assert owners <= {partition}, "a firing is kept by a partition that does not have its key"
            self.outcome.kept |= kept
        self.note_published()
        return self.outcome

    def at_each_call(self, runner):
        if runner.view and runner.lease.writer:
            self.outcome.journals.add(runner.lease.writer.since)
        return self.crashes_now(runner)

    def start_partitions(self):
        for partition in range(self.most_partitions, self.spec.partitions):
            for replica in range(self.replicas):
                self.spawn(self.keep_running(partition, replica))
        self.most_partitions = max(self.most_partitions, self.spec.partitions)

    def resize(self, partitions):
        """As in a cluster: each process is replaced in its own time."""
        self.spec = self.spec.model_copy(update={"partitions": partitions})
        self.identity = replace(self.identity, generation=self.identity.generation + 1)
        self.start_partitions()

    def note_published(self):
        ours = (m for m in self.storage.logs["events"].messages if m.subject.startswith("default.s."))
        self.outcome.published += [wire.decode(m.data, m.arrival) for m in ours if not stops_of(m.data)]

    async def stop_all(self):
        """Until `up` is set again."""
        self.up.clear()
        assert await poll_until(lambda: not self.runners, 60)

    async def settle(self):
        """A new leader shows no lag until it has first looked at the stream, so one look proves nothing."""
        for pause in (0, 3):
            await asyncio.sleep(pause)
            assert await poll_until(self.settled, 600), "the Sensor never caught up"

    def settled(self):
        leaders = [runner._leader for runner in self.runners.values() if runner.view]
        if any(runner.status().resizing or runner.spec is not self.spec for runner in self.runners.values()):
            return False
        return len(leaders) == self.spec.partitions and all(
            leader.engine.next_due > self.outcome.horizon
            and not leader.feed.lag
            and not leader.delivery.dispatcher.count
            for leader in leaders
        )

    async def keep_running(self, partition, replica):
        while True:
            while partition >= self.spec.partitions:
                await asyncio.sleep(1)
            await self.up.wait()
            link, stopping = self.link(), asyncio.Event()
            # Sometimes the same pod starts again, and sometimes a new one takes its place.
            holder = f"{replica}" if self.rng.random() < 0.5 else f"{replica}-{self.rng.random()}"
            # Now and then a node's clock is an hour out, which may change no firing.
            skew = self.rng.choice([0, 0, 0, HOUR, -HOUR]) if self.skewed else 0
            # Sensors move in and out of pools as their processes come and go.
            sharing = Sharing(link, clock, lambda skew=skew: clock() + skew) if self.rng.random() < 0.5 else None
            self.outcome.faults["(pooled)"] += bool(sharing)
            runner = self.runners[partition, replica] = SensorRunner(
                self.spec,
                replace(self.identity, partition=partition),
                link,
                GivenSecrets(),
                holder=holder,
                stopping=stopping,
                sharing=sharing,
                clock=lambda skew=skew: clock() + skew,
                uptime=clock,
                performer_of=lambda trigger, link=link: Receiver(trigger, link, self.outcome, self.refused_once),
            )
            link.crashes_now = partial(self.at_each_call, runner)
            async with alongside(link.room.keep(self.storage), *([sharing.run()] if sharing else [])) as spawn:
                process = spawn(runner.run())
                while not await wait_for_event(link.crashed, 0.5) and not process.done() and self.up.is_set():
                    is_outdated = runner.identity.generation < self.identity.generation
                    if link.happens("rollout", 3) or (is_outdated and self.rng.random() < 0.4):
                        stopping.set()
            del self.runners[partition, replica]
            await asyncio.sleep(self.rng.uniform(0, 3))


def simulate(seed, spec, events, fault_rate=0.0, replicas=2, upsets=()):
    async def main():
        return await World(seed, spec, events, fault_rate, replicas, upsets).run()

    return virtual_time.run(main())
