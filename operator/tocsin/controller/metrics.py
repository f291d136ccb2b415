"""The operator's own metrics."""

from contextlib import suppress

from prometheus_client import CollectorRegistry, Counter, Gauge, Histogram, ProcessCollector

from tocsin.controller.names import Key
from tocsin.controller.status.conditions import State
from tocsin.controller.status.losses import LOSSES


class OperatorMetrics:
    def __init__(self) -> None:
        self.registry = registry = CollectorRegistry()
        ProcessCollector(registry=registry)
        self.leader = Gauge("tocsin_operator_leader", "1 while this pod holds the Lease.", registry=registry)
        self.queue_depth = Gauge("tocsin_operator_queue_depth", "Resources that await a pass.", registry=registry)
        self.failures = Counter(
            "tocsin_operator_reconcile_errors_total", "Passes that failed.", ["kind"], registry=registry
        )
        self.seconds = Histogram(
            "tocsin_operator_reconcile_duration_seconds", "How long a pass takes.", ["kind"], registry=registry
        )
        self._state = Gauge(
            "tocsin_resource_state",
            "1 for the state that a resource is in: ready, reconciling, stalled or suspended.",
            [*Key._fields, "state"],
            registry=registry,
        )
        self._loss = Gauge(
            "tocsin_resource_loss",
            "1 for a day after the bus lost a resource's journal or unread events.",
            [*Key._fields, "reason"],
            registry=registry,
        )

    def set_losses(self, key: Key, reasons: set[str]) -> None:
        for reason in LOSSES:
            if reason in reasons:
                self._loss.labels(*key, reason).set(1)
            else:
                with suppress(KeyError):
                    self._loss.remove(*key, reason)

    def set_state(self, key: Key, present: State) -> None:
        for state in State:
            self._state.labels(*key, state.name.lower()).set(state is present)

    def forget(self, key: Key) -> None:
        self.set_losses(key, set())
        for state in State:
            with suppress(KeyError):
                self._state.remove(*key, state.name.lower())
