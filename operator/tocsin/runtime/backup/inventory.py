"""Whose state a bus holds."""

from collections.abc import AsyncIterator
from contextlib import suppress

from tocsin.bus import names
from tocsin.bus.deeds import Deed, Deeds, Title
from tocsin.bus.interface import Bus, StreamMissing
from tocsin.core.errors import TocsinError
from tocsin.core.identity import Home


async def states_on(bus: Bus, namespace: str, is_local: bool) -> list[tuple[Deed, bool]]:
    """One deed for each state, and whether it is the state of the resource that last had its name. Sources come first.

    With no namespace, those of all.
    """
    deeds = [deed for deed in await Deeds(bus).of_namespace(namespace) if deed.title.by != "gone"]
    in_scope = [deed for deed in deeds if deed.title.is_local == is_local]
    if any(deed.restoring for deed in in_scope):
        raise TocsinError("a restore is under way or was interrupted: finish that first")
    by_name = {deed.title: deed for deed in in_scope if deed.title.by == "name"}
    async for deed in _without_deeds(bus, namespace, is_local, {deed.home for deed in deeds}):
        by_name.setdefault(deed.title, deed)
    # What a resource with no state.id left behind is filed under its UID, and is not worth carrying.
    by_id = [deed for deed in in_scope if deed.title.by == "id" and deed.title.word != deed.uid]
    found: dict[tuple[str, str, Home], tuple[Deed, bool]] = {}
    for deed in (*by_id, *by_name.values()):
        named = by_name.get(deed.title._replace(by="name", word=deed.name))
        found.setdefault(
            (deed.title.kind, deed.title.namespace, deed.home), (deed, bool(named and named.home == deed.home))
        )
    return sorted(found.values(), key=lambda each: (each[0].title.kind, each[0].title.namespace, each[0].name))


async def _without_deeds(bus: Bus, namespace: str, is_local: bool, known: set[Home]) -> AsyncIterator[Deed]:
    """For journals that only an earlier release has written. Those written last come first."""
    stored_as = {(home.name, home.uid) for home in known}
    found = []
    for owner in filter(None, map(names.journal_owner, await bus.stored_names())):
        is_wanted = namespace in ("", owner.namespace) and owner.is_local == is_local and not owner.partition
        if is_wanted and (owner.name, owner.uid) not in stored_as:
            with suppress(StreamMissing):
                found.append(((await bus.journal(owner).bounds()).last_arrival, owner))
    for _, owner in sorted(found, key=lambda each: -each[0]):
        yield Deed(Title.of(owner, "name", owner.name), owner.home, owner.name, owner.uid)
