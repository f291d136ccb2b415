import base64
import json

import pytest
from hypothesis import given
from hypothesis import strategies as st
from pydantic import ValidationError

from tocsin.core.errors import EvaluationError
from tocsin.core.event import Event, Firing
from tocsin.core.times import parse_time
from tocsin.languages.parameters import Parameter, apply_parameters, build_payload, compile_payload, resolve_text

DATA = {"n": 3, "text": "hi", "digits": "42", "empty": "", "null": None, "map": {"a": [1]}}
EVENT = Event("e1", "hooks", "push", "webhook", parse_time("2026-01-05T09:30:00.25Z"), DATA)
FIRING = Firing("f" * 32, "deploy", "eu", EVENT.time, {"a": EVENT})


def item(dest="out", operation="", name="a", **source):
    return Parameter.model_validate({"src": {"dependencyName": name, **source}, "dest": dest, "operation": operation})


@pytest.mark.parametrize(
    ("source", "value"),
    [
        ({"dataKey": "n"}, "3"),
        ({"dataKey": "null", "value": "v"}, "null"),
        ({"dataKey": "empty", "value": "v"}, ""),
        ({"dataKey": "map"}, '{"a":[1]}'),
        ({"dataKey": "map", "useRawData": True}, {"a": [1]}),
        ({"dataKey": "digits", "useRawData": True}, "42"),
        ({"dataKey": "nope", "value": "7", "useRawData": True}, "7"),
        ({"dataTemplate": "{{ .Input.n }}", "dataKey": "text"}, "3"),
        ({"dataTemplate": "{{ .Input.n }}", "useRawData": True}, 3),
        ({"dataTemplate": "{{ .Input.text }}", "useRawData": True}, "hi"),
        ({"dataTemplate": "{{ toJson .Input.digits }}", "useRawData": True}, "42"),
        ({"dataTemplate": "{{ .Input.nope }}", "dataKey": "text"}, "hi"),
        ({"dataTemplate": "{{ .Input.empty }}", "dataKey": "nope", "value": "v"}, "v"),
        ({"dataTemplate": "{{ .Input.null.x }}", "value": ""}, ""),
        ({"dataTemplate": "p-{{ .Input.nope }}", "value": "v"}, "p-<no value>"),
        ({"dataKey": "nope", "contextKey": "id", "value": "v"}, "v"),
        ({"contextKey": "time"}, "2026-01-05T09:30:00Z"),
        ({"contextKey": "key"}, "eu"),
        ({"contextTemplate": "{{ .Input.source }}/{{ .Input.subject }}"}, "hooks/push"),
        ({"value": "v"}, "v"),
    ],
)
def test_value(source, value):
    assert build_payload([item(**source)], FIRING).document == {"out": value}


def test_with_no_selector_the_value_is_the_whole_event():
    whole = json.loads(resolve_text(item(), FIRING))
    assert json.loads(base64.b64decode(whole["data"])) == DATA
    assert list(whole["context"]) == ["id", "source", "specversion", "type", "datacontenttype", "subject", "time"]


def test_a_failure_names_each_thing_that_was_tried():
    with pytest.raises(EvaluationError, match="out from a: the template gave <no value>, and nope is missing"):
        resolve_text(item(dataTemplate="{{ .Input.x }}", dataKey="nope"), FIRING)


@pytest.mark.parametrize(
    ("before", "operation", "after"),
    [({"out": "x"}, "append", "x3"), ({"out": 1}, "prepend", "31"), ({}, "append", "3"), ({"out": [1]}, "", "3")],
)
def test_operation(before, operation, after):
    kept = dict(before)
    assert apply_parameters(before, [item(dataKey="n", operation=operation)], FIRING) == {"out": after}
    assert before == kept


def test_a_payload_ignores_operation():
    assert build_payload([item(value="x"), item(value="y", operation="append")], FIRING).body == b'{"out":"y"}'


def test_writing_into_raw_data_leaves_the_event_alone():
    items = [item(dataKey="map", useRawData=True), item("out.a.-1", value="x")]
    assert build_payload(items, FIRING).document == {"out": {"a": [1, "x"]}}
    assert DATA["map"] == {"a": [1]}


@pytest.mark.parametrize("order", [1, -1])
def test_an_absent_dependency_gives_way_to_a_present_one(order):
    items = [item(dataKey="text", operation="append"), item(name="b", value="v"), item("other", name="b", value="v")]
    assert apply_parameters({}, items[::order], FIRING) == {"out": "hi", "other": "v"}


def test_an_absent_dependency_still_appends_to_an_array():
    items = [item("args.-1", dataKey="text"), item("args.-1", name="b", value="v")]
    assert apply_parameters({}, items, FIRING) == {"args": ["hi", "v"]}


def test_an_absent_dependency_without_a_value_is_skipped():
    assert resolve_text(item(name="b", dataKey="n"), FIRING) is None
    assert build_payload([item(name="b", dataKey="n")], FIRING).body == b"{}"


@pytest.mark.parametrize(
    ("key", "body", "document", "is_json"),
    [("map", b'{"a":[1]}', {"a": [1]}, True), ("text", b"hi", "hi", False), ("digits", b"42", "42", False)],
)
def test_an_empty_dest_is_the_whole_body(key, body, document, is_json):
    payload = build_payload([item(value="x"), item("", dataKey=key), item(value="y")], FIRING)
    assert (payload.body, payload.document, payload.is_json) == (body, document, is_json)


@pytest.mark.parametrize(
    ("fields", "place"),
    [
        ({"dataKey": "a.#("}, ("src", "dataKey")),
        ({"dataTemplate": "{{"}, ("src", "dataTemplate")),
        ({"dest": "a|b"}, ("dest",)),
    ],
)
def test_a_syntax_error_has_its_field(fields, place):
    with pytest.raises(ValidationError) as raised:
        item(**fields)
    assert [error["loc"] for error in raised.value.errors()] == [place]


_sources = st.fixed_dictionaries(
    {"dependencyName": st.sampled_from(["a", "absent"]), "useRawData": st.booleans()},
    optional={
        "dataKey": st.sampled_from(["n", "yes", "none", "missing"]),
        "dataTemplate": st.sampled_from(["{{ .Input.n }}", "{{ .Input.missing }}"]),
        "contextKey": st.just("id"),
        "value": st.just("fallback"),
    },
)


@given(st.lists(st.fixed_dictionaries({"src": _sources, "dest": st.sampled_from(["x", "y", "x.z"])}), max_size=3))
def test_a_compiled_payload_is_the_one_that_is_built_item_by_item(items):
    items = [Parameter.model_validate(each) for each in items]
    fired = Firing("f", "t", "", 0, {"a": Event("e", "src", "a", "webhook", 0, {"n": 1, "yes": True, "none": None})})

    def outcome(build):
        try:
            return build(fired)
        except EvaluationError as error:
            return str(error)

    assert outcome(compile_payload(items)) == outcome(lambda firing: build_payload(items, firing))
