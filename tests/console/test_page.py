"""The page in headless Chromium, against a running example with 10,000 keys."""

import re

import pytest
from playwright.sync_api import expect

from tests.support.console import (
    ask,
    card,
    centre,
    connector,
    emit,
    fill_freezers,
    freezer_manifests,
    search,
    watched_page,
)
from tests.support.servers import NatsServer
from tests.support.tocsin import Sink, Tocsin, dependencies, manifest
from tests.support.waiting import wait_until

MARKUP = '<img src=x onerror="document.title=1"><b>bold</b>'
HOME = "/#resource=sensor/temperature-alerts"


@pytest.fixture(scope="module")
def sink():
    with Sink() as sink:
        sink.answer = lambda call: 503
        yield sink


@pytest.fixture(scope="module")
def running(browser, sink, tmp_path_factory):
    folder = tmp_path_factory.mktemp("page")
    quiet = manifest(
        "Sensor", "quiet", dependencies=dependencies("a"), triggers=[{"template": {"name": "say", "log": {}}}]
    )
    with NatsServer(folder) as bus, Tocsin(folder, *freezer_manifests(sink.url), quiet, bus=bus.url) as running:
        fill_freezers(running, bus)
        yield running


@pytest.fixture
def page(browser, running):
    with watched_page(browser, running.console) as page:
        yield page


def test_the_graph_has_live_counts_and_shows_drops(page):
    page.goto(HOME)
    expect(page.locator("#health")).to_have_text("Running")
    expect(page.locator("#totals")).to_contain_text("Keys10,00")
    expect(page.locator(".card")).to_have_count(14)
    expect(card(page, "door")).to_contain_text("40 dropped")
    expect(connector(page, "trigger/open-ticket", "dead-letter/open-ticket")).to_have_text("1")
    expect(connector(page, "rule/warm/1", "rule/left-open")).to_be_visible()
    flowing = connector(page, "source/freezers/telemetry", "dependency/telemetry")
    expect(flowing).not_to_have_text(flowing.inner_text())


def test_a_click_on_a_shape_shows_its_settings_state_chart_and_events(page):
    page.goto(HOME)
    expect(card(page, "alert")).to_be_in_viewport()
    card(page, "alert").click()
    details = page.locator("#inspector")
    expect(details).to_contain_text("data.temp > data.limit.warmest")
    expect(details).to_contain_text("State of some keys")
    expect(details.locator(".chart canvas")).to_be_visible()
    newest = details.locator(".events time").first
    expect(newest).not_to_have_attribute("datetime", newest.get_attribute("datetime"))


def test_a_minimap_comes_when_the_graph_overflows_and_moves_the_view(page):
    page.goto(HOME)
    expect(card(page, "park")).to_be_in_viewport()
    expect(page.locator(".minimap")).to_be_hidden()
    for _ in range(4):
        page.get_by_label("Zoom in").click()
    expect(card(page, "park")).not_to_be_in_viewport()
    page.locator(".minimap").click(position={"x": 55, "y": 100})
    expect(card(page, "park")).to_be_in_viewport()
    page.get_by_role("button", name="Fit").click()
    expect(page.locator(".minimap")).to_be_hidden()


def test_a_drag_that_starts_on_a_shape_pans_and_the_arrows_work_with_no_click(page):
    page.goto(HOME)
    x, y = centre(card(page, "alert"))
    page.keyboard.press("ArrowLeft")
    assert centre(card(page, "alert")) == pytest.approx((x + 60, y), abs=1)
    page.mouse.move(x + 60, y)
    page.mouse.down()
    page.mouse.move(x + 20, y + 30, steps=5)
    page.mouse.up()
    assert centre(card(page, "alert")) == pytest.approx((x + 20, y + 30), abs=1)
    assert "node=" not in page.url
    card(page, "alert").click()
    page.keyboard.press("ArrowUp")
    assert centre(card(page, "alert")) == pytest.approx((x + 20, y + 90), abs=1)


def test_on_a_phone_the_details_come_up_over_the_graph(browser, running):
    with watched_page(browser, running.console, 390, 844, has_touch=True, is_mobile=True) as page:
        page.goto(HOME)
        card(page, "telemetry").tap()
        expect(page.locator("#inspector h2")).to_have_text("Dependencytelemetry")
        expect(page.locator("#inspector h2")).to_be_in_viewport(ratio=1)
        page.get_by_label("Close the details").tap()
        expect(page.locator("#inspector h2")).to_contain_text("temperature-alerts")
        assert page.evaluate("document.documentElement.scrollWidth") == 390


