"""The CustomResourceDefinitions. Their CEL rules repeat checks of the models', so that kubectl apply refuses early."""

from collections.abc import Iterable

from tocsin.core.spec import Spec
from tocsin.resources.loading.shape import fields_of, is_unsupported
from tocsin.resources.loading.validation import model_of
from tocsin.resources.models.base import GROUP, LONGEST_NAME, VERSION
from tocsin.resources.models.eventbus import LONGEST_MANAGED_NAME, EventBusSpec, Nats
from tocsin.resources.models.eventsource import LONGEST_SERVED_NAME, SERVED_NAME
from tocsin.resources.schema.json_schema import PRESERVE, RULES, Schema, structural
from tocsin.sources.registry import Sources
from tocsin.triggers.registry import Actions

# Plurals and short names: Argo Events', for the kinds that it has.
NAMES = {
    "EventBus": ("eventbus", "eb"),
    "EventSource": ("eventsources", "es"),
    "Sensor": ("sensors", "sn"),
    "SensorPool": ("sensorpools", "snp"),
}


_SCALE = {
    "specReplicasPath": ".spec.partitions",
    "statusReplicasPath": ".status.partitions",
    "labelSelectorPath": ".status.selector",
}


def _rule(rule: str, message: str) -> Schema:
    return {"rule": rule, "message": message}


def _count_of(names: Iterable[str]) -> str:
    return " + ".join(f"(has(self.{name}) ? 1 : 0)" for name in names)


def _of_servers(spec: str, jetstream: str, native: str, external: str) -> str:
    """CEL for a fact about the servers of an EventBus's spec. In each expression, {0} is the block that holds them."""
    return (
        f"(has({spec}.jetstream) ? {jetstream.format(f'{spec}.jetstream')} : "
        f"has({spec}.nats) && has({spec}.nats.native) ? {native.format(f'{spec}.nats.native')} : {external})"
    )


def _bus_transition_rules() -> list[Schema]:
    given, at_least_3 = (
        "(has({0}.replicas) ? {0}.replicas : 3)",
        "(has({0}.replicas) && {0}.replicas > 3 ? {0}.replicas : 3)",
    )
    new, old = (_of_servers(spec, given, at_least_3, "0") for spec in ("self", "oldSelf"))
    stores = "has({0}.persistence)"
    stores_now, stored = (_of_servers(spec, stores, stores, "false") for spec in ("self", "oldSelf"))
    external = "has(self.jetstreamExotic) || has(oldSelf.jetstreamExotic)"
    return [
        _rule(
            f"{external} || ({old} == 1 ? {new} == 1 : {new} >= {old})",
            "replicas (3 when absent) cannot go down, or up from 1, since JetStream would lose streams: "
            "make a new EventBus",
        ),
        _rule(
            f"{external} || {stores_now} == {stored}",
            "persistence cannot be added or removed, since the servers would start empty: make a new EventBus",
        ),
    ]


def _model_rules() -> dict[str, list[Schema]]:
    """By the name of the model. A kind that is not built counts as given, since a rule of its own refuses it."""
    bus = "(has({0}.eventBusName) && {0}.eventBusName != '' ? {0}.eventBusName : 'default')"
    return {
        "EventBus": [
            _rule(
                "has(self.spec.jetstreamExotic) || "
                f"self.metadata.name.size() <= {LONGEST_MANAGED_NAME} && !self.metadata.name.contains('.')",
                f"the name of a managed bus has at most {LONGEST_MANAGED_NAME} characters, and no dot",
            )
        ],
        "EventBusSpec": [
            _rule(
                f"{_count_of(fields_of(EventBusSpec))} == 1", "give exactly one of jetstream, jetstreamExotic and nats"
            ),
            *_bus_transition_rules(),
        ],
        "JetStream": [
            _rule("!has(self.replicas) || self.replicas == 1 || self.replicas >= 3", "replicas is 1, or 3 and more")
        ],
        "Nats": [_rule("has(self.native) || has(self.exotic)", "give native, or use jetstream in place of nats")],
        "EventSource": [
            _rule(
                "!has(self.spec.service) || !has(self.spec.service.ports) || self.spec.service.ports.size() == 0 || "
                f"self.metadata.name.size() <= {LONGEST_SERVED_NAME} && self.metadata.name.matches('{SERVED_NAME}')",
                f"with a Service, the name starts with a letter and has at most {LONGEST_SERVED_NAME} characters "
                "and no dot",
            ),
        ],
        "EventSourceSpec": [
            _rule(f"{_count_of(fields_of(Sources))} > 0", "add an event, under a type such as webhook or calendar")
        ],
        "SensorSpec": [
            _rule(
                f"{bus.format('self')} == {bus.format('oldSelf')}",
                "eventBusName cannot be changed, since a Sensor's state lives on its bus: make a new Sensor",
            ),
            _rule(
                "!has(self.partitions) || self.partitions == 1 || self.dependencies.exists(d, has(d.key))",
                "partitions split keys: give a dependency a key",
            ),
            _rule(
                "!has(self.rules) || self.rules.size() == 0 || self.triggers.all(t, has(t.template.conditions))",
                "a Sensor with rules must give every trigger conditions",
            ),
        ],
        "Rule": [
            _rule("(has(self.from) && self.from.size() > 0) != has(self.join)", "give exactly one of from and join")
        ],
        "Trigger": [
            _rule(
                "!has(self.dlqTrigger) || has(self.atLeastOnce) && self.atLeastOnce",
                "a trigger with a dlqTrigger needs atLeastOnce: true",
            )
        ],
        "TriggerTemplate": [
            _rule(f"{_count_of(fields_of(Actions))} == 1", "give exactly one trigger type, such as http, k8s or log")
        ],
        "TlsConfig": [
            _rule(
                "has(self.clientCertSecret) == has(self.clientKeySecret)",
                "give both clientCertSecret and clientKeySecret, or neither",
            )
        ],
    }


