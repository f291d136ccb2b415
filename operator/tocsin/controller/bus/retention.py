"""How long the state of a deleted resource stays on a managed bus. Pure."""

from collections.abc import Collection, Mapping, Sequence
from typing import NamedTuple

from tocsin.bus.deeds import UNNAMED_RETENTION, Deed
from tocsin.core.times import Micros


class Expired(NamedTuple):
    deeds: list[Deed]
    # The UIDs in the names of what is stored.
    homes: set[str]


def expired(
    stored: Collection[str],
    deeds: Sequence[Deed],
    gone_since: Mapping[str, Micros],
    wanted: Collection[tuple[str, str, str]],
    now: Micros,
) -> Expired:
    """`gone_since` has every UID that no resource or pod has. `wanted` has the kind, "name" or "id", and word of each
    title that a resource may yet claim, as a suspended one does when it starts.
    """

    def has_lapsed(deed: Deed) -> bool:
        title = deed.title
        if (title.by == "id" or not deed.uid) and (title.kind, title.by, title.word) in wanted:
            return False
        since = gone_since.get(deed.uid) if deed.uid else deed.since
        return since is not None and now >= since + deed.retain

    kept = {deed.home.uid for deed in deeds if not has_lapsed(deed)}
    lapsed = [deed for deed in deeds if has_lapsed(deed)]
    with_deed = {deed.home.uid for deed in deeds}
    homes = {
        uid
        for uid in stored
        if uid in gone_since and uid not in kept and (uid in with_deed or now >= gone_since[uid] + UNNAMED_RETENTION)
    }
    return Expired(lapsed, homes)
