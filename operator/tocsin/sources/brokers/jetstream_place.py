"""How far a `jetstream` source has read. The server moves a consumer past what a stream drops, and tells nobody."""

from __future__ import annotations

from itertools import zip_longest
from typing import TYPE_CHECKING

from tocsin.sources.base import SourceContext
from tocsin.sources.patience import save

if TYPE_CHECKING:
    from nats.aio.msg import Msg
    from nats.js.api import ConsumerInfo, StreamInfo


def _covers(wanted: str, subject: str) -> bool:
    for ours, theirs in zip_longest(wanted.split("."), subject.split(".")):
        if ours == ">":
            return theirs is not None
        if theirs in (None, ">") or ours not in ("*", theirs):
            return False
    return True


class Place:
    def __init__(self, context: SourceContext, stream: StreamInfo, subject: str, reads_alone: bool) -> None:
        self._context = context
        self._stream = {"stream": stream.config.name, "created": str(stream.created)}
        self._reads_all = all(_covers(subject, one) for one in stream.config.subjects or [">"])
        # Elsewhere, what other consumers acknowledge is removed too, and cannot be told from a loss of ours.
        # Nor can what another replica has read.
        self._sees_losses = reads_alone and (self._reads_all or stream.config.retention == "limits")
        saved = context.checkpoint.load() or {}
        self.is_known = saved.items() >= self._stream.items()
        self.stream_is_new = not self.is_known and saved.get("stream") == stream.config.name
        # Every message up to `sequence` is dealt with, or will come again. `delivery` is the consumer's count there.
        self.sequence: int = saved["sequence"] if self.is_known else 0
        self._delivery: int = saved["delivery"] if self.is_known else 0
        self._stopped_cleanly = saved.get("stopped", False)

    def start_with(self, consumer: ConsumerInfo) -> None:
        if not consumer.delivered:
            return
        if not self.is_known:
            self.sequence, self._delivery = consumer.delivered.stream_seq, consumer.delivered.consumer_seq
        elif not self._stopped_cleanly:
            # What was delivered between the last save and a crash has been acknowledged, or will come again.
            self.sequence += max(consumer.delivered.consumer_seq - self._delivery, 0)
            self._delivery = consumer.delivered.consumer_seq

    def skips_to(self, message: Msg) -> bool:
        return self._sees_losses and message.metadata.sequence.stream > self.sequence + 1

    def reach(self, message: Msg) -> None:
        at = message.metadata.sequence
        # With no delivery in between, a reader of every subject can only have been moved past lost messages.
        if self._reads_all and at.consumer == self._delivery + 1:
            self._lose_before(at.stream)
        self.sequence, self._delivery = max(self.sequence, at.stream), at.consumer

    def check(self, stream: StreamInfo, before: int | None = None) -> None:
        """Count what the stream has dropped from its old end, before the message that we hold, if any."""
        oldest = stream.state.first_seq
        self._lose_before(min(oldest, before or oldest))

    def catch_up(self, stream: StreamInfo, consumer: ConsumerInfo) -> None:
        """Given the stream as it was just before the consumer. Messages on other subjects are passed only here."""
        if not consumer.num_pending and not consumer.num_ack_pending:
            if self._reads_all:
                self._lose_before(stream.state.last_seq + 1)
            self.sequence = max(self.sequence, stream.state.last_seq)

    async def save(self, *, stopped: bool = False) -> None:
        position = {**self._stream, "sequence": self.sequence, "delivery": self._delivery, "stopped": stopped}
        if position != self._context.checkpoint.load():
            await save(self._context, position)

    def _lose_before(self, sequence: int) -> None:
        if (count := sequence - 1 - self.sequence) <= 0:
            return
        if self._sees_losses:
            doubt = "" if self._reads_all else "; some may have been on other subjects"
            lost = f"messages {self.sequence + 1} to {sequence - 1} were removed before they were read{doubt}"
            self._context.dropped("gap", lost, count)
        self.sequence = sequence - 1
