import io
import json

import fastavro
import pytest

from tocsin.clients.kafka.avro_json import compile_reader


def record(name, namespace=None, **fields):
    fields = [{"name": field, "type": kind} for field, kind in fields.items()]
    return {"type": "record", "name": name, "fields": fields} | ({"namespace": namespace} if namespace else {})


def logical(kind, name, **more):
    return {"type": kind, "logicalType": name, **more}


def written(schema, value):
    """By fastavro, which shares no code with the reader."""
    fastavro.schemaless_writer(raw := io.BytesIO(), fastavro.parse_schema(schema), value)
    return raw.getvalue()


STATE = {"type": "enum", "name": "State", "symbols": ["NEW", "PAID"]}
NODE = record("Node", "lists", value="int", next=["null", "Node"])


@pytest.mark.parametrize(
    ("schema", "value", "read"),
    [
        pytest.param(
            record("Order", "shop", lines=["null", {"type": "array", "items": record("Line", state=STATE)}]),
            {"lines": [{"state": "PAID"}, {"state": "NEW"}]},
            {"lines": {"array": [{"state": "PAID"}, {"state": "NEW"}]}},
            id="an optional array of records with enums",
        ),
        pytest.param(
            NODE,
            {"value": 1, "next": {"value": -2, "next": None}},
            {"value": 1, "next": {"lists.Node": {"value": -2, "next": None}}},
            id="a recursive type",
        ),
        pytest.param(
            record("a.Pair", first=STATE, second=["null", "State"], third=record("Far", "b", state=["a.State"])),
            {"first": "NEW", "second": "PAID", "third": {"state": "NEW"}},
            {"first": "NEW", "second": {"a.State": "PAID"}, "third": {"state": {"a.State": "NEW"}}},
            id="named types, within and across namespaces",
        ),
        pytest.param(
            record("Tree", children={"type": "array", "items": "Tree"}),
            {"children": [{"children": []}]},
            {"children": [{"children": []}]},
            id="a type that holds an array of itself",
        ),
        pytest.param(logical("long", "timestamp-millis"), 2**63 - 1, 2**63 - 1, id="a timestamp out of range"),
        pytest.param(logical("int", "date"), -(2**31), -(2**31), id="a date out of range"),
        pytest.param(logical("string", "uuid"), "", "", id="an empty uuid"),
        pytest.param(["null", logical("long", "timestamp-micros")], 5, {"long": 5}, id="a logical type in a union"),
        pytest.param(
            record("R", a="float", b="double"), {"a": float("nan"), "b": -1e999}, {"a": "NaN", "b": "-Infinity"}
        ),
        pytest.param(record("Empty"), {}, {}, id="no fields"),
    ],
)
def test_valid_avro_is_read(schema, value, read):
    assert compile_reader([schema])(written(schema, value)) == read


def test_it_agrees_with_fastavro_where_that_works():
    fixed = {"type": "fixed", "name": "Two", "size": 2}
    schema = record("R", a="boolean", b="bytes", c="float", d={"type": "map", "values": ["int", "string"]}, e=fixed)
    value = {"a": True, "b": b"\xff\0", "c": 1.5, "d": {"é": 300, "y": "😀"}, "e": b"\x80a"}
    fastavro.json_writer(text := io.StringIO(), fastavro.parse_schema(schema), [value])
    assert compile_reader([schema])(written(schema, value)) == json.loads(text.getvalue())


def test_blocks_that_state_their_size():
    assert compile_reader([{"type": "array", "items": "int"}])(b"\x03\x04\x02\x04" + b"\x02\x06" + b"\0") == [1, 2, 3]


@pytest.mark.parametrize(
    ("schema", "raw"),
    [
        pytest.param("string", b"\x08ab", id="cut short"),
        pytest.param("string", b"\x01", id="a negative length"),
        pytest.param(STATE, b"\x01", id="a negative index"),
        pytest.param(["null"], b"\x02", id="no such branch"),
        pytest.param("long", b"\xff" * 11, id="an endless number"),
        pytest.param({"type": "array", "items": "null"}, written("long", 2**60), id="endless items"),
        pytest.param(NODE, b"\0\2" * 300_000 + b"\0\0", id="deeper than the stack"),
    ],
)
def test_what_is_no_value_is_refused(schema, raw):
    with pytest.raises((ValueError, IndexError, RecursionError)):
        compile_reader([schema])(raw)
