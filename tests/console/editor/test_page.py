"""The editor in headless Chromium, under `tocsin console PATH --events FILE`."""

import re

import pytest
from playwright.sync_api import expect

from tests.support.commands import tocsin
from tests.support.console import centre, connector, started, watched_page
from tests.support.editor import choose, exported, field, freezers, post, press, readings, recording, shape, spec, tried

HOME = "/#resource=sensor/cold&edit=1"
ADD_FIELDS = """() => {
  const last = () => [...document.querySelectorAll(".form .chips > [title]:not(h3 ~ h3 ~ * *)")].at(-1);
  for (let n = 0; n < 12 && !last()?.textContent.includes("renamedFrom"); n += 1) last()?.click();
}"""
MARKUP = "<img src=x onerror=document.title=1>"


@pytest.fixture(scope="module")
def folder(tmp_path_factory):
    folder = tmp_path_factory.mktemp("editor")
    (folder / "cold.yaml").write_text(freezers())
    (folder / "events.jsonl").write_text(recording(readings()))
    return folder


@pytest.fixture(scope="module")
def console(browser, folder):
    with started("console", folder, "--events", folder / "events.jsonl", "--no-browser", seconds=900) as process:
        yield process.stdout.readline().split("/")[2]


@pytest.fixture
def page(browser, console):
    """No test may leave a hidden value on the page, or in what the browser keeps."""
    with watched_page(browser, console) as page:
        page.goto(HOME)
        expect(shape(page, "dependency/0")).to_contain_text("1 warning")
        yield page
        assert "hush" not in page.content() + page.evaluate("JSON.stringify(localStorage)")


def steps(page, rule=0):
    return [next(iter(step)) for step in spec(page)["rules"][rule]["steps"]]


def drag(page, node, handle, onto):
    shape(page, node).hover()
    page.locator(f'.shape[data-node="{node}"]').get_by_label(handle).hover()
    page.mouse.down()
    page.mouse.move(*centre(shape(page, onto)), steps=4)
    page.mouse.up()


def test_with_nothing_running_the_first_page_lists_what_can_be_edited(page):
    page.get_by_role("link", name="All", exact=True).click()
    expect(page.locator("#health")).to_have_text("Nothing runs")
    page.get_by_role("link", name="cold").click()
    expect(shape(page, "rule/0/1")).to_contain_text("alert")
    expect(page.get_by_role("button", name="Save")).to_be_disabled()


def test_the_first_page_names_a_file_that_cannot_be_read(page, folder):
    page.get_by_role("link", name="All", exact=True).click()
    (broken := folder / "broken.yaml").write_text("kind: Sensor\nspec: [hush")
    try:
        expect(page.locator("#banner .bad")).to_contain_text("broken.yaml")
    finally:
        broken.unlink()
    expect(page.locator("#banner .bad")).to_have_count(0)


def test_a_step_is_added_with_completion_a_live_value_and_faults_as_one_types(page):
    page.get_by_label("Add between lookup and alert").click()
    choose(page, "where")
    expect(field(page, "where")).to_be_focused()
    expect(shape(page, "rule/0/1")).to_contain_text("Fault")
    expect(page.locator(".sample")).to_contain_text("key f2")
    page.keyboard.type("warm")
    # The lookup before it has added this field.
    expect(page.get_by_role("option").filter(has_text="data.limit.warmest")).to_contain_text("-20")
    page.keyboard.press("Enter")
    expect(page.locator("output.result")).to_have_text("= -20")
    page.keyboard.type(" <")
    expect(page.locator(".verdict")).to_contain_text("1 fault")
    expect(page.locator(".faults .bad")).to_be_visible()
    page.keyboard.type(" -15")
    expect(page.locator("output.result")).to_have_text("= true")
    press(page, "Older event")
    expect(page.locator("output.result")).to_have_text("= false")
    expect(page.locator(".cm-content")).to_contain_text("- where: data.limit.warmest < -15")
    expect(shape(page, "rule/0/1")).not_to_contain_text("Fault")


def test_the_yaml_and_the_forms_follow_each_other_and_share_an_undo_that_survives_a_reload(page):
    shape(page, "rule/0/1").click()
    field(page, "for").fill("1m")
    line = page.locator(".cm-line", has_text="doors open")
    expect(line).to_have_text("        for:  1m   # doors open now and then")
    line.click()
    page.keyboard.press("End")
    page.keyboard.press("Enter")
    page.keyboard.insert_text("clearFor: [")
    expect(page.locator(".remarks")).to_contain_text("is not valid YAML")
    page.keyboard.press("Backspace")
    page.keyboard.type("3m # a/b")
    expect(field(page, "clearFor")).to_have_value("3m")
    page.reload()
    expect(field(page, "clearFor")).to_have_value("3m")
    while page.get_by_label("Undo").is_enabled():
        page.keyboard.press("Control+z")
    expect(field(page, "for")).to_have_value("10s")
    expect(page.locator("#health")).to_have_text("Draft")
    page.keyboard.press("Control+Shift+z")
    expect(field(page, "for")).to_have_value("1m")


