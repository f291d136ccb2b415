"""Two CloudEvents senders may use one ID."""

from tests.support.engines import Run, at
from tocsin.bus import names, wire
from tocsin.core.event import Event


def from_sender(sender):
    event = Event("1", "src", "m", "webhook", at(1), {}, sender=sender)
    return wire.decode(wire.encode(event, 1000), 0)


def test_only_the_same_senders_id_is_a_duplicate_and_each_firing_has_its_own_id():
    run = Run("{dependencies: [{name: m, time: context.time}], fire: {go: m}}")
    for sender in ("/shop", "/bank", "", "/shop"):
        run.engine.feed(from_sender(sender), at(1))
    run.restart().engine.feed(from_sender("/bank"), at(1))
    run.finish().commit()
    assert [firing.events["m"].id for firing in run.firings] == ["1"] * 3
    assert len({firing.id for firing in run.firings}) == 3


def test_the_bus_tells_senders_apart():
    ids = [names.message_id(from_sender(sender)) for sender in ("", "/shop", "/bank")]
    assert (ids[0], len(set(ids))) == ("src/m/1", 3)
