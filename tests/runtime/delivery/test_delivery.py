"""The delivery promises, with real processes on both buses."""

import json
import threading
import time

from prometheus_client.parser import text_string_to_metric_families

from tests.support.tocsin import dependencies
from tests.support.waiting import wait_until

QUICK = {"steps": 3, "duration": "10ms"}


def crash(tocsin):
    tocsin.kill()
    tocsin.start().wait_ready()


def failed(tocsin):
    return [json.loads(line) for line in tocsin.ask("failed", "list", "--output", "jsonl").stdout.splitlines()]


def metric(tocsin, name, **labels):
    families = text_string_to_metric_families(tocsin.get("/metrics").text)
    samples = (sample for family in families for sample in family.samples)
    return sum(s.value for s in samples if s.name == f"tocsin_{name}" and labels.items() <= s.labels.items())


def test_a_and_b_fires_once_with_the_latest_of_each(rig):
    tocsin = rig.run(rig.call(conditions="a && b"))
    trace = "00-4bf92f3577b34da6a3ce929d0e0e4736-00f067aa0ba902b7-01"
    rig.send("a", *range(1, 11))
    for _ in range(2):
        rig.post("b", 1, traceparent=trace, **{"Idempotency-Key": "once"})
    rig.settle(tocsin, received=11, fired=1, pending=0)
    (call,) = rig.sink.calls
    assert call.body == {"a": "10", "b": "1"}
    assert call.headers["traceparent"].startswith(trace[:35])
    assert metric(tocsin, "events_sent_total", eventsource_name="src") == 11
    assert metric(tocsin, "source_events_dropped_total", reason="duplicate") == 1
    assert metric(tocsin, "action_triggered_total", sensor_name="s", trigger_name="call") == 1
    assert metric(tocsin, "event_to_action_seconds_bucket", le="+Inf") == 1
    assert metric(tocsin, "leader", kind="Sensor") == 1


def test_retries_keep_their_id_and_end_in_the_dead_letter(rig):
    rig.sink.answer = lambda call: 500 if call.path == "/call" else 200
    http = {"url": f"{rig.sink.url}/dead", "payloadFrom": "$failure"}
    dead_letter = {"template": {"name": "dead", "http": http}, "atLeastOnce": True}
    tocsin = rig.run(rig.call(retryStrategy=QUICK, atLeastOnce=True, dlqTrigger=dead_letter))
    rig.send("a", 1)
    (dead,) = rig.sink.wait_for(1, "/dead")
    ids = [call.id for call in rig.sink.to("/call")]
    assert ids == [dead.body["firing"]] * 3
    assert dead.id != ids[0]
    assert (dead.body["trigger"], dead.body["attempts"]) == ("call", 3)
    assert "500" in dead.body["error"]
    rig.settle(tocsin, pending=0, failed=0)


def test_retry_after_lengthens_the_wait(embedded_rig):
    rig = embedded_rig
    rig.sink.answer = lambda _: (429, {"Retry-After": "1"}) if len(rig.sink.calls) == 1 else 200
    rig.run(rig.call(retryStrategy=QUICK))
    rig.send("a", 1)
    first, second = rig.sink.wait_for(2)
    assert second.time - first.time >= 1


def test_a_crash_keeps_held_events_and_repeats_or_keeps_what_was_under_way(rig):
    release = threading.Event()
    rig.sink.answer = lambda _: release.wait(60) and 200
    tocsin = rig.run(rig.call("again"), rig.call("never", atLeastOnce=False), rig.call(conditions="a && b"))
    rig.send("a", 1)
    rig.sink.wait_for(2)
    crash(tocsin)
    release.set()
    rig.send("b", 2)
    assert rig.bodies(1) == [{"a": "1", "b": "2"}]
    first, second = rig.sink.wait_for(2, "/again")
    assert first.id == second.id
    rig.settle(tocsin, pending=0, failed=1)
    (never,) = rig.sink.to("/never")
    assert [(each["id"], each["outcome"]) for each in failed(tocsin)] == [(never.id, "unknown")]


def test_attempt_counts_and_the_rate_limit_survive_a_restart(rig):
    rig.sink.answer = lambda _: 500
    limit = {"requestsPerUnit": 20, "unit": "Minute"}
    tocsin = rig.run(rig.call(retryStrategy=QUICK, rateLimit=limit))
    sent = time.time()
    rig.send("a", 1)
    wait_until(lambda: metric(tocsin, "action_failed_total"))
    tocsin.stop()
    tocsin.start().wait_ready()
    rig.settle(tocsin, failed=1, pending=0)
    # From the sending, since a call that is slow to arrive shortens the gap after it.
    _, second, third = (call.time - sent for call in rig.sink.calls)
    assert second >= 3
    assert third >= 6


def test_a_failed_firing_is_kept_across_a_crash_and_retried_with_its_id(rig):
    rig.sink.answer = lambda _: 503
    tocsin = rig.run(rig.call())
    rig.send("a", 1, 2)
    rig.settle(tocsin, failed=2, pending=0)
    tocsin.stop()
    tocsin.start().wait_ready()
    kept = {each["events"]["a"]["data"]["body"]["v"]: each for each in failed(tocsin)}
    assert "503" in kept[1]["error"]
    rig.sink.answer = lambda _: 200
    tocsin.ask("failed", "drop", kept[2]["id"])
    tocsin.ask("failed", "retry", "--all")
    assert rig.sink.wait_for(3)[2].id == kept[1]["id"]
    rig.settle(tocsin, failed=0, pending=0)
    assert len(rig.sink.calls) == 3


