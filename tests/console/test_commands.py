"""emit, tap, state, why and failed, against one `tocsin run` with the embedded bus."""

import json
import os
import re
import subprocess
import sys
import uuid
from pathlib import Path

import pytest

from tests.support.commands import tocsin
from tests.support.console import ask, emit, records, started
from tests.support.ports import free_port
from tests.support.servers import ROOT
from tests.support.tocsin import Tocsin, dependencies, manifest, web
from tests.support.waiting import wait_until

HOSTILE = "[bold]x[/bold]\x1b[2J\x9b2J\u2028\nend"


def manifests(sink):
    def post(name, conditions, **more):
        return {"template": {"name": name, "conditions": conditions, "http": {"url": f"{sink.url}/{name}"}}, **more}

    in_prod = {"data": [{"path": "env", "type": "string", "value": ["prod"]}]}
    ci = manifest(
        "Sensor",
        "ci",
        dependencies=dependencies("build", filters=in_prod, key="data.app")
        + dependencies("scan", key="data.app")
        + dependencies("bad", "worse", key="data.app"),
        triggers=[
            post("deploy", "build && scan"),
            post("flaky", "bad", retryStrategy={"steps": 2, "duration": "10ms"}),
            post("broken", "worse"),
        ],
    )
    total = {"window": {"count": 2, "aggregate": {"total": "sum(data.n)"}}}
    plant = manifest(
        "Sensor",
        "plant",
        partitions=2,
        dependencies=dependencies("reading", key="data.pump", filters={"exprs": [expression("n >= 0")]})
        + dependencies("doubled", transform={"jq": ".n *= 2"}),
        rules=[
            {"name": "sums", "from": ["reading"], "steps": [total, {"where": "data.total > 10"}]},
            {"name": "hot", "from": ["reading"], "steps": [{"alert": {"when": "data.n > 99", "escalateAfter": "1h"}}]},
            {"name": "both", "join": {"conditions": "sums && hot"}},
        ],
        triggers=[post("report", "sums"), post("echo", "doubled")],
    )
    ticks = manifest("EventSource", "ticks", generator={"few": {"format": {}, "timer": {"rate": 100, "times": 3}}})
    return ci, plant, ticks


def expression(text):
    return {"expr": text, "fields": [{"name": "n", "path": "n"}]}


@pytest.fixture(scope="module")
def running(tmp_path_factory, sink):
    with Tocsin(tmp_path_factory.mktemp("commands"), *manifests(sink)) as running:
        yield running


@pytest.fixture
def key(sink):
    sink.answer = lambda call: 500 if call.path in ("/flaky", "/broken") else 200
    return f"k-{uuid.uuid4().hex[:8]}"


def path_of(running, *arguments, until):
    def steps():
        found = records(running, "why", *arguments)
        return any(step["outcome"] == until for step in found) and found

    return wait_until(steps, f"a step that is {until}")


def route(steps):
    return [(step["node"], step["outcome"]) for step in steps]


def test_why_names_the_filter_and_the_value(running, key):
    sent = ask(running, "emit", "src/build", "--data", json.dumps({"app": key, "env": "staging"})).out.strip()
    assert route(path_of(running, sent, until="dropped")) == [
        ("source/src/build", "passed"),
        ("dependency/build", "dropped"),
    ]
    last_line = ask(running, "why", sent).out.splitlines()[-1]
    assert last_line == "ci: dropped at dependency/build (filtered): filter data[0]: env is 'staging', wanted prod"


