"""What an edit would cost, told from the two specs alone."""

from collections import deque
from collections.abc import Iterator

from tocsin.core.identity import Identity
from tocsin.engine.admission.dedupe import Dedupe
from tocsin.engine.admission.partitions import UNDIVIDED
from tocsin.engine.graph import Graph
from tocsin.engine.plan import Plan
from tocsin.engine.state.renaming import Renames
from tocsin.engine.state.restore import rule_of

_HINT = "if it was renamed, give the new one renamedFrom: {}"


def _graph(plan: Plan) -> Graph:
    return Graph(plan, Identity("Sensor", ""), UNDIVIDED, Dedupe(1, 1), [], deque(maxlen=0))


def discarded_by(old: Plan, new: Plan) -> Iterator[str]:
    """Both must have no faults. Whether the Sensor has any such state just now is not known here."""
    before, after, renames = _graph(old), _graph(new), Renames()
    renames.follow(new)
    homes = {slot_id: slot for slot in after.slots for slot_id in (slot.id, slot.former_id)}
    for node in dict.fromkeys(rule_of(slot.node) for slot in before.slots if slot.id not in homes):
        kind, _, name = node.partition("/")
        now = f"{kind}/{renames.trigger(name) if kind == 'trigger' else renames.input(name)}"
        if kind in ("latest", "rows"):
            yield f"the newest events of {name}, which rules read, are discarded"
        elif now in new.nodes:
            yield f"the state of {node} is discarded, since its keys, steps or what it holds change"
        else:
            yield f"the state of {node} is discarded: {_HINT.format(name)}"
    holders = {node.slot.id: node.matcher for node in after.holders() if node.slot and node.matcher}
    for holder in before.holders():
        if holder.slot and holder.matcher and holder.slot.id in homes:
            still_held = holders[homes[holder.slot.id].id].conditions.held
            for name in holder.matcher.conditions.held:
                if renames.input(name) not in still_held:
                    hint = "" if renames.input(name) in new.named else f": {_HINT.format(name)}"
                    yield f"the events of {name} that {holder.id} holds are discarded{hint}"
    clocks = {name for group in new.clocks for each in group for name in (each.clock_name, each.former_clock_name)}
    for domain, group in zip(before.domains, old.clocks, strict=True):
        names = ", ".join(sorted(origin.name for origin in group))
        if not domain.on_arrival and not any(origin.clock_name in clocks for origin in group):
            yield f"the clocks of {names} start afresh, since a name, key or time changes"
        for origin in sorted(group, key=lambda each: each.name):
            if not domain.on_arrival and renames.input(origin.name) not in after.entrances:
                yield f"the waiting events of {origin.name} are discarded: {_HINT.format(origin.name)}"
    for trigger in old.triggers:
        if f"trigger/{renames.trigger(name := trigger.spec.name)}" not in new.nodes:
            yield f"the pending firings of trigger {name} fail, and are kept: {_HINT.format(name)}"
