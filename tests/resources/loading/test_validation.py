import copy

import pytest
from hypothesis import given
from hypothesis import strategies as st

from tests.support.commands import dependency, log_trigger, resource, sensor
from tocsin.core.spec import format_path
from tocsin.resources.loading.validation import check

HOOK = {"port": "12000", "endpoint": "/a"}
URL = "http://sink.example/"


def reported(document, *, warnings=False, strict=False):
    _, faults = check(document, strict=strict)
    return {format_path(fault.path): fault.message for fault in faults if fault.warning == warnings}


def http(more=None, **fields):
    return {"template": {"name": "go", "http": {"url": URL, **fields}}, **(more or {})}


def reading(name):
    return [{"src": {"dependencyName": name, "dataKey": "error"}, "dest": "x"}]


def with_dead_letter(dead, **more):
    return sensor(triggers=[http({"atLeastOnce": True, "dlqTrigger": dead, **more})])


def bus(name="demo", **spec):
    return resource("EventBus", spec, name)


def source(name="demo", **spec):
    return resource("EventSource", spec or {"webhook": {"a": HOOK}}, name)


def jetstream(name="demo", **fields):
    return bus(name, jetstream={"version": "latest", **fields})


FAULTY = [
    (sensor(triggers=[]), "spec.triggers", "must not be empty"),
    (sensor(triggers={"template": {}}), "spec.triggers", "must be a list"),
    (sensor(triggers=[log_trigger(), log_trigger()]), "spec.triggers[1].template.name", "go"),
    (sensor(triggers=[{"template": {"name": "go", "log": None}}]), "spec.triggers[0].template", "trigger type"),
    (sensor(triggers=[log_trigger(pulsar={"url": "x"})]), "spec.triggers[0].template.pulsar", "not supported yet"),
    (sensor(triggers=[http(payloadFrom="aa")]), "spec.triggers[0].template.http.payloadFrom", "did you mean a?"),
    (
        sensor(triggers=[http({"parameters": reading("b")})]),
        "spec.triggers[0].parameters[0].src.dependencyName",
        "no dependency or rule 'b'",
    ),
    (
        sensor(triggers=[http(payload=reading("$failure"))]),
        "spec.triggers[0].template.http.payload[0].src.dependencyName",
        "only a dlqTrigger",
    ),
    (with_dead_letter(log_trigger()), "spec.triggers[0].dlqTrigger.atLeastOnce", "needs atLeastOnce"),
    (
        with_dead_letter(log_trigger() | {"atLeastOnce": True}, atLeastOnce=None),
        "spec.triggers[0].atLeastOnce",
        "needs atLeastOnce",
    ),
    (
        sensor(triggers=[http({"rateLimit": {"requestsPerUnit": 0}})]),
        "spec.triggers[0].rateLimit.requestsPerUnit",
        "at least 1",
    ),
    (
        sensor(triggers=[http({"rateLimit": {"requestsPerUnit": 1, "unit": "Day"}})]),
        "spec.triggers[0].rateLimit.unit",
        "Second, Minute or Hour",
    ),
    (
        sensor(triggers=[http({"retryStrategy": {"duration": "5"}})]),
        "spec.triggers[0].retryStrategy.duration",
        "not a duration",
    ),
    (
        sensor(dependencies=[dependency("a", filtersLogicalOperator="xor")]),
        "spec.dependencies[0].filtersLogicalOperator",
        "must be and or or, not 'xor'",
    ),
    (sensor(partitions=2), "spec.partitions", "give a dependency a key"),
    (sensor(state={"maxPendingBytes": "lots"}), "spec.state.maxPendingBytes", "512Mi"),
    (sensor(dependencies=[dependency("a", eventName="a" * 256)]), "spec.dependencies[0].eventName", "subject"),
    (sensor(dependencies=[dependency("a", eventName=7)]), "spec.dependencies[0].eventName", "put it in quotes"),
    (sensor(dependencies=[dependency("a", eventName=None)]), "spec.dependencies[0].eventName", "is required"),
    (
        sensor(template={"container": {"volumeMounts": [{"name": "v", "mountPath": "/v"}]}}),
        "spec.template.container.volumeMounts[0].name",
        "template.volumes",
    ),
    (sensor("My_Sensor"), "metadata.name", "lower-case"),
    (sensor("a" * 64), "metadata.name", "63"),
    (sensor() | {"kind": "Sensr"}, "kind", "did you mean Sensor?"),
    (sensor() | {"apiVersion": "tocsin.dev/v1"}, "apiVersion", "tocsin.dev/v1alpha1"),
    (source("a.b", webhook={"a": HOOK}, service={"ports": [{"port": 12000}]}), "metadata.name", "no dot"),
    (source(webhook={"a" * 256: HOOK}), "spec.webhook." + "a" * 256, "subject"),
    (source("a" * 48, webhook={"a": HOOK}, service={"ports": [{"port": 12000}]}), "metadata.name", "47"),
    (source(webhook={"a": HOOK}, service={"ports": [{"port": "80"}]}), "spec.service.ports[0].port", "without quotes"),
    (bus(), "spec", "exactly one"),
    (bus(kafka={"url": "k:9092"}), "spec.kafka", "kafka is not supported yet"),
    (bus(nats={"exotic": {"url": "n"}}), "spec.nats.exotic", "exotic is not supported yet"),
    (bus(jetstreamExotic={"url": "http://nats:4222"}), "spec.jetstreamExotic.url", "nats://"),
    (jetstream("a" * 41), "metadata.name", "40"),
    (jetstream(replicas=2), "spec.jetstream.replicas", "3 and more"),
    (jetstream(streamConfig="retention: 1"), "spec.jetstream.streamConfig", "limits"),
    (jetstream(streamConfig="maxAge: 72"), "spec.jetstream.streamConfig", "nanoseconds"),
    (jetstream(streamConfig="maxAge: 1m\nduplicates: 2m"), "spec.jetstream.streamConfig", "longer than maxAge"),
    (jetstream(streamConfig="["), "spec.jetstream.streamConfig", "YAML text"),
]


