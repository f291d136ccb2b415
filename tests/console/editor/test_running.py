"""The editor beside a Sensor that runs, under `tocsin run --watch --allow-save`."""

import json
import re

import psutil
import pytest
from playwright.sync_api import expect

from tests.support.commands import tocsin
from tests.support.console import card, emit, publish, started, watched_page
from tests.support.editor import field, freezers, post, press, shape, tried
from tests.support.servers import NatsServer
from tests.support.tocsin import Tocsin, web
from tests.support.waiting import wait_until

SAVING = ["--watch", "--allow-save"]


@pytest.fixture(scope="module")
def process(sink, tmp_path_factory):
    folder = tmp_path_factory.mktemp("running")
    (folder / "manifests").mkdir()
    (file := folder / "manifests/cold.yaml").write_text(freezers(sink.url))
    with Tocsin(folder, file.parent, flags=SAVING) as running:
        running.manifest, running.token = file, re.search(r"#token=([\w-]+)", running.log.read_text())[1]
        for number in range(6):
            emit(running, "plant/reading", {"device": f"f{number % 2 + 1}", "temp": -30 + number})
        yield running


@pytest.fixture
def running(process, sink):
    yield process
    process.manifest.write_text(freezers(sink.url))
    wait_until(lambda: [each["name"] for each in post(process.console, "about")[1]["sensors"]] == ["cold"])


def opened(running):
    return post(running.console, "open", name="cold")[1]


def save(running, draft, **more):
    given = {"token": running.token, "name": "cold", "version": draft["version"]}
    return post(running.console, "save", **given | {"text": draft["text"].replace("10s", "20s")} | more)


def test_a_trial_on_the_bus_acts_on_nothing_and_a_save_changes_one_line_which_then_runs(browser, running, sink):
    before = running.manifest.read_text()
    with watched_page(browser, running.console) as page:
        page.goto(f"/#token={running.token}")
        page.get_by_role("link", name="cold").click()
        page.get_by_role("link", name="Edit").click()
        assert running.token not in page.url
        shape(page, "rule/0/1").click()
        field(page, "when").fill("data.temp == -25")
        expect(page.locator("output.result")).to_have_text("= true")
        press(page, "Try")
        page.get_by_label("After the last").select_option("60")
        assert tried(page) == [1, 0, 0, 0]
        assert not sink.calls
        press(page, "Save")
        expect(page.locator("#health")).to_have_text("Saved")
        assert running.manifest.read_text() == before.replace("data.temp > data.limit.warmest", "data.temp == -25")
        page.get_by_role("link", name="Back to live").click()
        expect(card(page, "alert")).to_contain_text("data.temp == -25")


def test_the_page_asks_for_the_token_and_does_not_overwrite_a_change(browser, running):
    with watched_page(browser, running.console) as page:
        page.goto("/#resource=sensor/cold&edit=1&node=rule/0/1")
        field(page, "for").fill("1h")
        running.manifest.write_text(changed := running.manifest.read_text().replace("10s", "2h"))
        expect(page.locator(".remarks")).to_contain_text("has been changed since you began")
        press(page, "Save")
        page.get_by_label("The address or its token").fill(f'console=http://{running.console}/#token={running.token}"')
        page.keyboard.press("Enter")
        expect(page.locator("dialog")).to_contain_text("has changed since this draft was opened")
        assert running.manifest.read_text() == changed
        press(page, "Start again from the file")
        expect(field(page, "for")).to_have_value("2h")
        press(page, "Undo")
        press(page, "Save")
        expect(page.locator("#health")).to_have_text("Saved")
        assert running.manifest.read_text() == changed.replace("2h", "1h")


def test_a_new_sensor_is_added_to_a_file_that_run_was_given(browser, running):
    before = running.manifest.read_text()
    with watched_page(browser, running.console) as page:
        page.goto(f"/#token={running.token}")
        page.get_by_role("link", name="New Sensor").click()
        shape(page, "dependency/0").click()
        field(page, "eventSourceName").fill("plant")
        field(page, "eventName").fill("reading")
        page.get_by_role("link", name="Settings").click()
        field(page, "name").fill("second")
        tried(page)
        expect(page.locator(".trial")).to_contain_text("6 firings")
        press(page, "Save")
        expect(page.locator("dialog option")).to_have_text(f"cold.yaml in {running.manifest.parent}/")
        page.locator("dialog").get_by_role("button", name="Save").click()
        expect(page.locator("#place")).to_contain_text("sensor/second")
        page.get_by_role("link", name="Back to live").click()
        expect(page.locator("#health")).to_have_text("Running")
    assert running.manifest.read_text().startswith(f"{before}---\napiVersion")


