"""Trials and the tests that are made of them, in this process."""

import json
import subprocess
import sys

import pytest
import yaml

from tests.support.commands import tocsin
from tests.support.editor import freezers, readings, recording
from tests.support.servers import ROOT
from tocsin.bus import wire
from tocsin.console.editor.file_home import FileHome
from tocsin.console.editor.home import Which
from tocsin.console.editor.messages import OUT_OF_MEMORY, OUT_OF_TIME, FileSupply
from tocsin.console.editor.work import results, suites
from tocsin.console.editor.work import trial as trials
from tocsin.console.editor.work.drafts import Drafts
from tocsin.offline.player import Player
from tocsin.resources.loading.manifests import load

EXAMPLES = [
    "anomaly",
    "batch",
    "build-and-scan",
    "debounce",
    "fleet",
    "silent-device",
    "temperature-alerts",
    "unpaid-order",
]


async def run(folder, events, change=str, **given):
    manifests = load([str(folder)], cross_check=False)
    identity = manifests.sensors[0].identity()
    home = FileHome(lambda: manifests, is_running=False, allow_save=False)
    drafts = Drafts(await home.brief(Which(identity.namespace, identity.name)))
    trial = trials.Trial(drafts, change(drafts.open()["text"]))
    list(trial.run(FileSupply(str(events), events.name), given))
    return trial


@pytest.fixture
def cold(tmp_path):
    (tmp_path / "cold.yaml").write_text(freezers())
    (events := tmp_path / "events.jsonl").write_text(recording(readings()))
    return tmp_path, events


async def test_the_differences_are_those_of_replay_against(cold, tmp_path_factory):
    trial = await run(*cold, lambda text: text.replace("10s", "15s"))
    (edited := tmp_path_factory.mktemp("edited") / "cold.yaml").write_text(freezers().replace("10s", "15s"))
    told = tocsin("replay", edited, "--against", cold[0], "--events", cold[1], "-o", "jsonl").records
    shown = results.firings(trial, ["gained", "lost", "changed"], 0, 100)["firings"]
    assert len(told) > 1
    assert [(each["change"], each["time"], each["key"]) for each in shown] == [
        (each["change"], each["time"], each["key"]) for each in told
    ]


@pytest.mark.parametrize(
    "change",
    [
        lambda text: text.replace("dest: device", "dest: other"),
        lambda text: (
            text
            + "    parameters: [{src: {dependencyName: warm, dataKey: device}, dest: http.url, operation: prepend}]\n"
        ),
    ],
)
async def test_no_result_shows_a_hidden_value(cold, change):
    trial = await run(*cold, change)
    rows = [results.firing(trial, number) for number in range(len(trial.rows))]
    assert rows[0]["before"]["payload"] == {"device": "f1", "routing_key": "(hidden)"}
    assert "hush" not in repr([rows, results.summary(trial), suites.suite(trial, {"key": "f1"})])


@pytest.mark.parametrize("name", ["dataTemplate", "contextTemplate"])
@pytest.mark.parametrize(
    "template",
    ["https://wiki.example/hush-4?d={{ .Input.id }}", '{{ "https://me:hush-4@wiki.example/hush-5" | upper }}'],
)
async def test_a_payload_does_not_show_what_is_hidden_in_a_template(cold, name, template):
    item = f"        - {{src: {{dependencyName: warm, {name}: '{template}'}}, dest: link}}\n"
    (cold[0] / "cold.yaml").write_text(freezers() + item)
    trial = await run(*cold, lambda text: text.replace("dest: device", "dest: other"))
    shown = results.firing(trial, 0)
    assert (shown["before"]["payload"]["link"], shown["after"]["payload"]["link"]) == ("(hidden)", "(hidden)")
    assert shown["after"]["payload"]["other"] == "f1"
    assert "hush" not in repr([shown, suites.suite(trial, {"key": "f1"})]).lower()


@pytest.mark.parametrize(
    ("bound", "value", "words"),
    [("MOST_EVENTS", 10, "10 events"), ("MOST_SECONDS", 0, "0 s"), ("MOST_MEMORY", 0, "memory")],
)
async def test_a_trial_ends_at_its_bounds_and_says_so(cold, monkeypatch, bound, value, words):
    monkeypatch.setattr(trials, bound, value)
    monkeypatch.setattr(trials, "_PROGRESS_SECONDS", 0)
    summary = results.summary(await run(*cold))
    assert 0 < summary["events"] < 48
    assert words in summary["remarks"][0]


@pytest.mark.parametrize("example", EXAMPLES)
async def test_the_tests_made_of_an_example_pass(example, tmp_path, monkeypatch):
    """Its events are those of the example's own tests."""
    cases, feed = {}, Player.feed

    def recorded(player, event, arrival):
        cases.setdefault(player, []).append(json.dumps(wire.to_cloud_event(event)) + "\n")
        return feed(player, event, arrival)

    with monkeypatch.context() as patch:
        patch.setattr(Player, "feed", recorded)
        tocsin("test", ROOT / "examples" / example)
    (tmp_path / "manifests.yaml").write_text((ROOT / f"examples/{example}/{example}.yaml").read_text())
    made = 0
    for lines in cases.values():
        (events := tmp_path / "events.jsonl").write_text("".join(lines))
        trial = await run(tmp_path, events, runOn=7200)
        for choice in [
            *({"rows": [number]} for number in range(min(3, len(trial.rows)))),
            *({"key": key} for key in list(trial.points)[:1]),
        ]:
            suite = suites.suite(trial, choice)
            assert "key" in choice or (suite["expected"] and not suite["remarks"])
            (tmp_path / f"{(made := made + 1)}.test.yaml").write_text(suite["text"])
    done = tocsin("test", tmp_path)
    assert made > 1
    assert done.out.endswith(f"{made} passed, 0 failed\n"), done.out


async def test_a_test_of_a_lost_firing_holds_for_the_draft_and_not_for_what_ran(cold):
    trial = await run(*cold, lambda text: text.replace("10s", "1h"))
    suite = suites.suite(trial, {"rows": [0]})["text"]
    assert yaml.safe_load(suite)["tests"][0]["expect"] == []
    (cold[0] / "lost.test.yaml").write_text(suite)
    assert tocsin("test", cold[0]).status == 1
    (cold[0] / "cold.yaml").write_text(freezers().replace("10s", "1h"))
    assert tocsin("test", cold[0]).status == 0


def test_a_test_file_runs_only_the_sensors_that_it_names(cold):
    folder = cold[0]
    (folder / "other.yaml").write_text(freezers().partition("---\n")[2].replace("name: cold", "name: other"))
    step = "{event: reading, data: {device: f1, temp: 0}}"
    case = "tests: [{name: one, steps: [" + step + "], until: 1m, expect: [{trigger: page}]}]"
    for head, status, words in (
        ("", 1, "unexpected"),
        ("sensors: [cold]", 0, "1 passed"),
        ("sensors: [colt]", 1, "did you mean cold"),
    ):
        (folder / "one.test.yaml").write_text(f"{head}\n{case}")
        done = tocsin("test", folder)
        assert (done.status, words in done.out) == (status, True), done.out


@pytest.mark.parametrize(("bounds", "status"), [("0.1, 2**40", OUT_OF_TIME), ("60, 1", OUT_OF_MEMORY)])
def test_a_worker_that_overruns_ends_itself(bounds, status):
    endless = f"from tocsin.console.editor.work.watchdog import watched\nwith watched({bounds}):\n  while True: pass"
    assert subprocess.run([sys.executable, "-c", endless], timeout=60).returncode == status
