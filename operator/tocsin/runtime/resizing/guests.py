"""The partitions that have state but no process of their own, since the spec now has fewer."""

import asyncio
from collections.abc import Callable
from typing import Generic, Protocol, TypeVar

from tocsin.core.waiting import alongside
from tocsin.runtime.resizing.orders import Orders


class Runs(Protocol):
    async def run(self) -> None: ...


Runner = TypeVar("Runner", bound=Runs)


class Guests(Generic[Runner]):
    """Each runs beside the partition whose number is its own, modulo the spec's count, until it has been emptied."""

    def __init__(self, host: int, wanted: int, build: Callable[[int, asyncio.Event], Runner]) -> None:
        self.runners: dict[int, Runner] = {}
        self._host, self._wanted, self._build = host, wanted, build
        self._stops: dict[int, asyncio.Event] = {}
        self._tasks: set[asyncio.Task[None]] = set()

    async def run(self, orders: Orders, stopping: asyncio.Event) -> None:
        async with alongside() as spawn:
            while True:
                due = range(0) if stopping.is_set() else self._due(orders)
                for number, stop in self._stops.items():
                    if number not in due:
                        stop.set()
                for number in due:
                    if number not in self._stops:
                        self._stops[number] = asyncio.Event()
                        self._tasks.add(task := spawn(self._run_one(number)))
                        task.add_done_callback(self._tasks.discard)
                await (asyncio.sleep(0.1) if self._stops else orders.changed())

    def _due(self, orders: Orders) -> range:
        if orders.first is None or orders.are_outdated:
            return range(0)
        end = len(orders.resize.journals) if orders.resize else orders.first.count
        return range(self._host + self._wanted, end, self._wanted)

    async def _run_one(self, number: int) -> None:
        try:
            runner = self.runners[number] = self._build(number, self._stops[number])
            await runner.run()
        finally:
            self.runners.pop(number, None)
            del self._stops[number]

    async def gone(self) -> None:
        if self._tasks:
            await asyncio.wait(self._tasks)