def test_a_firing_larger_than_a_bus_message_is_journalled_and_kept(nats_rig):
    rig = nats_rig
    rig.sink.answer = lambda _: 500
    tocsin = rig.run(rig.call(conditions="a && b"))
    rig.send("a", "x" * 900_000)
    rig.send("b", "y" * 900_000)
    wait_until(lambda: tocsin.status()["failed"])
    crash(tocsin)
    rig.settle(tocsin, pending=0)
    (kept,) = failed(tocsin)
    assert kept["events"]["b"]["data"]["body"]["v"] == "y" * 900_000


def test_an_edit_keeps_the_backlog_held_events_and_pending_firings(rig):
    rig.sink.answer = lambda call: 500 if call.path in ("/moves", "/goes") else 200
    patient = {"steps": 1000, "duration": "100ms"}
    rig.start(rig.source())
    pair = rig.call(conditions="a && b")
    tocsin = rig.start(
        rig.sensor(pair, rig.call("moves", retryStrategy=patient), rig.call("goes", retryStrategy=patient))
    )
    rig.send("a", 1)
    moved = rig.sink.wait_for(1, "/moves")[0]
    tocsin.stop()
    rig.send("b", 2)
    mended = rig.call("moves", template={"http": {"url": f"{rig.sink.url}/mended"}}, retryStrategy=patient)
    tocsin.edit(rig.sensor(pair, mended))
    tocsin.start()
    assert rig.bodies(1) == [{"a": "1", "b": "2"}]
    assert rig.sink.wait_for(1, "/mended")[0].id == moved.id
    rig.settle(tocsin, pending=0, failed=1)
    assert "removed" in failed(tocsin)[0]["error"]


def test_sigterm_lets_a_running_action_finish_so_it_is_not_repeated(rig):
    release = threading.Event()
    rig.sink.answer = lambda _: release.wait(60) and 200
    tocsin = rig.run(rig.call())
    rig.send("a", 1)
    rig.sink.wait_for(1)
    tocsin.process.terminate()
    wait_until(lambda: tocsin.get("/readyz").status_code == 503)
    release.set()
    assert tocsin.process.wait(60) == 0
    tocsin.start().wait_ready()
    rig.send("a", 2)
    assert rig.bodies(2) == [{"a": "1"}, {"a": "2"}]


def test_a_dead_endpoint_leaves_the_backlog_on_the_bus_until_it_returns(rig):
    rig.sink.answer = lambda _: 500
    retry = {"steps": 10_000, "duration": "50ms"}
    tocsin = rig.run(rig.call(retryStrategy=retry, atLeastOnce=True), state={"maxPendingFirings": 5})
    rig.send("a", *range(40))
    rig.settle(tocsin, pending=5, lag=35)
    assert "Backpressure" in tocsin.warnings()
    rig.sink.answer = lambda _: 200
    rig.settle(tocsin, pending=0, lag=0, fired=40)
    assert list(dict.fromkeys(call.body["a"] for call in rig.sink.calls)) == [str(n) for n in range(40)]


def test_concurrency_bounds_the_calls_under_way_and_holds_up_no_other_trigger(embedded_rig):
    rig, release = embedded_rig, threading.Event()
    rig.sink.answer = lambda call: 200 if call.path == "/other" else release.wait(60) and 200
    rig.run(rig.call(concurrency=3), rig.call("other"))
    rig.send("a", *range(10))
    rig.sink.wait_for(10, "/other")
    assert len(rig.sink.wait_for(3, "/call")) == 3
    release.set()
    rig.sink.wait_for(10, "/call")


def test_error_on_failed_round_halts_until_the_failure_is_dealt_with(embedded_rig):
    rig = embedded_rig
    rig.sink.answer = lambda call: 500 if call.body == {"a": "1"} else 200
    tocsin = rig.run(rig.call(), errorOnFailedRound=True)
    rig.send("a", 1)
    rig.settle(tocsin, ready=False, pending=0)
    tocsin.stop()
    tocsin.start()
    wait_until(lambda: (tocsin.status()["problem"] or {}).get("reason") == "FailedRound")
    rig.send("a", 2)
    rig.settle(tocsin, lag=1)
    assert len(rig.sink.calls) == 1
    tocsin.ask("failed", "drop", "--all")
    assert rig.bodies(2)[1] == {"a": "2"}
    tocsin.wait_ready()


def test_memory_persistence_loses_held_events_but_not_the_place(embedded_rig):
    rig = embedded_rig
    tocsin = rig.run(rig.call(conditions="a && b"), state={"persistence": "memory"})
    rig.send("a", 1)
    rig.settle(tocsin, received=1)
    tocsin.stop()
    tocsin.start().wait_ready()
    rig.send("b", 2)
    rig.send("a", 3)
    assert rig.bodies(1) == [{"a": "3", "b": "2"}]


def test_a_timer_fires_on_an_idle_stream_and_across_a_crash(rig):
    trigger = rig.call(conditions="a -> !b", template={"conditionsWithin": "8s"})
    tocsin = rig.run(trigger, dependencies=dependencies("a", "b", key="data.body.v"))
    rig.send("a", "paid")
    rig.send("b", "paid")
    rig.send("a", "unpaid")
    crash(tocsin)
    assert rig.bodies(1) == [{"a": "unpaid"}]
    rig.settle(tocsin, timers=0, pending=0)
    assert len({call.id for call in rig.sink.calls}) == 1


def test_large_firings_stop_the_reading_at_the_byte_limit(embedded_rig):
    rig = embedded_rig
    rig.sink.answer = lambda _: 500
    sensor = rig.sensor(rig.call(retryStrategy={"duration": "1h"}), state={"maxPendingBytes": "25Ki"})
    tocsin = rig.start(sensor)
    tocsin.stop()
    rig.start(rig.source())
    rig.send("a", *["x" * 10_000] * 10)
    tocsin.start()
    rig.settle(tocsin, pending=3, lag=7)
