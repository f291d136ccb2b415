"""What the API server asks of the operator: a viewer's requests, and the validating webhook."""

import json
import os
import subprocess
from pathlib import Path

import pytest

from tests.e2e.live import kubectl, until
from tests.support.resources import dependency, sensor
from tests.support.servers import program
from tests.support.tocsin import TOCSIN

pytestmark = pytest.mark.timeout(1500)


def test_a_viewer_looks_and_cannot_act(space, peer, tmp_path):
    space.apply(sensor("viewed", dependencies=[dependency("seen", source="viewed")]))
    space.kubectl("create", "serviceaccount", "viewer")
    space.kubectl("create", "rolebinding", "viewer", "--role=tocsin-viewer", f"--serviceaccount={space.name}:viewer")
    config = json.loads(kubectl("config", "view", "--minify", "--flatten", "--output=json"))
    config["users"][0]["user"] = {"token": space.kubectl("create", "token", "viewer").strip()}
    (tmp_path / "kubeconfig").write_text(json.dumps(config))

    def ask(*arguments, **env):
        env = os.environ | {"PATH": f"{Path(program('kubectl')).parent}{os.pathsep}{os.environ['PATH']}"} | env
        command = [*TOCSIN, *arguments, "-n", space.name, "sensor/viewed", "-o", "jsonl"]
        return subprocess.run(command, capture_output=True, text=True, timeout=300, env=env)

    viewer = {"KUBECONFIG": str(tmp_path / "kubeconfig")}
    try:
        space.wait_ready("sensors/viewed")
        assert ask("emit", "viewed/seen", "--id", "for-a-viewer").returncode == 0
        tapped = ask("tap", "--since", "1h", **viewer)
        assert [json.loads(line)["id"] for line in tapped.stdout.splitlines()] == ["for-a-viewer"], tapped.stderr
        until(lambda: '"succeeded"' in ask("why", "for-a-viewer", **viewer).stdout, "why to tell of the action")
        assert "look, but not act" in ask("emit", "viewed/seen", **viewer).stderr
    finally:
        space.delete("sensors/viewed")
        space.kubectl("delete", "rolebinding/viewer", "serviceaccount/viewer")


def test_the_webhook_is_reached_through_its_service_after_a_plain_helm_upgrade(release, space, peer):
    wrong = json.dumps(sensor("wrong", triggers=[{"template": {"name": "say", "conditions": "nothing", "log": {}}}]))

    def is_accepted():
        return bool(space.kubectl("apply", "--dry-run=server", "-f", "-", stdin=wrong, check=False))

    assert is_accepted()
    try:
        release.upgrade(validatingWebhook={"enabled": True})
        until(lambda: not is_accepted(), "the webhook to refuse it")
        space.kubectl("apply", "--dry-run=server", "-f", "-", stdin=json.dumps(sensor("right")))
    finally:
        release.upgrade(validatingWebhook={"enabled": False})
