"""tocsin console"""

import asyncio
import signal
import webbrowser
from contextlib import aclosing, nullcontext
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer

from tocsin.cli import asking, remote
from tocsin.cli.options import AllowSave, AsSubject, Recursive, subject_of
from tocsin.console.editor.messages import FileSupply
from tocsin.core.errors import TocsinError
from tocsin.core.printable import printable
from tocsin.core.waiting import wait_for_event
from tocsin.runtime.process.listening import Address, listening

if TYPE_CHECKING:
    from aiohttp import web

    from tocsin.cli.namespace_pods import NamespacePods

_RENEW_SECONDS = 3


def command(
    words: Annotated[
        list[str] | None,
        asking.words_argument(
            "[sensor/NAME | eventsource/NAME | PATH...]",
            "Start at this resource, and not at the list of all. Manifests are edited and tried with nothing running.",
        ),
    ] = None,
    events: Annotated[
        Path | None,
        typer.Option(
            metavar="FILE",
            exists=True,
            dir_okay=False,
            help="With PATH: the events to try drafts on, as replay takes them.",
        ),
    ] = None,
    as_subject: AsSubject = None,
    allow_save: AllowSave = False,
    recursive: Recursive = False,
    browser: Annotated[
        bool, typer.Option(envvar="TOCSIN_BROWSER", help="Open a browser, besides printing the address.")
    ] = True,
    local_port: Annotated[
        int,
        typer.Option(
            envvar="TOCSIN_LOCAL_PORT", min=0, max=65535, help="With -n or PATH: where to serve it. 0 is any free port."
        ),
    ] = 0,
    console: asking.Console = asking.DEFAULT_CONSOLE,
    namespace: asking.Namespace = None,
    context: asking.Context = None,
) -> None:
    """Open the console's page. For a cluster, or for files, it is served from here until you press Ctrl-C."""
    # A folder may well be named sensors.
    paths = [word for word in words or () if Path(word).exists() and not namespace]
    resource, others = asking.split_words([word for word in words or () if word not in paths], len(words or ()))
    if others:
        raise typer.BadParameter(f"{others[0]!r} is neither sensor/NAME nor, without -n, a file or folder")
    if paths:
        supply = FileSupply(str(events.resolve()), str(events), subject_of(as_subject)) if events else None
        _edit_files(paths, recursive, supply, allow_save, resource, local_port, browser)
        return
    if events:
        raise typer.BadParameter(
            "name the manifests too, as in tocsin console PATH --events FILE", param_hint="--events"
        )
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


def _edit_files(
    paths: list[str],
    recursive: bool,
    events: FileSupply | None,
    allow_save: bool,
    resource: str,
    port: int,
    browser: bool,
) -> None:
    from tocsin.console.editor.alone import FreshManifests, editor_app
    from tocsin.console.editor.file_home import FileHome

    latest = FreshManifests(paths, recursive)
    for problem in latest().problems:
        remote.tell(str(problem))
    home = FileHome(latest, is_running=False, allow_save=allow_save, events=events)
    parts = [home.fragment.removeprefix("#"), resource and f"resource={resource}"]
    fragment = "#" + "&".join(filter(None, parts)) if any(parts) else ""
    asyncio.run(_serve(editor_app(home), port, browser, fragment))


async def _serve(
    app: "web.Application", port: int, browser: bool, fragment: str, pods: "NamespacePods | None" = None
) -> None:
    stopping = asyncio.Event()
    for number in (signal.SIGTERM, signal.SIGINT):
        asyncio.get_running_loop().add_signal_handler(number, stopping.set)
    async with listening(app, Address("127.0.0.1", port), "--local-port") as bound:
        await asyncio.to_thread(_show, f"http://{bound}/{fragment}", browser)
        while not await wait_for_event(stopping, _RENEW_SECONDS):
            if pods:
                await pods.renew()


def _show(url: str, browser: bool) -> None:
    print(url, flush=True)
    if browser and not webbrowser.open(url):
        remote.tell("found no browser to open it in")


async def _relay(pods: "NamespacePods", port: int, browser: bool, fragment: str) -> None:
    import aiohttp

    from tocsin.console.editor.cluster_home import ClusterHome
    from tocsin.console.editor.routes import Editor
    from tocsin.console.relay import relay_app

    if not fragment and not await pods.listed():
        raise TocsinError(
            f"kubectl cannot list the Sensors, so name one as sensor/NAME: {printable(pods.list_trouble)}"
        )
    async with (
        aclosing(pods),
        aiohttp.ClientSession(timeout=aiohttp.ClientTimeout(sock_connect=5, sock_read=120)) as session,
    ):
        await _serve(relay_app(session, pods, Editor(ClusterHome(pods))), port, browser, fragment, pods)
