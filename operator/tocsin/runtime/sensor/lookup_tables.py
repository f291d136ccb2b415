"""The ConfigMaps that `lookup` steps read, kept fresh in leader and standby alike."""

from collections.abc import Iterable

import structlog

from tocsin.core.errors import TocsinError
from tocsin.core.interfaces import Secrets
from tocsin.core.spec import ConfigMapRef
from tocsin.engine.rules.tables import read_table

log = structlog.get_logger()


class LookupTables:
    """Raises TocsinError if one cannot be read at the start. Later, the last good text stays in use."""

    def __init__(self, refs: Iterable[ConfigMapRef], secrets: Secrets) -> None:
        self.texts = {ref: secrets.read(ref) for ref in refs}
        self.troubles: dict[ConfigMapRef, str] = {}
        self._secrets = secrets
        self._last_seen: dict[ConfigMapRef, str | None] = dict(self.texts)
        for ref, text in self.texts.items():
            read_table(ref, text)

    def refresh(self) -> list[ConfigMapRef]:
        """Returns those that have a new, good text."""
        return [ref for ref in self.texts if self._refresh(ref)]

    def _refresh(self, ref: ConfigMapRef) -> bool:
        seen, self._last_seen[ref] = self._last_seen[ref], None
        try:
            text = self._last_seen[ref] = self._secrets.read(ref)
            if text == seen:
                return False
            read_table(ref, text)
        except TocsinError as error:
            self.troubles[ref] = f"ConfigMap {ref.name}, key {ref.key}: {error}; the old table is in use"
            log.warning("a lookup table cannot be read", cause=self.troubles[ref])
            return False
        self.texts[ref] = text
        self.troubles.pop(ref, None)
        log.info("read a changed lookup table", config_map=ref.name, key=ref.key)
        return True
