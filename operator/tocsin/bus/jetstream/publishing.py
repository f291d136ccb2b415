"""Storing an event under its ID, and telling a true duplicate from one that the bus only believes in.

From 2.10 on, a cluster's leader notes an ID before the message is stored, and keeps that note if the message is then
lost in an election or refused. It answers every later try with "duplicate", at sequence 0, or with an error of its own.
"""

import asyncio
import re
from collections.abc import Sequence

from tocsin.bus.jetstream.connection import Connection, Refusal
from tocsin.core.errors import BusUnavailable, EventRejected, TocsinError

_MESSAGE_TOO_LARGE = 10054
_ID_IN_PROCESS = 10158
# For a message that is only on its way.
_SETTLE_SECONDS = 0.5
_MOST_IDS = 3
# Answers for messages that are new, and stored.
_ALL_STORED = re.compile(rb'(?:\{"stream":"[^"\n]*+",(?: ?"domain":"[^"\n]*+",)? ?"seq":[1-9][0-9]*+\}\n)+')

Answer = asyncio.Future[bytes | None]


class Publication:
    """It is sent as it is made, unless it has been and its `answer` is given."""

    __slots__ = ("_answer", "_body", "_connection", "_id", "_subject")

    def __init__(
        self, connection: Connection, subject: str, body: bytes, message_id: str, answer: Answer | None = None
    ) -> None:
        self._connection, self._subject, self._body, self._id = connection, subject, body, message_id
        self._answer = answer or connection.begin_storing(subject, body, message_id)

    async def first_outcome(self) -> bool | None:
        """True if it is new, False if it was stored before, and None if only its ID is known."""
        return self._outcome(await self._answer)

    async def settle(self) -> bool:
        """After an outcome of None. The other IDs are the same for every sender, so a repeat is still known for one."""
        for number in range(_MOST_IDS):
            message_id = f"{self._id} {number}" if number else self._id  # no event's own ID has a space
            if number and (outcome := await self._send(message_id)) is not None:
                return outcome
            await asyncio.sleep(_SETTLE_SECONDS)
            if (outcome := await self._send(message_id)) is not None:
                return outcome
        raise BusUnavailable("the bus takes the event for a duplicate, though it has not stored it")

    async def _send(self, message_id: str) -> bool | None:
        return self._outcome(await self._connection.begin_storing(self._subject, self._body, message_id))

    def _outcome(self, answer: bytes | None) -> bool | None:
        try:
            reply = self._connection.receipt(answer)
        except Refusal as refusal:
            if refusal.code == _MESSAGE_TOO_LARGE:
                raise EventRejected("too_large", "the event is larger than the stream's maxMsgSize") from None
            if refusal.code == _ID_IN_PROCESS:
                return None
            raise
        return not reply.get("duplicate") if reply["seq"] else None


async def store_together(
    connection: Connection, subjects: list[str], bodies: list[bytes], message_ids: list[str] | None
) -> Sequence[bool | BaseException]:
    """What `outcomes_of` gives for a Publication of each. Those are made only if an answer is unusual."""
    answers = await connection.store_all(subjects, bodies, message_ids)
    if _ALL_STORED.fullmatch(b"\n".join([answer or b"" for answer in answers]) + b"\n"):
        return [True] * len(answers)
    rows = zip(subjects, bodies, message_ids or [""] * len(bodies), map(_known, answers), strict=True)
    return await outcomes_of([Publication(connection, *row) for row in rows])


def _known(answer: bytes | None) -> Answer:
    future: Answer = asyncio.get_running_loop().create_future()
    future.set_result(answer)
    return future


async def outcomes_of(sent: Sequence[Publication | TocsinError]) -> list[bool | BaseException]:
    outcomes: list[bool | BaseException] = []
    in_doubt: dict[int, Publication] = {}
    for each in sent:
        try:
            if isinstance(each, TocsinError):
                raise each
            if (outcome := await each.first_outcome()) is None:
                in_doubt[len(outcomes)] = each
            outcomes.append(bool(outcome))
        except TocsinError as error:
            outcomes.append(error)
    if in_doubt:
        settled = await asyncio.gather(*(each.settle() for each in in_doubt.values()), return_exceptions=True)
        for index, late in zip(in_doubt, settled, strict=True):
            outcomes[index] = late
    return outcomes
