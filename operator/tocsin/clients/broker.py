"""What the connectors of message brokers share: addresses, safe error messages, and bounded waits."""

import asyncio
from collections.abc import Awaitable, Callable, Coroutine, Iterator, Sequence
from contextlib import contextmanager
from typing import Any
from urllib.parse import SplitResult, urlsplit

from tocsin.core.errors import TocsinError, describe
from tocsin.core.spec import Fault
from tocsin.net.causes import network_cause

# Seconds: for a connection or a reply; between signs of life on an idle connection; for saying goodbye.
TIMEOUT = 10
HEARTBEAT = 5
FAREWELL = 2
_CANCEL_AGAIN_AFTER = 0.5


def split_address(text: str, *schemes: str) -> SplitResult:
    """HOST:PORT, or a URL with one of the schemes, of which the first is the default. Errors never quote it."""
    text = text.strip()
    try:
        address = urlsplit(text if "://" in text else f"{schemes[0]}://{text}")
        usable = address.hostname and address.port != 0 and not set(address.hostname) & {" ", ",", ";"}
    except ValueError:
        usable = False
    if not usable:
        raise ValueError(f"not an address: write it like {schemes[0]}://HOST:PORT")
    if address.scheme not in schemes:
        raise ValueError(f"the address must start with {' or '.join(f'{scheme}://' for scheme in schemes)}")
    return address


def split_addresses(text: str, *schemes: str) -> list[SplitResult]:
    return [split_address(part, *schemes) for part in text.strip(", \n").split(",")]


def address_faults(url: str, *schemes: str) -> Iterator[Fault]:
    try:
        split_addresses(url, *schemes)
    except ValueError as error:
        yield Fault(("url",), str(error))


def host_and_port(*addresses: SplitResult) -> str:
    """The part of the addresses that is safe to show."""
    return ",".join(address.netloc.rpartition("@")[2] for address in addresses)


@contextmanager
def explained(server: str, client_cause: Callable[[Exception], str | None] = lambda _: None) -> Iterator[None]:
    """Turn any error into one line that names the server. `client_cause` words those that are safe to quote."""
    try:
        yield
    except Exception as error:
        cause = str(error) if isinstance(error, TocsinError) else client_cause(error) or network_cause(error)
        raise TocsinError(f"{server}: {cause or describe(error)}") from None
    except asyncio.CancelledError:
        # A client can let out the cancellation of one of its own tasks, which must not pass for a stop.
        if (task := asyncio.current_task()) and not task.cancelling():
            raise TocsinError(f"{server}: the connection was closed") from None
        raise


async def _sit_out(tasks: Sequence[asyncio.Future[Any]], seconds: float) -> bool:
    """Wait for the tasks even if we are cancelled meanwhile, and say whether we were."""
    loop, cancelled = asyncio.get_running_loop(), False
    deadline = loop.time() + seconds
    for task in tasks:
        task.add_done_callback(lambda ended: ended.cancelled() or ended.exception())
    while loop.time() < deadline and not all(task.done() for task in tasks):
        try:
            await asyncio.wait(tasks, timeout=deadline - loop.time())
        except asyncio.CancelledError:
            cancelled = True
    return cancelled


async def cancel_all(*tasks: asyncio.Task[Any]) -> None:
    """Clients can swallow a cancellation, so it is repeated until each task has ended."""
    cancelled = await _sit_out(tasks, 0)
    while running := [task for task in tasks if task.cancel()]:
        cancelled |= await _sit_out(running, _CANCEL_AGAIN_AFTER)
    if cancelled:
        raise asyncio.CancelledError


async def until_one_ends(*jobs: Coroutine[Any, Any, object]) -> None:
    """Run the jobs until one returns or raises, and cancel the rest. They must clean up with `farewell`."""
    tasks = [asyncio.create_task(job) for job in jobs]
    try:
        done, _ = await asyncio.wait(tasks, return_when=asyncio.FIRST_COMPLETED)
    finally:
        await cancel_all(*tasks)
    # A job that we had not cancelled was cancelled by its client, which is how some say that they have closed.
    for task in tasks:
        if task in done and (error := ConnectionError() if task.cancelled() else task.exception()):
            raise error


async def farewell(goodbye: Awaitable[object]) -> None:
    """Close or give back something. It gets a short time, even if we are cancelled, and may fail: servers go away."""
    task = asyncio.ensure_future(goodbye)
    cancelled = await _sit_out([task], FAREWELL)
    task.cancel()
    if cancelled:
        raise asyncio.CancelledError