@pytest.mark.parametrize(("document", "path", "said"), FAULTY, ids=[f"{path} {said}" for _, path, said in FAULTY])
def test_a_fault_is_reported_alone_at_its_path(document, path, said):
    found, faults = check(document)
    [fault] = [fault for fault in faults if not fault.warning]
    assert (found, format_path(fault.path)) == (None, path)
    assert said in fault.message


@pytest.mark.parametrize(
    "document",
    [
        with_dead_letter(http({"atLeastOnce": True}, payload=reading("$failure"))),
        sensor(partitions=4, dependencies=[dependency("a", key="data.id")], state={"maxPendingBytes": "1Gi"}),
        sensor(template=None, replicas=None) | {"status": {"conditions": []}},
        sensor() | {"metadata": {"name": "a.b", "resourceVersion": "1", "creationTimestamp": None}},
        sensor() | {"apiVersion": "argoproj.io/v1alpha1"},
        source(webhook={"a": HOOK}, service={"ports": [{"port": 80, "targetPort": 12000}]}),
        source(calendar={"a": {"schedule": "", "interval": "1m", "persistence": {"catchup": {"maxDuration": ""}}}}),
        source("a.b", webhook={"order.paid v/2": HOOK}),
        sensor(dependencies=[dependency("a", eventSourceName="a.b", eventName="order.paid v/2")]),
        jetstream(persistence={"volumeSize": "1.5Gi"}, maxPayload="2MB"),
    ],
)
def test_a_sound_resource_has_no_faults_and_survives_a_dump(document):
    found, faults = check(document, strict=True)
    assert faults == []
    assert check(found.model_dump(mode="json", exclude_unset=True))[0] == found


def test_faults_of_single_fields_do_not_hide_those_across_fields():
    broken = dependency("a", filters={"data": [{"path": "x", "type": "string", "value": ["("]}]})
    triggers = [log_trigger(conditions="nope"), http({"concurrency": 0, "dlqTrigger": log_trigger()}) | {"policy": 1}]
    assert {path.partition(".data")[0] for path in reported(sensor(dependencies=[broken], triggers=triggers))} >= {
        "spec.dependencies[0].filters",
        "spec.triggers[0].template.conditions",
        "spec.triggers[1].concurrency",
        "spec.triggers[1].policy",
        "spec.triggers[1].template.name",
    }


def test_a_wrong_field_causes_no_false_fault_elsewhere():
    dependencies = [dependency("a", key="data.id +"), dependency("b", key="data.id")]
    assert list(reported(sensor(dependencies=dependencies))) == ["spec.dependencies[0].key"]


def test_an_unknown_field_is_a_warning_with_the_nearest_name_and_an_error_when_strict():
    document = sensor(triggers=[http({"retryStratergy": {}})])
    expected = {"spec.triggers[0].retryStratergy": "unknown field: did you mean retryStrategy?"}
    assert reported(document, warnings=True) == reported(document, strict=True) == expected
    assert check(document)[0] is not None


@pytest.mark.parametrize(
    "document",
    [
        jetstream(persistence={}, streamConfig="maxAg: 1h"),
        bus(jetstreamExotic={"url": "nats://a", "streamConfig": "maxAg: 1h"}),
    ],
)
def test_so_is_an_unknown_stream_setting(document):
    assert check(document)[0].spec.stream_settings().get("max_age") is None
    assert list(reported(document, strict=True).values()) == ["unknown field maxAg: did you mean maxAge?"]


@pytest.mark.parametrize(("unit", "seconds"), [("", 1), ("second", 1), ("Minutes", 60), ("HOUR", 3600)])
def test_a_rate_limits_unit_is_read_as_it_was_meant(unit, seconds):
    found, _ = check(sensor(triggers=[http({"rateLimit": {"requestsPerUnit": 1, "unit": unit}})]))
    assert found.spec.triggers[0].rate_limit.period == seconds * 10**6


def test_a_wildcard_of_nats_in_a_dependency_is_pointed_out():
    document = sensor(dependencies=[dependency("a", eventName=">")])
    assert "the wildcard is *" in reported(document, warnings=True)["spec.dependencies[0].eventName"]


