import json
import os
import pty
import subprocess
import sys
import tracemalloc

import pytest
import yaml

from tests.support.commands import dependency, log_trigger, sensor, tocsin
from tocsin.offline.recordings.recording import Recording
from tocsin.offline.replay import Replay
from tocsin.resources.loading.manifests import load

PROD_ONLY = {"data": [{"path": "env", "type": "string", "value": ["^prod$"]}]}
UNANSWERED = sensor(
    dependencies=[dependency("a"), dependency("b")], triggers=[log_trigger(conditions="a -> !b", conditionsWithin="1m")]
)


def event(second, name="a", data=None, **more):
    return {"source": "src", "subject": name, "time": f"2026-01-05T00:00:{second:02}Z", "data": data or {}, **more}


def over(limit, **action):
    return sensor(
        rules=[{"name": "high", "from": ["a"], "steps": [{"where": f"data.v > {limit}"}]}],
        triggers=[{"template": {"name": "go", "conditions": "high", **(action or {"log": {}})}}],
    )


@pytest.fixture
def replay(tmp_path):
    def replay(manifests, events, *options):
        (tmp_path / "m.yaml").write_text(yaml.safe_dump_all(manifests if isinstance(manifests, list) else [manifests]))
        text = events if isinstance(events, str) else "".join(json.dumps(each) + "\n" for each in events)
        (tmp_path / "events").write_text(text)
        return tocsin("replay", tmp_path / "m.yaml", "--events", tmp_path / "events", *options)

    return replay


def test_a_firing_is_printed_with_what_it_would_send_and_no_secret(replay):
    call = {
        "url": "http://127.0.0.1:9/",
        "parameters": [{"src": {"dependencyName": "b", "dataKey": "sha"}, "dest": "url", "operation": "append"}],
        "payload": [{"src": {"dependencyName": "a", "dataKey": "v", "useRawData": True}, "dest": "v"}],
        "secureHeaders": [{"name": "X-Key", "valueFrom": {"secretKeyRef": {"name": "s", "key": "k"}}}],
    }
    both = sensor(
        dependencies=[dependency("a"), dependency("b")], triggers=[{"template": {"name": "go", "http": call}}]
    )
    secret = {"apiVersion": "v1", "kind": "Secret", "metadata": {"name": "s"}, "stringData": {"k": "hunter2"}}
    events = [event(1, data={"v": 1}), event(2, data={"v": 2}, id="a2"), event(4, "b", {"sha": "f00"}, id="b1")]
    done = replay([both, secret], events, "--output", "jsonl")
    [firing] = done.records
    assert len(firing.pop("id")) == 32
    assert firing.pop("template")["http"]["url"] == "http://127.0.0.1:9/f00"
    assert firing == {
        "time": "2026-01-05T00:00:04Z",
        "sensor": "demo",
        "trigger": "go",
        "key": "",
        "events": {"a": {"id": "a2", "data": {"v": 2}}, "b": {"id": "b1", "data": {"sha": "f00"}}},
        "payload": {"v": 2},
        "resource": None,
    }
    assert "hunter2" not in done.out + done.err


def test_a_firing_whose_parameters_fail_has_an_error(replay):
    call = {"url": "http://a/", "payload": [{"src": {"dependencyName": "high", "dataKey": "gone"}, "dest": "v"}]}
    [firing] = replay(over(0, http=call), [event(1, data={"v": 1})], "-o", "jsonl").records
    assert "gone" in firing["error"]


def test_the_table_keeps_an_events_text_on_its_own_line(replay):
    done = replay(sensor(dependencies=[dependency("a", key="data.k")]), [event(1, data={"k": "x\n\x1b[2J"})])
    header, row = done.out.splitlines()
    assert header.split() == ["TIME", "SENSOR", "TRIGGER", "KEY", "EVENTS"]
    assert row.split()[:4] == ["2026-01-05T00:00:01Z", "demo", "go", "x\\n\\x1b[2J"]
    assert done.err == "1 event, 1 firing\n"


@pytest.mark.parametrize(("until", "fired"), [(None, 0), ("2026-01-05T00:01:00Z", 0), ("2026-01-05 00:01:01", 1)])
def test_timers_fire_up_to_until(replay, monkeypatch, until, fired):
    monkeypatch.setenv("TOCSIN_OUTPUT", "jsonl")
    assert len(replay(UNANSWERED, [event(1)], *(["--until", until] if until else [])).records) == fired


