"""tocsin console"""

import asyncio
import signal
import webbrowser
from typing import TYPE_CHECKING, Annotated

import typer

from tocsin.cli import asking, remote
from tocsin.core.errors import TocsinError
from tocsin.core.waiting import wait_for_event
from tocsin.runtime.process.listening import Address, listening

if TYPE_CHECKING:
    from tocsin.cli.forwards import Forwards

_RENEW_SECONDS = 3


def command(
    words: Annotated[
        list[str] | None, asking.words_argument("[sensor/NAME | eventsource/NAME]", "Start at this resource.")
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
    if not namespace:
        with asking.connect(resource, console, None, context) as tocsin:
            list(tocsin.get("overview"))
        _show(f"http://{console}/" + (f"#resource={resource}" if resource else ""), browser)
        return
    from tocsin.cli.forwards import Forwards

    with remote.new_client() as client, Forwards(client, resource, namespace, context) as forwards:
        asyncio.run(_relay(forwards, local_port, browser, f"#resource={resource}" if forwards.is_pooled else ""))


def _show(url: str, browser: bool) -> None:
    print(url, flush=True)
    if browser and not webbrowser.open(url):
        remote.tell("found no browser to open it in")


async def _relay(forwards: "Forwards", port: int, browser: bool, fragment: str) -> None:
    import aiohttp

    from tocsin.console.relay import relay_app

    stopping = asyncio.Event()
    for number in (signal.SIGTERM, signal.SIGINT):
        asyncio.get_running_loop().add_signal_handler(number, stopping.set)
    async with (
        aiohttp.ClientSession(
            headers=forwards.headers, timeout=aiohttp.ClientTimeout(sock_connect=5, sock_read=120)
        ) as session,
        listening(
            relay_app(session, lambda: list(forwards.consoles)), Address("127.0.0.1", port), "--local-port"
        ) as bound,
    ):
        await asyncio.to_thread(_show, f"http://{bound}/{fragment}", browser)
        told = ""
        while not await wait_for_event(stopping, _RENEW_SECONDS):
            try:
                await asyncio.to_thread(forwards.renew)
                told = ""
            except TocsinError as error:
                if str(error) != told:
                    remote.tell(f"{error}; still trying")
                told = str(error)
