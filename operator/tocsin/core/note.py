"""One step in an event's path, for `replay --explain`, `why`, `tap` and the console."""

from msgspec import Struct

from tocsin.core.event import Event
from tocsin.core.times import Micros


class Note(Struct, gc=False):
    time: Micros
    # source/SOURCE/EVENT, dependency/NAME, rule/NAME, rule/NAME/STEP_INDEX, trigger/NAME or dead-letter/NAME.
    node: str
    # From the engine: passed, dropped, skipped, waiting, held, emitted, fired.
    # From the dispatcher: succeeded, failed, kept.
    # `why` adds released.
    outcome: str
    key: str
    # The event that the node took in or, for `emitted`, gave out. None for a firing and its attempts.
    event: Event | None
    # Why it, or a value of it, was dropped or skipped: one of a fixed set of words, fit for a metric label.
    reason: str = ""
    # str() of it is a sentence for people. It is rendered only when someone looks.
    detail: object = ""
    # The IDs of the events that led to an emitted event or a firing.
    causes: tuple[str, ...] = ()
    firing: str = ""
    # In place of `event`: its message on the bus, which arrived at `time`. Freeing a decoded event's many objects
    # once they have left the CPU's cache costs more than writing the notes does.
    message: bytes = b""
