from tests.support.engines import Run, at
from tocsin.core.event import Event
from tocsin.runtime.sensor.history_budget import HistoryBudget


def test_history_holds_only_as_many_large_events_as_fit():
    engine = Run("{dependencies: [{name: m}], fire: {go: m}}").engine
    budget = HistoryBudget(engine.notes)
    for number in range(100):
        budget.spend(at(number), 1 << 20)
        engine.feed(Event(str(number), "src", "m", "test", at(number), {}), at(number))
    assert {note.event.id for note in engine.notes if note.event} == {str(number) for number in range(84, 100)}
