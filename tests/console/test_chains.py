"""`why`, `tap` and the page, on a chain of Sensors."""

import pytest
from playwright.sync_api import expect

from tests.support.asking import asked
from tests.support.console import ask, connector, emit, records, watched_page
from tests.support.in_process import publish, status_of
from tests.support.tocsin import Sink, Tocsin, manifest
from tests.support.waiting import eventually, wait_until
from tocsin.cli.commands.why import _links_not_followed
from tocsin.cli.printing import of_sensor
from tocsin.cli.remote import Remote


def sensor(name, source, event, *triggers):
    dependencies = [{"name": "a", "eventSourceName": source, "eventName": event}]
    return manifest("Sensor", name, dependencies=dependencies, triggers=list(triggers))


def emits(event):
    return {"template": {"name": f"to-{event}", "emit": {"eventName": event, "payloadFrom": "a"}}}


@pytest.fixture(scope="module")
def running(tmp_path_factory):
    with Sink() as sink:
        sink.answer = lambda call: 400 if call.body == "bad" else 200
        call = {"template": {"name": "call", "http": {"url": sink.url, "payloadFrom": "a"}}}
        sensors = [
            sensor("last", "second", "answer", emits("done")),
            sensor("second", "first", "order", call | {"result": {"eventName": "answer"}}),
            sensor("first", "shop", "order-*", emits("order")),
            # The sink answers a method that it lacks with a page of HTML.
            sensor(
                "refused", "desk", "x", {"template": {"name": "call", "http": {"url": sink.url, "method": "PATCH"}}}
            ),
        ]
        with Tocsin(tmp_path_factory.mktemp("chain"), *sensors) as running:
            for name in ("good", "bad"):
                emit(running, f"shop/order-{name}", name, name)
            wait_until(lambda: len(records(running, "tap", "last/done", "--since", "1h")) == 2)
            emit(running, "desk/x", {})
            wait_until(lambda: len(records(running, "failed", "list")) == 2)
            yield running


def sensors_in(steps):
    return list(dict.fromkeys(step["sensor"] for step in steps))


@pytest.mark.parametrize("event", ["good", "bad"])
def test_why_gives_the_whole_chain_in_order_from_any_of_its_ids(running, event):
    steps = records(running, "why", event)
    assert sensors_in(steps) == ["first", "second", "last"]
    links = [(link["subject"], link["followed"]) for step in steps for link in step["published"]]
    assert links == [("order", True), ("answer", True), ("done", False)]
    result = next(step["event"]["id"] for step in steps if step["sensor"] == "last")
    assert result.endswith(".result")
    for words in ([result], [steps[-1]["firing"]], ["sensor/last", result.removesuffix(".result")]):
        assert records(running, "why", *words) == steps


def test_why_says_how_to_go_on_where_the_chain_leaves_the_process(running):
    steps = records(running, "why", "good")
    assert f"To ask another, run: tocsin why sensor/NAME {steps[-1]['firing']}" in ask(running, "why", "good").out
    own = [step for step in steps if step["sensor"] == "second"]
    own[0]["madeBy"]["followed"] = own[-1]["published"][0]["followed"] = False
    cluster = Remote(None, {}, "", None, lambda: [sensor("last", "second", "answer"), sensor("other", "x", "y")])
    assert [line.partition("run: ")[2] for line in _links_not_followed(own, cluster, " -n apps")] == [
        f"tocsin why -n apps sensor/first {own[0]['event']['id']}",
        f"tocsin why -n apps sensor/last {own[-1]['firing']}",
    ]


@pytest.mark.parametrize(
    ("words", "count"), [(["shop"], 2), (["shop/order-bad"], 1), (["sensor/first", "a"], 2), (["second"], 2), ([], 9)]
)
def test_tap_takes_names_that_wildcards_match_and_what_sensors_publish(running, words, count):
    assert len(records(running, "tap", *words, "--since", "1h")) == count


# Ahead of the page's tests: once the browser runs, its event loop holds this thread.
@pytest.mark.parametrize("is_recent", [True, False])
async def test_a_chain_is_followed_through_a_sensor_whose_history_has_moved_on(tmp_path, is_recent):
    chain = [sensor("first", "src", "a", emits("order")), sensor("last", "first", "order", emits("done"))]
    async with asked(tmp_path, *chain) as tocsin:
        await publish(tocsin.process, {})
        await eventually(lambda: status_of(tocsin.process).fired and not status_of(tocsin.process).pending)
        await tocsin.until(pending=0)
        view = tocsin.process.sensors[0].view
        firing = view.firing_notes[0].firing
        view.notes.clear()
        if not is_recent:
            view.firing_notes.clear()
        for query in ({}, {"resource": "sensor/last"}, *[{"resource": "sensor/first"}] * is_recent):
            steps = list(map(of_sensor, await tocsin.get("why", id=firing, **query)))
            assert sensors_in(steps) == ["first", "last"]
            assert all(step["inferred"] == (step["sensor"] == "first") for step in steps)
            assert [step["madeBy"]["followed"] for step in steps if step["madeBy"]] == [True]


def test_the_page_leads_from_sensor_to_sensor(browser, running):
    with watched_page(browser, running.console) as page:
        page.goto("/#resource=sensor/first&node=published/first/order")
        inspector = page.locator("#inspector")
        expect(inspector.locator(".figures")).to_contain_text("Passed2")
        inspector.get_by_role("link", name="sensor/second").click()
        expect(inspector).to_contain_text("Made by")
        expect(page.locator(".card.published")).to_contain_text("to last")
        page.locator("#search-id").fill("bad")
        page.keyboard.press("Enter")
        expect(inspector.locator("h3")).to_have_text(["sensor/first", "sensor/second", "sensor/last"])
        inspector.get_by_role("link", name="trigger/to-done").first.click()
        expect(page.locator("#place")).to_contain_text("sensor/last")
        expect(inspector.locator("h2")).to_have_text("Triggerto-done")
        page.goto("/#resource=sensor/refused&tab=failed")
        expect(page.locator("#view")).to_contain_text("Reply: <!DOCTYPE")


def test_the_first_page_draws_the_chains(browser, running):
    with watched_page(browser, running.console) as page:
        page.goto("/")
        expect(page.get_by_role("row").filter(has=page.get_by_title("second"))).to_contain_text(
            "reads first · feeds last"
        )
        page.get_by_role("link", name="Chains").click()
        expect(page.locator(".card")).to_have_count(3)
        expect(connector(page, "default/sensor/second", "default/sensor/last")).to_have_text("answer")
        page.locator(".card", has_text="second").click()
        expect(page.locator("#place")).to_contain_text("sensor/second")
