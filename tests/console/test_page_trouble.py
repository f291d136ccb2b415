"""The page when things go wrong: failed and pending firings, restarts, a standby that takes over, and no bus."""

import re

import pytest
from playwright.sync_api import expect

from tests.support.console import ask, card, emit, figure, publish, records, search, watched_page
from tests.support.servers import NatsServer
from tests.support.tocsin import Sink, Tocsin, dependencies, manifest
from tests.support.waiting import wait_until

HOME = "/#resource=sensor/shop"
HIDE = """(isHidden) => {
    Object.defineProperty(document, "hidden", { value: isHidden, configurable: true });
    document.dispatchEvent(new Event("visibilitychange"));
}"""


def manifests(sink, *more_triggers):
    def post(name, conditions, **fields):
        http = {"url": f"{sink.url}/{name}", "payloadFrom": conditions}
        return {"template": {"name": name, "conditions": conditions, "http": http}, **fields}

    patient = {"atLeastOnce": True, "retryStrategy": {"steps": 5, "duration": "1h"}}
    shop = manifest(
        "Sensor",
        "shop",
        dependencies=dependencies("order", "slow", "temp", key="data.k"),
        rules=[{"name": "hot", "from": ["temp"], "steps": [{"alert": {"when": "data.v > 5"}}]}],
        triggers=[post("bill", "order"), post("wait", "slow", **patient), post("page", "hot"), *more_triggers],
    )
    say = {"template": {"name": "say", "log": {}}}
    return shop, manifest("Sensor", "other", dependencies=dependencies("a"), triggers=[say])


@pytest.fixture(scope="module")
def sink():
    with Sink() as sink:
        sink.answer = lambda call: call.body.get("status", 200)
        yield sink


@pytest.fixture(scope="module")
def bus(tmp_path_factory):
    with NatsServer(tmp_path_factory.mktemp("nats")) as bus:
        yield bus


@pytest.fixture(scope="module")
def running(tmp_path_factory, bus, sink):
    with Tocsin(tmp_path_factory.mktemp("shop"), *manifests(sink), bus=bus.url) as running:
        yield running


@pytest.fixture
def page(browser, running):
    with watched_page(browser, running.console, 1024, 768) as page:
        page.on("dialog", lambda dialog: dialog.accept())
        yield page


def fail(running, bus, name, statuses):
    """Leaves one failed firing for each status, and no other."""
    ask(running, "failed", "drop", "--all")
    publish(bus, "src/order", {f"{name}-{n}": {"k": f"k{n}", "status": status} for n, status in enumerate(statuses)})
    wait_until(lambda: len(records(running, "failed", "list")) == len(statuses))


def test_three_hundred_failures_are_grouped_paged_filtered_and_retried_by_selection(page, running, bus, sink):
    fail(running, bus, "many", [500, 500, 404] * 100)
    page.goto(f"{HOME}&tab=failed")
    view, rows = page.locator("#view"), page.locator("tbody tr")
    expect(page.locator(".groups button")).to_have_text([re.compile("200bill.*500"), re.compile("100bill.*404")])
    expect(view).to_contain_text("1\u201350 of 300")
    assert rows.first.bounding_box()["height"] < 80
    page.locator(".groups button").last.click()
    expect(view).to_contain_text("1\u201350 of 100")
    first_page = set(rows.locator("code").all_inner_texts())
    page.get_by_role("button", name="Next").click()
    expect(view).to_contain_text("51\u2013100 of 100")
    assert len(first_page | set(rows.locator("code").all_inner_texts())) == 100
    expect(rows.filter(has_text="HTTP 404")).to_have_count(50)

    calls = len(sink.calls)
    for row in rows.all()[:3]:
        row.get_by_label("Select").check()
    page.get_by_role("button", name="Retry 3 selected").click()
    expect(rows.filter(has_text="Failed again")).to_have_count(3)
    assert len(sink.calls) == calls + 3

    page.get_by_role("button", name="Drop all 100").click()
    expect(view).to_contain_text("1\u201350 of 200")
    page.get_by_label("Only this key").fill("k297")
    expect(rows).to_have_count(1)
    rows.get_by_role("button", name="Drop").click()
    expect(view).to_contain_text("No firing matches that.")
    expect(search(page, "many-297").locator(".callout")).to_contain_text("dropped")


def test_two_people_who_retry_at_once_run_it_once_and_the_second_is_told(
    page, browser, running, bus, sink, monkeypatch
):
    fail(running, bus, "once", [500])
    monkeypatch.setattr(sink, "answer", lambda call: 200)
    with watched_page(browser, running.console) as other:
        asked, calls = [], len(sink.calls)
        for each in (page, other):
            each.route("**/api/retry?*", lambda route: asked.append(route))
            each.goto(f"{HOME}&tab=failed")
            each.get_by_role("button", name="Retry", exact=True).click()
            expect(each.locator("#view")).to_contain_text("Working")
        wait_until(lambda: page.title() and len(asked) == 2)
        for route in asked:
            route.continue_()
        for each in (page, other):
            expect(each.locator("#view")).to_contain_text("No firing has failed for good.")
        said = sorted(each.locator("#view .callout").inner_text() for each in (page, other))
    assert [text.split()[0] for text in said] == ["Left", "Queued"]
    assert "Someone else" in said[0]
    wait_until(lambda: not records(running, "state", "sensor/shop")[0]["state"]["pending"])
    assert len(sink.calls) == calls + 1


