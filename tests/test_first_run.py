"""What a new user does first: the demo, the README's commands, and installing outside the checkout."""

import os
import re
import shutil
import subprocess
import sys
import sysconfig
import venv
from pathlib import Path

import pytest

from tests.support.ports import free_port
from tests.support.servers import ROOT
from tests.support.tocsin import Sink, Tocsin, web


def run(*command, **options):
    done = subprocess.run(command, capture_output=True, text=True, timeout=280, **options)
    assert done.returncode == 0, done.stdout + done.stderr
    return done


def test_the_demo_shows_a_call_a_retry_and_a_dead_letter():
    said = run(sys.executable, ROOT / "scripts/demo.py").stdout
    calls = re.findall(r"call out +POST (/\w+) .* answered (\d+)", said)
    assert calls == [*(("/deploy", status) for status in ("200", "503", "200", "500", "500", "500")), ("/page", "200")]


def test_the_readmes_commands_fire_the_example(tmp_path):
    (script,) = re.findall(r"```sh\n(source .*?)```", (ROOT / "README.md").read_text(), re.DOTALL)
    port, example = str(free_port()), tmp_path / "examples/build-and-scan/build-and-scan.yaml"
    example.parent.mkdir(parents=True)
    example.write_text((ROOT / example.relative_to(tmp_path)).read_text().replace("12510", port))
    (tmp_path / ".venv").symlink_to(sys.prefix)
    ports = {f"TOCSIN_{name}": f"127.0.0.1:{free_port()}" for name in ("LISTEN", "CONSOLE")}
    commands = "trap 'kill $(jobs -p) || true' EXIT\n" + script.replace("12510", port) + "wait"
    done = run("bash", "-ec", commands, cwd=tmp_path, env=os.environ | ports | {"NO_PROXY": "localhost"})
    assert re.search(r"trigger/deploy.*fired", done.stdout)


@pytest.mark.parametrize("source", ["wheel", "git"])
def test_installed_outside_the_checkout_it_does_the_main_job(source, tmp_path):
    copy, home = tmp_path / "copy", tmp_path / "home"
    shutil.copytree(ROOT / "operator", copy / "operator", ignore=shutil.ignore_patterns("__pycache__"))
    for name in ("pyproject.toml", "README.md", "LICENSE", ".gitignore"):
        shutil.copy(ROOT / name, copy)
    if source == "wheel":
        run(sys.executable, "-m", "build", "--no-isolation", copy)
        (package,) = (copy / "dist").glob("*.whl")
    else:
        git = ["git", "-C", copy, "-c", "user.name=test", "-c", "user.email=test@example.com"]
        for step in (["init"], ["add", "."], ["commit", "--no-gpg-sign", "--message", "test"]):
            run(*git, *step)
        package = f"git+file://{copy}"
    # It borrows this environment's libraries, but not its link to the checkout, so no download is needed.
    venv.create(home)
    libraries = Path(sysconfig.get_path("purelib", vars={"base": home}))
    (libraries / "borrowed.pth").write_text(sysconfig.get_path("purelib"))
    offline = ["--no-deps", "--no-build-isolation", "--no-index", "--ignore-installed"]
    run(home / "bin/python", "-m", "pip", "install", *offline, package)
    shutil.rmtree(copy)
    assert str(home) in run(home / "bin/python", "-c", "import tocsin; print(tocsin.__file__)", cwd=tmp_path).stdout

    port, manifest = free_port(), tmp_path / "pipeline.yaml"
    with Sink() as sink:
        text = (ROOT / "examples/deploy-pipeline/deploy-pipeline.yaml").read_text()
        manifest.write_text(text.replace("12500", str(port)).replace("12501", str(sink.server_port)))
        with Tocsin(tmp_path, manifest, program=[home / "bin/tocsin"]) as tocsin:
            web.post(f"http://127.0.0.1:{port}/build", json={"image": "shop:2"})
            web.post(f"http://127.0.0.1:{port}/scan", json={"findings": 0})
            assert sink.wait_for(1)[0].body == {"image": "shop:2", "findings": 0}
            assert "<title>" in web.get(f"http://{tocsin.console}/").text
