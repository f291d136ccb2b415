"""Which firings a person means."""

from dataclasses import dataclass


@dataclass(frozen=True, slots=True)
class Selection:
    """Each part that is given must match. With none, it is every firing."""

    ids: frozenset[str] = frozenset()
    trigger: str = ""
    key: str = ""
    error: str = ""

    def takes(self, firing_id: str, trigger: str, key: str, error: str = "") -> bool:
        is_named = not self.ids or firing_id in self.ids
        return is_named and self.trigger in ("", trigger) and self.key in ("", key) and self.error in ("", error)


EVERY_FIRING = Selection()
