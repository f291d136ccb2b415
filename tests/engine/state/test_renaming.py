"""renamedFrom keeps all state, and an edit that discards some says how much, beforehand too."""

import json
import random
import re

import pytest

from tests.support.commands import dependency, log_trigger, sensor, tocsin
from tests.support.engines import START, BareSensor, Run, logic_of, one_rule
from tests.support.random_sensors import random_events, random_logic
from tocsin.engine.state.edits import discarded_by
from tocsin.engine.state.renaming import Renames


def pair(first="a", trigger="go", hold="newest", old_first="", old_trigger=""):
    template = {
        "conditions": f"{first} && b",
        "conditionsHold": hold,
        "conditionsWithin": "1h",
        "renamedFrom": old_trigger,
    }
    first = {"name": first, "eventName": "a", "key": "data", "renamedFrom": old_first}
    return {"dependencies": [first, {"name": "b", "key": "data"}], "fire": {trigger: template}}


@pytest.mark.parametrize("hold", ["newest", "first", "all"])
def test_held_events_follow_a_renamed_dependency_and_trigger(hold):
    renamed = pair("x", "run", hold, "a", "go")
    run = Run(pair(hold=hold)).send(0, "a", "k").restart(renamed)
    assert (run.engine.discarded, run.engine.notices) == ([], [])
    run.restart(renamed).restart(pair("x", "run", hold)).send(1, "b", "k")
    assert run.fired("trigger", "names") == [(1, "run", "bx")]
    assert not list(discarded_by(logic_of(pair(hold=hold)).plan, logic_of(renamed).plan))


def renamed_everywhere(spec):
    """Rules and triggers get new names, and so do dependencies unless an expression might name one."""
    expressions = json.dumps(
        [[rule.get("steps"), rule.get("key"), rule.get("join", {}).get("where")] for rule in spec.get("rules", [])]
    )
    spec = json.loads(json.dumps(spec))
    parts = [*spec["dependencies"], *spec.get("rules", [])]
    names = {part["name"] for part in parts if not re.search(rf"\b{part['name']}\b", expressions)}

    def new(conditions):
        return re.sub(r"\w+", lambda word: f"new_{word[0]}" if word[0] in names else word[0], conditions)

    templates = [trigger["template"] for trigger in spec["triggers"]]
    for part in parts + templates:
        if part in templates or part["name"] in names:
            part["name"], part["renamedFrom"] = f"new_{part['name']}", part["name"]
        if "from" in part:
            part["from"] = list(map(new, part["from"]))
        for holder in (part, part.get("join", {})):
            if "conditions" in holder:
                holder["conditions"] = new(holder["conditions"])
    return spec


@pytest.mark.parametrize("seed", range(40))
def test_renaming_halfway_changes_no_firing(seed):
    rng = random.Random(seed)
    spec = random_logic(rng, across_keys=not seed % 2)
    spec["triggers"] = [
        {"template": {k: v for k, v in each["template"].items() if k != "log"}} for each in spec["triggers"]
    ]
    for rule in spec.get("rules", []):
        # It goes by events' IDs, and those that a rule makes come from its name.
        rule["steps"] = [step for step in rule.get("steps", []) if "sample" not in step]
    events, runs = random_events(rng, spec, 80, START), []
    for edited in (spec, renamed_everywhere(spec)):
        run = Run(spec)
        for count, (arrival, event) in enumerate(events):
            if count in (40, 60):
                assert not run.restart(edited).engine.discarded
            run.engine.feed(event, arrival)
        run.finish().commit()
        runs.append(
            [(each.time, each.key, each.trigger.removeprefix("new_"), len(each.events)) for each in run.firings]
        )
    assert runs[0] == runs[1]


@pytest.mark.parametrize(
    ("edited", "said", "foretold"),
    [
        (pair("x"), "3 held events of trigger/go", "the events of a that trigger/go holds are discarded: if it was"),
        (pair(trigger="run"), "the state of trigger/go in 3 keys", "the state of trigger/go is discarded: if it was"),
        (pair(hold="all"), "the state of trigger/go in 3 keys", "the state of trigger/go is discarded, since"),
    ],
)
def test_what_is_discarded_is_counted_once_and_foretold(edited, said, foretold):
    run = Run(pair())
    for key in "klm":
        run.send(0, "a", key)
    assert run.restart(edited).engine.discarded == [said]
    assert run.restart().engine.discarded == []
    assert next(discarded_by(logic_of(pair()).plan, logic_of(edited).plan)).startswith(foretold)


def test_an_edit_of_a_rule_that_holds_nothing_discards_nothing():
    assert Run(one_rule("{throttle: {for: 1m}}")).restart(one_rule("{where: 'true'}")).engine.discarded == []


def test_renames_are_chained_and_forgotten_when_the_name_is_used_again():
    renames = Renames()
    for trigger, old in [("second", "first"), ("third", "second"), ("third", "")]:
        renames.follow(logic_of(pair(trigger=trigger, old_trigger=old)).plan)
    assert renames.triggers == {"first": "third", "second": "third"}
    renames.follow(logic_of(pair(trigger="first")).plan)
    assert renames.trigger("first") == "first"


def test_a_name_in_use_cannot_be_taken_over():
    spec = {"dependencies": [dependency("a"), dependency("b", renamedFrom="a")]}
    assert ["still in use" in fault.message for fault in BareSensor.model_validate(spec).faults()] == [True]


def test_validate_against(tmp_path):
    def saved(file, first, name="ci", **more):
        joined = log_trigger(conditions=f"{first} && b")
        made = sensor(
            name, dependencies=[dependency(first, **more), dependency("b")], triggers=[joined], state={"id": "x"}
        )
        (tmp_path / file).write_text(json.dumps(made))
        return tmp_path / file

    old, careless = saved("old.yaml", "a"), saved("careless.yaml", "x")
    told = tocsin("validate", careless, "--against", old)
    assert told.status == 0
    assert "warning: Sensor ci: the events of a that trigger/go holds are discarded" in told.err
    assert tocsin("validate", careless, "--against", old, "--strict").status == 1
    careful = tocsin("validate", saved("careful.yaml", "x", "other", renamedFrom="a"), "--against", old, "--strict")
    assert "No state is discarded" in careful.out
    assert "has this id too" in tocsin("validate", old, tmp_path / "careful.yaml").err
