"""Each alert, run by promtool: it fires on its trouble, and not on what merely resembles that."""

import subprocess

import pytest
import yaml

from tests.support.chart import CHART
from tests.support.servers import program

RULES = CHART / "files/alerts.yaml"
RESOURCE, SENSOR = 'namespace="n",kind="Sensor",name="s"', 'namespace="n",sensor_name="s"'
TRIGGER, ENTRY = f'{SENSOR},trigger_name="t"', 'namespace="n",eventsource_name="e",event_name="a"'
PENDING, SUCCEEDED = f"pending_firings{{{TRIGGER}}}", f"action_triggered_total{{{TRIGGER}}}"
FAILED, SERVER = f"action_failed_total{{{TRIGGER}}}", 'eventbus_up{namespace="n",eventbus_name="b",server="b-0"}'
ONE, ZERO, RISING, BRIEFLY = "1x40", "0x40", "0+60x40", "0x37 1x2"


def refused(reason):
    return f'source_events_dropped_total{{{ENTRY},reason="{reason}"}}'


def either(series, bad, good):
    return [{series: bad}], [{series: good}]


# By alert: the worlds in which it fires at minute 40, and those in which it does not.
CASES = {
    "OperatorDown": either("operator_leader", ZERO, ONE),
    "ResourceNotReady": either(f'resource_state{{{RESOURCE},state="stalled"}}', ONE, BRIEFLY),
    "BusUnreachable": either(f"bus_connected{{{RESOURCE}}}", ZERO, ONE),
    "EventsLost": either(f'bus_losses_total{{{SENSOR},reason="StreamGap"}}', BRIEFLY, ONE),
    "StateLost": either(f'resource_loss{{{RESOURCE},reason="JournalLost"}}', ONE, ZERO),
    "SensorLagging": either(f"sensor_lag_events{{{SENSOR}}}", "5000x40", "500x40"),
    "FiringsFailed": either(f"failed_firings{{{SENSOR}}}", ONE, BRIEFLY),
    "KeysEvicted": either(f"keys_evicted_total{{{SENSOR}}}", RISING, ONE),
    "FiringsPending": (
        [{PENDING: ONE, SUCCEEDED: "7x40"}, {PENDING: "5000x40", SUCCEEDED: RISING}],
        [{PENDING: "50x40", SUCCEEDED: RISING}, {PENDING: BRIEFLY, SUCCEEDED: ZERO}],
    ),
    "AttemptsFailing": (
        [{FAILED: "0+1x40", SUCCEEDED: ZERO}, {FAILED: "0+10x40", SUCCEEDED: RISING}],
        [{FAILED: "0+1x40", SUCCEEDED: RISING}, {FAILED: ONE, SUCCEEDED: ZERO}, {FAILED: "0x28 9x11", SUCCEEDED: ZERO}],
    ),
    "WebhooksRefused": (
        [{refused("unauthorized"): RISING}, {refused("internal_error"): RISING}],
        [{refused("filtered"): RISING}, {refused("unknown_path"): RISING}, {refused("unauthorized"): BRIEFLY}],
    ),
    "ResourceDegraded": (
        [{f'resource_degraded{{{RESOURCE},reason="RightsMissing"}}': ONE}],
        [{f'resource_degraded{{{RESOURCE},reason="FiringsFailed"}}': ONE}],
    ),
    "RolloutStopped": (
        [{f'resource_rollout{{{RESOURCE},stage="failing"}}': ONE}],
        [{f'resource_rollout{{{RESOURCE},stage="waiting"}}': ONE}],
    ),
    "BusFilling": either(f"bus_used_ratio{{{RESOURCE}}}", "0.85x40", "0.62x40"),
    "BusFull": either(f"bus_full{{{RESOURCE}}}", ONE, ZERO),
    "BusServerDown": either(SERVER, ZERO, "1x37 0x2"),
}


def promtool(*arguments):
    done = subprocess.run([program("promtool"), *map(str, arguments)], capture_output=True, text=True)
    assert done.returncode == 0, done.stdout + done.stderr


def test_every_rule_is_well_formed_and_has_a_case():
    promtool("check", "rules", "--lint=all", "--lint-fatal", RULES)
    names = [rule["alert"] for rule in yaml.safe_load(RULES.read_text())["groups"][0]["rules"]]
    assert sorted(names) == sorted(f"Tocsin{name}" for name in CASES)


@pytest.mark.parametrize("name", CASES)
def test_an_alert_fires_on_its_trouble_alone(name, tmp_path):
    firing = f'count(ALERTS{{alertname="Tocsin{name}",alertstate="firing"}}) or vector(0)'
    tests = [
        {
            "name": str(world),
            "interval": "1m",
            "input_series": [{"series": f"tocsin_{series}", "values": values} for series, values in world.items()],
            "promql_expr_test": [
                {"expr": firing, "eval_time": "40m", "exp_samples": [{"labels": "{}", "value": count}]}
            ],
        }
        for count, worlds in zip((1, 0), CASES[name], strict=True)
        for world in worlds
    ]
    (tmp_path / "test.yaml").write_text(yaml.safe_dump({"rule_files": [str(RULES)], "tests": tests}))
    promtool("test", "rules", tmp_path / "test.yaml")
