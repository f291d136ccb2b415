"""A Sensor as nodes and connectors, with each node's settings. The names are those of the engine's notes."""

import secrets
from collections.abc import AsyncGenerator, Iterator, Sequence
from itertools import count
from weakref import WeakKeyDictionary

from tocsin.console.asking import Ask, line_of
from tocsin.console.hiding import without_credentials
from tocsin.console.protocol import Line
from tocsin.console.spelling import misspelling
from tocsin.core.event import Json
from tocsin.core.spec import Spec
from tocsin.core.wildcards import Subject, has_wildcard
from tocsin.engine.plan import Plan, RulePlan, TriggerPlan
from tocsin.engine.rules.formulas import Formula
from tocsin.resources.models.sensor import SensorSpec
from tocsin.resources.models.trigger import Trigger
from tocsin.runtime.process.process import Process
from tocsin.runtime.source.runner import Entry

_run = secrets.token_hex(4)
_numbers = count()
_runner_numbers: WeakKeyDictionary[object, int] = WeakKeyDictionary()


async def graphs(ask: Ask) -> AsyncGenerator[list[Line]]:
    for runner in ask.sensors:
        name, namespace = runner.identity.name, runner.identity.namespace
        sensors = {
            each.identity.name: each.spec for each in ask.process.sensors if each.identity.namespace == namespace
        }
        yield [line_of(runner.identity, nodes=sensor_graph(name, sensors, local_entries(ask.process, namespace)))]
        await ask.give_way()
    for source in ask.sources:
        nodes = [_source_node(f"source/{source.identity.name}/{entry.name}", entry) for entry in source.entries]
        yield [line_of(source.identity, nodes=nodes)]


def sensor_graph(name: str, sensors: dict[str, SensorSpec], entries: dict[str, Entry]) -> list[Line]:
    """The nodes of `sensors[name]`, which need not be running. The other Sensors and the entries are its neighbours."""
    return [*_sensor_nodes(sensors[name], entries, sensors), *_published_nodes(name, sensors)]


def edition(process: Process) -> str:
    """It differs whenever a graph may: after a restart, or once anything here has been added, replaced or removed."""
    numbers = tuple(_runner_numbers.setdefault(runner, next(_numbers)) for runner in process.runners)
    return f"{_run}-{hash(numbers):x}"


def local_entries(process: Process, namespace: str) -> dict[str, Entry]:
    """By node."""
    sources = (source for source in process.sources if source.identity.namespace == namespace)
    return {f"source/{source.identity.name}/{entry.name}": entry for source in sources for entry in source.entries}


def keyed_nodes(spec: SensorSpec) -> set[str]:
    return {node.id for node in spec.plan.nodes.values() if node.keyed}


def inputs_of(spec: SensorSpec) -> dict[str, list[str]]:
    return {node.id: list(node.inputs) for node in spec.plan.nodes.values()}


def _node(node: str, kind: str, label: str, caption: str, inputs: Sequence[str], settings: Json) -> Line:
    return {"id": node, "kind": kind, "label": label, "caption": caption, "inputs": list(inputs), "settings": settings}


def _sensor_nodes(spec: SensorSpec, entries: dict[str, Entry], sensors: dict[str, SensorSpec]) -> Iterator[Line]:
    known = published_here(entries, sensors)
    for source, subject in {node.inputs[0]: node.origins[0].subject for node in spec.plan.dependencies}.items():
        line, (maker, event) = _source_node(source, entries.get(source)), subject
        if has_wildcard(subject):
            line |= {"caption": "wildcard", "settings": {"eventSourceName": maker, "eventName": event}}
        elif maker in sensors and event in sensors[maker].published():
            line |= {"caption": "made by a Sensor", "madeBy": maker}
        if fault := misspelling(subject, known):
            line["fault"] = fault
        yield line
    for node in spec.plan.dependencies:
        caption = f"by {node.spec.key}" if node.spec.key else "filters" if node.spec.filters else "dependency"
        yield _node(node.id, "dependency", node.spec.name, caption, node.inputs, _fields(node.spec))
    for rule in spec.plan.rules:
        yield from (line | {"rule": rule.spec.name} for line in _rule_nodes(rule, spec.plan))
    for trigger, planned in zip(spec.triggers, spec.plan.triggers, strict=True):
        yield from _trigger_nodes(trigger, planned)


