"""Requests to the consoles of a running Tocsin."""

import sys
from collections.abc import Callable, Iterator
from typing import TYPE_CHECKING

import msgspec

from tocsin.console.protocol import ASKED_ONCE, COMMAND_HEADER, CONTENT_TYPE, KEYED_ONLY, ONLY_LOOKING, Line, is_refused
from tocsin.core.errors import TocsinError
from tocsin.core.printable import printable

if TYPE_CHECKING:
    import httpx

_SILENCE_SECONDS = 120
_NO_GATE = "check that the operator runs, with the chart's viewers.enabled, and that viewers.subjects covers you"


class ProcessGone(TocsinError):
    """The process that was asked is stopping, or is no longer there."""


def tell(text: str) -> None:
    print(printable(text), file=sys.stderr)


class Remote:
    """The consoles that together cover what was asked for: one process's, or one pod's for each partition."""

    def __init__(
        self,
        client: "httpx.Client",
        consoles: dict[str, str],
        resource: str,
        find_again: Callable[[], dict[str, str]] | None = None,
        list_sensors: Callable[[], list[Line]] = list,
    ) -> None:
        """`consoles` has, by HOST:PORT, what to call each in a message. In a cluster, `find_again` gives new ones."""
        self.find_again, self.list_sensors = find_again, list_sensors
        self.consoles, self.resource = consoles, resource
        self._client = client
        self._told: set[str] = set()

    def get(self, route: str, **query: str | int | None) -> Iterator[Line]:
        return self._ask("GET", route, query, None)

    def post(self, route: str, body: bytes | None = None, **query: str | int | None) -> Iterator[Line]:
        return self._ask("POST", route, query, body)

    def _ask(self, method: str, route: str, query: dict[str, str | int | None], body: bytes | None) -> Iterator[Line]:
        given = {name: value for name, value in {"resource": self.resource, **query}.items() if value is not None}
        for index, console in enumerate(list(self.consoles)[: 1 if route in ASKED_ONCE else None]):
            for line in self._lines(console, method, route, given | ({KEYED_ONLY: 1} if index else {}), body):
                if "problem" in line:
                    raise (ProcessGone if line.get("stopping") else TocsinError)(printable(line["problem"]))
                if "notice" not in line:
                    yield line
                elif line["notice"] not in self._told:
                    self._told = {line["notice"], *(self._told if len(self._told) < 100 else ())}
                    tell(line["notice"])

    def _lines(self, console: str, method: str, route: str, query: Line, body: bytes | None) -> Iterator[Line]:
        import httpx

        if is_refused(console, method, route):
            raise TocsinError(ONLY_LOOKING)
        name = self.consoles[console]
        try:
            with self._client.stream(method, f"http://{console}/api/{route}", params=query, content=body) as reply:
                if reply.headers.get("Content-Type") != CONTENT_TYPE:
                    if reply.status_code == 500:
                        raise TocsinError(f"{name} failed to answer: see its log")
                    if "/" in console:
                        raise ProcessGone(f"Kubernetes answered {reply.status_code} for {name}: {_NO_GATE}")
                    hint = ": call it localhost or by its IP address" if reply.status_code == 403 else ""
                    raise TocsinError(f"{name} answered {reply.status_code}, and not as a Tocsin console would{hint}")
                rest = b""
                # httpx's own iter_lines would also split at U+2028, which JSON text may hold.
                for chunk in reply.iter_bytes():
                    *whole, rest = (rest + chunk).split(b"\n")
                    yield from map(msgspec.json.decode, filter(None, whole))
                    sys.stdout.flush()
        except httpx.ConnectError:
            raise ProcessGone(
                f"nothing listens at {name}: start tocsin run, give its --console, or use -n NS sensor/NAME"
            ) from None
        except httpx.TimeoutException:
            raise ProcessGone(f"{name} does not answer") from None
        except httpx.InvalidURL:
            raise TocsinError("an argument is too long, or --console is no address") from None
        except UnicodeEncodeError:
            raise TocsinError("an argument is not UTF-8 text") from None
        except (httpx.HTTPError, msgspec.DecodeError):
            raise ProcessGone(f"the connection to {name} was lost") from None


def new_client() -> "httpx.Client":
    import httpx

    timeout = httpx.Timeout(_SILENCE_SECONDS, connect=5)
    # It speaks plain HTTP only, and loading the certificate authorities would slow every command.
    return httpx.Client(trust_env=False, verify=False, timeout=timeout, headers={COMMAND_HEADER: "1"})
