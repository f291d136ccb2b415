"""`tocsin test`."""

from xml.etree import ElementTree

import pytest
import yaml

from tests.support.commands import dependency, log_trigger, sensor, tocsin

PAIRS = {
    "dependencies": [dependency("a", key="data.id"), dependency("b", key="data.id")],
    "triggers": [log_trigger(conditions="a && b")],
}
STEPS = """\
tests:
  - name: pairs
    steps:
      - {event: a, data: {id: 7, state: on, v: 0.30000000000000004, list: [1, 2]}}
      - {at: 30s, restart: true}
      - {at: 1m, event: src/b, data: {id: 7}}
    expect:
"""


@pytest.fixture
def run(tmp_path):
    def run(text, *options, **spec):
        (tmp_path / "sensor.yaml").write_text(yaml.safe_dump(sensor(**PAIRS | spec)))
        (tmp_path / "sensor.test.yaml").write_text(text)
        return tocsin("test", tmp_path, *options)

    return run


def expecting(*firings):
    return STEPS + ("".join(f"      - {firing}\n" for firing in firings) or "      []\n")


@pytest.mark.parametrize(
    "firing",
    [
        "{trigger: go}",
        "{trigger: go, at: 1m, key: 7, sensor: demo, payload: null, template: {name: go}}",
        "{trigger: go, at: 2026-01-05T00:01:00Z, events: {a: {state: 'on', v: 0.3, list: [1, 2]}}}",
    ],
)
def test_what_is_given_is_compared(run, firing):
    done = run(expecting(firing))
    assert (done.status, done.out.splitlines()[-1]) == (0, "1 passed, 0 failed"), done.out


@pytest.mark.parametrize(
    ("firings", "said"),
    [
        ([], "sensor.test.yaml:7: unexpected: go at 1m for key 7"),
        (["{trigger: go}", "{trigger: go, at: 2m}"], "sensor.test.yaml:9: missing: go at 2m"),
        (["{trigger: go, times: 3}"], "fired 1 of 3 times"),
        (["{trigger: go, at: 59s}"], "at: expected 59s, got 1m"),
        (["{trigger: go, key: 8}"], 'key: expected "8", got "7"'),
        (["{trigger: go, events: {a: {id: '7'}}}"], 'events.a.id: expected "7", got 7'),
        (["{trigger: go, events: {a: {list: [true, 2]}}}"], "events.a.list[0]: expected true, got 1"),
        (["{trigger: go, events: {a: {list: [1]}}}"], "expected [1], got [1, 2]"),
        (["{trigger: go, events: {a: {stat: on}}}"], "no such field: did you mean state?"),
        (["{trigger: go, payload: {x: 1}}"], 'payload: expected {"x": 1}, got null'),
        (["{trigger: go, error: boom}"], "its parameters worked"),
    ],
)
def test_a_difference_is_named(run, firings, said):
    done = run(expecting(*firings))
    assert done.status == 1
    assert said in done.out


def test_a_restart_keeps_only_what_the_journal_has(run):
    assert run(expecting("{trigger: go}")).status == 0
    assert run(expecting(), state={"persistence": "memory"}).status == 0
    assert (
        run(
            expecting("{trigger: go}").replace("restart: true", "event: a, data: {id: 8}"),
            state={"persistence": "memory"},
        ).status
        == 0
    )


def test_a_loose_expectation_does_not_take_the_firing_of_an_exact_one(run):
    text = expecting("{trigger: go}", "{trigger: go, at: 0}").replace("src/b", "a")
    assert run(text, triggers=[log_trigger(conditions="a")]).status == 0


def test_failing_parameters_fail_the_test_unless_expected(run):
    call = {"url": "http://a/", "payload": [{"src": {"dependencyName": "a", "dataKey": "gone"}, "dest": "x"}]}
    triggers = [{"template": {"name": "go", "http": call}}]
    assert "its parameters failed" in run(expecting("{trigger: go}"), triggers=triggers).out
    assert run(expecting("{trigger: go, error: gone}"), triggers=triggers).status == 0


def test_a_missing_firing_shows_the_events_that_were_dropped(run):
    done = run(expecting("{trigger: go}").replace("data: {id: 7}}", "data: {}}"))
    assert "event step-3  dependency/b  dropped" in done.out


@pytest.mark.parametrize(
    ("old", "new", "said"),
    [
        ("expect:", "expects:", "did you mean expect?"),
        ("event: a,", "event: aa,", "sensor.test.yaml:4: error: tests[0].steps[0].event: no dependency reads aa"),
        ("trigger: go", "trigger: og", "there is no trigger og"),
        ("at: 1m", "at: 10s", "time order"),
        ("at: 1m", "at: 60", "not a duration"),
        ("restart: true", "restart: true, event: a", "either event or restart"),
        ("    expect:", "    until: 5s\n    expect:", "before the last step"),
        ("    expect:", "    expect: []\n    expect:", "is also set on line"),
        ("tests:", "manifests: [gone.yaml]\ntests:", "gone.yaml: error: cannot be read"),
        ("tests:", "tests: [", "not valid YAML"),
    ],
)
def test_a_wrong_test_is_an_error_and_never_passes(run, old, new, said):
    done = run(expecting("{trigger: go}").replace(old, new))
    assert done.status == 1
    assert done.out.startswith("ERROR")
    assert said in done.out


def test_finding_no_test_is_a_failure(run, tmp_path):
    assert "holds no test" in tocsin("test", tmp_path).err
    assert run(expecting("{trigger: go}"), "--only", "other").status == 1
    assert "is a manifest, not a test" in tocsin("test", tmp_path / "sensor.yaml").out


def test_junit_has_each_outcome(run, tmp_path):
    more = '  - {name: "<fails\\e>", expect: [{trigger: go}]}\n  - {name: broken, expect: [{trigger: x}]}\n'
    assert run(expecting("{trigger: go}") + more, "--junit", tmp_path / "out/junit.xml").status == 1
    root = ElementTree.parse(tmp_path / "out/junit.xml").getroot()
    assert [root.get(total) for total in ("tests", "failures", "errors")] == ["3", "1", "1"]
    cases = {case.get("name"): [child.tag for child in case] for case in root.iter("testcase")}
    assert cases == {"pairs": [], "<fails\\x1b>": ["failure"], "broken": ["error"]}
    assert "missing: go" in root.find(".//failure").text
