from tests.support.engines import Run, at
from tocsin.core.event import Event
from tocsin.runtime.telemetry.history import History


def test_history_holds_only_as_many_large_events_as_fit():
    engine = Run("{dependencies: [{name: m}], fire: {go: m}}").engine
    history = History(engine.notes)
    for number in range(100):
        history.make_room(at(number), 1 << 20)
        engine.feed(Event(str(number), "src", "m", "test", at(number), {}), at(number))
    assert {note.event.id for note in engine.notes if note.event} == {str(number) for number in range(84, 100)}
