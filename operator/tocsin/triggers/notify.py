"""The `notify` trigger."""

from __future__ import annotations

import asyncio
import re
from collections.abc import AsyncIterator, Iterator
from concurrent.futures import ThreadPoolExecutor
from contextlib import asynccontextmanager
from dataclasses import dataclass, field
from typing import Any, Literal

from pydantic import Field

from tocsin.core.errors import ActionFailed, TocsinError, needs_extra
from tocsin.core.spec import Fault, SecretRef
from tocsin.triggers.framework.base import Attempt, EditableAction, TriggerContext

# Apprise itself takes several on a line, and a URL may hold a comma.
_BETWEEN_URLS = re.compile(r"[\s,]+(?=[a-z0-9]{2,20}://)", re.IGNORECASE)
_THREADS = 8
_MOST_REMEMBERED = 10_000


@dataclass(slots=True)
class _Services:
    # An Apprise for each URL, so that each one's outcome is known.
    each: list[Any]
    # A service that hangs must not take the threads that the rest of the process shares.
    threads: ThreadPoolExecutor
    # By firing, the services that have had it while another has not, so that a retry pages nobody twice.
    reached: dict[str, set[int]] = field(default_factory=dict)


class NotifyTrigger(EditableAction):
    """Sends a message through Apprise: to Teams, PagerDuty, Discord, Telegram, ntfy and many more."""

    sender_fields = ("urls_secret",)

    urls_secret: SecretRef = Field(description="The Secret key that holds Apprise URLs, one on each line.")
    title: str = Field("", description="The message's title.")
    body: str = Field("", description="The message, as plain text.")
    severity: Literal["info", "success", "warning", "failure"] = Field(
        "info", description="Each service shows it in its own way, as a colour, an icon or a priority."
    )

    def unready(self) -> Iterator[Fault]:
        if not self.body.strip():
            yield Fault(("body",), "say what to send: give a body, or a parameter that writes it")

    def load_client(self) -> None:
        with needs_extra("notify"):
            import apprise  # noqa: F401

    @asynccontextmanager
    async def open_sender(self, context: TriggerContext) -> AsyncIterator[_Services]:
        threads = ThreadPoolExecutor(_THREADS, "notify")
        try:
            # Apprise imports its plugins as it reads the first URL.
            each = await asyncio.wrap_future(threads.submit(_services, context.secrets.read(self.urls_secret)))
            yield _Services(each, threads)
        finally:
            threads.shutdown(wait=False, cancel_futures=True)

    async def send(self, sender: _Services, attempt: Attempt) -> None:
        if len(sender.reached) >= _MOST_REMEMBERED:
            del sender.reached[next(iter(sender.reached))]
        reached, replies = sender.reached.setdefault(attempt.firing.id, set()), {}

        def notify(index: int) -> None:
            with sender.each[index].notify(self.body, self.title, self.severity, body_format="text") as result:
                if result:
                    reached.add(index)
                else:
                    replies[index] = "; ".join(entry.message for entry in result.logs())

        owed = [index for index in range(len(sender.each)) if index not in reached]
        await asyncio.gather(*(asyncio.wrap_future(sender.threads.submit(notify, index)) for index in owed))
        if replies:
            names = ", ".join(f"URL {index + 1} ({sender.each[index][0].service_name})" for index in sorted(replies))
            raise ActionFailed(f"the message did not reach {names}", reply="\n".join(replies.values()))
        sender.reached.pop(attempt.firing.id, None)


def _services(text: str) -> list[Any]:
    from apprise import Apprise, AppriseAsset

    lines = [line for line in map(str.strip, text.removeprefix("\ufeff").splitlines()) if line and line[0] != "#"]
    services = []
    for number, url in enumerate((url for line in lines for url in _BETWEEN_URLS.split(line)), 1):
        services.append(Apprise(asset=AppriseAsset(app_id="Tocsin", app_desc="Tocsin", async_mode=False)))
        if not services[-1].add(url):
            raise TocsinError(f"URL {number} of urlsSecret is not one that Apprise can use")
    if not services:
        raise TocsinError("urlsSecret holds no URL")
    return services
