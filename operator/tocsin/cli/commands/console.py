"""tocsin console"""

import asyncio
import signal
import webbrowser
from contextlib import aclosing, nullcontext
from typing import TYPE_CHECKING, Annotated

import typer

from tocsin.cli import asking, remote
from tocsin.core.errors import TocsinError
from tocsin.core.printable import printable
from tocsin.core.waiting import wait_for_event
from tocsin.runtime.process.listening import Address, listening

if TYPE_CHECKING:
    from tocsin.cli.namespace_pods import NamespacePods

_RENEW_SECONDS = 3


def command(
    words: Annotated[
        list[str] | None,
        asking.words_argument(
            "[sensor/NAME | eventsource/NAME]", "Start at this resource, and not at the list of all."
        ),
    ] = None,
    browser: Annotated[
        bool, typer.Option(envvar="TOCSIN_BROWSER", help="Open a browser, besides printing the address.")
    ] = True,
    local_port: Annotated[
        int,
        typer.Option(
            envvar="TOCSIN_LOCAL_PORT", min=0, max=65535, help="With -n: where to serve it. 0 is any free port."
        ),
    ] = 0,
    console: asking.Console = asking.DEFAULT_CONSOLE,
    namespace: asking.Namespace = None,
    context: asking.Context = None,
) -> None:
    """Open the console's page. For a cluster it is served from here, until you press Ctrl-C."""
    resource, _ = asking.split_words(words, 0)
    fragment = f"#resource={resource}" if resource else ""
    if not namespace:
        with asking.connect(resource, console, None, context) as tocsin:
            list(tocsin.get("overview"))
        _show(f"http://{console}/{fragment}", browser)
        return
    from tocsin.cli.forwards import Forwards
    from tocsin.cli.namespace_pods import NamespacePods

    with (
        remote.new_client() as client,
        Forwards(client, resource, namespace, context) if resource else nullcontext() as first,
    ):
        asyncio.run(_relay(NamespacePods(client, namespace, context, first), local_port, browser, fragment))


def _show(url: str, browser: bool) -> None:
    print(url, flush=True)
    if browser and not webbrowser.open(url):
        remote.tell("found no browser to open it in")


async def _relay(pods: "NamespacePods", port: int, browser: bool, fragment: str) -> None:
    import aiohttp

    from tocsin.console.relay import relay_app

    if not fragment and not await pods.listed():
        raise TocsinError(
            f"kubectl cannot list the Sensors, so name one as sensor/NAME: {printable(pods.list_trouble)}"
        )
    stopping = asyncio.Event()
    for number in (signal.SIGTERM, signal.SIGINT):
        asyncio.get_running_loop().add_signal_handler(number, stopping.set)
    async with (
        aclosing(pods),
        aiohttp.ClientSession(timeout=aiohttp.ClientTimeout(sock_connect=5, sock_read=120)) as session,
        listening(relay_app(session, pods), Address("127.0.0.1", port), "--local-port") as bound,
    ):
        await asyncio.to_thread(_show, f"http://{bound}/{fragment}", browser)
        while not await wait_for_event(stopping, _RENEW_SECONDS):
            await pods.renew()
