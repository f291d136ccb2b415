"""What the page says of events, shapes and keys is whole and true. One process runs every Sensor."""

import itertools
import json
import socket

import pytest
from playwright.sync_api import expect

from tests.support.console import card, connector, emit, figure, records, search, watched_page
from tests.support.ports import free_port
from tests.support.tocsin import Tocsin, dependencies, manifest, web, webhooks
from tests.support.waiting import wait_until

SCRIPT = "\n".join([*(f"if event.n == {n} then\n  event.kind = 'number {n}'\nend" for n in range(30)), "return event"])
LONG_NAMES = [f"notify-the-regional-warehouse-team-about-{n}-late-orders" for n in range(40)]
HOOK_PORT = free_port()


def log(name, conditions):
    return {"template": {"name": name, "conditions": conditions, "log": {}}}


def sensors():
    many = {"data": [{"path": "n", "type": "number", "comparator": "!=", "value": [str(-n)]} for n in range(1, 131)]}
    yield manifest(
        "Sensor",
        "plain",
        dependencies=dependencies("hook")
        + dependencies("keyed", "x", key="data.k")
        + dependencies("scripted", transform={"script": SCRIPT}, filters=many),
        triggers=[log("say", "hook"), log("pair", "keyed && x")],
    )
    yield manifest(
        "Sensor",
        "rules",
        dependencies=dependencies("temp", key="data.k") + dependencies("timed", key="data.k", time="data.at"),
        rules=[
            {
                "name": "hot",
                "from": ["temp"],
                "steps": [{"where": "data.v > 0"}, {"alert": {"when": "data.v > 5", "for": "1h"}}],
            },
        ],
        triggers=[log("page", "hot"), log("note", "timed")],
        state={"history": 20},
    )
    yield manifest(
        "Sensor",
        "crossed",
        dependencies=dependencies("x", "y"),
        rules=[{"name": "above", "from": ["x"], "steps": [{"where": "data.v > latest.y.v"}]}],
        triggers=[log("both", "x && y"), log("either", "x || y"), log("high", "above")],
    )
    yield manifest("Sensor", "long", dependencies=dependencies("x"), triggers=[log(name, "x") for name in LONG_NAMES])
    wrong = [
        {"name": "typo", "eventSourceName": "src", "eventName": "hoook"},
        {"name": "deaf", "eventSourceName": "deaf", "eventName": "a"},
        {"name": "far", "eventSourceName": "elsewhere", "eventName": "a"},
    ]
    yield manifest("Sensor", "wrong", dependencies=wrong, triggers=[log("say", "typo || deaf || far")])


@pytest.fixture(scope="module")
def running(tmp_path_factory):
    hooks = webhooks(HOOK_PORT, "hook", "keyed", "scripted", "temp", "timed", "x", "y")
    hooks["spec"]["webhook"]["hook"]["filter"] = {"expression": "body.wanted != false"}
    with socket.create_server(("127.0.0.1", 0)) as taken:
        deaf = manifest("EventSource", "deaf", webhook={"a": {"port": str(taken.getsockname()[1]), "endpoint": "/"}})
        running = Tocsin(tmp_path_factory.mktemp("details"), hooks, deaf, *sensors())
        try:
            running.start()
            wait_until(lambda: sum(each["ready"] for each in running.get("/status").json()["resources"]) == 6)
            yield running
        finally:
            running.stop()


@pytest.fixture
def page(browser, running):
    with watched_page(browser, running.console, permissions=["clipboard-read", "clipboard-write"]) as page:
        yield page


def post(body):
    reply = web.post(f"http://127.0.0.1:{HOOK_PORT}/hook", content=body, headers={"Content-Type": "application/json"})
    return reply.headers["Tocsin-Event-Id"]


def test_an_id_that_was_sent_twice_shows_both_and_a_search_is_never_stale(page, running):
    page.goto("/")
    details = search(page, "twice")
    expect(details).to_contain_text("is not in the history")
    for _ in range(2):
        emit(running, "src/hook", {}, "twice")
    wait_until(lambda: any(step["outcome"] == "succeeded" for step in records(running, "why", "twice")))
    search(page, "twice")
    expect(details.locator(".callout")).to_contain_text(["Fired trigger/say", "(duplicate)"])


def test_an_event_that_its_source_filtered_has_its_cause(page, running):
    unwanted = post('{"wanted": false}')
    page.goto("/#resource=sensor/plain")
    expect(search(page, unwanted)).to_contain_text("Dropped at source/src/hook (filtered): filter.expression is false")
    assert [step["reason"] for step in records(running, "why", "eventsource/src", unwanted)] == ["filtered"]
    page.goto("/#resource=eventsource/src&node=source/src/hook")
    expect(page.locator(".drops")).to_contain_text("filter.expression is false")


def test_what_has_left_the_history_is_still_found_in_its_alert_and_among_the_drops(page, running):
    held = emit(running, "src/temp", {"k": "a", "v": 9})
    emit(running, "src/temp", {"k": "b", "v": "the odd one"})
    for _ in range(50):
        emit(running, "src/temp", {"k": "b", "v": -1})
    page.goto("/#resource=sensor/rules&node=rule/hot")
    details = page.locator("#inspector")
    expect(figure(details, "Dropped")).to_have_text("51")
    expect(figure(page.locator("main"), "Drops")).to_have_text("51")
    expect(details.locator(".reason", has_text="unusable")).to_contain_text('"v":"the odd one"')
    expect(details.locator(".reason", has_text="filtered").locator("li")).to_have_count(3)
    expect(search(page, held).locator(".callout")).to_contain_text("Held at rule/hot/1")


