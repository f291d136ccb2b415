"""`tocsin pool` on a real bus, with a folder that changes as the kubelet changes it."""

import itertools
import json
import subprocess
import sys
from dataclasses import replace

from tests.support.ports import free_port, port_is_open
from tests.support.resources import calling, dependency, sensor
from tests.support.servers import NatsServer, Server
from tests.support.tocsin import TOCSIN, Sink, web
from tests.support.waiting import wait_until
from tocsin.core.identity import Identity
from tocsin.runtime.process.crashes import CrashWitness

_versions = itertools.count()


def member(name, generation=1, **spec):
    metadata = {"name": name, "namespace": "shop", "uid": f"uid-{name}", "generation": generation}
    return {f"{name}.json": json.dumps({"resource": sensor(**spec) | {"metadata": metadata}})}


def mount(folder, files):
    (version := folder / f"..{next(_versions)}").mkdir(parents=True)
    for name, text in files.items():
        (version / name).write_text(text)
    (folder / "..new").symlink_to(version.name)
    (folder / "..new").replace(folder / "..data")
    for link in folder.glob("[!.]*"):
        if link.name not in files:
            link.unlink()
    for name in files:
        if not (folder / name).is_symlink():
            (folder / name).symlink_to(f"..data/{name}")


def test_members_change_and_fail_each_on_its_own(tmp_path):
    folder, mounts, port, console = tmp_path / "members", tmp_path / "mounts", free_port(), f"127.0.0.1:{free_port()}"
    flags = ["--namespace=shop", f"--mounts={mounts}", f"--listen=127.0.0.1:{port}", f"--console={console}"]

    def settle(**wanted):
        def stands(each):
            return each["generation"], each["leader"], each["problem"] and each["problem"]["reason"]

        def has_settled():
            status = web.get(f"http://127.0.0.1:{port}/status").json()
            assert all(each["uid"] == f"uid-{each['name']}" for each in status["resources"] if each["name"] != "junk")
            return status["ready"] and {each["name"]: stands(each) for each in status["resources"]} == wanted

        wait_until(has_settled, f"the members to be {wanted}")

    with NatsServer(tmp_path) as bus, Sink() as sink:
        files = {"_bus": json.dumps({"url": bus.url})} | member("good", triggers=calling(f"{sink.url}/good"))
        files |= member("secretive", triggers=calling(f"{sink.url}/secretive", secret="login"))
        mount(folder, files | member("invalid", triggers=[]) | {"junk.json": "{"})
        with Server([*TOCSIN, "pool", folder, *flags], port, tmp_path, {"TMPDIR": str(tmp_path)}) as pod:
            unfit = (1, False, "CannotRun")
            settle(good=(1, True, None), secretive=(1, False, "SecretNotFound"), invalid=unfit, junk=unfit)

            mount(mounts / "secrets/login", {"token": "open"})
            mount(folder, files | member("good", 2, triggers=calling(sink.url, secret="absent")))
            settle(good=(2, True, "SecretNotFound"), secretive=(1, True, None))
            emit = ["emit", "sensor/good", "hooks/a", "--data={}", f"--console={console}"]
            subprocess.run([*TOCSIN, *emit], check=True, capture_output=True)
            assert sorted(call.path for call in sink.wait_for(2)) == ["/good", "/secretive"]

            mount(folder, files | member("good", 3))
            settle(good=(3, True, None), secretive=(1, True, None))
            lines = [json.loads(line) for line in pod.log.read_text().splitlines()]
            assert [line["event"] for line in lines if line.get("sensor") == "secretive"].count("leading") == 1


# Stands in for a native library that crashes on one Sensor's events.
CRASHING = """
import os
from tocsin.cli.main import main
from tocsin.engine.engine import Engine
feed = Engine.feed
Engine.feed = lambda self, event, *rest: os._exit(9) if event.subject == "poison" else feed(self, event, *rest)
main()
"""


def test_a_member_that_crashes_the_process_three_times_is_held_back_and_named(tmp_path):
    folder, port, console = tmp_path / "members", free_port(), f"--console=127.0.0.1:{free_port()}"
    command = [sys.executable, "-c", CRASHING, "pool", folder, f"--listen=127.0.0.1:{port}", console]

    def standing():
        members = web.get(f"http://127.0.0.1:{port}/status").json()["resources"]
        return {each["name"]: each["leader"] or (each["problem"] or {}).get("reason") for each in members}

    with NatsServer(tmp_path) as bus:
        bad = member("bad", dependencies=[dependency("poison")])
        mount(folder, {"_bus": json.dumps({"url": bus.url})} | member("good") | bad)
        with Server(command, port, tmp_path, {"TMPDIR": str(tmp_path)}) as pod:
            wait_until(lambda: standing() == {"bad": True, "good": True})
            subprocess.run([*TOCSIN, "emit", "sensor/bad", "hooks/poison", "--data={}", console], capture_output=True)
            for _ in range(3):
                assert pod.process.wait(60) == 9
                pod.launch()
            wait_until(lambda: port_is_open(port) and standing() == {"bad": "CrashesPool", "good": True})


def test_only_crashes_in_a_row_count_and_an_edit_gives_another_chance(tmp_path):
    bad, file = Identity("Sensor", "bad", uid="b"), tmp_path / "at-work"
    for at_work in (bad, bad, None, bad, bad, bad):
        witness = CrashWitness(file)
        assert not witness.blames(bad)
        witness.note(at_work)
    witness = CrashWitness(file)
    assert (witness.blames(bad), witness.blames(replace(bad, generation=2))) == (True, False)
