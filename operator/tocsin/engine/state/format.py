"""The engine's state as it is journalled. This is a released format: later versions must read what it says here.

State is a flat map from names to small JSON values. Times are microseconds since the Unix epoch, KEY is "" for
unkeyed state, and an EVENT is `core.event.Event` by position, less any defaults at its end. Arrays may gain items
at their end, and only there.

    layout        {"slots": {SLOT: node}, "watched": {SLOT: [KEY, ...]}}; absent if there are no slots
    dN            IDs seen, in order, N being how many came before them:
                  [[[source, event name], ...], [index into that, ...], [arrival less the one before, ...], [ID, ...]]
    k:KEY         [last arrival, N, [CLOCK or null, ...]]; N orders keys by when they were last seen
    sSLOT:KEY     the state of one step (the Struct in its file), the held events of one `conditions`
                  ({name: [arrival, EVENT]}), or one name's newest event, for `latest` or a lookup ([data])
    rSLOT.N:KEY   one event of a window: [time, [the value for each aggregate, by field name, ...]]; N orders them.
                  rows.py, and the file of any other step or `hold` that has rows, say what else the list can hold
    wN:NAME       an event of dependency or re-keyed rule NAME that waits for its clock: `Waiting`; N orders them

SLOT is `fingerprint` of all that an edit must leave alone for the state to stay; state under any other is deleted.
A CLOCK is `Clock` by position. Timers are not stored: they follow from the state and the Sensor as it now stands.
"""

from hashlib import blake2b

import msgspec
from msgspec import Struct

from tocsin.core.event import Event, Json
from tocsin.core.times import Micros

NEVER: Micros = 2**62

LAYOUT = "layout"
SEEN_IDS = "d"
HEAD = "k:"
STATE = "s"
ROW = "r"
WAITING = "w"


def fingerprint(*parts: object) -> str:
    return blake2b(msgspec.json.encode(parts), digest_size=5).hexdigest()


class Layout(Struct):
    slots: dict[str, str] = {}
    # The keys that each silence alert has begun to watch unseen.
    watched: dict[str, list[str]] = {}


class Mark(Struct, array_like=True, gc=False):
    """How far one step or `conditions` has got, past its key's last event. time/marks.py explains."""

    # The time of its last input or timer, and whether it was a timer. An earlier event is late.
    time: Micros = -NEVER
    closed: bool = False
    # The time of its last idle emission or input. An earlier event applies then.
    idle: Micros = -NEVER
    # The clock's lag at that point, and how many overdue timers it has run since this mark was made.
    lag: Micros = 0
    overdue: int = 0

    @property
    def earliest(self) -> Micros:
        """The first time at which an event or a timer can still apply."""
        return max(self.time + self.closed, self.idle)


class Clock(Struct, array_like=True, gc=False):
    """One key's time, for one group of dependencies that rules or conditions join."""

    # A fingerprint for each of those dependencies, with spaces between, so that it can be found after an edit.
    name: str
    # The time of the last event. The first release also counted timers here, and set `closed` after one.
    applied: Micros = -NEVER
    closed: bool = False
    # The newest time among accepted events, and how long after it the first with that time arrived.
    newest: Micros | None = None
    lag: Micros = 0
    # By SLOT.
    marks: dict[str, Mark] | None = None
    # How often, within one arrival, an event has come from behind a mark. Timers may then run at one time again.
    returns: int = 0


class Head(Struct, array_like=True, gc=False):
    seen: Micros
    order: int
    clocks: list[Clock | None]


class Held(Struct, array_like=True, gc=False):
    arrival: Micros
    event: Event


class Latest(Struct, array_like=True, gc=False):
    data: Json


class Row(Struct, array_like=True, gc=False):
    time: Micros
    values: list[Json]


class Waiting(Struct, array_like=True, gc=False):
    key: str
    arrival: Micros
    event: Event
    # For a re-keyed event, what tells its tick from any other.
    route: str = ""


_encode = msgspec.json.Encoder().encode
_DEFAULT_TAIL = ',"","application/json","",[],"","",""]'
_EVENT = msgspec.json.Decoder(Event)


def pack(event: Event) -> msgspec.Raw:
    """An event that is kept long and seldom read, in a fraction of the memory. It is stored as any other."""
    text = _encode(event).decode()  # the encoder's own bytes keep the spare room of its buffer
    return msgspec.Raw(text.removesuffix(_DEFAULT_TAIL) + "]" if text.endswith(_DEFAULT_TAIL) else text)


def unpack(packed: msgspec.Raw) -> Event:
    return _EVENT.decode(packed)
