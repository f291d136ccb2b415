"""What a checkout of Tocsin offers its users, as sorted lists of lines, so that two versions can be compared."""

import json
import re
import subprocess

import yaml
from prometheus_client.parser import text_string_to_metric_families

from tests.support.waiting import wait_until

_FLAGS = """
import typer.main
from tocsin.cli.main import build

def walk(command, words):
    print(words)
    for parameter in command.params:
        if parameter.param_type_name == "option":
            for flag in [*parameter.opts, *parameter.secondary_opts]:
                print(words, flag)
            if parameter.envvar:
                print(words, "$" + parameter.envvar)
    for name, child in getattr(command, "commands", {}).items():
        walk(child, f"{words} {name}")

walk(typer.main.get_command(build()), "tocsin")
"""
_OPERATOR_METRICS = """
from tocsin.controller.metrics import OperatorMetrics

for collector in OperatorMetrics().registry._collector_to_names:
    if hasattr(collector, "_labelnames"):
        print(collector._name, collector._type)
        for label in collector._labelnames:
            print(collector._name, "{" + label + "}")
"""
# These hold users' own names, or counts by reason.
_OPAQUE = {"data", "dropped", "events", "state", "transformed"}


def _printed(python, script):
    return subprocess.run([python, "-c", script], capture_output=True, text=True, check=True).stdout.splitlines()


def _schema_paths(schema, path):
    for name, child in schema.get("properties", {}).items():
        yield f"{path}.{name}"
        yield from _schema_paths(child, f"{path}.{name}")
    for keyword, suffix in (("items", "[]"), ("additionalProperties", ".*")):
        if isinstance(schema.get(keyword), dict):
            yield from _schema_paths(schema[keyword], path + suffix)
    yield from (f"{path}={value}" for value in schema.get("enum", ()))


def _resource_fields(checkout):
    for file in (checkout / "crds").glob("*.tocsin.dev.yaml"):
        spec = yaml.load(file.read_text(), yaml.CSafeLoader)["spec"]
        kind = spec["names"]["kind"]
        yield from (f"{kind} as {name}" for name in [spec["names"]["plural"], *spec["names"].get("shortNames", ())])
        for version in spec["versions"]:
            yield from _schema_paths(version["schema"]["openAPIV3Schema"], f"{kind}/{version['name']}")


def declared(checkout, python):
    """The part that can be read without running a Sensor."""
    values = json.loads((checkout / "charts/tocsin/values.schema.json").read_text())
    return {
        "fields": sorted(_resource_fields(checkout)),
        "chart-values": sorted(_schema_paths(values, "values")),
        "flags": sorted(_printed(python, _FLAGS)),
        "operator-metrics": sorted(_printed(python, _OPERATOR_METRICS)),
    }


def _value_paths(value, path):
    if isinstance(value, list):
        for item in value:
            yield from _value_paths(item, f"{path}[]")
    elif isinstance(value, dict):
        for name, child in value.items():
            yield f"{path}.{name}"
            if name not in _OPAQUE:
                yield from _value_paths(child, f"{path}.{name}")


def _metrics(text):
    yield from (f"{name} {kind}" for name, kind in re.findall(r"^# TYPE (tocsin_\w+) (\w+)", text, re.MULTILINE))
    for family in text_string_to_metric_families(text):
        for sample in family.samples if family.name.startswith("tocsin_") else ():
            yield from (f"{sample.name} {{{label}}}" for label in sample.labels)


def observed(scenario):
    """Routes, metrics and output fields, from a process that keeps a failed firing."""
    tocsin = scenario.tocsin
    scenario.send("a", 50, event_id="seen")
    wait_until(lambda: any(call.body["body"]["v"] == 50 for call in scenario.sink.to("/rolling")), "a firing")
    recording = tocsin.folder / "recording.jsonl"
    recording.write_text(tocsin.ask("tap", "src/a", "--since", "18000d", "--output", "jsonl").stdout)
    replay = [*tocsin.program, "replay", tocsin.file, "--events", recording, "--output", "jsonl"]
    replayed = subprocess.run(replay, capture_output=True, text=True, check=True).stdout
    outputs = {
        "/status": [tocsin.get("/status").json()],
        "tap": [json.loads(line) for line in recording.read_text().splitlines()],
        "replay": [json.loads(line) for line in replayed.splitlines()],
        "state": scenario.records("state"),
        "why": scenario.records("why", "seen-50-a"),
        "emit": scenario.records("emit", "src/b", "--data", "{}"),
        "failed list": scenario.records("failed", "list"),
        "failed drop": scenario.records("failed", "drop", "--all"),
        "failed retry": scenario.records("failed", "retry", "--all"),
    }
    routes = ("/healthz", "/readyz", "/status", "/metrics")
    return {
        "routes": sorted(route for route in routes if tocsin.get(route).status_code == 200),
        "metrics": sorted(set(_metrics(tocsin.get("/metrics").text))),
        "output": sorted(
            {path for name, lines in outputs.items() for line in lines for path in _value_paths(line, name)}
        ),
    }
