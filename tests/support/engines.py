"""Driving the engine from a test: short specs, times in seconds, and a journal that is a dict."""

import msgspec
import yaml

from tocsin.core.event import Event
from tocsin.core.identity import Identity
from tocsin.core.spec import Spec, all_faults
from tocsin.core.times import SECOND, parse_time
from tocsin.engine.engine import Engine
from tocsin.engine.spec.logic import Logic
from tocsin.engine.spec.model import TriggerConditions

START = parse_time("2026-03-02T00:00:00Z")


class _Trigger(Spec):
    template: TriggerConditions


class BareSensor(Logic):
    """A Sensor's logic without its actions."""

    triggers: tuple[_Trigger, ...] = ()

    def trigger_conditions(self):
        return [trigger.template for trigger in self.triggers]


def expand(text):
    """A dependency reads the event of its name from `src`. `fire: {NAME: conditions or template}` gives triggers."""
    spec = yaml.safe_load(text) if isinstance(text, str) else dict(text)
    spec["dependencies"] = [
        {"eventSourceName": "src", "eventName": each["name"], **each} for each in spec["dependencies"]
    ]
    for name, fields in spec.pop("fire", {}).items():
        template = {"name": name, **({"conditions": fields} if isinstance(fields, str) else fields)}
        spec["triggers"] = [*spec.get("triggers", ()), {"template": template}]
    return spec


def logic_of(text):
    logic = BareSensor.model_validate(expand(text))
    assert not [fault for fault in all_faults(logic) if not fault.warning]
    return logic


def one_rule(steps, dependency="", extra=""):
    """Dependency `m`, through rule `r` with these steps, to trigger `go`."""
    rules = f"[{{name: r, from: [m], steps: [{steps}]}}]"
    return f"{{dependencies: [{{name: m, {dependency}}}], rules: {rules}, fire: {{go: r}}, {extra}}}"


def at(seconds):
    return START + round(seconds * SECOND)


def apply_changes(journal, changes):
    for name, value in changes:
        if value is None:
            journal.pop(name, None)
        else:
            journal[name] = msgspec.json.encode(value)


class Run:
    def __init__(self, spec, *, partition=0, tables=None, **options):
        self._identity = Identity("Sensor", "test", partition=partition)
        self._options = {"started": START, "tables": tables or {}, "history": 1000, **options}
        self._logic = logic_of(spec)
        self.engine = Engine(self._logic, self._identity, **self._options)
        self.journal, self.firings, self._sent = {}, [], 0

    def send(self, seconds, name, data=None, event_id=None):
        self._sent += 1
        self.engine.feed(Event(event_id or f"e{self._sent}", "src", name, "test", at(seconds), data), at(seconds))
        return self

    def advance(self, seconds):
        while not self.engine.advance(at(seconds)):
            pass
        return self

    def finish(self, seconds=None):
        list(self.engine.finish(None if seconds is None else at(seconds)))
        return self

    def commit(self):
        """Journals the changes, and gives them."""
        changes = self.engine.take_changes()
        apply_changes(self.journal, changes.items())
        self.firings += self.engine.take_firings()
        return changes

    def restart(self, edited=None):
        self.commit()
        self._logic, now = logic_of(edited) if edited else self._logic, self.engine.now
        self.engine = Engine(self._logic, self._identity, **self._options)
        list(self.engine.restore(dict(self.journal), now))
        return self

    def fired(self, *paths):
        """(seconds, and the value at each path) for every firing. A path is trigger, key, names, or NAME.field..."""
        self.commit()
        return [((each.time - START) / SECOND, *(_read(each, path) for path in paths)) for each in self.firings]

    def dropped(self, node):
        return self.engine.counts()[node].dropped


def _read(firing, path):
    if path in ("trigger", "key"):
        return getattr(firing, path)
    if path == "names":
        return "".join(sorted(firing.events))
    name, *fields = path.split(".")
    value = firing.events[name].data if name in firing.events else None
    for field in fields:
        value = value.get(field) if isinstance(value, dict) else None
    return value