def test_the_keyboard_alone_adds_moves_connects_and_removes(page):
    page.get_by_label("Add between alert and page").focus()
    page.keyboard.press("Enter")
    choose(page, "throttle")
    expect(field(page, "throttle")).to_be_focused()
    page.keyboard.type("1m")
    shape(page, "rule/0/2").focus()
    page.keyboard.press("Alt+ArrowUp")
    expect(shape(page, "rule/0/1")).to_be_focused()
    assert steps(page) == ["lookup", "throttle", "alert"]
    shape(page, "rule/0/1").focus()
    page.keyboard.press("Delete")
    assert steps(page) == ["lookup", "alert"]
    shape(page, "dependency/0").focus()
    page.keyboard.press("c")
    choose(page, "page")
    choose(page, "together")
    assert spec(page)["triggers"][0]["template"]["conditions"] == "warm && reading"


def test_the_mouse_reorders_and_reconnects_by_dragging(page):
    drag(page, "rule/0/1", "Drag alert", "rule/0/0")
    assert "    - alert:" in exported(page).partition("# Each has its own limit.\n    - lookup")[0]
    drag(page, "dependency/0", "Connect reading", "trigger/0")
    choose(page, "instead")
    template = spec(page)["triggers"][0]["template"]
    assert (template["conditions"], template["http"]["payload"][0]["src"]["dependencyName"]) == ("reading", "reading")
    page.get_by_label("Add between reading and page").click()
    choose(page, "read warm")
    assert spec(page)["triggers"][0]["template"]["conditions"] == "warm"


def test_a_rule_a_dependency_and_a_trigger_are_wired_in_where_the_plus_is(page):
    page.get_by_label("Add between reading and warm").click()
    choose(page, "rule")
    field(page, "name").fill("")
    # On its way the name is empty, and another rule's.
    field(page, "name").press_sequentially("warm-up")
    page.get_by_label("Add between warm-up and warm").click()
    choose(page, "dependency")
    field(page, "eventName").fill("door")
    page.get_by_label("Add between alert and page").click()
    choose(page, "log")
    made = spec(page)
    assert [(rule["name"], rule["from"]) for rule in made["rules"]] == [
        ("warm-up", ["reading"]),
        ("warm", ["warm-up", "event"]),
    ]
    assert made["dependencies"][1] == {
        "name": "event",
        "eventSourceName": "plant",
        "eventName": "door",
        "key": "data.device",
    }
    assert made["triggers"][1] == {"template": {"name": "log", "conditions": "warm", "log": {}}}
    for node in ("rule/0", "dependency/1"):
        shape(page, node).click()
        press(page, "Remove")
    assert spec(page)["rules"][0]["from"] == ["reading"]


def test_every_step_and_every_action_has_a_form_whose_fields_can_be_added(page, console):
    forms = post(console, "forms")[1]
    for node, kinds, label in (("rule/0/1", forms["steps"], "step"), ("trigger/0", forms["actions"], "type")):
        shape(page, node).click()
        for kind in kinds:
            field(page, label).select_option(kind)
            # A script error fails the test.
            page.evaluate(ADD_FIELDS)
            expect(field(page, label)).to_have_value(kind)
            assert page.locator(".form .field").count() >= 2
    expect(page.locator(".verdict")).to_contain_text("fault")
    expect(page.locator("#health")).to_have_text("Draft, edited")


def test_fields_of_a_map_are_named_and_hidden_values_are_kept_or_replaced(page):
    page.get_by_label("Add between alert and page").click()
    choose(page, "set")
    expect(field(page, "Name in set")).to_be_focused()
    page.keyboard.type("twice")
    page.keyboard.press("Tab")
    page.keyboard.type("data.temp * 2")
    expect(page.locator("output.result")).to_have_text("= -30")
    shape(page, "trigger/0").click()
    expect(page.locator(".kept")).to_have_count(2)
    press(page, "Replace the hidden value")
    page.keyboard.type("typed")
    made = spec(page)
    assert made["rules"][0]["steps"][2] == {"set": {"twice": "data.temp * 2"}}
    assert made["triggers"][0]["template"]["http"]["payload"][1]["src"]["value"] == "typed"
    press(page, "Export")
    expect(page.locator("dialog")).to_contain_text("The console hides 2 values")


def test_a_trial_shows_counts_and_what_an_edit_gains_loses_and_changes(page):
    assert tried(page) == [0, 0, 0, 3]
    expect(connector(page, "dependency/0", "rule/0")).to_have_text("48")
    expect(connector(page, "rule/0/1", "trigger/0")).to_have_text("3")
    shape(page, "rule/0/1").click()
    field(page, "for").fill("30s")
    expect(page.locator(".trial")).to_contain_text("The draft has changed since this trial")
    assert tried(page) == [1, 3, 0, 0]
    expect(page.locator(".firing summary")).to_contain_text(["lost", "lost", "lost", "gained"])
    expect(page.get_by_label("Key", exact=True)).to_have_value("f2")
    expect(page.get_by_label("Value to chart")).to_have_value("reading.temp")
    expect(page.locator(".trial")).to_contain_text("2 firings marked")
    page.keyboard.press("Control+z")
    shape(page, "trigger/0").click()
    field(page, "dataKey").fill("temp")
    assert tried(page) == [0, 0, 3, 0]
    page.locator(".firing summary").first.click()
    expect(page.locator(".opened").first).to_contain_text(
        re.compile(r"Before.*devicef1.*\(hidden\).*After.*device-5.*\(hidden-")
    )


