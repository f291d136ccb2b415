"""Sources in a real `tocsin run`, with its bus and journal, seen from a Sensor's calls."""

from tests.support.ports import free_port
from tests.support.tocsin import Sink, Tocsin, dependencies, manifest, web
from tests.support.waiting import wait_until


def forwarding(sink, *names):
    triggers = [
        {"template": {"name": name, "conditions": name, "http": {"url": f"{sink.url}/{name}", "payloadFrom": name}}}
        for name in names
    ]
    return manifest("Sensor", "forward", dependencies=dependencies(*names), triggers=triggers)


def test_sources_of_both_kinds_run_together_and_one_that_fails_stops_no_other(tmp_path):
    port, inbox = free_port(), tmp_path / "inbox"
    source = manifest(
        "EventSource",
        "src",
        webhook={"hook": {"port": str(port), "endpoint": "/hook"}},
        calendar={"tick": {"interval": "200ms"}},
        file={"upload": {"eventType": "CREATE", "watchPathConfig": {"directory": str(inbox), "path": "a.csv"}}},
    )
    neighbour = manifest("EventSource", "other", github={"push": {"webhook": {"port": str(port), "endpoint": "/git"}}})

    def upload():
        entries = (entry for each in tocsin.get("/status").json()["resources"] for entry in each["entries"])
        return next(entry for entry in entries if entry["name"] == "upload")

    with Sink() as sink, Tocsin(tmp_path, source, neighbour, forwarding(sink, "hook", "tick", "upload")) as tocsin:
        assert "cannot watch" in wait_until(lambda: upload()["error"])
        for key, number in (("a", 1), ("a", 1), ("b", 2)):
            web.post(f"http://127.0.0.1:{port}/hook", json=number, headers={"Idempotency-Key": key}).raise_for_status()
        assert web.post(f"http://127.0.0.1:{port}/git", json={}).status_code == 200
        inbox.mkdir()
        wait_until(lambda: upload()["state"] == "listening")
        (inbox / "a.csv").touch()
        assert sink.wait_for(1, "/upload")[0].body == {"name": f"{inbox}/a.csv", "op": 1, "metadata": None}
        assert sink.wait_for(2, "/tick")[0].body["eventTime"].endswith(" +0000 UTC")
        assert sorted(call.body["body"] for call in sink.wait_for(2, "/hook")) == [1, 2]


def test_a_generator_that_is_killed_emits_each_event_once(tmp_path):
    reading = {"format": {"n": "U(1)"}, "timer": {"rate": 200, "times": 400}}
    with Sink() as sink:
        tocsin = Tocsin(tmp_path, manifest("EventSource", "src", generator={"n": reading}), forwarding(sink, "n"))
        with tocsin:
            sink.wait_for(50)
            tocsin.kill()
        with tocsin:
            wait_until(lambda: tocsin.status("EventSource")["entries"][0]["state"] == "finished")
            wait_until(lambda: len({call.body["n"] for call in sink.calls}) >= 400)
    assert len({call.id for call in sink.calls}) == len({call.body["n"] for call in sink.calls}) == 400
