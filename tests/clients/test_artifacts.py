"""Where a Kubernetes trigger's object comes from."""

import asyncio
import json
import os
import subprocess

import boto3
import pytest
from aiohttp import web
from cryptography.hazmat.primitives import serialization
from cryptography.hazmat.primitives.asymmetric import rsa

from tests.support.actions import firing_of
from tests.support.broker_servers import Moto
from tests.support.broker_tls import BASIC_AUTH, PASSWORD, USERNAME, Pki, ref
from tests.support.receivers import WebServer, server_tls
from tests.support.secrets import GivenSecrets
from tocsin.clients.artifacts import locations as artifacts
from tocsin.clients.artifacts.locations import ArtifactLocation
from tocsin.clients.artifacts.text import MAX_ARTIFACT_BYTES, read_object
from tocsin.core.errors import TocsinError
from tocsin.core.identity import Identity
from tocsin.net.auth import basic_authorization
from tocsin.triggers.framework.base import Attempt, TriggerContext
from tocsin.triggers.framework.pool import ClientPool


@pytest.fixture
def secrets():
    return GivenSecrets({"login/username": USERNAME, "login/password": PASSWORD})


@pytest.fixture
async def attempt(secrets, monkeypatch):
    monkeypatch.setattr(artifacts, "FIRST_WAIT_SECONDS", 0)
    monkeypatch.setenv("GIT_CONFIG_GLOBAL", os.devnull)
    attempt = Attempt(firing_of(), None, None, TriggerContext(Identity("Sensor", "ci"), secrets), ClientPool())
    yield attempt
    await attempt.pool.close()


@pytest.fixture
def fetch(attempt):
    return lambda **source: ArtifactLocation.model_validate(source).fetch(attempt)


async def refusal(fetching):
    with pytest.raises(TocsinError) as caught:
        await fetching
    assert PASSWORD not in str(caught.value)
    return str(caught.value)


@pytest.mark.parametrize(
    "content",
    [
        b"kind: K\nat: 22:00:00\n80: 2026-01-05\n",
        b"\xef\xbb\xbf---\r\nkind: K\r\nat: 22:00:00\r\n80: 2026-01-05\r\n---\r\n# end\r\n",
        b'\xef\xbb\xbf{\n\t"kind": "K",\n\t"at": "22:00:00", "80": "2026-01-05"}',
        '\ufeff{\n\t"kind": "K",\n\t"at": "22:00:00", "80": "2026-01-05"}',
    ],
)
def test_text_is_read_as_kubectl_reads_it(content):
    assert read_object(content) == {"kind": "K", "at": "22:00:00", "80": "2026-01-05"}


def test_numbers_are_kubectls_too():
    assert read_object("mode: 0644\nbig: 1e3") == {"mode": 0o644, "big": 1000}


ALIAS_BOMB = "a0: &a0 [x]\n" + "".join(f"a{n + 1}: &a{n + 1} [{f'*a{n},' * 9}]\n" for n in range(12))


@pytest.mark.parametrize(
    ("content", "message"),
    [
        ("a: 1\n---\nb: 2", "holds 2 documents"),
        ("", "holds nothing"),
        ("hunter2", "holds something else"),
        ("a: 1\nb: [hunter2", "at line [23] is not valid YAML"),
        (b"a: \xff", "not UTF-8"),
        ("a: 1".encode("utf-16"), "not UTF-8"),
        ("a: &a [*a]", "alias with no anchor"),
        pytest.param(ALIAS_BOMB, "larger than 3 MiB", id="aliases"),
    ],
)
def test_bad_text_is_named_and_not_quoted(content, message):
    with pytest.raises(TocsinError, match=message) as caught:
        read_object(content)
    assert "hunter2" not in str(caught.value)


async def test_a_configmap_and_a_file_are_read_for_every_firing(fetch, secrets, tmp_path):
    file = tmp_path / "job.yaml"
    assert "there is no file" in await refusal(fetch(file={"path": str(file)}))
    for version in (1, 2):
        secrets["login/job"] = f"v: {version}"
        file.write_text(f"v: {version}")
        assert await fetch(configmap=ref("job")) == await fetch(file={"path": str(file)}) == {"v": version}
    file.write_text("v: " + "x" * MAX_ARTIFACT_BYTES)
    assert "larger than" in await refusal(fetch(file={"path": str(file)}))


