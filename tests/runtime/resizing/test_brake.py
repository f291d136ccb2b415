"""Reading up to a resize's target, though times on the bus need not ascend."""

from tocsin.bus.interface import Message, Position
from tocsin.runtime.journal.share import Point
from tocsin.runtime.reading.brake import Brake
from tocsin.runtime.reading.feed import Feed


def test_an_event_that_was_stamped_late_does_not_end_the_reading_early():
    feed = Feed(None, (), Position(1, 10), clock=lambda: 100, arrived=lambda: None, lost=None)
    feed.put_back([Message(seq, arrival, "s", b"") for seq, arrival in ((2, 20), (3, 99), (4, 40), (5, 50))])
    brake = Brake(feed, lambda: 1000)
    brake.aim(Point(Position(4, 40), 40), lambda: 100)
    assert [each.seq for each in brake.take()] == [2, 3, 4]
    assert (brake.take(), brake.reached.is_set()) == (None, True)
