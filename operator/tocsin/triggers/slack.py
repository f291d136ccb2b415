"""The `slack` trigger."""

from __future__ import annotations

import asyncio
import time
from collections.abc import AsyncIterator, Iterator
from contextlib import asynccontextmanager
from dataclasses import dataclass, field
from typing import TYPE_CHECKING

import msgspec
from pydantic import Field

from tocsin.core.errors import ActionFailed, ActionResult
from tocsin.core.event import Json
from tocsin.core.json_text import json_reader
from tocsin.core.spec import Fault, SecretRef, Spec
from tocsin.triggers.framework.base import Attempt, EditableAction, TriggerContext, refusal
from tocsin.triggers.framework.urls import url_faults

if TYPE_CHECKING:
    from tocsin.net.client import HttpClient

_MOST_THREADS = 10_000
_LONGEST_REPLY = 1 << 20
# A longer pause is not sat out within an attempt.
_LONGEST_PAUSE_SECONDS = 30


class SlackSender(Spec):
    """How the message is signed. The token needs the scope chat:write.customize."""

    username: str = Field("", description="The name to show.")
    icon: str = Field("", description="An emoji, such as :bell:, or an image's URL.")


class SlackThread(Spec):
    """Gathers messages in threads."""

    message_aggregation_key: str = Field("", description="Messages with the same key reply to the first of them.")
    broadcast_message_to_channel: bool = Field(False, description="Show replies in the channel too.")


class _Answer(msgspec.Struct):
    ok: bool
    error: str = ""
    channel: str = ""
    ts: str = ""


_read_answer = json_reader(_Answer)


@dataclass(slots=True)
class _Thread:
    turn: asyncio.Lock = field(default_factory=asyncio.Lock)
    first_message: str = ""


@dataclass(slots=True)
class _Session:
    client: HttpClient
    threads: dict[tuple[str, str], _Thread] = field(default_factory=dict)
    paused_until: float = 0

    def thread(self, channel: str, key: str) -> _Thread:
        found = self.threads[channel, key] = self.threads.pop((channel, key), _Thread())
        if len(self.threads) > _MOST_THREADS:
            del self.threads[next(iter(self.threads))]
        return found


class SlackTrigger(EditableAction):
    """Posts a message with chat.postMessage."""

    url_fields = ("apiURL",)
    sender_fields = ("api_url",)

    slack_token: SecretRef = Field(description="A bot token with the scope chat:write.")
    channel: str = Field("", description="The channel's name or ID.")
    message: str = Field("", description="The text.")
    attachments: str = Field("", description="A list of attachments, as JSON text.")
    blocks: str = Field("", description="A list of Block Kit blocks, as JSON text.")
    thread: SlackThread | None = Field(None, description="Gathers messages in threads.")
    sender: SlackSender | None = Field(None, description="The name and icon to show.")
    api_url: str = Field("https://slack.com/api", alias="apiURL", description="The Web API's address, as for GovSlack.")

    def unready(self) -> Iterator[Fault]:
        yield from url_faults(self.api_url, ("apiURL",))
        if not self.channel.removeprefix("#"):
            yield Fault(("channel",), "name the channel")
        if not (self.message or self.attachments or self.blocks):
            yield Fault((), "say what to post: give message, attachments or blocks")
        for name in ("attachments", "blocks"):
            try:
                msgspec.json.decode(getattr(self, name) or "[]", type=list)
            except msgspec.DecodeError:
                yield Fault((name,), "must be a list, as JSON text")

    @asynccontextmanager
    async def open_sender(self, context: TriggerContext) -> AsyncIterator[_Session]:
        async with context.http() as client:
            yield _Session(client)

    async def send(self, sender: _Session, attempt: Attempt) -> ActionResult:
        message = self._message()
        if self.thread and self.thread.message_aggregation_key:
            thread = sender.thread(message["channel"], self.thread.message_aggregation_key)
            # In turn, so that two first messages do not start two threads.
            async with thread.turn:
                if thread.first_message:
                    message["thread_ts"] = thread.first_message
                    message["reply_broadcast"] = self.thread.broadcast_message_to_channel
                posted = await self._post(message, attempt, sender)
                thread.first_message = thread.first_message or posted.ts
        else:
            posted = await self._post(message, attempt, sender)
        return ActionResult({"channel": posted.channel, "ts": posted.ts})

    def _message(self) -> dict[str, Json]:
        message = {
            "channel": self.channel.removeprefix("#"),
            "text": self.message,
            "attachments": self.attachments and msgspec.json.decode(self.attachments),
            "blocks": self.blocks and msgspec.json.decode(self.blocks),
        }
        if self.sender:
            message["username"] = self.sender.username
            message["icon_emoji" if self.sender.icon.startswith(":") else "icon_url"] = self.sender.icon
        return {name: value for name, value in message.items() if value}

    async def _post(self, message: dict[str, Json], attempt: Attempt, session: _Session) -> _Answer:
        # Once Slack has asked for a pause, every firing of this trigger keeps to it.
        if (pause := session.paused_until - time.monotonic()) > _LONGEST_PAUSE_SECONDS:
            raise ActionFailed("Slack's rate limit is still in force", retry_after=pause)
        await asyncio.sleep(pause)
        headers = {
            "Authorization": f"Bearer {attempt.secrets.read(self.slack_token)}",
            "Content-Type": "application/json; charset=utf-8",
        }
        url = f"{self.api_url.rstrip('/')}/chat.postMessage"
        reply = await session.client.send("POST", url, headers, msgspec.json.encode(message), read=_LONGEST_REPLY)
        if reply.status == 429:
            session.paused_until = time.monotonic() + reply.retry_after
        if not reply.ok:
            raise refusal("Slack", reply)
        try:
            answer = _read_answer(reply.body)
        except msgspec.DecodeError:
            raise ActionFailed("the reply is not one of Slack's Web API", reply=reply.body) from None
        if not answer.ok:
            refused = f"Slack refused the message: {answer.error[:100]}"
            raise ActionFailed(refused, retry_after=reply.retry_after, reply=reply.body)
        return answer
