"""Ties the triggers that a test names, in `replies` and in `expect`, to those of its Sensors."""

from collections.abc import Iterator, Sequence

from tocsin.core.spec import Fault
from tocsin.offline.deliveries import needs_no_script
from tocsin.offline.outcomes import Fired
from tocsin.offline.replies import Reply
from tocsin.offline.suites.suite import Case
from tocsin.resources.messages import suggestion
from tocsin.resources.models.sensor import Sensor
from tocsin.resources.models.trigger import Trigger

_OF_DELIVERY = ("attempts", "outcome", "failure")


class Scripts:
    def __init__(self, case: Case, sensors: Sequence[Sensor]) -> None:
        self._case = case
        # Each with its Sensor's name and, for a dead letter, the trigger that it belongs to.
        self._triggers: list[tuple[str, Trigger, Trigger]] = [
            (sensor.metadata.name, each, trigger)
            for sensor in sensors
            for trigger in sensor.spec.triggers
            for each in (trigger, trigger.dlq_trigger)
            if each
        ]
        self._names = {trigger.template.name for _, trigger, _ in self._triggers}
        self.by_sensor: dict[str, dict[str, list[Reply]]] = {}
        for name, replies in case.replies.items():
            for sensor, trigger in self._named(name):
                self.by_sensor.setdefault(sensor, {})[trigger.template.name] = replies

    def _named(self, name: str) -> list[tuple[str, Trigger]]:
        return [
            (sensor, trigger)
            for sensor, trigger, _ in self._triggers
            if name in (trigger.template.name, f"{sensor}/{trigger.template.name}")
        ]

    def _is_delivered(self, sensor: str, trigger: Trigger) -> bool:
        return trigger.template.name in self.by_sensor.get(sensor, ()) or needs_no_script(trigger)

    def faults(self) -> Iterator[Fault]:
        """With paths inside the test."""
        for name, replies in self._case.replies.items():
            named = self._named(name)
            if not named:
                yield Fault(("replies", name), f"there is no trigger {name}{suggestion(name, self._names)}")
            elif len({sensor for sensor, _ in named}) > 1:
                yield Fault(("replies", name), f"several Sensors have a {name}: write SENSOR/TRIGGER")
            else:
                for index, reply in enumerate(replies):
                    for fault in reply.misfits(named[0][1].template.kind):
                        yield Fault(("replies", name, index, *fault.path), fault.message)
        for index, expected in enumerate(self._case.expect):
            name = expected.trigger
            owners = [(sensor, owner) for sensor, trigger, owner in self._triggers if trigger.template.name == name]
            if not owners:
                yield Fault(("expect", index, "trigger"), f"there is no trigger {name}{suggestion(name, self._names)}")
            elif not any(self._is_delivered(sensor, owner) for sensor, owner in owners):
                own = [owner.template.name for _, owner in owners]
                asked = [field for field in _OF_DELIVERY if field in expected.model_fields_set]
                if name not in own:
                    yield Fault(("expect", index, "trigger"), f"is a dead letter: make {own[0]} fail, under replies")
                elif asked:
                    message = f"needs {name} under replies, even if only as {name}: [{{}}] for plain success"
                    yield Fault(("expect", index, asked[0]), message)

    def hints(self, fired: Sequence[Fired]) -> Iterator[str]:
        """For a test that misses a firing."""
        ran = {(each.sensor, each.firing.trigger) for each in fired}
        for sensor, trigger, _ in self._triggers:
            name = trigger.template.name
            if trigger.result and (sensor, name) in ran and not self._is_delivered(sensor, trigger):
                yield f"{name} published no result, since the test gives it no replies"