def test_one_key_in_ten_thousand_is_found_and_read_back_from_the_bus(page):
    page.goto(HOME)
    expect(page.locator("#key-list li")).to_have_count(50)
    page.get_by_label("Keys that start with").fill("freezer-1234")
    expect(page.locator("#key-list li")).to_have_text(["freezer-1234"])
    page.locator("#key-list a").click()
    details = page.locator("#inspector")
    expect(details).to_contain_text("No number has been seen")
    page.evaluate("() => { drawn = new Set(); CanvasRenderingContext2D.prototype.fillText = (t) => drawn.add(t) }")
    page.evaluate("() => { Path2D.prototype.arc = () => drawn.add('a dot') }")
    details.get_by_role("button", name="Read back").click()
    expect(details).to_contain_text("1 value.")
    expect(details.locator(".u-legend")).to_contain_text("-20")
    # The time axis is on a canvas. Were it to span years, each of its labels would be midnight.
    wait_until(lambda: sum(str(text).count(":") == 2 for text in page.evaluate("[...drawn]")) > 1, "several times")
    wait_until(lambda: page.evaluate("drawn.has('a dot')"), "a dot, since one value makes no line")


def test_a_key_has_a_chart_with_its_firings_and_its_timers(page, running):
    emit(running, "freezers/telemetry", {"device": "freezer-77", "temp": 5})
    emit(running, "doors/moved", {"device": "freezer-78", "door": "open"})
    page.goto(f"{HOME}&key=freezer-77")
    details = page.locator("#inspector")
    expect(details.get_by_label("Watched value", exact=True)).to_have_value("telemetry.temp")
    expect(details).to_contain_text("warm: escalated")
    expect(details).to_contain_text("3 firings.")
    page.goto(f"{HOME}&key=freezer-78")
    expect(details.locator("li", has_text="Due at")).to_contain_text("rule/left-open")


def test_the_keyboard_reaches_the_search_the_tree_and_the_shapes(page):
    page.goto(HOME)
    expect(page.locator("#health")).to_have_text("Running")
    page.keyboard.press("/")
    page.keyboard.type(" shut-7 \n")
    expect(page.locator("#inspector .callout")).to_contain_text("door is 'shut', wanted open")

    for key in ("Tab", "Tab", "ArrowDown", "ArrowDown", "Enter"):
        page.keyboard.press(key)
    expect(page.locator("#inspector h2")).to_have_text("Sourcedoors/moved")
    page.keyboard.press("Escape")
    expect(page.locator("#inspector h2")).to_contain_text("temperature-alerts")

    page.locator(".canvas").focus()
    x, y = centre(card(page, "door"))
    page.keyboard.press("ArrowDown")
    assert centre(card(page, "door")) == pytest.approx((x, y - 60), abs=1)
    page.keyboard.press("Tab")
    page.keyboard.press("Enter")
    expect(page.locator("#inspector")).to_contain_text(re.compile("generator.*timer.*rate"))
    expect(card(page, "freezers/telemetry")).to_be_in_viewport(ratio=1)


def test_a_failed_firing_shows_its_attempts_and_can_be_retried(page, sink):
    page.goto(f"{HOME}&tab=firings")
    row = page.get_by_role("row").filter(has_text="open-ticket")
    expect(row).to_contain_text(re.compile("failed.*attempts.*503"))
    page.locator("#tabs").get_by_text("Failed").click()
    expect(row.get_by_role("button", name="Retry")).to_be_enabled()
    sink.answer = lambda call: 200
    row.get_by_role("button", name="Retry").click()
    expect(page.locator("#view")).to_contain_text("Queued 1 firing")
    expect(page.locator("#view")).to_contain_text("No firing has failed for good.")
    assert sink.wait_for(4)[3].id == sink.calls[0].id


