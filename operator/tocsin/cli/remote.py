"""What the commands that talk to a running Tocsin share: their options, and the connection."""

import sys
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from typing import TYPE_CHECKING, Annotated, Any

import msgspec
import typer

from tocsin.cli.commands.replay import Output
from tocsin.console.protocol import ASKED_ONCE, COMMAND_HEADER, CONTENT_TYPE, KEYED_ONLY, Line
from tocsin.core.errors import TocsinError
from tocsin.core.printable import printable
from tocsin.runtime.process.listening import Address

if TYPE_CHECKING:
    import httpx

_WHERE = "Which Tocsin"
_KINDS = {"sensor": "sensor", "sensors": "sensor", "eventsource": "eventsource", "eventsources": "eventsource"}
_SILENCE_SECONDS = 120

Console = Annotated[
    Address,
    typer.Option(
        "--console",
        envvar="TOCSIN_CONSOLE",
        parser=Address.parse,
        metavar="HOST:PORT",
        help="The console port of a tocsin run.",
        rich_help_panel=_WHERE,
    ),
]
Namespace = Annotated[
    str | None,
    typer.Option(
        "--namespace",
        "-n",
        envvar="TOCSIN_NAMESPACE",
        metavar="NS",
        help="Ask the resource's pods in this namespace of a cluster, through kubectl port-forward.",
        rich_help_panel=_WHERE,
    ),
]
Context = Annotated[
    str | None,
    typer.Option(
        "--context",
        envvar="TOCSIN_CONTEXT",
        metavar="NAME",
        help="With -n: the kubeconfig context, if not the current one.",
        rich_help_panel=_WHERE,
    ),
]
Format = Annotated[
    Output, typer.Option("--output", "-o", envvar="TOCSIN_OUTPUT", case_sensitive=False, help="How to print.")
]
DEFAULT_CONSOLE: Any = "127.0.0.1:7778"


def words_argument(metavar: str, meaning: str) -> Any:
    return typer.Argument(metavar=metavar, help=meaning, show_default=False)


def split_words(words: Sequence[str] | None, most: int) -> tuple[str, list[str]]:
    """The sensor/NAME or eventsource/NAME among the arguments, or "", and up to `most` others."""
    resource, others = "", []
    for word in words or ():
        kind, _, name = word.partition("/")
        kind = _KINDS.get(kind.lower().removesuffix(".tocsin.dev"), "")
        if kind and name and not resource:
            resource = f"{kind}/{name}"
        else:
            others.append(word)
    if len(others) > most:
        raise typer.BadParameter(f"{others[0]!r} is one argument too many; a Sensor is chosen with sensor/NAME")
    return resource, others


def tell(text: str) -> None:
    print(printable(text), file=sys.stderr)


class Remote:
    """The consoles that together cover what was asked for: one process's, or one pod's for each partition."""

    def __init__(self, client: "httpx.Client", consoles: dict[str, str], resource: str) -> None:
        """`consoles` has, by HOST:PORT, what to call each in a message."""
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
                    raise TocsinError(printable(line["problem"]))
                if "notice" not in line:
                    yield line
                elif line["notice"] not in self._told:
                    self._told = {line["notice"], *(self._told if len(self._told) < 100 else ())}
                    tell(line["notice"])

    def _lines(self, console: str, method: str, route: str, query: Line, body: bytes | None) -> Iterator[Line]:
        import httpx

        name = self.consoles[console]
        try:
            with self._client.stream(method, f"http://{console}/api/{route}", params=query, content=body) as reply:
                if reply.headers.get("Content-Type") != CONTENT_TYPE:
                    hint = ": call it localhost or by its IP address" if reply.status_code == 403 else ""
                    raise TocsinError(f"{name} answered {reply.status_code}, and not as a Tocsin console would{hint}")
                rest = b""
                # httpx's own iter_lines would also split at U+2028, which JSON text may hold.
                for chunk in reply.iter_bytes():
                    *whole, rest = (rest + chunk).split(b"\n")
                    yield from map(msgspec.json.decode, filter(None, whole))
                    sys.stdout.flush()
        except httpx.ConnectError:
            raise TocsinError(
                f"nothing listens at {name}: start tocsin run, give its --console, or use -n NS sensor/NAME"
            ) from None
        except httpx.TimeoutException:
            raise TocsinError(f"{name} does not answer") from None
        except httpx.InvalidURL:
            raise TocsinError("an argument is too long, or --console is no address") from None
        except UnicodeEncodeError:
            raise TocsinError("an argument is not UTF-8 text") from None
        except (httpx.HTTPError, msgspec.DecodeError):
            raise TocsinError(f"the connection to {name} was lost") from None


def new_client() -> "httpx.Client":
    import httpx

    timeout = httpx.Timeout(_SILENCE_SECONDS, connect=5)
    # It speaks plain HTTP only, and loading the certificate authorities would slow every command.
    return httpx.Client(trust_env=False, verify=False, timeout=timeout, headers={COMMAND_HEADER: "1"})


@contextmanager
def connect(resource: str, console: Address, namespace: str | None, context: str | None) -> Iterator[Remote]:
    if context and not namespace:
        raise typer.BadParameter("give -n NAMESPACE too, or the command would go to tocsin run", param_hint="--context")
    with new_client() as client:
        if not namespace:
            yield Remote(client, {str(console): str(console)}, resource)
            return
        from tocsin.cli.forwards import Forwards

        with Forwards(client, resource, namespace, context) as forwards:
            yield Remote(client, forwards.consoles, resource)
