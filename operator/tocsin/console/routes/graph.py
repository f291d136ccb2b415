"""A Sensor as nodes and connectors, with each node's settings. The names are those of the engine's notes."""

import re
from collections.abc import AsyncGenerator, Iterator

from tocsin.console.asking import Ask, line_of
from tocsin.console.protocol import Line
from tocsin.core.event import Json
from tocsin.core.spec import Spec
from tocsin.engine.spec.model import Rule
from tocsin.resources.models.sensor import SensorSpec
from tocsin.resources.models.trigger import Trigger
from tocsin.runtime.source.runner import Entry

_HIDDEN = "(hidden)"
# What comes between a URL's scheme and host, and all after its host: either may be a credential.
_URL = re.compile(r"(?P<scheme>\w://)(?:\S*@)?(?P<host>[^/?#\s]*)(?P<rest>[/?#]\S+)?")
_SENSITIVE_FIELD = re.compile(r"password|passwd|secret|token|credential|api[-_]?key|authorization", re.IGNORECASE)
# Maps and documents of the user's own, in which anything may be written.
_FREE_FORM = ("headers", "metadata", "spec", "source")


async def graphs(ask: Ask) -> AsyncGenerator[list[Line]]:
    entries = {
        f"source/{source.identity.name}/{entry.name}": entry
        for source in ask.process.sources
        for entry in source.entries
    }
    lines = []
    for runner in ask.sensors:
        lines.append(line_of(runner.identity, nodes=list(_sensor_nodes(runner.spec, entries))))
    for source in ask.sources:
        names = (f"source/{source.identity.name}/{entry.name}" for entry in source.entries)
        lines.append(line_of(source.identity, nodes=[_source_node(name, entries[name]) for name in names]))
    yield lines


def keyed_nodes(spec: SensorSpec) -> set[str]:
    keyed = {f"dependency/{dependency.name}" for dependency in spec.dependencies if dependency.key}
    for node, inputs in inputs_of(spec).items():
        if keyed.intersection(inputs):
            keyed.add(node)
    return keyed


def inputs_of(spec: SensorSpec) -> dict[str, list[str]]:
    """The nodes that feed each node, upstream ones first. A rule's node stands for its output."""
    inputs: dict[str, list[str]] = {}
    named = {}
    for dependency in spec.dependencies:
        named[dependency.name] = node = f"dependency/{dependency.name}"
        inputs[node] = [f"source/{dependency.event_source_name}/{dependency.event_name}"]
    for rule in spec.rules:
        feeding = [named[name] for name in rule.inputs()]
        for index in range(len(rule.steps)):
            inputs[f"rule/{rule.name}/{index}"], feeding = feeding, [f"rule/{rule.name}/{index}"]
        named[rule.name] = f"rule/{rule.name}"
        inputs[named[rule.name]] = feeding
    for trigger in spec.triggers:
        inputs[f"trigger/{trigger.template.name}"] = [
            named[name] for name in spec.conditions_of(trigger.template).names
        ]
    return inputs


def _node(node: str, kind: str, label: str, caption: str, inputs: list[str], settings: Json) -> Line:
    return {"id": node, "kind": kind, "label": label, "caption": caption, "inputs": inputs, "settings": settings}


def _sensor_nodes(spec: SensorSpec, entries: dict[str, Entry]) -> Iterator[Line]:
    inputs = inputs_of(spec)
    for name in dict.fromkeys(inputs[f"dependency/{dependency.name}"][0] for dependency in spec.dependencies):
        yield _source_node(name, entries.get(name))
    for dependency in spec.dependencies:
        node = f"dependency/{dependency.name}"
        caption = f"by {dependency.key}" if dependency.key else "filters" if dependency.filters else "dependency"
        yield _node(node, "dependency", dependency.name, caption, inputs[node], _fields(dependency))
    for rule in spec.rules:
        yield from _rule_nodes(rule, inputs)
    for trigger in spec.triggers:
        yield from _trigger_nodes(trigger, inputs)


def _source_node(node: str, entry: Entry | None) -> Line:
    settings = {entry.type: _without_credentials(_fields(entry.source))} if entry else None
    return _node(node, "source", node.removeprefix("source/"), entry.type if entry else "source", [], settings)


def _rule_nodes(rule: Rule, inputs: dict[str, list[str]]) -> Iterator[Line]:
    """The rule's own node is drawn at its start, where its inputs meet. Its output is its last step's."""
    node = f"rule/{rule.name}"
    feeding = inputs[f"{node}/0" if rule.steps else node]
    caption = rule.join.conditions if rule.join else "rule"
    settings = {name: value for name, value in _fields(rule).items() if name != "steps"}
    yield _node(node, "join" if rule.join else "rule", rule.name, caption, feeding, settings) | {"rule": rule.name}
    for index, step in enumerate(rule.steps):
        fields = _fields(step)
        previous = f"{node}/{index - 1}" if index else node
        yield _node(f"{node}/{index}", "step", step.kind, _gist(fields[step.kind]), [previous], fields) | {
            "rule": rule.name
        }


def _gist(fields: Json) -> str:
    if not isinstance(fields, dict):
        return str(fields)
    return ", ".join(name if isinstance(value, dict | list) else f"{name} {value}" for name, value in fields.items())


def _trigger_nodes(trigger: Trigger, inputs: dict[str, list[str]]) -> Iterator[Line]:
    name, settings = trigger.template.name, _trigger_settings(trigger)
    yield _node(f"trigger/{name}", "trigger", name, trigger.template.kind, inputs[f"trigger/{name}"], settings)
    if dead := trigger.dlq_trigger:
        caption = f"dead letter, {dead.template.kind}"
        yield _node(
            f"dead-letter/{name}",
            "dead-letter",
            dead.template.name,
            caption,
            [f"trigger/{name}"],
            _trigger_settings(dead),
        )


def _trigger_settings(trigger: Trigger) -> Json:
    fields = _fields(trigger)
    fields.pop("dlqTrigger", None)
    return _without_credentials(fields.pop("template") | fields)


def _fields(spec: Spec) -> dict[str, Json]:
    return spec.model_dump(mode="json", exclude_unset=True)


def _without_credentials(value: Json, field: str = "") -> Json:
    """A Secret is only ever named here, never read. This hides what people write inline in place of one."""
    if isinstance(value, dict):
        if field in _FREE_FORM:
            return dict.fromkeys(value, _HIDDEN)
        return {name: _without_credentials(item, name) for name, item in value.items()}
    if isinstance(value, list):
        return [_without_credentials(item, field) for item in value]
    if not isinstance(value, str):
        return value
    if field == "value" or _SENSITIVE_FIELD.search(field):
        return _HIDDEN
    return _URL.sub(lambda url: url["scheme"] + url["host"] + (f"/{_HIDDEN}" if url["rest"] else ""), value)
