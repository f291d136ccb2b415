"""The logic that a Sensor's partitions run by. An edit of its routing takes effect only through a resize.

Until then each partition goes on by the copy in its journal, since the pods that had the old spec may all be gone.
"""

from collections.abc import Mapping
from functools import cached_property
from typing import Any

import msgspec
from pydantic import ValidationError

from tocsin.core.errors import StoreRefused
from tocsin.core.spec import ConfigMapRef
from tocsin.engine.spec.routing import BareLogic, manifest_of, routing_of
from tocsin.resources.models.sensor import SensorSpec
from tocsin.runtime.journal.entries import LOGIC
from tocsin.runtime.journal.share import Share


class Agreed(msgspec.Struct, omit_defaults=True):
    """The entry LOGIC. A released format."""

    routing: str
    manifest: dict[str, Any]
    # The name, key and text of each lookup's ConfigMap, which the pods of another spec may not mount.
    tables: list[tuple[str, str, str]] = []

    def logic(self) -> BareLogic:
        try:
            return BareLogic.model_validate(self.manifest)
        except ValidationError:
            raise StoreRefused("the journal's copy of the Sensor's rules is too new: upgrade Tocsin") from None

    def table_texts(self, mounted: Mapping[ConfigMapRef, str]) -> dict[ConfigMapRef, str]:
        stored = {(name, key): text for name, key, text in self.tables}
        texts = {ref: mounted.get(ref, stored.get((ref.name, ref.key))) for ref in self.logic().table_refs()}
        return {ref: text for ref, text in texts.items() if text is not None}


def agreed_in(entries: Mapping[str, bytes]) -> Agreed | None:
    return msgspec.json.decode(entries[LOGIC], type=Agreed) if LOGIC in entries else None


class Wanted:
    """What this process's spec asks for."""

    def __init__(self, spec: SensorSpec) -> None:
        self.count, self._spec = spec.partitions, spec

    @cached_property
    def routing(self) -> str:
        return routing_of(self._spec)

    def is_met_by(self, share: Share) -> bool:
        return share.count == self.count and (self.count == 1 or share.routing == self.routing)

    def is_ready_in(self, share: Share) -> bool:
        return (share.ready_for, share.ready_with) == (self.count, self.routing)

    def agreed(self, tables: Mapping[ConfigMapRef, str]) -> Agreed:
        return Agreed(self.routing, manifest_of(self._spec), [(r.name, r.key, text) for r, text in tables.items()])

    def held_to(self, share: Share, entries: Mapping[str, bytes]) -> Agreed | None:
        """What a journal must be led by, if that is not the spec."""
        stored = agreed_in(entries) if share.count > 1 or share.resize else None
        if stored is None or self.routing == (share.routing or stored.routing):
            return None
        return stored