def test_arrival_never_runs_backwards_and_a_repeated_id_is_dropped(replay):
    done = replay(sensor(), [event(5, id="x"), event(3, id="y"), event(6, id="x")], "-o", "jsonl")
    assert [firing["time"] for firing in done.records] == ["2026-01-05T00:00:05Z"] * 2
    assert "events:2: warning: its time is before" in done.err


def test_several_sensors_fire_in_time_order(replay):
    slow, quick = (
        sensor(
            name,
            dependencies=[dependency("a"), dependency("b")],
            triggers=[log_trigger(conditions="a -> !b", conditionsWithin=wait)],
        )
        for name, wait in (("slow", "20s"), ("quick", "10s"))
    )
    firings = replay([slow, quick], [event(0), event(59, "other")], "-o", "jsonl").records
    assert [(firing["sensor"], firing["time"][-3:]) for firing in firings] == [("quick", "10Z"), ("slow", "20Z")]


def test_explain_says_where_each_event_stopped(replay):
    picky = sensor(dependencies=[dependency("a", filters=PROD_ONLY)])
    events = [event(1, data={"env": "staging"}, id="e1"), event(2, "other", id="e2"), event(3, data={"env": "prod"})]
    lines = [line for line in replay(picky, events, "--explain").out.splitlines() if "dropped" in line]
    assert "event e1  dependency/a  dropped (filtered): filter data[0]: env is 'staging', wanted ^prod$" in lines[0]
    assert "event e2  source/src/other  dropped (unread): no dependency reads it" in lines[1]
    done = replay(picky, events, "--explain", "-o", "jsonl")
    assert len(done.records) == 1
    assert "wanted ^prod$" in done.err


def test_without_explain_the_first_surprising_drop_is_still_named(replay):
    done = replay(over(5), [event(1, data={"v": value}) for value in (1, "n/a", "?")])
    warning, summary = done.err.splitlines()
    assert "event event-2  rule/high/0  dropped (unusable)" in warning
    assert summary.startswith("3 events, 0 firings; dropped: 2 unusable, 1 filtered")


def test_against_prints_only_the_difference(replay, tmp_path):
    events = [event(second, data={"v": second}) for second in (1, 2, 3)]
    old = tmp_path / "old.yaml"

    def changes(before, after):
        old.write_text(yaml.safe_dump(before))
        return [
            (row["change"], row["time"][-2]) for row in replay(after, events, "--against", old, "-o", "jsonl").records
        ]

    assert changes(over(1), over(1) | {"metadata": {"name": "renamed"}}) == []
    assert changes(over(2), over(1)) == [("gained", "2")]
    assert changes(over(0), over(2)) == [("lost", "1"), ("lost", "2")]
    assert changes(over(2), over(2, http={"url": "http://a/"})) == [("changed", "3")]
    done = replay(over(0), events, "--against", old)
    assert [line.split()[0] for line in done.out.splitlines()] == ["CHANGE", "gained", "gained"]
    assert done.err == "3 events, firings: 2 gained, 0 lost, 0 changed, 1 the same\n"


def test_a_row_arrives_at_its_own_time_or_with_the_row_before(replay):
    timed = sensor(dependencies=[dependency("a", time="data.at")])
    done = replay(timed, "at,v\n2026-01-05 10:00:00,1\nnoon,2\n1767607260,3\n", "--as", "src/a", "-o", "jsonl")
    assert [firing["time"] for firing in done.records] == ["2026-01-05T10:00:00Z", "2026-01-05T10:01:00Z"]
    assert "events:3: warning" in done.err
    [firing] = replay(sensor(), "v\n1\n", "--as", "src/a", "-o", "jsonl").records
    assert firing["time"] == "1970-01-01T00:00:00Z"


