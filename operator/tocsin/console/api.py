"""The routes under /api/. Each is a generator of batches of lines: see protocol.py."""

from collections.abc import AsyncGenerator, Callable
from contextlib import aclosing, suppress

import msgspec
from aiohttp import web

from tocsin.console import ring
from tocsin.console.asking import Ask, Refused
from tocsin.console.protocol import CONTENT_TYPE, LARGEST_EVENT, ONLY_LOOKING, Line, is_looking
from tocsin.console.routes import (
    backfill,
    copies,
    events,
    examples,
    firing_log,
    firings,
    graph,
    pending,
    roster,
    state,
    stretch,
    why,
)
from tocsin.core.errors import BusFull, BusUnavailable, TocsinError
from tocsin.runtime.process.process import Process
from tocsin.runtime.sensor.runner import SensorRunner

_ROUTES: dict[tuple[str, str], Callable[[Ask], AsyncGenerator[list[Line]]]] = {
    ("GET", "overview"): state.overview,
    ("GET", "roster"): roster.roster,
    ("GET", "reasons"): examples.reasons,
    ("GET", "drops"): examples.drops,
    ("GET", "event"): examples.event,
    ("GET", "state"): state.state,
    ("GET", "keys"): state.keys,
    ("GET", "graph"): graph.graphs,
    ("GET", "notes"): ring.notes,
    ("GET", "why"): why.why,
    ("GET", "events"): events.read,
    ("GET", "stretch"): stretch.stretch,
    ("POST", "emit"): events.emit,
    ("POST", "publish"): copies.publish,
    ("POST", "backup"): copies.backup,
    ("GET", "firings"): firings.recent,
    ("GET", "failed"): firings.failed,
    ("POST", "retry"): firings.retry,
    ("POST", "drop"): firings.drop,
    ("GET", "failed-groups"): firings.failed_groups,
    ("GET", "log"): firing_log.log,
    ("GET", "pending"): pending.pending,
    ("POST", "pending-retry"): pending.retry,
    ("POST", "pending-drop"): pending.drop,
    ("POST", "backfill"): backfill.backfill,
}
_encode = msgspec.json.Encoder().encode_lines


async def answer(process: Process, request: web.Request, *, may_act: bool = True) -> web.StreamResponse:
    response = web.StreamResponse(headers={"Content-Type": CONTENT_TYPE})

    async def send(lines: list[Line]) -> None:
        await response.prepare(request)
        # This waits for a slow caller, which holds up nothing but its own request.
        await response.write(_encode(lines) or b"\n")

    with suppress(ConnectionError):
        try:
            name = request.match_info["route"]
            if not (may_act or is_looking(request.method, name)):
                raise Refused(403, ONLY_LOOKING)
            marks = {"mayAct": False} if name == "overview" and not may_act else None
            route = _ROUTES.get((request.method, name))
            if route is None:
                raise Refused(404, "this Tocsin does not know that request: use the command of the same version")
            suspended = await _suspended(process, request.query.get("resource", ""), is_looking(request.method, name))
            async with aclosing(route(Ask(process, request.query, await _body(request), suspended))) as batches:
                async for lines in batches:
                    await send([line | marks for line in lines] if marks else lines)
        except TocsinError as error:
            if not response.prepared:
                response.set_status(error.status if isinstance(error, Refused) else 503)
            await send([_problem(error, process)])
    return response


async def _suspended(process: Process, resource: str, only_looks: bool) -> list[SensorRunner]:
    name = resource.removeprefix("sensor/")
    if only_looks:
        return await process.suspended.look(name)
    if any(member.identity.name == name for member in process.suspended.members):
        raise Refused(409, f"{resource} is suspended, so it can only be looked at: unset spec.suspend first")
    return []


def _problem(error: TocsinError, process: Process) -> Line:
    # A process that stops closes its connection to the bus, through no fault of the bus.
    if process.stopping.is_set():
        return {"problem": "Tocsin is stopping", "stopping": True}
    is_away = isinstance(error, BusUnavailable) and not isinstance(error, BusFull)
    return {"problem": f"the bus is away: {error}" if is_away else str(error)}


async def _body(request: web.Request) -> bytes:
    try:
        return await request.read()
    except web.HTTPRequestEntityTooLarge:
        raise Refused(413, f"an event's data may take {LARGEST_EVENT:,} bytes at most") from None
