"""What the chart renders."""

import json
import re
from dataclasses import fields

import pytest
import yaml
from prometheus_client import generate_latest

from tests.support.chart import CHART, helm, of_kind, one, render
from tests.support.servers import ROOT
from tocsin import __version__
from tocsin.controller.metrics import OperatorMetrics
from tocsin.controller.names import Key
from tocsin.controller.settings import Settings
from tocsin.controller.status import bus_metrics
from tocsin.controller.status.conditions import State
from tocsin.runtime.process.metrics import METRICS

VALUES = yaml.safe_load((CHART / "values.yaml").read_text())
SCHEMA = json.loads((CHART / "values.schema.json").read_text())
EVERYTHING = {"replicaCount": 2} | {
    name: {"enabled": True}
    for name in (
        "podDisruptionBudget",
        "podMonitor",
        "prometheusRule",
        "grafanaDashboard",
        "networkPolicy",
        "viewers",
        "validatingWebhook",
    )
}


@pytest.fixture(scope="module")
def everything():
    return render(EVERYTHING)


def container(documents):
    return one(documents, "Deployment")["spec"]["template"]["spec"]["containers"][0]


def test_it_lints_and_renders_the_same_twice(everything):
    helm("lint", "--strict", CHART, values=EVERYTHING)
    assert render(EVERYTHING) == everything


def test_the_chart_has_the_packages_version_and_defaults(everything):
    chart = yaml.safe_load((CHART / "Chart.yaml").read_text())
    assert chart["version"] == chart["appVersion"] == __version__
    flags = dict(argument[2:].replace("-", "_", 1).split("=", 1) for argument in container(everything)["args"][1:])
    maps = {field.name: field.default_factory() for field in fields(Settings) if callable(field.default_factory)}
    assert {name: json.loads(flags[name]) for name in maps} == maps


@pytest.mark.parametrize(
    ("values", "saying"),
    [
        ({"replicas": 2}, "replicas"),
        ({"image": {"repo": "x"}}, "repo"),
        ({"watchNamespaces": "shop"}, "watchNamespaces"),
        ({"podDisruptionBudget": {"enabled": True}}, "replicaCount of 2"),
    ],
)
def test_a_wrong_value_fails_the_install(values, saying):
    done = helm("template", CHART, values=values, check=False)
    assert (done.returncode, saying in done.stderr) == (1, True)


def test_every_value_is_in_the_schema_and_the_manual():
    def leaves(schema, values, prefix=""):
        assert set(schema["properties"]) == set(values)
        for name, part in schema["properties"].items():
            yield from leaves(part, values[name], f"{prefix}{name}.") if "properties" in part else [prefix + name]

    manual = (ROOT / "docs/install.md").read_text()
    assert [name for name in leaves(SCHEMA, VALUES) if f"`{name}`" not in manual] == []


@pytest.mark.parametrize(
    ("image", "wanted"),
    [
        ({"repository": "registry:5000/t", "tag": "7"}, "registry:5000/t:7"),
        ({"digest": "sha256:" + "0" * 64}, "tocsin@sha256:" + "0" * 64),
    ],
)
def test_one_image_serves_the_operator_and_its_pods(image, wanted):
    operator = container(render({"image": image, "crds": {"enabled": False}, "global": {"from": "a parent chart"}}))
    assert (operator["image"], operator["env"]) == (wanted, [{"name": "TOCSIN_IMAGE", "value": wanted}])


def test_the_crds_come_through_unchanged_and_are_kept(everything):
    generated = [
        yaml.load(path.read_text(), yaml.CSafeLoader) for path in sorted((CHART / "files/crds").glob("*.yaml"))
    ]
    rendered = of_kind(everything, "CustomResourceDefinition")
    assert [crd["spec"] for crd in rendered] == [crd["spec"] for crd in generated] != []
    assert {crd["metadata"]["annotations"]["helm.sh/resource-policy"] for crd in rendered} == {"keep"}


def test_roles_have_no_wildcard_and_cannot_list_secrets_or_edit_users_specs(everything):
    bound = {each["roleRef"]["name"] for each in everything if each["kind"].endswith("Binding")}
    roles = of_kind(everything, "ClusterRole") + of_kind(everything, "Role")
    assert "*" not in json.dumps(roles)
    rules = [rule for role in roles if role["metadata"]["name"] in bound for rule in role["rules"]]

    def verbs(resource):
        return {verb for rule in rules if resource in rule["resources"] for verb in rule["verbs"]}

    assert verbs("sensors") == {"get", "list", "watch"}
    assert verbs("secrets") == {"get", "create", "patch", "delete"}


def known_series():
    """Each series that a pod or the operator serves, with its labels."""
    known = {}
    for name, (kind, labels, _) in METRICS.items():
        suffixes = {"histogram": ["_bucket", "_sum", "_count"], "summary": ["_sum", "_count"]}.get(kind, [""])
        known |= {f"tocsin_{name}{end}": {*labels, *(["le"] if end == "_bucket" else [])} for end in suffixes}
    known |= {f"tocsin_eventbus_{name}": set(bus_metrics.LABELS) for name in bus_metrics.METRICS}
    metrics = OperatorMetrics()
    metrics.set_degraded(Key("Sensor", "n", "s"), {"FiringsFailed"})
    metrics.set_rollout(Key("Sensor", "n", "s"), "failing")
    metrics.set_state(Key("Sensor", "n", "s"), State.READY)
    metrics.set_losses(Key("Sensor", "n", "s"), {"JournalLost"})
    for name, labels in re.findall(r"^(tocsin_\w+)(\S*) ", generate_latest(metrics.registry).decode(), re.MULTILINE):
        known[name] = set(re.findall(r"(\w+)=", labels))
    return known


def test_the_dashboard_and_alerts_name_only_metrics_and_labels_that_exist(everything):
    dashboard = json.loads(one(everything, "ConfigMap")["data"]["tocsin.json"])
    queries = [(each["expr"], each["legendFormat"]) for panel in dashboard["panels"] for each in panel["targets"]]
    queries += [(variable["query"], "") for variable in dashboard["templating"]["list"] if variable["type"] == "query"]
    rules = one(everything, "PrometheusRule")["spec"]["groups"][0]["rules"]
    queries += [(rule["expr"], rule["annotations"]["summary"]) for rule in rules]
    known = known_series()
    for query, text in queries:
        grouped = {label for labels in re.findall(r"by \((.*?)\)", query) for label in labels.split(", ")}
        shared = set.intersection(*(known[metric] for metric in re.findall(r"tocsin_\w+", query)))
        assert grouped | set(re.findall(r"(\w+)(?:=~|!~|!=|=)\"", query)) <= shared, query
        assert set(re.findall(r"(?:{{|\$labels\.)(\w+)", text)) <= grouped, text


def test_a_tracing_endpoint_is_handed_to_the_operator_for_its_pods():
    arguments = container(render({"tracing": {"endpoint": "http://c:4318", "sampleRatio": 0.25}}))["args"]
    (env,) = [json.loads(each.partition("=")[2]) for each in arguments if each.startswith("--pod-env=")]
    assert (env["OTEL_EXPORTER_OTLP_ENDPOINT"], env["OTEL_TRACES_SAMPLER_ARG"]) == ("http://c:4318", "0.25")