@pytest.mark.parametrize(
    ("manifests", "events", "options", "status", "said"),
    [
        (sensor(), [event(1), {"v": 1}], [], 1, "events:2: is not a CloudEvent"),
        (sensor(), "v\n1\n", [], 1, "add --as SOURCE/EVENT"),
        (sensor(), '\n{"source": \n{"source": 1}\n', [], 1, "events:2: is not valid JSON"),
        (sensor(), [event(1) | {"time": "5/1/2026"}], [], 1, "write it like 2026-01-05T09:30:00Z"),
        (sensor(), [event(1) | {"ID": "x"}], [], 1, "lower case"),
        (sensor(), "v\n1\n", ["--as", "src/b"], 1, "no dependency reads src/b"),
        (sensor(dependencies=[dependency("a", time="data.at")]), "at\n5/1/2026\n", ["--as", "src/a"], 1, "5/1/2026"),
        (sensor(triggers=[]), [], [], 1, "spec.triggers"),
        ([], [], [], 1, "found no Sensor"),
        (sensor(), [], ["--as", "src"], 2, "SOURCE/EVENT"),
        (sensor(), [], ["--until", "tomorrow"], 2, "not a time"),
        (sensor(), [], ["--events", "nowhere"], 1, "nowhere: cannot be read"),
    ],
    ids=lambda value: value if isinstance(value, str) else "",
)
def test_bad_input_is_refused_with_its_cause(replay, manifests, events, options, status, said):
    done = replay(manifests, events, *options)
    assert done.status == status
    assert said in done.err


def test_a_lookup_needs_its_config_map(replay):
    step = {"lookup": {"by": "data.v", "as": "row", "configMap": {"name": "rows", "key": "rows.yaml"}}}
    looking = sensor(rules=[{"name": "r", "from": ["a"], "steps": [step]}], triggers=[log_trigger(conditions="r")])
    assert "ConfigMap rows is not among the manifests" in replay(looking, [event(1)]).err


def test_memory_does_not_grow_with_the_file(tmp_path):
    (tmp_path / "m.yaml").write_text(yaml.safe_dump(over(0)))
    manifests = load([str(tmp_path / "m.yaml")])

    def peak(count):
        rows = (event(0, data={"v": 1}) | {"time": f"{2000 + n}-01-01T00:00:00Z"} for n in range(count))
        (tmp_path / "events").write_text("".join(json.dumps(row) + "\n" for row in rows))
        tracemalloc.start()
        try:
            assert sum(1 for _ in Replay(manifests).play(Recording(str(tmp_path / "events"), manifests), None)) == count
            return tracemalloc.get_traced_memory()[1]
        finally:
            tracemalloc.stop()

    short = peak(400)
    assert peak(4000) < short + 100_000


def test_a_long_file_shows_progress_on_a_terminal_only(replay, tmp_path):
    assert replay(over(5), [event(1, data={"v": 1})] * 3500).err.count("\n") == 1
    ours, theirs = pty.openpty()
    command = [sys.executable, "-m", "tocsin", "replay", tmp_path / "m.yaml", "--events", tmp_path / "events"]
    with subprocess.Popen(command, stderr=theirs, env=os.environ | {"TERM": "xterm"}) as process:
        os.close(theirs)
        shown = b""
        while b"0 firings" not in shown:
            shown += os.read(ours, 65536)
    os.close(ours)
    assert process.returncode == 0
    assert b"3,001 events" in shown


def test_cloud_events_given_as_plain_data_are_pointed_out(replay):
    assert "looks like a CloudEvent" in replay(sensor(), [event(1)], "--as", "src/a").err
    assert "looks like a CloudEvent" not in replay(sensor(), [{"source": "x"}], "--as", "src/a").err


@pytest.mark.parametrize("output", ["table", "jsonl"])
def test_output_is_utf_8_in_an_ascii_locale(tmp_path, output):
    (tmp_path / "m.yaml").write_text(yaml.safe_dump(sensor(dependencies=[dependency("a", key="data.city")])))
    command = [sys.executable, "-m", "tocsin", "replay", tmp_path / "m.yaml", "--events", "-", "--output", output]
    ascii_only = os.environ | {"LC_ALL": "C", "PYTHONUTF8": "0", "PYTHONCOERCECLOCALE": "0"}
    given = json.dumps(event(1, data={"city": "Zürich"})).encode()
    done = subprocess.run(command, input=given, capture_output=True, env=ascii_only, timeout=60)
    assert done.returncode == 0, done.stderr
    assert "Zürich" in done.stdout.decode()


def test_the_table_lines_up_with_times_of_any_precision(replay):
    lines = replay(sensor(), [event(1), event(2, time="2026-01-05T00:00:02.123456Z")]).out.splitlines()
    assert lines[0].index("SENSOR") == lines[1].index("demo") == lines[2].index("demo")


def test_a_missing_key_is_named_once(replay):
    done = replay(sensor(dependencies=[dependency("a", key="data.device")]), [event(1)], "--explain")
    assert "(unusable_key): data.device is missing" in done.out
