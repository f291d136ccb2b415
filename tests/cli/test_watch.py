import os
from functools import partial

import pytest
import yaml

from tests.support.in_process import sensor
from tests.support.ports import free_port
from tests.support.tocsin import Sink, Tocsin, dependencies, web, webhooks
from tests.support.waiting import wait_until
from tocsin.cli.members import choose
from tocsin.resources.loading.watching import WatchedManifests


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


def logging_sensor(name, **spec):
    return sensor({"template": {"name": "log", "log": {}}}, name=name, **spec)


def secret(key):
    return {"apiVersion": "v1", "kind": "Secret", "metadata": {"name": "login"}, "stringData": {key: "word"}}


def needing_secret(name, key):
    header = {"name": "X-Token", "valueFrom": {"secretKeyRef": {"name": "login", "key": key}}}
    return sensor(
        {"template": {"name": "t", "http": {"url": "http://a.invalid", "secureHeaders": [header]}}}, name=name
    )


class Folder:
    def __init__(self, path):
        self.path, self.watched = path, WatchedManifests([str(path)], recursive=False)
        self.write(m_source=webhooks(12000, "a"), m_secret=secret("old"), m_user=needing_secret("user", "old"))
        self.write(m_holder=logging_sensor("holder", state={"id": "taken"}))
        assert self.watched.load_first().ok

    def write(self, **files):
        for name, document in files.items():
            (self.path / f"{name}.yaml").write_text(yaml.safe_dump(document))

    def edit(self, **files):
        self.write(**files)
        return self.watched.load(partial(choose, partition=None))


def names_in(edit):
    return {each.metadata.name for each in (*edit.manifests.sensors, *edit.manifests.sources)}


@pytest.mark.parametrize(
    ("name", "document", "words"),
    [
        ("a_rival", logging_sensor("rival", state={"id": "taken"}), "has this id too"),
        ("z_rival", logging_sensor("rival", state={"id": "taken"}), "has this id too"),
        ("m_secret", secret("new"), "old"),
        ("clash", webhooks(12000, "a") | {"metadata": {"name": "clash"}}, "12000"),
    ],
)
def test_an_edit_that_brings_a_fault_anywhere_is_refused_and_holds_up_no_other(tmp_path, name, document, words):
    folder = Folder(tmp_path)
    for added in ("b", "y"):
        edit = folder.edit(**{name: document, added: logging_sensor(added)})
        [(file, fault)] = edit.refused
        assert (file, words in fault, edit.manifests.ok) == (str(tmp_path / f"{name}.yaml"), True, True)
        assert names_in(edit) == {"src", "user", "holder", "b", added}


def test_edits_that_need_each_other_are_taken_together_though_a_third_is_refused(tmp_path):
    edit = Folder(tmp_path).edit(m_secret=secret("new"), m_user=needing_secret("user", "new"), z=logging_sensor("Z!"))
    assert {file for file, _ in edit.refused} == {str(tmp_path / "z.yaml")}
    assert list(edit.manifests.stored["", "Secret", "login"]) == ["new"]


def test_what_an_edit_does_to_a_file_that_has_not_changed_is_told_once(tmp_path):
    folder = Folder(tmp_path)
    (tmp_path / "m_secret.yaml").unlink()
    edit = folder.edit(a_copy=logging_sensor("holder"))
    twice, missing = edit.problems
    assert ("is also defined at" in twice.message, "login" in missing.message, edit.refused) == (True, True, [])
    later = folder.edit(b=logging_sensor("b"))
    assert (later.problems, later.refused, "b" in names_in(later)) == ([], [], True)


def test_a_file_is_seen_to_be_replaced_by_one_of_the_same_size_and_time(tmp_path):
    folder = Folder(tmp_path)
    before, old = folder.watched.stamps(), (tmp_path / "m_secret.yaml").stat()
    folder.write(next=secret("new"))
    os.utime(tmp_path / "next.yaml", ns=(old.st_atime_ns, old.st_mtime_ns))
    (tmp_path / "next.yaml").replace(tmp_path / "m_secret.yaml")
    assert folder.watched.stamps() != before
