"""Chains in `replay`, and scripted replies in `test`."""

import json

import pytest
import yaml

from tests.support.commands import dependency, log_trigger, sensor, tocsin

CALL = {"template": {"name": "call", "http": {"url": "http://crm.test", "payloadFrom": "a"}}}
RESULT = {"result": {"eventName": "answer"}}
DEAD = {"atLeastOnce": True, "dlqTrigger": {"atLeastOnce": True, **log_trigger("letter")}}


def emit(name, conditions="a", **more):
    block = {"eventName": name, "payloadFrom": conditions.split()[0]}
    return {"template": {"name": f"to-{name}", "conditions": conditions, "emit": block} | more}


def on(source, event, name="a", **more):
    return dependency(name, eventSourceName=source, eventName=event, **more)


def reader(event, name="next", **spec):
    return sensor(name, **{"dependencies": [on("demo", event)]} | spec)


@pytest.fixture
def run(tmp_path):
    def run(case, *sensors):
        (tmp_path / "m.yaml").write_text(yaml.safe_dump_all(sensors))
        (tmp_path / "m.test.yaml").write_text(yaml.safe_dump({"tests": [{"name": "t", **yaml.safe_load(case)}]}))
        return tocsin("test", tmp_path)

    return run


@pytest.fixture
def passes(run):
    def passes(case, *sensors):
        done = run(case, *sensors)
        assert done.status == 0, done.out + done.err

    return passes


@pytest.fixture
def replay(tmp_path):
    def replay(events, *sensors, options=("-o", "jsonl")):
        (tmp_path / "m.yaml").write_text(yaml.safe_dump_all(sensors))
        lines = (
            {"source": name.split("/")[0], "subject": name.split("/")[1], "time": f"2026-01-05T00:00:0{n}Z", "data": n}
            for n, name in enumerate(events)
        )
        (tmp_path / "e.jsonl").write_text("\n".join(map(json.dumps, lines)))
        return tocsin("replay", tmp_path / "m.yaml", "--events", tmp_path / "e.jsonl", *options)

    return replay


def test_what_is_emitted_reaches_only_the_same_namespace_and_bus_and_no_wildcard(replay):
    away = reader("x", "away")
    away["metadata"]["namespace"] = "other"
    others = away, reader("x", "other-bus", eventBusName="other"), reader("*", "wild")
    made, read = replay(["src/a"], reader("x"), sensor(triggers=[emit("x")]), *others).records
    assert (read["sensor"], read["time"], read["events"]["a"]) == ("next", made["time"], {"id": made["id"], "data": 0})


def test_a_recorded_event_that_the_run_emits_again_counts_once_and_a_recorded_result_is_kept(replay):
    done = replay(
        ["src/a", "demo/x", "demo/answer"],
        sensor(triggers=[emit("x"), CALL | RESULT]),
        reader("x"),
        reader("answer", "last"),
    )
    assert [each["sensor"] for each in done.records] == ["demo", "demo", "next", "last"]
    assert "emits this event itself" in done.err


def test_an_emit_may_give_one_value_as_the_whole_data(passes):
    payload = [{"src": {"dependencyName": "a", "dataKey": "name"}, "dest": ""}]
    maker = sensor(triggers=[{"template": {"name": "say", "emit": {"eventName": "x", "payload": payload}}}])
    expect = "[{trigger: say}, {trigger: go, events: {a: ada}}]"
    passes(f"{{steps: [{{event: src/a, data: {{name: ada}}}}], expect: {expect}}}", maker, reader("x"))


def test_a_loop_ends_at_the_hop_limit(replay):
    rules = [{"name": "r", "from": ["a", "own"], "steps": [{"where": "true"}]}]
    reads = [dependency("a"), on("demo", "x", "own")]
    records = replay(["src/a"], sensor(dependencies=reads, rules=rules, triggers=[emit("x", "r")], limits={"hops": 3}))
    assert ["limits.hops is 3" in each.get("error", "") for each in records.records] == [False, False, False, True]


def test_explain_shows_a_publication_and_wildcards_take_recorded_events(replay):
    wild = sensor(dependencies=[on("*", "push-*")], triggers=[emit("x")])
    done = replay(["git/push-web", "git/tag"], wild, options=["--explain"])
    assert "published/demo/x  published: no Sensor of this run reads it" in done.out
    assert "2 events, 1 firing; dropped: 1 unread" in done.err


@pytest.mark.parametrize("until", ["2m", "1h"])
def test_what_a_timer_emits_arrives_at_its_instant_before_later_timers(passes, until):
    unanswered = emit("x", "a -> !b", conditionsWithin="1m")
    own = log_trigger("own", conditions="x")
    first = sensor(dependencies=[dependency("a"), dependency("b"), on("demo", "x", "x")], triggers=[unanswered, own])
    waits = [
        log_trigger("missed", conditions="a -> !x", conditionsWithin="90s"),
        emit("y", "x -> !a", conditionsWithin="1m"),
    ]
    second = sensor("next", dependencies=[dependency("a"), on("demo", "x", "x")], triggers=waits)
    expect = "[{trigger: to-x, at: 1m}, {trigger: own, at: 1m}, {trigger: to-y, at: 2m}, {trigger: go, at: 2m}]"
    last = sensor("last", dependencies=[on("next", "y")])
    passes(f"{{steps: [{{event: src/a}}], until: {until}, expect: {expect}}}", last, second, first)