def test_a_path_cannot_lead_upwards():
    with pytest.raises(ValueError, match=r"neither \.\."):
        ArtifactLocation.model_validate({"file": {"path": "/jobs/../etc/x"}})


async def test_a_url_is_verified_unless_told_otherwise(fetch, tmp_path):
    async with WebServer(lambda _: web.Response(text="v: 1"), server_tls(Pki(tmp_path))) as server:
        assert "not trusted" in await refusal(fetch(url={"path": server.url}))
        assert await fetch(url={"path": server.url, "verifyCert": False}) == {"v": 1}


async def test_a_url_gets_five_attempts_and_is_never_cut_short(fetch):
    async with WebServer() as server:
        server.answer = lambda _: web.Response(text="v: 1", status=200 if len(server.requests) == 7 else 503)
        assert "HTTP 503" in await refusal(fetch(url={"path": server.url}))
        assert len(server.requests) == 5
        assert await fetch(url={"path": server.url}) == {"v": 1}
        server.answer = lambda _: web.Response(text="v: " + "x" * MAX_ARTIFACT_BYTES)
        assert "longer than" in await refusal(fetch(url={"path": server.url}))


async def test_s3(fetch, tmp_path):
    with Moto(tmp_path) as moto:
        endpoint = f"127.0.0.1:{moto.port}"
        client = boto3.client("s3", "us-east-1", endpoint_url=f"http://{endpoint}")
        client.create_bucket(Bucket="jobs")
        client.put_object(Bucket="jobs", Key="a/job.yaml", Body=b"v: 1")
        source = {"endpoint": endpoint, "insecure": True, "accessKey": ref("username"), "secretKey": ref("password")}
        assert await fetch(s3=source | {"bucket": {"name": "jobs", "key": "a/job.yaml"}}) == {"v": 1}
        assert "NoSuchKey" in await refusal(fetch(s3=source | {"bucket": {"name": "jobs", "key": "other"}}))


async def test_s3_trusts_the_ca_that_it_is_given(fetch, secrets, tmp_path):
    pki = Pki(tmp_path)
    secrets.update(pki.secrets)
    async with WebServer(lambda _: web.Response(text="v: 1"), server_tls(pki)) as server:
        source = {"endpoint": f"127.0.0.1:{server.port}", "bucket": {"name": "jobs", "key": "k"}}
        assert "failed" in await refusal(fetch(s3=source))
        assert await fetch(s3=source | {"caCertificate": ref("ca")}) == {"v": 1}


class Repository:
    def __init__(self, folder):
        self.folder = folder
        folder.mkdir()
        self.git("init", "-b", "trunk")
        self.commit("tagged")
        self.git("tag", "-a", "-m", "one", "v1")
        self.git("branch", "old")
        self.commit("newest")

    def git(self, *arguments):
        command = ["git", "-c", "user.name=Test", "-c", "user.email=test@example.com", *arguments]
        return subprocess.run(command, cwd=self.folder, check=True, capture_output=True, text=True).stdout.strip()

    def commit(self, value):
        (self.folder / "job.yaml").write_text(f"v: {value}")
        self.git("add", ".")
        self.git("commit", "-m", value)

    def serve(self, request, login):
        """Git's smart HTTP protocol, by git's own server."""
        if request.headers.get("Authorization") != login:
            return web.Response(status=401, headers={"WWW-Authenticate": 'Basic realm="git"'})
        path, _, query = request.target.partition("?")
        cgi = {
            "GIT_PROJECT_ROOT": str(self.folder.parent),
            "GIT_HTTP_EXPORT_ALL": "1",
            "PATH_INFO": path,
            "QUERY_STRING": query,
            "REQUEST_METHOD": request.method,
            "CONTENT_TYPE": request.headers.get("Content-Type", ""),
            "GIT_PROTOCOL": request.headers.get("Git-Protocol", ""),
        }
        reply = subprocess.run(["git", "http-backend"], input=request.body, env=os.environ | cgi, capture_output=True)
        head, _, body = reply.stdout.partition(b"\r\n\r\n")
        return web.Response(body=body, headers=dict(line.split(": ", 1) for line in head.decode().splitlines()))


@pytest.fixture
def repository(tmp_path, attempt):
    return Repository(tmp_path / "jobs")


