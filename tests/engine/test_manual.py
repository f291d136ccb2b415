"""The snippets in the rules manual and the page on other rule systems are valid."""

import re
from pathlib import Path

import pytest
import yaml

from tests.support.engines import Run, expand, logic_of
from tocsin.engine.rules.steps.registry import KINDS

ROOT = Path(__file__).parents[2]
MANUAL = (ROOT / "docs/rules.md").read_text()
SYSTEMS = (ROOT / "docs/rule-systems.md").read_text()
BLOCKS = [block for block in re.findall(r"```yaml\n(.*?)```", MANUAL, re.DOTALL) if "apiVersion" not in block]
STEP_BLOCKS = [block for block in BLOCKS if block.startswith("- ")]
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


def normalised(rules):
    return yaml.safe_load(yaml.safe_dump(rules).replace("24h", "1d").replace("1us", "0.000001s"))


def test_the_conditions_snippet():
    [snippet] = [yaml.safe_load(block) for block in BLOCKS if block not in STEP_BLOCKS]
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


def test_the_manual_shows_every_step():
    assert {kind for block in STEP_BLOCKS for step in yaml.safe_load(block) for kind in step} == set(KINDS)
