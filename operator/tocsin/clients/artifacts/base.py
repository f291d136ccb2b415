"""What every place that a manifest is fetched from has in common."""

from __future__ import annotations

from abc import abstractmethod
from collections.abc import Callable, Hashable
from contextlib import AbstractAsyncContextManager
from typing import TYPE_CHECKING, Annotated, Protocol, TypeVar

from pydantic import AfterValidator

from tocsin.core.interfaces import Secrets
from tocsin.core.spec import Spec
from tocsin.net.tls import TlsConfig

if TYPE_CHECKING:
    from tocsin.net.client import HttpClient

Client = TypeVar("Client")


def _no_way_up(path: str) -> str:
    if ".." in path.split("/") or not path.isprintable():
        raise ValueError("may hold neither .. nor a control character")
    return path


# A parameter can append an event's text to it, which must not lead out of the folder.
InnerPath = Annotated[str, AfterValidator(_no_way_up)]


class Lender(Protocol):
    """Secrets, and clients that are kept between firings. A trigger's attempt is one."""

    @property
    def secrets(self) -> Secrets: ...

    def client(
        self, settings: tuple[Hashable | Spec, ...], opener: Callable[[], AbstractAsyncContextManager[Client]]
    ) -> AbstractAsyncContextManager[Client]: ...

    def http(self, tls: TlsConfig | None = None) -> AbstractAsyncContextManager[HttpClient]: ...


class Artifact(Spec):
    """A place that is read again for every firing."""

    @abstractmethod
    async def fetch(self, lender: Lender) -> bytes:
        """Raises TocsinError. It reads at most a little over MAX_ARTIFACT_BYTES."""

    def load_client(self) -> None:
        """Raise MissingExtra if something that it needs is not installed."""