def test_each_step_of_a_filtered_event_shows_the_data_that_it_saw(tmp_path):
    big = {"filters": {"exprs": [expression("n > 9")]}}
    taking = dependencies("a", **big) + dependencies("a", name="doubled", transform={"jq": ".n *= 2"}, **big)
    sensor = manifest("Sensor", "s", dependencies=taking, triggers=[{"template": {"name": "say", "log": {}}}])
    seen = [("source/src/a", {"n": 2}), ("dependency/a", {"n": 2}), ("dependency/doubled", {"n": 4})]
    with Tocsin(tmp_path, sensor) as running:
        sent = emit(running, "src/a", {"n": 2})
        steps = path_of(running, sent, until="dropped")
        on_the_page = json.loads(web.get(f"http://{running.console}/api/notes").text.splitlines()[0])["notes"]
    for notes in (steps, on_the_page):
        assert [(note["node"], note["event"]["data"]) for note in notes] == seen
        assert {note["event"]["id"] for note in notes} == {sent}


def test_why_says_what_an_event_waits_for_and_then_what_it_fired(running, sink, key):
    build = emit(running, "src/build", {"app": key, "env": "prod"})
    assert path_of(running, build, until="held")[-1]["summary"] == "held at trigger/deploy: waiting for scan"
    (held,) = [each for each in records(running, "state", "--key", key) if each["kind"] == "held"]
    assert (held["node"], held["state"]["name"], held["state"]["id"]) == ("trigger/deploy", "build", build)

    scan = emit(running, "src/scan", {"app": key})
    steps = path_of(running, build, until="succeeded")
    assert [step["summary"] for step in steps if step["summary"]] == [
        "fired trigger/deploy, which succeeded on attempt 1"
    ]
    assert steps[-1]["firing"] == sink.to("/deploy")[-1].id
    of_firing = records(running, "why", steps[-1]["firing"])
    assert {step["event"]["id"] for step in of_firing if step["event"]} == {build, scan}


def test_why_follows_an_event_through_a_window_and_tells_it_once_for_all_partitions(running, key):
    first = emit(running, "src/reading", {"pump": key, "n": 1})
    emit(running, "src/reading", {"pump": key, "n": 2})
    steps = path_of(running, first, until="emitted")
    assert [each for each in route(steps) if "hot" not in each[0]] == [
        ("source/src/reading", "passed"),
        ("dependency/reading", "passed"),
        ("rule/sums/0", "held"),
        ("rule/sums/0", "emitted"),
        ("rule/sums/1", "dropped"),
    ]
    assert "data.total is 3" in steps[-1]["summary"]
    assert not any(step["summary"] for step in steps if step["outcome"] == "held")


def test_why_does_not_say_that_an_alert_holds_an_event_that_it_let_go(tmp_path):
    rule = {"name": "hot", "from": ["a"], "steps": [{"alert": {"when": "data.n > 9", "for": "1h"}}]}
    say = {"template": {"name": "say", "conditions": "hot", "log": {}}}
    sensor = manifest("Sensor", "slow", dependencies=dependencies("a", key="data.pump"), rules=[rule], triggers=[say])
    sent = {"first": ("p", 10), "second": ("p", 11), "unusable": ("p", "x"), "other": ("q", 10), "cool": ("p", 1)}
    with Tocsin(tmp_path, sensor) as running:
        for name, (pump, n) in sent.items():
            emit(running, "src/a", {"pump": pump, "n": n}, name)
        path_of(running, "cool", until="dropped")
        ends = {name: [step["summary"] for step in records(running, "why", name) if step["summary"]] for name in sent}
    assert ends["first"] == ["no longer held at rule/hot/0: event second took its place"]
    assert ends["second"] == [
        "no longer held at rule/hot/0: event cool ended the wait, since data.n > 9 is false (data.n is 1)"
    ]
    assert ends["other"] == ["held at rule/hot/0: until the test has held long enough"]


def test_an_empty_answer_says_what_it_leaves_out(running, key):
    path_of(running, emit(running, "src/build", {"app": key, "env": "staging"}), until="dropped")
    assert "filter dropped has no key" in ask(running, "why", "--key", key, status=1).err
    assert "for the trigger 'deploy'" in ask(running, "failed", "list", "--trigger", "deploy").err


@pytest.mark.parametrize("arguments", [("why", "\udcff"), ("state", "--key", "\udcff"), ("emit", "\udcff/a")])
def test_an_argument_that_is_not_utf8_gets_a_clear_error(running, arguments):
    assert "not UTF-8" in ask(running, *arguments, status=1).err