def test_events_that_wait_for_their_clock_still_get_down_the_chain(passes):
    timed = sensor(dependencies=[dependency("a", time="data.t")], triggers=[emit("x")])
    second = sensor("next", dependencies=[on("demo", "x", time="data.t")], lateness="1m")
    steps = "[{event: src/a, data: {t: '2026-01-05T00:00:00Z'}}]"
    passes(f"{{steps: {steps}, expect: [{{trigger: to-x, at: 0s}}, {{trigger: go, at: 0s}}]}}", second, timed)


def test_retries_honour_retry_after_and_end_in_a_result_and_a_dead_letter(passes):
    call = CALL | RESULT | DEAD | {"retryStrategy": {"steps": 3, "duration": "1s"}}
    case = """
        replies: {call: [{status: 429, headers: {retry-after: 30}}, {after: 2m}, {status: 500, body: {why: broken}}]}
        steps: [{event: src/a}, {at: 10s, restart: true}]
        until: 1h
        expect:
          - {trigger: call, attempts: [0s, 30s, 91s], outcome: failed, failure: HTTP 500}
          - {trigger: go, at: 91s, events: {a: {outcome: failed, attempts: 3, result: {body: {why: broken}}}}}
          - {trigger: letter, at: 91s, events: {$failure: {reply: '{"why":"broken"}'}}, outcome: succeeded}
    """
    passes(case, sensor(triggers=[call]), reader("answer"))


def test_a_rate_limit_spaces_attempts_and_leaves_the_rest_pending(passes):
    case = """
        replies: {call: [{}]}
        steps: [{event: a, times: 4}]
        until: 1m
        expect: [{trigger: call, attempts: [0s]}, {trigger: call, attempts: [30s]}, {trigger: call, attempts: [1m]},
                 {trigger: call, attempts: 0, outcome: pending}]
    """
    passes(case, sensor(triggers=[CALL | {"rateLimit": {"requestsPerUnit": 2, "unit": "Minute"}}]))


@pytest.mark.parametrize(
    ("delivery", "starts"), [({}, ["0s", "10s", "0s"]), ({"concurrency": 1}, ["0s", "20s", "10s"])]
)
def test_a_keys_firings_run_in_order_and_within_the_concurrency(passes, delivery, starts):
    steps = [{"event": "a", "data": {"k": key, "n": n}} for n, key in enumerate("xxy")]
    expect = [{"trigger": "call", "payload": {"n": n}, "attempts": [at]} for n, at in enumerate(starts)]
    case = {"replies": {"call": [{"after": "10s"}]}, "steps": steps, "until": "1m", "expect": expect}
    passes(json.dumps(case), sensor(dependencies=[dependency("a", key="data.k")], triggers=[CALL | delivery]))


@pytest.mark.parametrize(
    ("delivery", "ending"),
    [({}, "attempts: [0s, 5s], outcome: succeeded"), ({"atLeastOnce": False}, "outcome: unknown")],
)
def test_a_restart_cuts_an_attempt_short(passes, delivery, ending):
    steps = "steps: [{event: a}, {at: 5s, restart: true}], until: 1m"
    case = f"{{replies: {{call: [{{after: 10s}}]}}, {steps}, expect: [{{trigger: call, {ending}}}]}}"
    passes(case, sensor(triggers=[CALL | delivery]))


def test_a_failure_halts_a_sensor_that_asks_for_that(passes):
    case = "{replies: {call: [{error: refused}]}, steps: [{event: a, times: 3}], expect: [{trigger: call}]}"
    passes(case, sensor(triggers=[CALL], errorOnFailedRound=True))


def test_without_replies_a_failure_brings_no_dead_letter_as_before(passes):
    broken = {"template": CALL["template"] | {"conditions": "b"}} | DEAD
    case = "{steps: [{event: b}], expect: [{trigger: call, error: payloadFrom}]}"
    passes(case, sensor(dependencies=[dependency("a"), dependency("b")], triggers=[broken]))


@pytest.mark.parametrize(
    ("case", "said"),
    [
        ("{replies: {cal: [{}]}, expect: []}", "there is no trigger cal: did you mean call?"),
        ("{replies: {call: [{rows: []}]}, expect: []}", "the reply to a http trigger has no rows"),
        ("{replies: {call: [{error: x, status: 500}]}, expect: []}", "give one or the other"),
        ("{replies: {call: {status: 500}}, expect: []}", "list"),
        ("{expect: [{trigger: call, attempts: 1}]}", "needs call under replies"),
        ("{expect: [{trigger: call, attempts: [soon]}]}", "attempts"),
        ("{expect: [{trigger: letter}]}", "is a dead letter: make call fail"),
        ("{steps: [{event: wild}], expect: []}", "write SOURCE/EVENT, with names that git/push-* matches"),
        ("{steps: [{event: git/tag}], expect: []}", "no dependency reads git/tag"),
        ("{steps: [{event: git/push-web}], expect: []}", "unexpected: pushed"),
        ("{steps: [{event: src/a}], expect: [{trigger: call}, {trigger: go}]}", "call published no result"),
        (
            "{replies: {demo/call: [{}]}, steps: [{event: src/a}], expect: [{trigger: call, attempts: 2}]}",
            "attempts: expected 2, got 1, at [0s]",
        ),
    ],
)
def test_a_slip_is_explained(run, case, said):
    wild = sensor("wild", dependencies=[on("git", "push-*", "wild")], triggers=[log_trigger("pushed")])
    done = run(case, sensor(triggers=[CALL | RESULT | DEAD]), reader("answer"), wild)
    assert (done.status, said in done.out) == (1, True), done.out
