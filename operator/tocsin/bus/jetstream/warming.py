"""Having the server load the blocks of its disk that a pull will read: see Connection.rereads_blocks.

Asking for any one message of a block does that, but only while the consumer is not itself at work in that block.
"""

from collections.abc import Sequence

from tocsin.bus.interface import Message

_BLOCK_BYTES = 8 << 20
_LOOKS_IN_A_BLOCK, _MOST_LOOKS = 4, 32


class Warming:
    def __init__(self, start: int) -> None:
        self._seq, self._seq_at_last_pull = start, 0
        # Until a message has come, a guess.
        self._size = 512

    def took(self, messages: Sequence[Message]) -> None:
        self._seq = messages[-1].seq
        self._size = 100 + sum([len(each.data) for each in messages]) // len(messages)

    def before_a_pull(self) -> range:
        """The sequences to ask for: over twice the stretch that the last pull covered, or at least one block."""
        if self._seq == self._seq_at_last_pull:
            return range(0)
        covered = self._seq - self._seq_at_last_pull if self._seq_at_last_pull else 0
        self._seq_at_last_pull, block = self._seq, max(_LOOKS_IN_A_BLOCK, _BLOCK_BYTES // self._size)
        return range(self._seq, self._seq + max(2 * covered, block) + 1, block // _LOOKS_IN_A_BLOCK)[:_MOST_LOOKS]
