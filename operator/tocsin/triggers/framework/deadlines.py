"""Time limits on attempts. One timer serves all, since `asyncio.timeout` makes and cancels one for each."""

import asyncio
from math import inf
from typing import Any

from tocsin.core.errors import ActionFailed

Task = asyncio.Task[Any]


def timed_out(seconds: float) -> ActionFailed:
    return ActionFailed(f"timed out after {seconds:g}s")


class Deadlines:
    """A task that passes its deadline is cancelled. Each task may have one deadline at a time."""

    def __init__(self) -> None:
        self._due: dict[Task, float] = {}
        # The tasks that were cancelled here, each with the number of its cancellations before that.
        self._expired: dict[Task, int] = {}
        self._timer: asyncio.TimerHandle | None = None
        self._timer_due = inf

    def begin(self, seconds: float) -> Task:
        """For the present task. Call `end` with the result, whatever happens."""
        task = asyncio.current_task()
        assert task
        loop = task.get_loop()
        due = self._due[task] = loop.time() + seconds
        if due < self._timer_due:
            self._set_timer(loop, due)
        return task

    def has_expired(self, task: Task) -> bool:
        """False if someone else has cancelled the task too, since that must not be taken for a time-out."""
        return task in self._expired and task.cancelling() <= self._expired[task] + 1

    def end(self, task: Task) -> None:
        if self._due.pop(task, None) is None:
            del self._expired[task]
            task.uncancel()

    def close(self) -> None:
        if self._timer and not self._due:
            self._timer.cancel()
            self._timer_due = inf

    def _set_timer(self, loop: asyncio.AbstractEventLoop, due: float) -> None:
        if self._timer:
            self._timer.cancel()
        self._timer, self._timer_due = loop.call_at(due, self._expire, loop), due

    def _expire(self, loop: asyncio.AbstractEventLoop) -> None:
        now, self._timer_due = max(loop.time(), self._timer_due), inf
        for task in [task for task, due in self._due.items() if due <= now]:
            del self._due[task]
            self._expired[task] = task.cancelling()
            task.cancel()
        if self._due:
            self._set_timer(loop, min(self._due.values()))
