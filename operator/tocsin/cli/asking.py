"""What the commands that talk to a running Tocsin share: their options, and the connection."""

from collections.abc import Iterator, Sequence
from contextlib import ExitStack, closing, contextmanager, suppress
from typing import TYPE_CHECKING, Annotated, Any

import typer

from tocsin.cli.commands.replay import Output
from tocsin.cli.remote import Remote, new_client
from tocsin.core.errors import TocsinError
from tocsin.runtime.process.listening import Address

if TYPE_CHECKING:
    import httpx

_WHERE = "Which Tocsin"
_KINDS = {"sensor": "sensor", "sensors": "sensor", "eventsource": "eventsource", "eventsources": "eventsource"}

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
        help="Ask the pods in this namespace of a cluster, through kubectl port-forward.",
        rich_help_panel=_WHERE,
    ),
]
AllNamespaces = Annotated[
    bool,
    typer.Option(
        "--all-namespaces",
        "-A",
        envvar="TOCSIN_ALL_NAMESPACES",
        help="Ask in every namespace of a cluster.",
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


@contextmanager
def connect(
    resource: str,
    console: Address,
    namespace: str | None,
    context: str | None,
    everywhere: bool = False,
    output: Output = Output.JSONL,
) -> Iterator[Remote]:
    """With `everywhere`, it is all namespaces, and for a table each resource's name is given with its namespace."""
    if context and not (namespace or everywhere):
        raise typer.BadParameter("give -n NAMESPACE too, or the command would go to tocsin run", param_hint="--context")
    with new_client() as client, ExitStack() as stack:
        if not (namespace or everywhere):
            yield Remote(client, {str(console): str(console)}, resource)
        elif namespace and resource and not everywhere:
            yield _one_resource(client, resource, namespace, context, stack)
        else:
            from tocsin.cli.everywhere import Everywhere

            scope, qualify = "" if everywhere else namespace or "", everywhere and output is Output.TABLE
            yield (tocsin := stack.enter_context(closing(Everywhere(client, scope, context, resource, qualify))))
            tocsin.check_complete()


def _one_resource(
    client: "httpx.Client", resource: str, namespace: str, context: str | None, stack: ExitStack
) -> Remote:
    from tocsin.cli.everywhere import groups_in, reach
    from tocsin.cli.forwards import Forwards, NoPods

    try:
        forwards = stack.enter_context(Forwards(client, resource, namespace, context))
    except NoPods as absent:
        groups = []
        with suppress(TocsinError):
            groups = groups_in(namespace, context, resource.replace("/", "s.tocsin.dev/", 1))
        if not (groups and groups[0].is_suspended):
            raise absent from None
        if isinstance(remote := stack.enter_context(reach(groups[0], context))[resource], TocsinError):
            raise remote from None
        return remote
    return Remote(client, forwards.consoles, resource, forwards.find_again, forwards.sensors)