async def test_git_reads_the_ref_as_it_is_now(fetch, attempt, repository, tmp_path):
    source = {"url": str(repository.folder), "filePath": "job.yaml", "cloneDirectory": str(tmp_path / "clones")}
    for choice in ({"tag": "v1"}, {"branch": "old"}, {"ref": repository.git("rev-parse", "old"), "branch": "trunk"}):
        assert await fetch(git=source | choice) == {"v": "tagged"}
    assert await fetch(git=source) == {"v": "newest"}
    repository.commit("pushed")
    assert await asyncio.gather(*(fetch(git=source) for _ in range(3))) == [{"v": "pushed"}] * 3
    assert "does not exist" in await refusal(fetch(git=source | {"branch": "none"}))
    assert "has no file other" in await refusal(fetch(git=source | {"filePath": "other"}))
    await attempt.pool.close()
    assert list((tmp_path / "clones").iterdir()) == []


@pytest.mark.parametrize("url", ["ext::touch {}", "--upload-pack=touch {}"])
async def test_a_git_url_runs_no_command(fetch, tmp_path, url):
    await refusal(fetch(git={"url": url.format(tmp_path / "ran"), "filePath": "job.yaml"}))
    assert not (tmp_path / "ran").exists()


async def test_git_logs_in_over_http_at_its_own_host_only(fetch, secrets, repository):
    login = basic_authorization(USERNAME, PASSWORD)
    async with WebServer(lambda request: repository.serve(request, login)) as server, WebServer() as mover:
        source = {"url": f"{server.url}/jobs", "filePath": "job.yaml", "creds": BASIC_AUTH}
        assert await fetch(git=source) == {"v": "newest"}
        server.requests.clear()
        mover.answer = lambda request: web.Response(status=302, headers={"Location": server.url + request.target})
        assert "needs credentials" in await refusal(fetch(git=source | {"url": f"{mover.url}/jobs"}))
        assert {request.headers.get("Authorization") for request in server.requests} == {None}
        secrets["login/password"] = "expired"
        assert "credentials were refused" in await refusal(fetch(git=source))


async def test_git_logs_in_as_a_github_app(fetch, secrets, repository):
    def answer(request):
        if request.target == "/api/v3/app/installations/2/access_tokens":
            return web.json_response({"token": "minted"}, status=201)
        return repository.serve(request, basic_authorization("x-access-token", "minted"))

    secrets["login/pem"] = (
        rsa.generate_private_key(65537, 2048)
        .private_bytes(serialization.Encoding.PEM, serialization.PrivateFormat.PKCS8, serialization.NoEncryption())
        .decode()
    )
    app = {"appID": 1, "installationID": 2, "privateKey": ref("pem")}
    async with WebServer(answer) as server:
        assert await fetch(git={"url": f"{server.url}/jobs", "filePath": "job.yaml", "githubApp": app}) == {
            "v": "newest"
        }


# Stands in for ssh: notes what it was given, and runs the remote command here.
FAKE_SSH = """#!/usr/bin/env python3
import json, os, sys
options = dict(word[2:].split("=", 1) for word in sys.argv if word.startswith("-o") and "=" in word)
key = options["IdentityFile"]
with open(sys.argv[0] + ".json", "w") as file:
    json.dump([options["StrictHostKeyChecking"], open(key).read(), os.stat(key).st_mode & 0o777], file)
os.execvp("sh", ["sh", "-c", sys.argv[-1]])
"""


@pytest.mark.parametrize(("ignore", "checking"), [(False, "yes"), (True, "no")])
async def test_git_hands_ssh_a_private_key(fetch, repository, tmp_path, monkeypatch, ignore, checking):
    (tmp_path / "ssh").touch(0o700)
    (tmp_path / "ssh").write_text(FAKE_SSH)
    monkeypatch.setenv("PATH", str(tmp_path), prepend=os.pathsep)
    source = {"url": f"git@git.invalid:{repository.folder}", "filePath": "job.yaml", "sshKeySecret": ref("password")}
    assert await fetch(git=source | {"insecureIgnoreHostKey": ignore}) == {"v": "newest"}
    assert json.loads((tmp_path / "ssh.json").read_text()) == [checking, f"{PASSWORD}\n", 0o600]
