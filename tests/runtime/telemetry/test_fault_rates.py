import pytest

from tests.support.engines import Run, at, one_rule
from tests.support.in_process import open_bus, publish, running, sensor, status_of, warnings_of
from tests.support.waiting import eventually
from tocsin.runtime.telemetry.fault_rates import FaultRates


def warnings(rates, run, second):
    rates.sample(at(second), run.engine.counts(), run.engine.take_lateness_needed())
    return [problem.message for problem in rates.warnings()]


@pytest.mark.parametrize(("bad", "good", "warns"), [(9, 0, False), (10, 0, True), (10, 990, False), (10, 989, True)])
def test_it_takes_ten_faults_and_over_one_in_a_hundred(bad, good, warns):
    run = Run(one_rule("{where: data.v > 1}"))
    for data in [{}] * bad + [{"v": 0}] * good:
        run.send(0, "m", data)
    expected = f"rule/r/0 dropped {bad} of {bad + good} events in 5m, most often as unusable"
    assert warnings(FaultRates(at(0)), run, 10) == ([expected] if warns else [])


def test_the_lateness_that_it_names_keeps_the_events_and_the_warning_passes():
    def played(lateness):
        run = Run(one_rule("", "time: data", f"lateness: {lateness}"))
        for second in range(100):
            run.send(second, "m", at(second - 40 * (second % 5 == 4)) / 1e6)
        return run

    run, rates = played("5s"), FaultRates(at(0))
    [message] = warnings(rates, run, 100)
    assert message.endswith("most often as late: lateness 41s would have kept them")
    assert played("41s").dropped("dependency/m") == {}
    assert (warnings(rates, run, 399), warnings(rates, run, 400)) == ([message], [])


def test_a_keys_first_value_is_no_fault():
    run = Run(one_rule("{detect: {value: data, when: value != previous}}", "key: data"))
    for key in range(50):
        run.send(0, "m", key)
    assert run.dropped("rule/r/0") == {"no_previous": 50}
    assert warnings(FaultRates(at(0)), run, 10) == []


async def test_a_running_sensor_warns_with_the_lateness_that_it_needs(tmp_path, endpoint, monkeypatch):
    monkeypatch.setattr("tocsin.runtime.sensor.runner.SAMPLE_SECONDS", 0.02)
    timed = [{"name": "a", "eventSourceName": "src", "eventName": "a", "time": "data.t"}]
    async with running(open_bus(tmp_path), sensor(endpoint.trigger(), dependencies=timed, lateness="0s")) as process:
        await publish(process, {"t": 1_000_000})
        await eventually(lambda: endpoint.calls)
        for _ in range(10):
            await publish(process, {"t": 999_910})
        await eventually(lambda: "EventsDropped" in warnings_of(process))
        [warning] = status_of(process).warnings
    assert "dropped 10 of 11 events in 5m, most often as late: lateness 1m3" in warning.message