def test_a_key_is_read_back_on_the_time_of_its_events(page, running):
    for hour in range(3):
        emit(running, "src/timed", {"k": "old", "v": hour, "at": f"2020-03-01T1{hour}:00:00Z"})
    page.goto("/#resource=sensor/rules&key=old")
    page.get_by_role("button", name="Read back").click()
    expect(page.locator("#inspector")).to_contain_text("3 values")
    chart = page.locator(".u-over")
    chart.hover(position={"x": chart.bounding_box()["width"] / 2, "y": 20})
    expect(page.locator(".u-legend")).to_contain_text("Mar 1")
    expect(page.locator(".u-legend .u-value").last).to_have_text("1")


@pytest.mark.parametrize("padding", [0, 20_000])
def test_an_event_opens_whole_and_exact_with_its_body_first(page, padding):
    body = '{"none":null,"spaced":"a   b","emoji":"%s","constructor":{"n":1.0},"big":9007199254740993,"pad":"%s"}'
    body %= ("🎉" * 150, "x" * padding)
    page.goto(f"/#why={post(body.encode())}")
    summary = page.locator(".data summary").first
    expect(summary).to_contain_text("bytes of data" if padding else '{"none":null')
    summary.click()
    tree = page.locator(".tree")
    expect(tree.locator(".field").first).to_have_text("body")
    assert tree.locator(".value").all_inner_texts()[:6] == [
        "null",
        "a   b",
        "🎉" * 150,
        "1.0",
        str(2**53 + 1),
        "x" * padding,
    ]
    tree.get_by_role("button", name="Copy").click()
    expect(tree.get_by_role("button")).to_have_text("Copied")
    assert json.loads(page.evaluate("navigator.clipboard.readText()"))["body"] == json.loads(body)


def test_a_very_long_key_opens(page, running):
    emit(running, "src/keyed", {"k": "é" * 12_000, "v": 4})
    page.goto("/#resource=sensor/plain")
    page.locator("#key-list a").click()
    expect(page.locator("#inspector")).to_contain_text("Held events")
    expect(page.locator("#inspector h2")).to_have_text("Key" + "é" * 12_000)


def test_settings_are_whole_with_their_line_breaks(page):
    page.goto("/#resource=sensor/plain&node=dependency/scripted")
    tree = page.locator(".tree").first
    assert tree.locator(".lines").inner_text() == SCRIPT
    tree.get_by_text("130 items").click()
    tree.get_by_role("button", name="Show more (30 left)").click()
    expect(tree).to_contain_text("-130")


def test_long_names_with_one_prefix_are_told_apart_and_can_be_filtered(page):
    page.goto("/#resource=sensor/long")
    expect(page.locator("#tree a.trigger")).to_have_count(40)
    for place in ("#tree a.trigger", ".card.trigger"):
        whole = "names => names.filter((name) => name.scrollWidth <= name.clientWidth).map((name) => name.textContent)"
        assert len(set(page.locator(f"{place} .names > :last-child").evaluate_all(whole))) == 40
    page.get_by_label("Filter the shapes").fill("about-17")
    expect(page.locator("#tree a:visible")).to_contain_text([LONG_NAMES[17]])
    expect(page.locator("#tree a:visible")).to_have_count(1)


def test_no_two_counts_touch_and_latest_is_drawn(page):
    page.goto("/#resource=sensor/crossed")
    expect(connector(page, "dependency/y", "rule/above/0")).to_have_text("latest")
    boxes = [label.bounding_box() for label in page.locator(".connector").all()]
    assert len(boxes) == 10
    for a, b in itertools.combinations(boxes, 2):
        assert abs(a["x"] - b["x"]) > 40 or abs(a["y"] - b["y"]) > a["height"]


def test_a_misspelt_name_and_a_source_that_cannot_listen_are_faults(page):
    page.goto("/")
    expect(page.locator("a.title").first).to_have_text("deaf")
    expect(page.locator("tr", has_text="did you mean hook?")).to_contain_text("wrong")
    page.get_by_role("link", name="wrong").click()
    expect(card(page, "src/hoook")).to_contain_text("did you mean hook?")
    expect(card(page, "deaf/a")).to_contain_text("It cannot listen")
    expect(page.locator(".card.faulty")).to_have_count(2)
    page.goto("/#resource=eventsource/deaf")
    expect(page.locator("#health")).to_have_text("Not ready")
    expect(page.locator(".card.faulty")).to_contain_text("It cannot listen")


def test_an_address_always_names_its_sensor_and_never_leads_to_another(page):
    page.goto("/")
    page.get_by_role("link", name="crossed").click()
    card(page, "both").click()
    assert "resource=sensor%2Fcrossed" in page.url
    page.goto("/#resource=sensor/removed&node=trigger/both")
    expect(page.locator("#view")).to_contain_text("sensor/removed is not here")
    expect(page.locator("#health")).to_have_text("Not found")
    expect(page.locator(".card, #totals dd")).to_have_count(0)
