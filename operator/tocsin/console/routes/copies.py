"""Copies of what is on the bus: a backup going out, and recorded events coming in."""

from collections.abc import AsyncGenerator
from contextlib import aclosing

from tocsin.bus import wire
from tocsin.console.asking import Ask, Refused
from tocsin.console.protocol import Line
from tocsin.console.routes.events import checked_subject, give_source_keys
from tocsin.core.clock import wall_clock
from tocsin.core.errors import EventRejected


async def backup(ask: Ask) -> AsyncGenerator[list[Line]]:
    """The file in pieces. A pod gives its own namespace only, and `tocsin run` all that it has stored."""
    from tocsin.runtime.backup.writing import Backup

    members = [slot.member for slot in ask.process.members.slots.values()] + ask.process.suspended.members
    pod = next((member.identity for member in members if not member.identity.is_local), None)
    copy = Backup(ask.need_bus(), pod.namespace if pod else "", is_local=pod is None, now=wall_clock())
    async with aclosing(copy.pieces()) as pieces:
        async for piece in pieces:
            yield [{"piece": piece}]
            await ask.give_way()


async def publish(ask: Ask) -> AsyncGenerator[list[Line]]:
    """A CloudEvent on each line of the body."""
    bus = ask.need_bus()
    if not all(sensor.has_place for sensor in ask.process.sensors):
        raise Refused(503, "a Sensor is still starting, and would miss the events: try again")
    try:
        events = [wire.decode(line, wall_clock()) for line in ask.body.split(b"\n") if line]
    except EventRejected as rejected:
        raise Refused(400, str(rejected)) from None
    for event in events:
        checked_subject(event.source, event.subject)
    if cause := give_source_keys(ask, events):
        yield [{"notice": f"an event has no partitionKey: {cause}"}]
    lines: list[Line] = []
    for event, outcome in zip(events, await bus.publish_together(events), strict=True):
        if isinstance(outcome, BaseException):
            yield lines
            raise outcome
        lines.append({"id": event.id, "source": event.source, "subject": event.subject, "duplicate": not outcome})
    yield lines
