"""Decoding only what the filters read changes nothing that can be seen."""

import base64
import json

import pytest
from hypothesis import given
from hypothesis import strategies as st

from tests.support.engines import START, Run
from tests.support.in_process import open_bus, publish, running, sensor, status_of
from tests.support.tocsin import dependencies
from tests.support.waiting import eventually
from tocsin.bus import wire
from tocsin.console.ring import with_event


def above(path, value=1):
    return {"path": path, "type": "number", "comparator": ">", "value": [str(value)]}


FILTERS = [
    {"data": [above("a.b")]},
    {"data": [above("a.b.c"), above("a.#")], "dataLogicalOperator": "or"},
    {"data": [above("a.0.b"), above("b.c|@values|0")], "dataLogicalOperator": "or"},
    {"exprs": [{"expr": "x == y", "fields": [{"name": "x", "path": "a.b"}, {"name": "y", "path": "b"}]}]},
    {"context": {"type": "other"}},
]
values = st.recursive(
    st.sampled_from([0, 2, "2", "é", "\ud800", None]),
    lambda inner: st.lists(inner, max_size=3) | st.dictionaries(st.sampled_from("abc"), inner),
    max_leaves=8,
)


def engine_of(*each_dependency):
    named = [{"name": f"d{n}", "eventName": "m", **fields} for n, fields in enumerate(each_dependency)]
    return Run({"dependencies": named, "fire": {"go": " || ".join(each["name"] for each in named)}}).engine


def message_of(data, in_base64):
    envelope = b'{"id": "1", "source": "src", "subject": "m", %b}'
    return envelope % (b'"data_base64": "%b"' % base64.b64encode(data) if in_base64 else b'"data": %b' % data)


def skim(engine, message):
    return wire.Skimmer(engine.filtered_paths).skim(message, START, engine.filters_out)


def outcome(engine, event, message):
    engine.feed(event, START, message)
    notes = [(note.node, note.reason, str(note.detail), with_event(note).event) for note in engine.notes]
    return notes, engine.counts(), engine.take_firings()


@given(
    st.lists(st.sampled_from(FILTERS), min_size=1, max_size=2),
    st.dictionaries(st.sampled_from("abc"), values),
    st.sampled_from([b"", b"\xff", b"\\x", b"\n", b"\\ud800"]),
    st.booleans(),
)
def test_a_skimmed_event_ends_as_the_whole_one_does(filters, data, flaw, in_base64):
    message = message_of(json.dumps(data | {"unread": "FLAW"}).encode().replace(b"FLAW", flaw), in_base64)
    skimming, decoding = (engine_of(*({"filters": each} for each in filters)) for _ in range(2))
    if part := skim(skimming, message):
        assert outcome(skimming, part, message) == outcome(decoding, wire.decode(message, START), message)


@pytest.mark.parametrize("in_base64", [False, True])
def test_only_an_event_that_no_dependency_can_take_is_skimmed(in_base64):
    filtering = {"filters": FILTERS[0]}
    low, high = (message_of(b'{"a": {"b": %d, "c": 1}, "z": []}' % value, in_base64) for value in (0, 2))
    assert skim(engine_of(filtering), low).data == {"a": {"b": 0}}
    assert skim(engine_of(filtering), high) is None
    for other in ({}, {"filters": {"data": [above("*.c", 0)]}}, filtering | {"split": "data.z"}):
        assert skim(engine_of(filtering, other), low) is None
    too_deep = message_of(b'{"a": {"b": 0}, "z": %b}' % (b"[" * 200 + b"]" * 200), in_base64)
    assert skim(engine_of(filtering), too_deep) is None


async def test_a_large_event_is_sent_whole_if_it_passes_and_shown_whole_if_not(tmp_path, endpoint):
    spec = sensor(endpoint.trigger(), dependencies=dependencies("a", filters={"data": [above("v")]}))
    low, high = ({"v": value, "rest": ["x" * 100] * 100} for value in (0, 2))
    async with running(open_bus(tmp_path), spec) as process:
        await publish(process, low)
        await publish(process, high)
        assert [call.body for call in await eventually(lambda: endpoint.calls)] == [high]
        (dropped,) = process.sensors[0].view.last_drops()
        assert (with_event(dropped).event.data, status_of(process).received) == (low, 2)
