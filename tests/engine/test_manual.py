"""The snippets in the rules manual and the page on other rule systems are valid."""

import re
from pathlib import Path

import pytest
import yaml

from tests.support.engines import Run, at, expand, logic_of
from tocsin.core.times import format_time
from tocsin.engine.rules.steps.registry import KINDS

ROOT = Path(__file__).parents[2]
MANUAL = (ROOT / "docs/rules.md").read_text()
SYSTEMS = (ROOT / "docs/rule-systems.md").read_text()
BLOCKS = [block for block in re.findall(r"```yaml\n(.*?)```", MANUAL, re.DOTALL) if "apiVersion" not in block]
STEP_BLOCKS = [block for block in BLOCKS if block.startswith("- ")]
SPEC_BLOCKS = [block for block in BLOCKS if block.startswith("dependencies:")]
CELLS = {
    label: f"[{cell}]".replace("\\|", "|") for label, cell in re.findall(r"^\| (.*?) \| `(\{.*\})` \|", SYSTEMS, re.M)
}


def sensor_with(snippet):
    return {
        "dependencies": [{"name": "m", "key": "data.k"}, {"name": "state", "key": "data.k"}],
        "rules": [{"name": "r", "from": ["m"], "steps": yaml.safe_load(snippet)}],
        "fire": {"go": "r"},
    }


@pytest.mark.parametrize("snippet", [*STEP_BLOCKS, *CELLS.values()])
def test_steps_are_valid_and_have_no_unknown_field(snippet):
    spec = sensor_with(snippet)
    assert logic_of(spec).model_dump(mode="json", exclude_unset=True)["rules"] == normalised(spec["rules"])


@pytest.mark.parametrize("block", SPEC_BLOCKS)
def test_whole_rules_are_valid_and_have_no_unknown_field(block):
    assert logic_of(block).model_dump(mode="json", exclude_unset=True) == yaml.safe_load(block)


def normalised(rules):
    return yaml.safe_load(yaml.safe_dump(rules).replace("24h", "1d").replace("1us", "0.000001s"))


def test_the_conditions_snippet():
    [snippet] = [yaml.safe_load(block) for block in BLOCKS if block not in STEP_BLOCKS + SPEC_BLOCKS]
    spec = expand(
        {"dependencies": [{"name": name} for name in ("order", "paid", "cancelled")], "fire": {"go": snippet}}
    )
    assert Run(spec).send(0, "order").finish(1000).fired() == [(900,)]