def _refuse_unbuilt(schema: Schema, table: type[Spec]) -> None:
    for name, field in fields_of(table).items():
        if is_unsupported(field):
            schema["properties"][name] |= {"type": "object", RULES: [_rule("false", f"{name} is not supported yet")]}


def _field(kind: str, description: str, **more: object) -> Schema:
    return {"description": description, "type": kind, **more}


def _pool_status() -> Schema:
    weight = {
        "name": _field("string", "The Sensor."),
        "busySeconds": _field("integer", "The time that its filters and rules have taken in its present pod."),
        "stateBytes": _field("integer", "About what its state takes in its journal.", format="int64"),
    }
    return {
        "members": _field("integer", "How many Sensors it runs."),
        "heaviest": _field(
            "array",
            "The three members that have taken the most CPU time, and the three with the most state.",
            items={"type": "object", "properties": weight},
        ),
    }


def _status(kind: str) -> Schema:
    condition = {
        "type": _field("string", "What the condition is about, such as Ready, Reconciling or Stalled."),
        "status": _field("string", "Whether it holds.", enum=["True", "False", "Unknown"]),
        "reason": _field("string", "The cause, as one stable word."),
        "message": _field("string", "The cause, for people."),
        "lastTransitionTime": _field("string", "When the status last changed.", format="date-time"),
        "observedGeneration": _field("integer", "The generation that the condition describes.", format="int64"),
    }
    fields = {
        "conditions": _field(
            "array",
            "Ready is true only when the pods work. Stalled means that a person must act.",
            items={"type": "object", "required": ["type", "status"], "properties": condition},
        )
        | {"x-kubernetes-list-type": "map", "x-kubernetes-list-map-keys": ["type"]},
        "observedGeneration": _field("integer", "The generation last acted on.", format="int64", default=-1),
    }
    if kind == "Sensor":
        fields["partitions"] = _field("integer", "How many its state is stored in. It follows spec.partitions.")
        fields["selector"] = _field("string", "The label selector of its own pods, for autoscalers.")
        fields["lag"] = _field("integer", "Events on the bus that are not yet read.")
        fields["pending"] = _field("integer", "Firings that have not finished.")
        fields["failed"] = _field("integer", "Firings that failed for good, and are kept.")
        trigger = {
            "name": _field("string", "The trigger."),
            "pending": _field("integer", "Its firings that have not finished."),
            "failed": _field("integer", "Its firings that failed for good, and are kept."),
            "lastError": _field("string", "The kind of its last error. It never quotes an event."),
            "lastErrorTime": _field("string", "When that was.", format="date-time"),
        }
        fields["triggers"] = _field(
            "array", "How each trigger is doing.", items={"type": "object", "properties": trigger}
        )
        placement = {
            "pool": _field("string", "The SensorPool that runs it. Absent if it has pods of its own."),
            "podSelector": _field("string", "The label selector of the pool's pods that run it."),
            "message": _field("string", "Where it runs, and why."),
            "crashedGeneration": _field("integer", "The generation that crashed the pool's pods.", format="int64"),
        }
        fields["placement"] = _field("object", "Where it runs, if a SensorPool selects it.", properties=placement)
    if kind == "SensorPool":
        fields |= _pool_status()
    if kind in ("EventSource", "Sensor"):
        fields["stateId"] = _field("string", "The spec.state.id that it holds, which no other can claim meanwhile.")
        fields["journals"] = _field(
            "object",
            "When each partition's journal began, in Unix microseconds. The operator notices a loss by it.",
            additionalProperties={"type": "integer", "format": "int64"},
        )
        loss = {
            "reason": _field("string", "JournalLost, StreamGap or StreamRecreated."),
            "message": _field("string", "What was lost."),
            "noticed": _field("string", "When the operator learned of it.", format="date-time"),
        }
        fields["losses"] = _field(
            "array", "The newest loss of each kind in the last day.", items={"type": "object", "properties": loss}
        )
        fields["leader"] = _field("string", "The pod that leads, or that of each partition, with commas between.")
    if kind != "EventBus":
        rollout = {
            "stage": _field("string", "Waiting, Rolling, Failing, or Stopped by another's failure."),
            "message": _field("string", "What that means."),
        }
        fields["rollout"] = _field("object", "Its part in a rollout of the operator's, during one.", properties=rollout)
    if kind == "EventBus":
        fields["config"] = _field("object", "How to connect to the bus.") | {PRESERVE: True}
    # The default makes a resource that the operator has not seen read as in progress, not as done.
    return _field("object", "Written by the operator.", default={"observedGeneration": -1}, properties=fields)


