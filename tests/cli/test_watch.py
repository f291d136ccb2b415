import pytest
import yaml

from tests.support.in_process import sensor
from tests.support.ports import free_port
from tests.support.tocsin import Sink, Tocsin, dependencies, web, webhooks
from tests.support.waiting import wait_until


def test_edited_new_faulty_and_deleted_files_take_effect_while_it_runs(tmp_path):
    folder, port = tmp_path / "manifests", free_port()
    folder.mkdir()

    def save(name, path, **more):
        trigger = {"template": {"name": "call", "http": {"url": sink.url + path, "payloadFrom": "a"}}}
        document = sensor(trigger, name=name, dependencies=dependencies("a", "b")) | more
        (folder / f"{name}.yaml").write_text(yaml.safe_dump(document))

    def settle(*names, claims):
        def has_settled():
            leading = [each["name"] for each in tocsin.get("/status").json()["resources"] if each["leader"]]
            return leading == list(names) and tocsin.log.read_text().count('"leading"') == claims

        wait_until(has_settled)

    def send(name):
        assert web.post(f"http://127.0.0.1:{port}/{name}", json=name).status_code == 200

    (folder / "source.yaml").write_text(yaml.safe_dump(webhooks(port, "a", "b")))
    with Sink() as sink:
        save("one", "/first")
        with Tocsin(tmp_path, folder, flags=["--watch"]) as tocsin:
            send("a")
            wait_until(lambda: tocsin.status()["received"])
            save("one", "/edited")
            settle("one", claims=2)
            send("b")
            assert [call.path for call in sink.wait_for(1)] == ["/edited"]

            save("one", "/faulty", spec={"triggers": []})
            save("two", "/new")
            settle("one", "two", claims=3)
            assert "its last good version goes on" in tocsin.log.read_text()
            send("a"), send("b")
            assert sorted(call.path for call in sink.wait_for(3)) == ["/edited", "/edited", "/new"]

            (folder / "one.yaml").unlink()
            settle("two", claims=3)


@pytest.mark.parametrize("text", [None, b"kind: Sensor\nspec: [", b"\xff\xfe"])
def test_a_fault_at_the_start_is_told_as_it_is_without_watch(tmp_path, text):
    file = tmp_path / "sensor.yaml"
    if text:
        file.write_bytes(text)
    plain, watching = (Tocsin(tmp_path, file, flags=flags).run_to_its_end() for flags in ([], ["--watch"]))
    assert (watching.returncode, watching.stderr) == (1, plain.stderr)
    assert "sensor.yaml" in plain.stderr