def test_why_gives_a_keys_latest_events(running, key):
    sent = [emit(running, "src/scan", {"app": key}) for _ in range(3)]
    emit(running, "src/scan", {"app": "another"})
    path_of(running, sent[-1], until="held")
    steps = records(running, "why", "sensor/ci", "--key", key, "--limit", 2)
    assert [step["event"]["id"] for step in steps if step["node"] == "dependency/scan"] == sent[1:]
    assert "no event of the key" in ask(running, "why", "--key", "nobody", status=1).err


def test_why_explains_an_event_that_no_dependency_takes(running):
    done = ask(running, "emit", "src/biuld")
    assert done.err == "nothing here reads or publishes src/biuld: did you mean src/build?\n"
    (step,) = records(running, "why", "sensor/ci", done.out.strip())
    assert (step["outcome"], step["summary"]) == ("unread", "no dependency takes src/biuld: did you mean src/build?")
    assert "is not in the history" in ask(running, "why", "never-sent", status=1).err


def test_state_shows_alerts_timers_and_a_generator(running, key):
    path_of(running, emit(running, "src/reading", {"pump": key, "n": 100}), until="emitted")
    everything = records(running, "state")
    mine = {each["kind"]: each for each in everything if each["key"] == key}
    assert (mine["alert"]["node"], mine["alert"]["state"]["state"]) == ("rule/hot/0", "raised")
    assert (mine["timer"]["node"], mine["step"]["state"]["aggregates"]) == ("rule/hot/0", {"total": 100})
    assert [each["partition"] for each in everything if each["kind"] == "totals"] == [0, 0, 1]

    wait_until(lambda: records(running, "state", "eventsource/ticks")[0]["state"]["count"] == 3)
    assert "rate=100.0 times=3" in ask(running, "state", "eventsource/ticks").out
    assert "no state is held" in ask(running, "state", "--key", "nobody", status=1).err


def test_what_tap_reads_back_replays_to_the_same_firings(running, sink, key, tmp_path):
    emit(running, "src/build", {"app": key, "env": "prod"})
    firing = path_of(running, emit(running, "src/scan", {"app": key}), until="succeeded")[-1]["firing"]
    recording = tmp_path / "events.jsonl"
    recording.write_text(ask(running, "tap", "--since", "1h", "-o", "jsonl").out)
    replayed = tocsin("replay", running.file, "--events", recording, "-o", "jsonl")
    # The ID hashes the arrival, so this holds only if tap gives it to the microsecond.
    assert firing in [json.loads(line)["id"] for line in replayed.out.split("\n") if line]


def test_tap_of_a_dependency_shows_only_what_it_takes(running, key):
    emit(running, "src/build", {"app": key, "env": "test"})
    taken = emit(running, "src/build", {"app": key, "env": "prod"})
    assert [each["id"] for each in records(running, "tap", "build", "--since", "1m") if each["key"] == key] == [taken]

    emit(running, "src/doubled", {"n": 2})
    (event,) = records(running, "tap", "doubled", "--since", "1m")
    assert (event["data"], event["transformed"]) == ({"n": 2}, {"n": 4})


@pytest.mark.parametrize(
    ("name", "field", "values"),
    [
        ("src/reading", "n", [7, 200]),
        ("src", "n", [7, 200]),
        ("sums", "total", [207, 11]),
        ("sums/0", "total", [207, 11]),
    ],
)
def test_tap_shows_new_events_only(running, key, name, field, values):
    path_of(running, emit(running, "src/reading", {"pump": "earlier", "n": -1}), until="dropped")
    with started("tap", name, "--limit", "2", "-o", "jsonl", "--console", running.console) as tap:
        assert tap.stderr.readline() == "waiting for events\n"
        for n in (7, 200, 3, 8):
            emit(running, "src/reading", {"pump": key, "n": n})
        out, _ = tap.communicate(timeout=60)
    assert (tap.returncode, [json.loads(line)["data"][field] for line in out.splitlines()]) == (0, values)