def published_here(entries: dict[str, Entry], sensors: dict[str, SensorSpec]) -> set[Subject]:
    of_sensors = {(name, event) for name, spec in sensors.items() for event in spec.published()}
    return of_sensors | {(node.split("/", 2)[1], entry.name) for node, entry in entries.items()}


def _published_nodes(name: str, sensors: dict[str, SensorSpec]) -> Iterator[Line]:
    """`readers` are among the Sensors of this process. `results` are the inputs that publish when they fail too."""
    makers: dict[str, list[tuple[str, bool]]] = {}
    for trigger in sensors[name].triggers:
        for path, event in trigger.publications():
            kind = "dead-letter" if path[0] == "dlqTrigger" else "trigger"
            makers.setdefault(event, []).append((f"{kind}/{trigger.template.name}", path[0] == "result"))
    for event, inputs in makers.items():
        readers = [other for other, spec in sensors.items() if f"source/{name}/{event}" in spec.plan.nodes]
        caption = f"to {', '.join(readers)}" if readers else "published"
        nodes, results = list(dict(inputs)), [node for node, is_result in inputs if is_result]
        line = _node(f"published/{name}/{event}", "published", f"{name}/{event}", caption, nodes, None)
        yield line | {"readers": readers, "results": results}


def _source_node(node: str, entry: Entry | None) -> Line:
    settings = {entry.type: without_credentials(_fields(entry.source))} if entry else None
    return _node(node, "source", node.removeprefix("source/"), entry.type if entry else "source", [], settings)


def _rule_nodes(rule: RulePlan, plan: Plan) -> Iterator[Line]:
    """The rule's own node is drawn at its start, where its inputs meet. Its output is its last step's."""
    spec, feeding = rule.spec, (rule.steps[0] if rule.steps else rule).inputs
    caption = spec.join.conditions if spec.join else f"by {spec.key}" if spec.key else "rule"
    settings = {name: value for name, value in _fields(spec).items() if name != "steps"}
    line = _node(rule.id, "join" if spec.join else "rule", spec.name, caption, feeding, settings)
    yield line | {"consults": _latest_reads([rule.where] if rule.where else [], plan)}
    for step in rule.steps:
        kind, fields = step.spec.kind, _fields(step.spec)
        consults = _latest_reads(step.step.formulas, plan)
        if step.spec.lookup and (rows := plan.named.get(step.spec.lookup.from_ or "")):
            consults[rows.id] = "lookup"
        line = _node(step.id, "step", kind, _gist(fields[kind]), step.inputs if step.index else [rule.id], fields)
        yield line | {"consults": consults}


def _latest_reads(formulas: Sequence[Formula], plan: Plan) -> dict[str, str]:
    """The nodes whose newest event these read, though no event flows from there."""
    members = [each.expression.members("latest") for each in formulas if "latest" in each.expression.names]
    named = plan.named.items()
    return {node.id: "latest" for name, node in named if any(names is None or name in names for names in members)}


def _gist(fields: Json) -> str:
    if not isinstance(fields, dict):
        return str(fields)
    return ", ".join(name if isinstance(value, dict | list) else f"{name} {value}" for name, value in fields.items())


def _trigger_nodes(trigger: Trigger, node: TriggerPlan) -> Iterator[Line]:
    name, settings = trigger.template.name, _trigger_settings(trigger)
    yield _node(node.id, "trigger", name, trigger.template.kind, node.inputs, settings)
    if dead := trigger.dlq_trigger:
        caption = f"dead letter, {dead.template.kind}"
        yield _node(
            f"dead-letter/{name}", "dead-letter", dead.template.name, caption, [node.id], _trigger_settings(dead)
        )


def _trigger_settings(trigger: Trigger) -> Json:
    fields = _fields(trigger)
    fields.pop("dlqTrigger", None)
    return without_credentials(fields.pop("template") | fields)


def _fields(spec: Spec) -> dict[str, Json]:
    return spec.model_dump(mode="json", exclude_unset=True)
