"""How far each step or `conditions` has got in a key's time, where that is past the key's last event.

A timer runs when the key's clock passes it, and an older event can still come. That event is late only for what has a
mark at or after its time. Marks are made in ticks of timers, and go when the key's events catch up with them, so
most ticks of events have none to look at.
"""

from msgspec import structs

from tocsin.core.event import IDLE_ROLES, Event
from tocsin.core.times import Micros, format_time
from tocsin.engine.state.format import Clock, Mark
from tocsin.engine.state.store import Slot
from tocsin.engine.tick import Node, Tick


def earliest_timer(clock: Clock, slot: Slot) -> Micros:
    """An edit that shortens a wait can put a timer in the past. It then runs at this time."""
    earliest = clock.applied + clock.closed
    return max(earliest, mark.earliest) if clock.marks and (mark := clock.marks.get(slot.id)) else earliest


def catch_up(clock: Clock) -> None:
    """An event has been applied."""
    assert clock.marks is not None
    clock.marks = {slot: mark for slot, mark in clock.marks.items() if mark.earliest > clock.applied} or None


def count_return(clock: Clock, time: Micros, *, same_arrival: bool) -> None:
    """A timer's ID comes from its time and the key's last arrival, and an old event can make both come again."""
    if not same_arrival:
        clock.returns = 0
    elif any(time <= mark.earliest for mark in (clock.marks or {}).values()):
        clock.returns += 1


def mark_of(clock: Clock, slot: Slot) -> Mark:
    if clock.marks is None:
        clock.marks = {}
    if (mark := clock.marks.get(slot.id)) is None:
        mark = clock.marks[slot.id] = Mark()
    mark.lag = clock.lag
    return mark


def timer_ran(clock: Clock, slot: Slot, time: Micros, *, idle: bool) -> None:
    mark = mark_of(clock, slot)
    if idle:
        mark.idle = time
    else:
        mark.time, mark.closed = time, True


def take_in(node: Node, slot: Slot, event: Event, tick: Tick, clock: Clock) -> Event | None:
    """Gives the event with the time at which it applies here, and sets the tick to that. None if it is late."""
    own, closed, idle = event.time, clock.closed and event.time == clock.applied, event.role in IDLE_ROLES
    mark = clock.marks.get(slot.id) if clock.marks else None
    if mark and own < mark.time + mark.closed:
        if not (idle or tick.never_late):
            reached = "ran a timer at" if mark.closed else "took an event of"
            problem = f"its time is {format_time(own)}, and {node.id} {reached} {format_time(mark.time)}"
            node.drop_late(tick.instant, tick.key, event, problem, max(tick.arrival - mark.lag, mark.time) - own)
            return None
        own, closed = mark.time, mark.closed
    time = max(own, mark.idle) if mark else own
    tick.time, tick.closed, tick.moved_by = time, closed and time == own, time - own
    if time > clock.applied:
        mark = mark_of(clock, slot)
        if idle:
            mark.idle = time
        elif own > mark.time:
            mark.time, mark.closed = own, False
    return event if time == event.time else structs.replace(event, time=time)