def test_a_dead_letter_is_no_success_and_a_second_failure_replaces_the_first(browser, tmp_path):
    with Sink() as sink, browser.new_page() as page:
        sink.answer = lambda call: 500
        kept, parked = ({"template": {"name": name, "http": {"url": sink.url}}} for name in ("kept", "parked"))
        parked |= {"atLeastOnce": True, "dlqTrigger": {"template": {"name": "park", "log": {}}, "atLeastOnce": True}}
        sensor = manifest("Sensor", "failing", dependencies=dependencies("a"), triggers=[kept, parked])
        with Tocsin(tmp_path, sensor) as running:
            emit(running, "src/a", {}, "doomed")
            wait_until(lambda: running.status()["failed"] and not running.status()["pending"], "both to end")
            page.goto(f"http://{running.console}/#resource=sensor/failing&tab=failed&why=doomed")
            expect(page.locator(".callout.warn")).to_have_text(
                "Fired trigger/parked, which failed for good; its dead letter succeeded on attempt 1"
            )
            expect(page.locator("#view")).to_contain_text("HTTP 500")
            sink.answer = lambda call: 502
            ask(running, "failed", "retry", "--all")
            expect(page.locator("#view")).to_contain_text("HTTP 502")


def test_one_fault_does_not_turn_every_drop_red(page, running):
    emit(running, "freezers/telemetry", {"device": "freezer-5", "temp": "warm"})
    page.goto(HOME)
    expect(card(page, "alert").locator(".pill.bad")).to_have_text("1 in error")
    expect(card(page, "alert").locator(".pill.warn")).to_contain_text("dropped")


def test_escape_clears_the_search_and_then_closes_its_answer(page):
    page.goto(HOME)
    page.get_by_label("Event or firing ID").fill("shut-7")
    page.keyboard.press("Enter")
    expect(page.locator("#inspector h2")).to_contain_text("shut-7")
    page.keyboard.press("Escape")
    page.keyboard.press("Escape")
    expect(page.locator("#inspector h2")).to_contain_text("temperature-alerts")


def test_an_events_text_stays_text(page, running):
    emit(running, "doors/moved", {"device": MARKUP, "door": "open", MARKUP: MARKUP, "n": 2**63 - 1}, MARKUP)
    page.goto(HOME)
    details = search(page, MARKUP)
    expect(details.locator("h2")).to_contain_text(MARKUP)
    details.locator(".data summary").first.click()
    expect(details).to_contain_text(str(2**63 - 1))
    details.get_by_role("link", name=MARKUP).first.click()
    expect(details.locator(".value", has_text=MARKUP).first).to_be_visible()
    expect(page.locator("#key-list")).to_contain_text(MARKUP)
    expect(page.locator("b, img:not(h1 img)")).to_have_count(0)


def test_an_eventsource_shows_its_events_and_state(page):
    page.goto("/")
    page.get_by_role("link", name="freezers").click()
    page.locator("#tree").get_by_text("freezers/telemetry").click()
    expect(page.locator("#inspector .notes li").first).to_contain_text('"device":"freezer-')
    expect(page.locator("#inspector")).to_contain_text("listening")


def test_empty_states(page):
    page.goto("/#resource=sensor/quiet&tab=firings&node=dependency/a")
    expect(page.locator("#view")).to_contain_text("The log has no firing yet.")
    expect(page.locator("#inspector")).to_contain_text("Nothing lately.")
    page.locator("#tabs").get_by_text("Graph").click()
    expect(page.locator("#tree")).to_be_visible()
    expect(page.locator("#keys")).to_be_hidden()
    page.goto("/#why=never-sent")
    expect(page.locator("#inspector")).to_contain_text("is not in the history")


def test_the_theme_follows_the_system_until_one_is_chosen(page):
    light, dark = "rgb(245, 246, 249)", "rgb(15, 19, 26)"
    page.goto(HOME)
    expect(page.locator("body")).to_have_css("background-color", light)
    page.emulate_media(color_scheme="dark")
    expect(page.locator("body")).to_have_css("background-color", dark)
    page.get_by_role("button", name="Light").click()
    page.reload()
    expect(page.get_by_role("button", name="Dark")).to_be_visible()
    expect(page.locator("body")).to_have_css("background-color", light)


def test_it_says_when_it_is_disconnected_and_comes_back_by_itself(page, running):
    page.goto(f"{HOME}&key=freezer-2")
    expect(page.locator("#health")).to_have_text("Running")
    running.stop()
    expect(page.locator("#banner")).to_contain_text("Tocsin does not answer")
    running.start()
    expect(page.locator("#health")).to_have_text("Running")
    expect(page.locator("#totals")).to_contain_text("Keys10,00")
    expect(page.locator("#inspector")).to_contain_text("telemetry.temp")