def test_tap_of_a_join_shows_each_match_once(running, key):
    with started("tap", "both", "--limit", "2", "-o", "jsonl", "--console", running.console) as tap:
        tap.stderr.readline()
        for pump in (key, key, key + "2", key + "2"):
            emit(running, "src/reading", {"pump": pump, "n": 100})
        out, _ = tap.communicate(timeout=60)
    assert sorted(json.loads(line)["key"] for line in out.splitlines()) == [key, key + "2"]


def test_failed_firings_are_listed_retried_and_dropped(running, sink, key):
    ask(running, "failed", "drop", "--all")
    events = [emit(running, f"src/{name}", {"app": key}) for name in ("bad", "worse", "worse")]
    attempts = path_of(running, events[0], until="kept")
    assert [step["detail"][:14] for step in attempts if step["outcome"] == "failed"] == [
        "attempt 1 of 2",
        "attempt 2 of 2",
    ]
    wait_until(lambda: len(records(running, "failed", "list")) == 3 and not running.status()["pending"])
    (kept,) = records(running, "failed", "list", "--trigger", "flaky")
    expected = {"sensor": "ci", "trigger": "flaky", "key": key, "attempts": 2, "outcome": "failed"}
    assert kept | expected == kept
    assert (kept["events"], kept["time"]) == ({"bad": {"id": events[0], "data": {"app": key}}}, attempts[0]["time"])
    assert "500" in kept["error"]
    assert kept["id"] in ask(running, "failed", "list").out
    assert records(running, "failed", "list", "sensor/plant") == []

    sink.answer = lambda call: 200
    assert ask(running, "failed", "retry", kept["id"]).out == "retried 1 firing\n"
    wait_until(lambda: [call.id for call in sink.to("/flaky")].count(kept["id"]) == 3)
    assert "no failed firing" in ask(running, "failed", "retry", kept["id"], status=1).err
    assert records(running, "failed", "drop", "--trigger", "broken") == [{"dropped": 2}]
    assert ask(running, "failed", "list").err == "no failed firings are kept\n"
    assert ask(running, "failed", "retry", "--trigger", "broken").out == "retried 0 firings\n"


def test_an_events_text_cannot_act_on_the_terminal(running, key):
    sent = emit(running, "src/worse", {"app": HOSTILE}, HOSTILE)
    path_of(running, sent, until="kept")
    path_of(running, emit(running, "src/scan", {"app": HOSTILE}), until="held")
    for command in (["why", sent], ["state", "--key", HOSTILE], ["failed", "list"], ["tap", "worse", "--since", "1m"]):
        out = ask(running, *command).out
        assert r"[bold]x[/bold]\x1b[2J\x9b2J\u2028\nend" in out
        assert out.replace("\n", "").isprintable()
    assert records(running, "tap", "worse", "--since", "1m")[-1]["data"] == {"app": HOSTILE}


def test_emit_reads_a_file_as_windows_saves_it_and_says_when_it_is_a_duplicate(running, key, tmp_path):
    (file := tmp_path / "data.json").write_bytes('\ufeff{\r\n"app": "café"\r\n}\r\n'.encode())
    sent = [records(running, "emit", "src/scan", "--id", key, "--data", f"@{file}")[0] for _ in range(2)]
    assert [each["duplicate"] for each in sent] == [False, True]
    stored = [each["data"] for each in records(running, "tap", "src/scan", "--since", "1m") if each["id"] == key]
    assert stored == [{"app": "café"}]


def test_an_eventsource_may_be_named_sensor(running):
    assert records(running, "emit", "sensor/temp")[0]["source"] == "sensor"


