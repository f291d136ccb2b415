"""Where drafts come from: the files of `run` or `console`, or a namespace of a cluster."""

from dataclasses import dataclass
from typing import Protocol

from tocsin.console.editor.messages import Brief, Supply
from tocsin.console.protocol import Line


@dataclass(frozen=True, slots=True)
class Which:
    """A Sensor, or with no name a new one."""

    namespace: str
    name: str


class Home(Protocol):
    async def about(self) -> Line:
        """For the page: the `sensors` that can be edited, the `subjects` that are published, and any `eventsFile`."""

    async def brief(self, which: Which) -> Brief:
        """The same object for as long as nothing has changed. Raises TocsinError."""

    async def supply(self, which: Which, own_address: str) -> Supply | None:
        """Where its events are, unless the page has uploaded some."""