def test_a_save_is_refused_without_harm(running, tmp_path):
    draft, before = opened(running), running.manifest.read_bytes()
    (elsewhere := tmp_path / "elsewhere.yaml").write_text("")
    new = post(running.console, "open")[1]
    secret = draft["text"].replace(
        "headers:", "basicAuth: {username: {name: gone, key: a}, password: {name: gone, key: b}}\n        headers:"
    )
    for (status, answer), wanted, words in [
        (save(running, draft, token=""), 403, "token"),
        (save(running, draft, token=running.token[:-1]), 403, "token"),
        (save(running, draft, version="other"), 409, "has changed"),
        (save(running, draft, text=draft["text"].replace("10s", "soon")), 400, "has a fault on line"),
        (save(running, draft, text=secret), 400, "Secret gone is not among"),
        (save(running, new, name="", file=str(elsewhere)), 400, "only the files"),
        (save(running, new, name="", file=str(running.manifest.with_name("new.yaml"))), 400, "only the files"),
    ]:
        assert (status, words in answer["problem"]) == (wanted, True), answer
    assert (running.manifest.read_bytes(), elsewhere.read_text()) == (before, "")
    assert list(running.manifest.parent.iterdir()) == [running.manifest]


@pytest.mark.skipif(not hasattr(psutil, "RLIMIT_FSIZE"), reason="only Linux can limit a process that already runs")
def test_a_save_that_finds_no_room_leaves_the_file_whole_and_can_be_repeated(tmp_path):
    (file := tmp_path / "cold.yaml").write_text(freezers())
    with started("console", file, "--no-browser", "--allow-save") as process:
        console, token = re.search(r"//(.+)/#token=([\w-]+)", process.stdout.readline()).groups()
        draft = post(console, "open", name="cold")[1]
        draft["text"] = draft["text"].replace("10s", "20s")
        limit = psutil.Process(process.pid).rlimit
        soft, hard = limit(psutil.RLIMIT_FSIZE)
        limit(psutil.RLIMIT_FSIZE, (100, hard))
        assert "cannot be written" in post(console, "save", token, name="cold", **draft)[1]["problem"]
        assert (file.read_text(), list(tmp_path.iterdir())) == (freezers(), [file])
        limit(psutil.RLIMIT_FSIZE, (soft, hard))
        assert post(console, "save", token, name="cold", **draft)[0] == 200
    assert file.read_text() == freezers().replace("10s", "20s")


def test_of_two_saves_of_one_version_the_second_is_refused_and_the_mode_stays(running):
    running.manifest.chmod(0o640)
    draft = opened(running)
    assert [save(running, draft)[0], save(running, draft)[0]] == [200, 409]
    assert running.manifest.stat().st_mode & 0o777 == 0o640


def test_other_pages_and_odd_requests_get_nothing(running):
    url, ours = f"http://{running.console}/editor", {"Tocsin-Command": "1"}
    assert web.post(f"{url}/about", json={}).status_code == 403
    assert web.post(f"{url}/about", json={}, headers=ours | {"Origin": "http://other.example"}).status_code == 403
    for task, body in (
        ("check", b"[1"),
        ("check", b"{}"),
        ("nothing", b"{}"),
        ("firings", b"{}"),
        ("open", b'{"name": "x"}'),
    ):
        reply = web.post(f"{url}/{task}", content=body, headers=ours)
        assert (reply.status_code, list(reply.json())) == (400, ["problem"])
    assert "hush" not in json.dumps(opened(running)) + running.log.read_text()


def test_the_editor_goes_on_after_its_process_has_been_killed(running):
    opened(running)
    workers = [each for each in psutil.Process(running.process.pid).children() if "editor" in each.cmdline()[-1]]
    assert workers
    for worker in workers:
        worker.kill()
    wait_until(lambda: "text" in opened(running))


def test_a_stretch_of_jetstream_is_tried_and_nothing_is_saved_or_left_behind(tmp_path):
    (file := tmp_path / "cold.yaml").write_text(freezers())
    with NatsServer(tmp_path) as bus, Tocsin(tmp_path, file, bus=bus.url) as running:
        publish(bus, "plant/reading", {f"a{n}": {"device": "f1", "temp": -30} for n in range(700)})
        publish(bus, "plant/other", {f"b{n}": {} for n in range(3000)})
        draft = opened(running)
        whole = post(running.console, "try", name="cold", text=draft["text"], seconds=3600)[1]
        assert (whole["events"], whole["counts"]["rule/warm/0"]["passed"]) == (700, 700)
        assert post(running.console, "try", name="cold", text=draft["text"], since=1, until=2)[1]["events"] == 0
        reads = {"dependencies": [{"name": "a", "eventSourceName": "plant", "eventName": "read*"}]}
        samples = post(running.console, "probe", name="cold", spec=reads, names=["a"])[1]["samples"]
        assert samples[0]["context"]["id"] == "a699"
        assert "--allow-save" in post(running.console, "save", name="cold", **draft)[1]["problem"]
        workers = psutil.Process(running.process.pid).children()
    assert workers
    assert not psutil.wait_procs(workers, 20)[1]


def test_saving_needs_watching(tmp_path):
    done = tocsin("run", tmp_path, "--allow-save")
    assert (done.status, "--watch" in done.err) == (2, True)
