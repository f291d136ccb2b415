"""Finding the state that a resource is to run on, before it touches a journal."""

import asyncio
from collections.abc import Callable
from contextlib import suppress
from dataclasses import dataclass, replace

import structlog
from msgspec import structs

from tocsin.bus.deeds import UNNAMED_RETENTION, Deed, Deeds, Title
from tocsin.bus.interface import Bus
from tocsin.core.errors import BusFull, BusUnavailable, StoreRefused
from tocsin.core.identity import Home, Identity
from tocsin.core.waiting import wait_for_event
from tocsin.engine.state.format import fingerprint
from tocsin.resources.models.lasting import LastingState

log = structlog.get_logger()

# After so many refusals, a resource that can do without a deed starts without one.
_PATIENCE = 2


@dataclass(frozen=True, slots=True)
class Claim:
    # With its home.
    identity: Identity
    # The state of the last resource of this name, if this one started afresh beside it.
    left_behind: Deed | None = None


async def claim_state(
    bus: Bus, identity: Identity, state: LastingState, stopping: asyncio.Event, held_up: Callable[[str], None]
) -> Claim | None:
    """Waits for the bus, and tells `held_up` why. None if told to stop first."""
    refusals = 0
    while not stopping.is_set():
        try:
            return await _claim(Deeds(bus), identity, state, is_refused=refusals >= _PATIENCE)
        except BusUnavailable as error:
            refusals = 0 if bus.trouble else refusals + 1
            held_up(bus.trouble or f"cannot use the stream tocsin_marks, which says whose state is whose: {error}")
        await wait_for_event(stopping, 0.25)
    return None


async def find_state(bus: Bus, identity: Identity, state: LastingState) -> Identity:
    """With the home that it would claim. Nothing is written."""
    by_name, by_id = await _look_up(Deeds(bus), identity, state)
    return _housed(identity, state, by_name, by_id)


async def _look_up(deeds: Deeds, identity: Identity, state: LastingState) -> tuple[Deed | None, Deed | None]:
    by_name = await deeds.find(Title.of(identity, "name", identity.name))
    by_id = await deeds.find(Title.of(identity, "id", state.id)) if state.id else None
    if any(deed and deed.restoring for deed in (by_name, by_id)):
        raise StoreRefused("its state is being restored: if tocsin restore was interrupted, run it again")
    if by_name and _is_ours(by_name, identity) and (old_id := by_name.state_id or by_name.uid) not in ("", state.id):
        last = await deeds.find(Title.of(identity, "id", old_id))
        if last and last.home == by_name.home and (last.name, last.uid) != (by_name.name, by_name.uid):
            # Its state has gone to another resource, as at a rename. So this one needs a home that nobody has had.
            name = fingerprint(by_name.home, identity.uid)
            home = Home(name, identity.uid, f"{identity.namespace}/{name}/{identity.uid}")
            by_name = structs.replace(by_name, home=home, state_id="", left_behind="")
    return by_name, by_id


def _is_ours(deed: Deed, identity: Identity) -> bool:
    return deed.uid in (identity.uid, "")


def _housed(identity: Identity, state: LastingState, by_name: Deed | None, by_id: Deed | None) -> Identity:
    is_handed_on = by_name and (_is_ours(by_name, identity) or by_name.uid == state.id)
    deed = by_id or (by_name if is_handed_on else None)
    return replace(identity, found_home=deed.home if deed else identity.own_home)


def _is_outdated(identity: Identity, by_name: Deed) -> bool:
    """A pod of an earlier spec, or of a deleted resource, may still start."""
    if by_name.uid == identity.uid:
        return by_name.generation > identity.generation
    return by_name.created > (identity.created or by_name.created)


async def _claim(deeds: Deeds, identity: Identity, state: LastingState, is_refused: bool) -> Claim:
    """Every step can be repeated, by a replica or after a crash, with the same result."""
    by_name, by_id = await _look_up(deeds, identity, state)
    identity = _housed(identity, state, by_name, by_id)
    if by_name and _is_outdated(identity, by_name):
        return Claim(replace(identity, found_home=by_name.home) if by_name.uid == identity.uid else identity)
    for restored in (each for each in (by_name, by_id) if each and not each.uid and each.home == identity.home):
        await _withdraw_twins(deeds, restored)
    deed = Deed(
        Title.of(identity, "name", identity.name),
        identity.home,
        identity.name,
        identity.uid,
        identity.generation,
        identity.created or 0,
        state.id,
        state.retain if state.id else UNNAMED_RETENTION,
    )
    if by_name and by_name.home != deed.home:
        deed = structs.replace(deed, left_behind=await _set_aside(deeds, by_name) if not by_id else "")
    elif by_name and by_name.uid == identity.uid:
        deed = structs.replace(deed, left_behind=by_name.left_behind)
    if state.id and by_id != (named := structs.replace(deed, title=Title.of(identity, "id", state.id))):
        await deeds.file(named)
    if by_name and by_name.state_id not in ("", state.id) and by_name.home == deed.home:
        # Or the old state.id would lead a second resource to the same journal.
        old = await deeds.find(Title.of(identity, "id", by_name.state_id))
        if old:
            await deeds.withdraw(old)
    is_needed = bool(identity.heir or state.id)
    if await deeds.find(deed.title) != deed and (is_needed or by_name or not is_refused):
        # On a full bus it must still start, to make room, if nothing depends on the deed.
        with suppress(*() if is_needed else (BusFull,)):
            await deeds.file(deed)
        if identity.heir and (not by_name or (by_name.uid, by_name.home) != (deed.uid, deed.home)):
            log.info("taking over stored state", state_id=state.id, begun_by=identity.home.origin)
    left_behind = await deeds.find(Title.of(identity, "id", deed.left_behind)) if deed.left_behind else None
    return Claim(identity, left_behind)


async def _withdraw_twins(deeds: Deeds, restored: Deed) -> None:
    """A restore may offer a state both to `tocsin run` and to a cluster. The first to come has it."""
    other = restored.title._replace(is_local=not restored.title.is_local)
    for title in (other._replace(by="name", word=restored.name), other._replace(by="id", word=restored.state_id)):
        if title.word and (twin := await deeds.find(title)) and not twin.uid and twin.home == restored.home:
            await deeds.withdraw(twin)


async def _set_aside(deeds: Deeds, predecessor: Deed) -> str:
    """Returns the state.id that takes its state over, which is its UID if it had none."""
    title = predecessor.title._replace(by="id", word=predecessor.state_id or predecessor.uid)
    if not title.word:
        return ""
    if (filed := await deeds.find(title)) is None:
        await deeds.file(structs.replace(predecessor, title=title, state_id=title.word))
    return title.word if filed is None or filed.uid == predecessor.uid else ""
