"""The operator's own metrics."""

from collections.abc import Set
from contextlib import suppress

from prometheus_client import CollectorRegistry, Counter, Gauge, Histogram, ProcessCollector

from tocsin.controller.names import Key
from tocsin.controller.status.bus_metrics import BusMetrics
from tocsin.controller.status.conditions import State


class _Flags:
    """A gauge with a series only for what is so now."""

    def __init__(self, name: str, meaning: str, label: str, registry: CollectorRegistry) -> None:
        self._gauge = Gauge(name, meaning, [*Key._fields, label], registry=registry)
        self._raised: dict[Key, Set[str]] = {}

    def set(self, key: Key, values: Set[str]) -> None:
        for value in self._raised.pop(key, set()) - values:
            self._gauge.remove(*key, value)
        for value in values:
            self._gauge.labels(*key, value).set(1)
            self._raised[key] = values


class OperatorMetrics:
    def __init__(self) -> None:
        self.registry = registry = CollectorRegistry()
        ProcessCollector(registry=registry)
        self.buses = BusMetrics()
        registry.register(self.buses)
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
        self._loss = _Flags(
            "tocsin_resource_loss",
            "1 for a day after the bus lost a resource's journal or unread events.",
            "reason",
            registry,
        )
        self._degraded = _Flags("tocsin_resource_degraded", "1 for each reason in Degraded.", "reason", registry)
        self._rollout = _Flags(
            "tocsin_resource_rollout",
            "1 while a resource is waiting, rolling or failing in a rollout.",
            "stage",
            registry,
        )

    def set_losses(self, key: Key, reasons: set[str]) -> None:
        self._loss.set(key, reasons)

    def set_degraded(self, key: Key, reasons: set[str]) -> None:
        self._degraded.set(key, reasons)

    def set_rollout(self, key: Key, stage: str | None) -> None:
        self._rollout.set(key, {stage} if stage else set())

    def set_state(self, key: Key, present: State) -> None:
        for state in State:
            self._state.labels(*key, state.name.lower()).set(state is present)

    def forget(self, key: Key) -> None:
        self.buses.forget(key)
        for flags in (self._loss, self._degraded, self._rollout):
            flags.set(key, set())
        for state in State:
            with suppress(KeyError):
                self._state.remove(*key, state.name.lower())