def test_an_exported_test_passes_beside_the_manifests_and_fails_when_the_rule_changes(page, tmp_path):
    tried(page)
    page.locator(".firing", has_text="f2").get_by_role("checkbox").check()
    press(page, "Make a test of 1 firing")
    page.get_by_label("The test's name").fill("f2 is raised")
    expect(page.locator("pre.file")).to_contain_text("name: f2 is raised")
    with page.expect_download() as download:
        press(page, "Download cold.test.yaml")
    download.value.save_as(tmp_path / download.value.suggested_filename)
    (tmp_path / "cold.yaml").write_text(freezers())
    assert tocsin("test", tmp_path).out.endswith("f2 is raised\n1 passed, 0 failed\n")
    (tmp_path / "cold.yaml").write_text(freezers().replace("10s", "11s"))
    assert tocsin("test", tmp_path).status == 1
    page.locator(".ticks input").first.uncheck()
    expect(page.locator("dialog")).to_contain_text("do not bring about 1 chosen firing")


def test_an_uploaded_table_is_tried_and_its_text_stays_text(page, tmp_path):
    (table := tmp_path / "plant.csv").write_text(f"\ufeffdevice;temp\r\n{MARKUP};-1\r\nf1;-2\r\n", newline="")
    press(page, "Try")
    page.get_by_label("Events", exact=True).select_option("file")
    page.get_by_label("File", exact=True).set_input_files(table)
    page.get_by_label("After the last").select_option("60")
    assert tried(page) == [0, 0, 0, 1]
    expect(page.get_by_label("Key", exact=True)).to_contain_text(MARKUP)
    page.get_by_label("It holds").select_option("")
    press(page, "Try again")
    expect(page.locator(".trial .callout.bad")).to_contain_text("lant.csv:1: is not a CloudEvent in JSON")


def test_a_long_trial_shows_progress_and_can_be_cancelled(page, tmp_path):
    (long := tmp_path / "long.csv").write_text("device,temp\n" + "f1,-18\n" * 900_000)
    press(page, "Try")
    page.get_by_label("Events", exact=True).select_option("file")
    page.get_by_label("File", exact=True).set_input_files(long)
    page.keyboard.press("Control+Enter")
    expect(page.locator(".running")).to_contain_text(re.compile(r"\d events"))
    press(page, "Cancel")
    expect(page.locator(".trial")).to_contain_text("The trial was cancelled")
    page.get_by_label("Events", exact=True).select_option("own")
    assert tried(page) == [0, 0, 0, 3]


def test_on_a_phone_everything_is_within_reach(browser, console):
    with watched_page(browser, console, 390, 800, has_touch=True, is_mobile=True) as page:
        page.goto(HOME)
        page.get_by_label("Add between lookup and alert").tap()
        page.get_by_role("button", name="sample").tap()
        expect(field(page, "sample")).to_be_in_viewport()
        page.get_by_label("Close the details").tap()
        page.get_by_role("button", name="Try", exact=True).tap()
        page.locator(".trial .primary").tap()
        expect(page.locator(".tally")).to_be_in_viewport()
        assert page.evaluate("document.documentElement.scrollWidth") == 390


WIRING = """async ([conditions, edit, ...more]) => {
  const wiring = await import("./static/editor/model/wiring.js");
  const dependencies = ["a", "a-b", "c"].map((name) => ({ name }));
  const result = wiring[edit]({ spec: { dependencies, triggers: [{ template: { name: "t", conditions } }] } }, ...more);
  return (result.value ?? result).spec.triggers[0].template.conditions;
}"""


def test_conditions_follow_a_shape_that_is_renamed_removed_or_connected(page):
    for given, wanted in [
        (["a && a-b", "rename", "dependency/0", "z"], "z && a-b"),
        (["a->!c", "rename", "dependency/0", "z"], "z->!c"),
        (["a && a-b && c", "remove", "dependency/1"], "a && c"),
        (["c && a || a-b", "remove", "dependency/0"], "c || a-b"),
        (["c || a && a-b", "remove", "dependency/0"], "c || a-b"),
        (["(a || c) && a-b", "remove", "dependency/0"], "c && a-b"),
        (["c -> !a", "remove", "dependency/0"], "c"),
        (["a || c", "connect", "trigger/0", "a-b", "&&"], "(a || c) && a-b"),
        (["a && c", "connect", "trigger/0", "c", "only"], "c"),
        (["", "addDependency", {}], "a && a-b && c"),
    ]:
        assert page.evaluate(WIRING, given) == wanted, given
