"""Work on the bus that is simply tried again when it fails, and reported when it keeps failing."""

from collections.abc import Iterator
from contextlib import contextmanager

import structlog

from tocsin.core.errors import BusUnavailable

log = structlog.get_logger()

_FAILURES_THAT_ARE_TROUBLE = 3


class Recurring:
    def __init__(self, what: str) -> None:
        self.trouble = ""
        self._what = what
        self._failures = 0

    @contextmanager
    def attempt(self, failure: type[BusUnavailable] = BusUnavailable) -> Iterator[None]:
        """Swallows that kind of failure."""
        try:
            yield
        except failure as error:
            self.failed(error)
        else:
            self.succeeded()

    def failed(self, error: BusUnavailable) -> None:
        self._failures += 1
        if self._failures >= _FAILURES_THAT_ARE_TROUBLE:
            if not self.trouble:
                log.warning(f"{self._what} keeps failing", cause=str(error))
            self.trouble = f"{self._what} keeps failing: {error}"

    def succeeded(self) -> None:
        self._failures, self.trouble = 0, ""