def _columns(kind: str) -> list[Schema]:
    def column(name: str, type: str, path: str) -> Schema:
        return {"name": name, "type": type, "jsonPath": path}

    ready = '.status.conditions[?(@.type=="Ready")]'
    counts = [column("Lag", "integer", ".status.lag"), column("Failed", "integer", ".status.failed")]
    pending = [
        column(name, "integer", f".status.{name.lower()}") | {"priority": 1} for name in ("Pending", "Partitions")
    ]
    pool = [column("Pool", "string", ".status.placement.pool") | {"priority": 1}]
    leader = column("Leader", "string", ".status.leader")
    return [
        column("Ready", "string", f"{ready}.status"),
        column("Reason", "string", f"{ready}.reason"),
        *(counts + pending + pool if kind == "Sensor" else []),
        *([column("Members", "integer", ".status.members")] if kind == "SensorPool" else []),
        *([leader] if kind == "Sensor" else [leader | {"priority": 1}] if kind == "EventSource" else []),
        *([column("Rollout", "string", ".status.rollout.stage") | {"priority": 1}] if kind != "EventBus" else []),
        column("Age", "date", ".metadata.creationTimestamp"),
        column("Message", "string", f"{ready}.message"),
    ]


def resource_schema(kind: str) -> Schema:
    schema = structural(model_of(kind), _model_rules())
    fields = schema["properties"]
    fields["metadata"] = {"type": "object", "properties": {"name": {"type": "string", "maxLength": LONGEST_NAME}}}
    fields["status"] = _status(kind)
    spec = fields["spec"]
    if kind == "EventBus":
        _refuse_unbuilt(spec, EventBusSpec)
        _refuse_unbuilt(spec["properties"]["nats"], Nats)
    elif kind == "EventSource":
        _refuse_unbuilt(spec, Sources)
    elif kind == "Sensor":
        # The scale subresource cannot be read without it.
        spec["properties"]["partitions"]["default"] = 1
        _refuse_unbuilt(spec["properties"]["triggers"]["items"]["properties"]["template"], Actions)
        # Exactly one kind of step. As a CEL rule, in a list within a list, this would be over the cost budget.
        spec["properties"]["rules"]["items"]["properties"]["steps"]["items"] |= {"minProperties": 1, "maxProperties": 1}
    return schema


def crd(kind: str) -> Schema:
    plural, short = NAMES[kind]
    schema = resource_schema(kind)
    # These are the API server's to describe and check.
    schema["properties"] |= {"apiVersion": {"type": "string"}, "kind": {"type": "string"}}
    schema["required"] = ["spec"]
    names = {"kind": kind, "listKind": f"{kind}List", "plural": plural, "singular": kind.lower()}
    version = {
        "name": VERSION,
        "served": True,
        "storage": True,
        "subresources": {"status": {}} | ({"scale": _SCALE} if kind == "Sensor" else {}),
        "additionalPrinterColumns": _columns(kind),
        "schema": {"openAPIV3Schema": schema},
    }
    return {
        "apiVersion": "apiextensions.k8s.io/v1",
        "kind": "CustomResourceDefinition",
        "metadata": {"name": f"{plural}.{GROUP}"},
        "spec": {
            "group": GROUP,
            "scope": "Namespaced",
            "names": names | {"shortNames": [short], "categories": ["tocsin"]},
            "versions": [version],
        },
    }
