"""renamedFrom, for the runtime's own entries. The engine renames its own: see engine/state/renaming.py."""

import msgspec

from tocsin.engine.plan import Plan
from tocsin.engine.state.renaming import Renames
from tocsin.runtime.delivery.halting import Halt
from tocsin.runtime.delivery.pending import decode_entry
from tocsin.runtime.journal.entries import FIRING, HALT, KEY_RATE, RATE, RENAMED, SUSPENDED

_encode = msgspec.json.encode


def rename_entries(entries: dict[str, bytes], plan: Plan, renames: Renames) -> dict[str, object]:
    """Brings `renames` and `entries` up to date, and gives the changes for the journal."""
    stored = msgspec.json.decode(entries.get(RENAMED, b"{}"), type=Renames)
    renames.inputs, renames.triggers = stored.inputs, stored.triggers
    renames.follow(plan)
    changes: dict[str, object] = {RENAMED: renames or None} if renames != stored else {}
    for name in list(entries) if renames else ():
        if (renamed := _renamed(name, entries[name], renames)) != (name, entries[name]):
            if name.startswith(SUSPENDED) and renamed[0] in entries:
                # Both names have a backlog. The old one's firings fail as a removed trigger's do, and are kept.
                continue
            del entries[name]
            changes[name] = None
            entries[renamed[0]], changes[renamed[0]] = renamed[1], msgspec.Raw(renamed[1])
    return changes


def _renamed(name: str, value: bytes, renames: Renames) -> tuple[str, bytes]:
    if name.startswith(FIRING):
        order, firing = decode_entry(value)
        if (renamed := renames.firing(firing)) != firing:
            return name, _encode((order, renamed))
    elif name == HALT:
        halt = msgspec.json.decode(value, type=Halt)
        return name, _encode(msgspec.structs.replace(halt, trigger=renames.trigger(halt.trigger)))
    elif name.startswith(KEY_RATE):
        trigger, _, key = name.removeprefix(KEY_RATE).partition("\n")
        return f"{KEY_RATE}{renames.trigger(trigger)}\n{key}", value
    for prefix in (RATE, SUSPENDED):
        if name.startswith(prefix):
            return prefix + renames.trigger(name.removeprefix(prefix)), value
    return name, value
