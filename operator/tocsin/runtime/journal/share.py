"""What each record's header says of its partition's share of the keys, and of a resize. A released format.

It is in the header so that other partitions can learn it from the newest record alone: see runtime/resizing/.
"""

from enum import IntEnum

from msgspec import Struct

from tocsin.bus.interface import Position
from tocsin.core.times import Micros


class Step(IntEnum):
    """Every partition has taken one before any is told to take the next."""

    NONE = 0
    # It reads no further, and has said where it is.
    HOLD = 1
    # It has read up to the target, which is the same for all.
    REACH = 2
    # It has stopped acting, and all that it had is in parcels.
    PACK = 3
    # It has replaced all that it had by the parcels that were addressed to it.
    UNPACK = 4


class Point(Struct, array_like=True, frozen=True):
    position: Position
    now: Micros


class Resize(Struct, frozen=True, omit_defaults=True):
    # How many the Sensor will then have been through.
    number: int
    before: int
    after: int
    # The rest is known only to the first partition. This is the step that all are to take.
    order: Step = Step.NONE
    target: Point | None = None
    # By the sender: what its parcels are named after.
    labels: tuple[str, ...] = ()

    @property
    def journals(self) -> range:
        return range(max(self.before, self.after))


class Share(Struct, frozen=True, omit_defaults=True):
    # Of the partitions that the entries were stored for. A journal whose own number is not below it is vacant.
    count: int = 1
    # See Split, in engine/admission/partitions.py.
    by_shard: bool = False
    resizes: int = 0
    # The count that this writer's spec has, once it could go through a resize to that.
    ready_for: int = 0
    resize: Resize | None = None
    step: Step = Step.NONE
    held_at: Point | None = None
    label: str = ""
    # With partitions: routing_of the logic that they run by. Empty in state that was restored, or the first release's.
    routing: str = ""
    # That of this writer's spec, beside `ready_for`.
    ready_with: str = ""

    def has_taken(self, step: Step, resize: Resize) -> bool:
        return self.resizes >= resize.number or self.step >= step