def test_or_between_no_filters_is_pointed_out():
    document = sensor(dependencies=[dependency("a", filters={}, filtersLogicalOperator="or")])
    assert "rejects every event" in reported(document, warnings=True)["spec.dependencies[0].filtersLogicalOperator"]


def test_an_empty_label_stays_whatever_its_name():
    found, _ = check(sensor(loggingFields={"interval": ""}))
    assert found.spec.logging_fields == {"interval": ""}


def test_a_name_that_an_expr_lacks_is_pointed_out():
    exprs = [{"expr": "[my-env] == prod || false", "fields": [{"name": "my-env", "path": "env"}]}]
    [message] = reported(sensor(dependencies=[dependency("a", filters={"exprs": exprs})]), warnings=True).values()
    assert message.startswith("prod is not one of the fields")


def test_a_field_at_the_wrong_level_is_told_where_it_belongs():
    document = sensor(triggers=[log_trigger(atLeastOnce=True) | {"conditions": "a"}])
    assert reported(document, warnings=True) == {
        "spec.triggers[0].conditions": "unknown field: it belongs inside template",
        "spec.triggers[0].template.atLeastOnce": "unknown field: it belongs beside template, not inside it",
    }


def test_a_name_that_a_parameter_replaces_may_be_a_placeholder():
    edit = reading("a")[0] | {"dest": "http.payload.0.src.dependencyName"}
    assert reported(sensor(triggers=[http({"parameters": [edit]}, payload=reading("PLACEHOLDER"))])) == {}


def test_a_huge_value_gives_a_short_message():
    huge = "9" * 100_000
    messages = reported(sensor(keyTTL=huge, state={"maxPendingBytes": huge})).values()
    assert [len(message) < 700 for message in messages] == [True, True]


def test_a_quoted_number_that_a_cluster_would_refuse_is_pointed_out():
    assert "remove the quotes" in reported(sensor(replicas="2"), warnings=True)["spec.replicas"]


def test_null_stays_a_value_inside_free_form_data():
    found, _ = check(source(generator={"a": {"format": {"x": None}, "timer": {"rate": 1}, "seed": None}}))
    assert found.spec.generator["a"].format == {"x": None}


def test_identity_has_defaults_outside_a_cluster():
    local = check(sensor())[0].identity()
    assert (local.namespace, local.uid, local.created) == ("default", "local", None)
    metadata = {"name": "s", "namespace": "n", "uid": "u", "generation": 3, "creationTimestamp": "1970-01-01T00:00:01Z"}
    live = check(sensor() | {"metadata": metadata})[0].identity()
    assert (live.kind, live.namespace, live.uid, live.generation, live.created) == ("Sensor", "n", "u", 3, 1_000_000)


@pytest.mark.parametrize(
    ("document", "settings"),
    [
        (jetstream(), {"num_replicas": 3}),
        (jetstream(replicas=1), {"num_replicas": 1}),
        (jetstream(replicas=1, streamConfig="replicas: 3"), {"num_replicas": 1}),
        (jetstream(replicas=7, persistence={"volumeSize": "10G"}), {"num_replicas": 3, "max_bytes": 6 * 10**9}),
        (
            jetstream(streamConfig="maxmsgs: 10\nmaxAge: 1m\nmaxBytes: 1GB\ndiscard: 1"),
            {"num_replicas": 3, "max_msgs": 10, "max_bytes": 2**30, "discard": "new"}
            | {"max_age": 60 * 10**9, "duplicate_window": 60 * 10**9},
        ),
        (bus(nats={"native": {"replicas": 1, "maxAge": "1h"}}), {"num_replicas": 3, "max_age": 3600 * 10**9}),
        (bus(jetstreamExotic={"url": "nats://a:4222, tls://b"}), {}),
    ],
)
def test_stream_settings_are_in_jetstreams_own_terms(document, settings):
    assert check(document)[0].spec.stream_settings() == settings


def test_a_native_bus_runs_as_jetstream_with_a_warning():
    document = bus(nats={"native": {"auth": "token", "persistence": {}, "nodeSelector": {"disk": "ssd"}}})
    assert "runs as JetStream" in reported(document, warnings=True)["spec.nats.native"]
    servers = check(document)[0].spec.managed
    assert (servers.version, servers.node_selector, servers.persistence.volume_size) == (
        "latest",
        {"disk": "ssd"},
        20 << 30,
    )


def _places(value, path=()):
    items = value.items() if isinstance(value, dict) else enumerate(value) if isinstance(value, list) else ()
    for key, item in items:
        yield (*path, key)
        yield from _places(item, (*path, key))


@given(st.data(), st.sampled_from([row[0] for row in FAULTY]))
def test_no_damage_makes_checking_raise(data, document):
    document = parent = copy.deepcopy(document)
    *around, last = data.draw(st.sampled_from(list(_places(document))))
    for key in around:
        parent = parent[key]
    parent[last] = data.draw(
        st.sampled_from([None, "", "x", -1, 1.5, True, [], [None], [[]], {}, {"a": None}, {"a": {}}])
    )
    found, faults = check(document)
    assert (found is None) == any(not fault.warning for fault in faults)