@pytest.mark.parametrize(
    ("label", "path", "expected"),
    [
        ("`LAG(v)`", "r.lag", [None, 10, 200, 30, 40]),
        ("`LAG(v, 3)`", "r.lag", [None, None, None, 10, 200]),
        ("`LAG(v)` with `LIMIT DURATION`", "r.lag", [None, 10, 200, 30, 40]),
        ("`LAST(v)` with `LIMIT DURATION` and `WHEN`", "r.good", [None, 200, 200, 40, 40]),
        ("Snapshot window", "r.mean", [105, 35, 50]),
        ("MinMax", "r.v", [10, 100, 30, 40, 50]),
        ("An object first appears", "r.v", [10]),
    ],
)
def test_the_less_obvious_spellings_do_what_they_stand_for(label, path, expected):
    run = Run(sensor_with(CELLS[label]))
    for index, value in enumerate([10, 200, 30, 40, 50]):
        run.send(index // 2, "m", {"k": 1, "v": value, "ok": index % 2 == 1})
    assert [value for _, value in run.finish().fired(path)] == expected


# A reading a minute, from minute 1. At minute 0 `state` has an open alert and a silence, which both end at 2.5.
READINGS = [("a", 85), ("b", 90), ("a", 95), ("b", 10), ("a", 90)]
STATE = "r.alert.state"
# fmt: off
ROWS = {
    "`expr` with `for`": (STATE, [(10, "raised")]),
    "`keep_firing_for`": (STATE, [(1, "raised")]),
    "An alert ends when its series goes stale":
        (STATE, [(1, "raised"), (4, "cleared"), (5, "raised"), (10, "cleared")]),
    "`absent_over_time`": (STATE, [(10, "raised")]),
    "`count_over_time`, and the like": (STATE, [(3, "raised"), (8, "cleared")]),
    "`quantile_over_time`": ("r.p90", [(1, 85), (2, 89.5), (3, 94), (4, 93.5), (5, 93)]),
    "`increase` of a counter that can reset": ("r.rise", [(2, 5), (3, 10), (4, 20), (5, 100)]),
    "A ratio of two rates": (STATE, [(1, "raised"), (8, "cleared"), (9, "raised"), (10, "cleared")]),
    "`sum by (site)`, in a rule with `key: data.site`": ("r.total", [(1, 85), (2, 175), (3, 185), (4, 105), (5, 100)]),
    "Grouping, with `group_wait`": ("r.alerts", [(4, ["a", "b"]), (8, ["a"])]),
    "`repeat_interval`": (STATE, [(1, "raised"), (3, "reminder"), (4, "cleared"), (5, "raised"), (7, "reminder"),
                                  (9, "reminder"), (11, "reminder")]),
    "Inhibition, where `state` is the inhibiting alert and `by` its `equal` labels":
        (STATE, [(3, "raised"), (4, "cleared"), (5, "raised")]),
    "A silence, sent as an event of `state`": (STATE, [(3, "raised"), (4, "cleared"), (5, "raised")]),
    "`PATTERN (A B) WITHIN`, with `DEFINE`": ("r.a.v", [(4, 95)]),
    "`A{2}`, with `AFTER MATCH SKIP PAST LAST ROW`": ("key", [(2, "s")]),
    "`AFTER MATCH SKIP TO NEXT ROW`": ("key", [(2, "s"), (3, "s")]),
    "`A B+ C`, with `LAST` and `MEASURES`": ("r.peak", [(4, 95)]),
    "The timed-out matches of Flink's CEP library": ("r.a.v", [(3, 85), (7, 90)]),
    "`event_count`": ("r.v", [(3, 95)]),
    "`value_count`": (STATE, [(2, "raised"), (9, "cleared")]),
    "`temporal`": (STATE, [(1, "raised"), (7.5, "cleared")]),
    "`temporal_ordered`": ("r.b.v", [(1, 85), (3, 95)]),
    "Tumbling, sized by a field": ("r.calls", [(145 / 60, 2), (275 / 60, 2), (6.5, 1)]),
    "A window with an offset": ("r.events", [(1, 1), (11, 4)]),
}
# fmt: on


@pytest.mark.parametrize("label", ROWS)
def test_a_row_does_what_it_stands_for(label):
    spec, (path, expected) = sensor_with(CELLS[label]), ROWS[label]
    spec["rules"][0]["from"] += ["state"] if "temporal" in label else []
    notice = {"k": "s", "endsAt": format_time(at(150))}
    events = [(60 * n, "m", {"k": "s", "site": "s", "id": name, "v": v}) for n, (name, v) in enumerate(READINGS, 1)]
    events += [
        (time, "state", notice | {"alert": {"state": state}}) for time, state in ((0, "raised"), (150, "cleared"))
    ]
    run = Run(spec)
    for event in sorted(events, key=lambda event: event[0]):
        run.send(*event)
    assert [(time / 60, value) for time, value in run.finish(660).fired(path)] == expected


def test_every_row_for_prometheus_alertmanager_flink_and_sigma_is_run():
    labels = re.findall(r"^\| (.*?) \| `\{", SYSTEMS.partition("## Microsoft")[0], re.M)
    assert (len(labels) > 20, set(labels) - set(ROWS)) == (True, set())


def test_the_manual_shows_every_step():
    assert {kind for block in STEP_BLOCKS for step in yaml.safe_load(block) for kind in step} == set(KINDS)