def test_one_who_may_only_look_finds_the_buttons_unavailable(page, running, bus):
    def as_viewer(route):
        route.fulfill(
            response=(reply := route.fetch()), body=reply.text().replace('{"resource"', '{"mayAct":false,"resource"')
        )

    fail(running, bus, "seen", [500])
    page.route("**/api/overview?*", as_viewer)
    page.goto(f"{HOME}&tab=failed")
    expect(page.locator("#view")).to_contain_text("You may look, but not retry or drop.")
    expect(page.locator("#view button:disabled")).to_have_text(["Retry all 1", "Drop all 1", "Retry", "Drop"])
    page.unroute_all(behavior="ignoreErrors")


def test_a_pending_firing_shows_why_it_waits_and_can_be_tried_now_or_dropped(page, running, sink):
    emit(running, "src/slow", {"k": "p", "status": 503})
    page.goto(f"{HOME}&tab=pending")
    row = page.locator("tbody tr")
    expect(row).to_contain_text(re.compile("retrying.*1 attempt.*next at.*503"))
    row.get_by_role("button", name="Try now").click()
    sink.wait_for(2, "/wait")
    page.mouse.move(0, 0)
    expect(row).to_contain_text("2 attempts")
    row.get_by_role("button", name="Drop").click()
    expect(page.locator("#view")).to_contain_text("No firing is pending.")
    page.locator("#tabs").get_by_text("Firings").click()
    page.get_by_label("Any trigger").select_option("wait")
    expect(row).to_contain_text(["dropped"])


def test_after_an_edit_and_a_restart_behind_a_hidden_tab_all_is_true(page, running, bus, sink):
    fail(running, bus, "kept", [500] * 8)
    for value in (9, 1):
        emit(running, "src/temp", {"k": "oven", "v": value})
    sink.wait_for(2, "/page")
    page.goto(f"{HOME}&node=trigger/bill")
    expect(page.locator("#health")).to_have_text("Running")
    page.evaluate(HIDE, True)
    running.stop()
    running.edit(*manifests(sink, {"template": {"name": "added", "conditions": "hot", "log": {}}}))
    running.start().wait_ready()
    page.evaluate(HIDE, False)
    expect(card(page, "added")).to_be_attached()
    expect(figure(page, "Failed")).to_have_text(["8", "8"])
    expect(card(page, "bill")).to_contain_text("8 failed")
    page.goto(f"{HOME}&key=oven")
    expect(page.locator(".marked .pill")).to_have_text(["cleared", "raised"])
    page.evaluate("() => { drawn = new Set(); CanvasRenderingContext2D.prototype.fillText = (t) => drawn.add(t) }")
    page.get_by_role("button", name="Read back").click()
    expect(page.locator("#inspector")).to_contain_text("2 values")
    wait_until(lambda: page.evaluate("drawn.has('raised')"), "a mark's label")


def test_with_the_bus_away_it_says_so_and_then_recovers(page, running, bus):
    fail(running, bus, "away", [500])
    page.goto(f"{HOME}&tab=failed")
    retry = page.get_by_role("button", name="Retry", exact=True)
    expect(retry).to_be_visible()
    bus.stop()
    try:
        expect(page.locator("#health")).to_have_text("Not ready")
        page.reload()
        expect(page.locator("#view")).to_contain_text("The bus is away")
    finally:
        bus.start()
    expect(page.locator("#health")).to_have_text("Running")
    expect(retry).to_be_visible()


def test_a_standby_claims_no_counts_until_it_takes_over_and_the_old_leader_is_not_connected(
    page, browser, running, bus, sink, tmp_path
):
    emit(running, "src/temp", {"k": "kiln", "v": 9})
    with Tocsin(tmp_path, running.file, bus=bus.url) as standby, watched_page(browser, standby.console) as other:
        other.goto(f"{HOME}&key=kiln")
        expect(other.locator("#health")).to_have_text("Standby")
        expect(figure(other, "Failed")).to_have_text("\u2013")
        page.goto("/")
        expect(page.locator("#health")).to_have_text("Connected")
        running.stop()
        expect(other.locator("#health")).to_have_text("Running")
        expect(other.locator("#inspector")).to_contain_text("hot: raised")
        expect(page.locator("#health")).to_have_text("Not connected")
        page.get_by_role("link", name="other").click()
        expect(page.locator("#view")).to_contain_text("Waiting for Tocsin")
        expect(page.locator("#health")).to_have_text("Not connected")