@pytest.mark.parametrize(
    ("arguments", "status", "message"),
    [
        (["emit", "src/scan", "--data", "{app: 1}"], 1, "--data is not JSON"),
        (["emit", "src/scan", "--data", "@missing.json"], 1, "missing.json: cannot be read"),
        (["emit", "src/scan", "--data", "[" * 200 + "]" * 200], 1, "more than 100 levels"),
        (["emit", "src/scan", "--data", json.dumps("x" * 2**20)], 1, "too large"),
        (["emit", "src/" + "x" * 300], 1, "1 to 253 bytes"),
        (["emit", "src"], 2, "SOURCE/EVENT"),
        (["tap", "biuld"], 1, "did you mean build?"),
        (["tap", "sums", "--since", "1h"], 1, "not on the bus"),
        (["tap", "--since", "yesterday"], 2, "not a duration"),
        (["state", "sensor/plnt"], 1, "did you mean sensor/plant?"),
        (["state", "ci"], 2, "sensor/NAME"),
        (["state", "--context", "prod"], 2, "-n NAMESPACE"),
        (["why"], 2, "ID or --key"),
        (["why", "eventsource/ticks", "x"], 1, "takes a Sensor"),
        (["failed", "drop"], 2, "--all"),
        (["failed", "drop", "", "--all"], 2, "--all"),
        (["failed", "drop", "--trigger", "flakey"], 1, "no trigger 'flakey'"),
    ],
    ids=lambda value: " ".join(value)[:40] if isinstance(value, list) else "",
)
def test_bad_input_gets_a_clear_error(running, arguments, status, message):
    done = ask(running, *arguments, status=status)
    assert message in " ".join(done.err.replace("│", " ").split())
    assert not done.out


@pytest.mark.parametrize("command", ["emit a/b", "tap", "state", "why x", "failed list", "console --no-browser"])
def test_one_line_when_nothing_listens(command, monkeypatch):
    monkeypatch.setenv("TOCSIN_CONSOLE", address := f"127.0.0.1:{free_port()}")
    done = tocsin(*command.split())
    assert (done.status, done.err.count("\n")) == (1, 1)
    assert done.err.startswith(f"tocsin: nothing listens at {address}")


def test_another_port_is_not_taken_for_a_console(running):
    done = tocsin("state", "--console", running.url)
    assert (done.status, "not as a Tocsin console" in done.err) == (1, True)


def test_console_prints_the_pages_address(running):
    assert ask(running, "console", "sensor/ci", "--no-browser").out == f"http://{running.console}/#resource=sensor/ci\n"


def test_counts_of_partitions_add_up_to_what_was_sent(running, key):
    def counted(node, field):
        lines = map(json.loads, web.get(f"http://{running.console}/api/overview").text.splitlines())
        return sum(line["counts"].get(node, {field: 0})[field] for line in lines if line["resource"] == "sensor/plant")

    nodes = ("source/src/reading", "dependency/reading")
    before = [counted(node, "received") for node in nodes]
    for n in range(-4, 8):
        sent = emit(running, "src/reading", {"pump": f"{key}-{n}", "n": n})
        path_of(running, sent, until="dropped")
    wait_until(lambda: [counted(node, "received") for node in nodes] == [count + 12 for count in before], timeout=10)


def test_the_commands_in_the_manual_work(tmp_path):
    script = re.search(r"```sh\n(.*?)```", (ROOT / "docs/console.md").read_text(), re.DOTALL)[1]
    (tmp_path / "examples").symlink_to(ROOT / "examples")
    with Tocsin(tmp_path, ROOT / "examples/temperature-alerts") as running:
        path = os.pathsep.join([str(Path(sys.executable).parent), os.environ["PATH"]])
        env = os.environ | {"PATH": path, "TOCSIN_CONSOLE": running.console}
        done = subprocess.run(["sh", "-ec", script], cwd=tmp_path, env=env, capture_output=True, text=True, timeout=120)
    assert done.returncode == 0, done.stderr
    assert "temperature-alerts: held at rule/warm/1" in done.stdout
    assert "door-open" in (tmp_path / "events.jsonl").read_text()
