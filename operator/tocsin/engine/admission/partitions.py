"""Which partition a key belongs to, and the key that a publisher gives its events so that the bus can sort them."""

from collections.abc import Iterable
from dataclasses import dataclass
from functools import lru_cache

from tocsin.core.errors import EvaluationError
from tocsin.core.event import SHARDS, Event, Json, key_hash
from tocsin.core.wildcards import Subject, subject_matches
from tocsin.engine.rules.formulas import Formula
from tocsin.engine.spec.model import Dependency

BY_PARTITION_KEY = "context.partitionKey"


@dataclass(frozen=True, slots=True)
class Split:
    """How keys are shared out. Stored state depends on it: never change what it gives."""

    count: int = 1
    # False for state that the first release began, whose keys are divided without regard to their shards.
    by_shard: bool = True

    def owner(self, key: str) -> int:
        """The firings that have no key are the first partition's."""
        hashed = key_hash(key)
        return (hashed % SHARDS if self.by_shard else hashed) % self.count


UNDIVIDED = Split()


@dataclass(frozen=True, slots=True)
class Partition:
    index: int = 0
    split: Split = UNDIVIDED

    def owns(self, key: str) -> bool:
        """Every partition has the unkeyed state."""
        return not key or self.split.owner(key) == self.index

    @property
    def shards(self) -> range:
        """Those that can hold its keys."""
        count = self.split.count
        return range(self.index, SHARDS, count) if self.split.by_shard or not SHARDS % count else range(SHARDS)

    def narrowed(self, dependencies: Iterable[Dependency]) -> dict[Subject, range]:
        """For the names of which it needs only some shards: which those are."""
        keys: dict[Subject, set[str]] = {}
        for each in dependencies:
            keys.setdefault((each.event_source_name, each.event_name), set()).add("".join((each.key or "").split()))
        names = [subject for subject, found in keys.items() if found == {BY_PARTITION_KEY}]
        whole = [subject for subject in keys if subject not in names]
        names = [one for one in names if not any(subject_matches(one, b) or subject_matches(b, one) for b in whole)]
        return dict.fromkeys(names if len(self.shards) < SHARDS else (), self.shards)


@lru_cache(maxsize=1024)
def _formula(text: str) -> Formula:
    return Formula(text, ("data", "context", "key"))


def give_partition_key(event: Event, expression: str, firing_key: str = "") -> str:
    """For an event that is about to be published. If it has to go without a key, this returns why."""
    scope: dict[str, Json] = {"key": firing_key}
    try:
        event.partition_key = _formula(expression).key(event, scope)
    except EvaluationError as error:
        return str(error)
    return ""
