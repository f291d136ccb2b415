"""What a Sensor's status says of its triggers."""

import msgspec
import pytest

from tests.support.in_process import open_bus, publish, running, sensor, status_of, warnings_of
from tests.support.waiting import eventually
from tocsin.runtime.sensor import runner
from tocsin.runtime.telemetry.error_kinds import kind_of_error


def triggers_of(process):
    return {each.name: (each.pending, each.failed, each.last_error) for each in status_of(process).triggers}


async def test_kept_firings_are_told_by_trigger_through_a_restart_until_they_are_dropped(where, endpoint, monkeypatch):
    monkeypatch.setattr(runner, "SAMPLE_SECONDS", 0.05)
    endpoint.answer = lambda call: 403 if call.path == "/bad" else 200
    document = sensor(endpoint.trigger("good"), endpoint.trigger("bad"))
    wanted = {"good": (0, 0, ""), "bad": (0, 2, "the receiver answered 403")}
    async with running(open_bus(where), document) as process:
        for _ in range(2):
            await publish(process, {"card": "4242-4242"})
        await eventually(lambda: triggers_of(process) == wanted, "two failed firings")
        assert b"4242-4242" not in msgspec.json.encode(process.status())
        process.stopping.set()
        await eventually(lambda: not process.members.running, "the Sensor to stop")
    async with running(open_bus(where), document) as process:
        await eventually(lambda: triggers_of(process) == wanted, "them to be counted again")
        (warning,) = status_of(process).warnings
        assert (warning.reason, "trigger bad (the receiver answered 403)" in warning.message) == ("FiringsFailed", True)
        await process.sensors[0].settle_failed(retry=False)
        await eventually(lambda: not warnings_of(process) and triggers_of(process)["bad"][1] == 0, "the warning to end")


async def test_attempts_that_keep_failing_are_a_warning_until_one_succeeds(tmp_path, endpoint):
    endpoint.answer = lambda call: 503
    retrying = endpoint.trigger(atLeastOnce=True, retryStrategy={"steps": 100_000, "duration": "20ms", "factor": 1})
    async with running(open_bus(tmp_path), sensor(retrying)) as process:
        await publish(process, {})
        await eventually(lambda: warnings_of(process) == {"AttemptsFailing"}, "a warning")
        assert triggers_of(process) == {"call": (1, 0, "the receiver answered 503")}
        endpoint.answer = lambda call: 200
        await eventually(lambda: not warnings_of(process), "it to end")


@pytest.mark.parametrize(
    ("error", "kind"),
    [
        ('Kubernetes answered 403: jobs.batch "order-4242" is forbidden', "Kubernetes answered 403"),
        ("no answer from ann.example: connection refused", "the connection was refused"),
        ("timed out after 60s", "no answer in time"),
        ("Job order-4242 failed", "the action failed"),
    ],
)
def test_no_word_of_an_error_is_passed_on(error, kind):
    assert kind_of_error(error) == kind
