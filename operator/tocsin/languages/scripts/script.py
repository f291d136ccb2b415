"""One use of a script: its text, its pace, and the answers that were fetched ahead of their use."""

from collections.abc import Sequence
from itertools import repeat

import msgspec

from tocsin.core.columns import leading, until_failure
from tocsin.core.errors import CompileError, EvaluationError
from tocsin.core.event import MAX_DEPTH, Json
from tocsin.core.json_text import nests_deeper, plainly_sound
from tocsin.languages.scripts.suspension import can_suspend, suspend
from tocsin.languages.scripts.worker import OK
from tocsin.languages.scripts.workers import workers_of

_BATCH_BYTES = 256 << 10
# After a slow event, so many in a row must be quick before the script has quick turns again.
_PROBATION = 16
_FIRST_TURN = 512
_NOT_JSON = "the script's input or result cannot be written as JSON"
# Argo's jq and Lua know no order of keys, and list them sorted.
_encode = msgspec.json.Encoder(order="sorted").encode
_decode = msgspec.json.Decoder().decode

# The script's result, or why there is none.
Answer = Json | EvaluationError


class Script:
    """Making one does no I/O. With `wrapped`, results come in a list, which does not count towards their depth."""

    def __init__(self, language: str, text: str, *, wrapped: bool = False) -> None:
        self._workers = workers_of(language)
        self._text = _encode(text.removeprefix("\ufeff").encode(errors="replace").decode())
        self._deepest = MAX_DEPTH + wrapped
        self._slow_turns_left = 0
        # What a turn has no time for is sent again, so one is given about as many as the last could answer.
        self._most_in_turn = _FIRST_TURN
        # By the data's identity. The data is kept too, so that no other object can take on that identity.
        self._ahead: dict[int, tuple[Json, Answer]] = {}

    def check(self) -> None:
        """Raises CompileError. It blocks, so a running process validates manifests in a thread."""
        try:
            reply = self._workers.blocking_turn(self._text, b"")
        except EvaluationError as error:
            raise CompileError(str(error)) from None
        if reply != OK:
            raise CompileError(_decode(reply))

    def __call__(self, data: Json) -> Json:
        """Gives the answer that was fetched ahead, once. Without one, it waits. Raises EvaluationError."""
        if found := self._ahead.pop(id(data), None):
            answer = found[1]
        else:
            answer = suspend(self._turn([data]))[0] if can_suspend() else self._blocking_turn(data)
        return _result(answer)

    def peek(self, data: Json) -> Json:
        """The answer that was fetched ahead, which is left for the call."""
        return _result(self._ahead[id(data)][1])

    def peek_each(self, batch: Sequence[Json]) -> list[Answer]:
        """Up to the first that was not fetched. An error is given, and not raised."""
        return [answer for _, answer in until_failure(map(self._ahead.__getitem__, map(id, batch)))]

    async def fetch_ahead(self, batch: Sequence[Json]) -> int:
        """Takes one turn, and says for how many at the start of the batch it has the answers: at least one."""
        answers = await self._turn(batch)
        self._ahead.update(zip(map(id, batch), zip(batch, answers, strict=False), strict=False))
        return len(answers)

    def forget(self) -> None:
        self._ahead.clear()

    async def _turn(self, batch: Sequence[Json]) -> list[Answer]:
        encoded = _encode_start(batch[: 1 if self._slow_turns_left else self._most_in_turn])
        if not encoded:
            return [EvaluationError(_NOT_JSON)]
        if not self._slow_turns_left:
            if replies := await self._workers.quick_turn(self._text, encoded):
                is_cut_short = len(replies) < len(encoded)
                self._most_in_turn = (
                    len(replies) if is_cut_short else max(self._most_in_turn, len(replies) * 9 // 8 + 1)
                )
                return self._read_all(replies)
            # Any of them may be the slow one.
            self._slow_turns_left = len(encoded)
        return [await self._slow_turn(encoded[0])]

    async def _slow_turn(self, data: bytes) -> Answer:
        try:
            reply, was_quick = await self._workers.slow_turn(self._text, data)
            answer = self._read(reply)
        except EvaluationError as error:
            answer, was_quick = EvaluationError(str(error)), False
        self._slow_turns_left = max(0, self._slow_turns_left - 1) if was_quick else _PROBATION
        return answer

    def _blocking_turn(self, data: Json) -> Answer:
        if not (encoded := _encode_start([data])):
            return EvaluationError(_NOT_JSON)
        return self._read(self._workers.blocking_turn(self._text, encoded[0]))

    def _read_all(self, replies: list[bytes]) -> list[Answer]:
        texts = [reply[len(OK) :] for reply in replies]
        plain = until_failure(map(_decode, texts[: leading(map(bytes.startswith, replies, repeat(OK)))]))
        del plain[plainly_sound(texts[: len(plain)], self._deepest) :]
        return [*plain, *map(self._read, replies[len(plain) :])]

    def _read(self, reply: bytes) -> Answer:
        if not reply.startswith(OK):
            return EvaluationError(_decode(reply))
        try:
            result = _decode(reply[len(OK) :])
        except (ValueError, RecursionError):
            return EvaluationError(_NOT_JSON)
        if nests_deeper(reply, self._deepest):
            return EvaluationError(f"the result is nested more than {MAX_DEPTH} levels deep")
        return result


def _encode_start(batch: Sequence[Json]) -> list[bytes]:
    """As many as fit in a turn, up to the first that cannot be written."""
    encoded, size = [], 0
    for data in batch:
        try:
            encoded.append(text := _encode(data))
        except (ValueError, RecursionError):
            break
        if (size := size + len(text)) > _BATCH_BYTES:
            break
    return encoded


def _result(answer: Answer) -> Json:
    if type(answer) is EvaluationError:
        raise answer
    return answer
