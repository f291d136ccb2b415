"""A file in a Git repository, read with the git program."""

import asyncio
import os
import shlex
import shutil
import signal
import tempfile
import time
from collections.abc import Iterator
from contextlib import suppress
from pathlib import Path
from typing import Self
from urllib.parse import urlsplit

from pydantic import Field

from tocsin.clients.artifacts.base import Artifact, InnerPath, Lender
from tocsin.clients.artifacts.text import MAX_ARTIFACT_BYTES, TOO_LARGE, ArtifactError
from tocsin.clients.github_app import GithubAppCreds
from tocsin.core.errors import MissingExtra
from tocsin.core.spec import Fault, SecretRef, Unsupported
from tocsin.net.auth import BasicAuth

_REF = r"^[^\s:*^~?\[\\]*$"
# The credentials stay in the environment, out of the process list.
_CREDENTIAL_HELPER = """!f() { printf 'username=%s\\npassword=%s\\n' "$TOCSIN_GIT_USER" "$TOCSIN_GIT_PASSWORD"; }; f"""
# git's own words can quote a URL with a token, so they are only searched.
_CAUSES = {
    "couldn't find remote ref": "the branch, tag or ref does not exist",
    "authentication failed": "the credentials were refused",
    "could not read username": "the repository needs credentials",
    "permission denied": "the key was refused",
    "host key verification failed": "the host's key is not in /etc/ssh/ssh_known_hosts or $SSH_KNOWN_HOSTS",
    "certificate": "the server's certificate is not trusted",
    "could not resolve host": "the host's name is not found",
    "not allowed": "the URL must be https, http, ssh, git or a path",
    "not found": "the repository is not found",
    "not appear to be a git repository": "the repository is not found",
    "connect": "the connection failed",
}


class GitArtifact(Artifact):
    """A file in a Git repository. With no ref, tag or branch, the default branch is read."""

    url: str = Field(min_length=1, description="The repository, over HTTPS or SSH.")
    file_path: InnerPath = Field(min_length=1, description="The file, from the repository's root.")
    branch: str = Field("", pattern=_REF, description="A branch.")
    tag: str = Field("", pattern=_REF, description="A tag. It wins over branch.")
    ref: str = Field("", pattern=_REF, description="A full ref, or a commit's hash. It wins over tag and branch.")
    clone_directory: InnerPath = Field("", description="The folder for the clone. Without it, a temporary one.")
    creds: BasicAuth | None = Field(None, description="A user name, and a password or token, for HTTPS.")
    ssh_key_secret: SecretRef | None = Field(None, description="A private key, for SSH.")
    insecure_ignore_host_key: bool = Field(False, description="Accept any SSH host key.")
    github_app: GithubAppCreds | None = Field(None, description="Log in as a GitHub App, over HTTPS.")
    remote: Unsupported = Field(None, description="Not supported yet: put the remote's address in url.")

    def faults(self) -> Iterator[Fault]:
        if sum(map(bool, (self.creds, self.ssh_key_secret, self.github_app))) > 1:
            yield Fault((), "give only one of creds, sshKeySecret and githubApp")

    def load_client(self) -> None:
        if not shutil.which("git"):
            raise MissingExtra("a git source needs the git program, which is not installed")

    async def fetch(self, lender: Lender) -> bytes:
        self.load_client()
        ref = self.ref or (self.tag and f"refs/tags/{self.tag}") or (self.branch and f"refs/heads/{self.branch}")
        settings = ("git", self.url, ref, self.clone_directory)
        async with lender.client(settings, lambda: _Clone(self.clone_directory)) as clone:
            asked = time.monotonic()
            async with clone.turn:
                # A fetch that began after this firing asked is new enough, so a burst shares one.
                if clone.fetch_began < asked:
                    began = time.monotonic()
                    await clone.fetch(self.url, ref or "HEAD", await self._login(lender, clone))
                    clone.fetch_began = began
                return await clone.read(self.file_path.lstrip("/").removeprefix("./"))

    async def _login(self, lender: Lender, clone: "_Clone") -> dict[str, str]:
        environment = {"GIT_SSH_COMMAND": shlex.join(self._ssh(lender, clone))}
        if not (self.creds or self.github_app):
            return environment
        parts = urlsplit(self.url)
        origin = f"{parts.scheme}://{parts.netloc.rpartition('@')[2]}"
        user, password = self.creds.read(lender.secrets) if self.creds else ("x-access-token", "")
        if self.github_app:
            api = "https://api.github.com" if parts.hostname == "github.com" else f"{origin}/api/v3"
            async with lender.http() as client:
                password = await self.github_app.installation_token(client, api, lender.secrets)
        return environment | {
            "GIT_CONFIG_COUNT": "2",
            # An empty helper switches off any others, which might store the password.
            "GIT_CONFIG_KEY_0": "credential.helper",
            "GIT_CONFIG_VALUE_0": "",
            # For this origin only, so that a redirect does not get the credentials.
            "GIT_CONFIG_KEY_1": f"credential.{origin}.helper",
            "GIT_CONFIG_VALUE_1": _CREDENTIAL_HELPER,
            "TOCSIN_GIT_USER": user,
            "TOCSIN_GIT_PASSWORD": password,
        }

    def _ssh(self, lender: Lender, clone: "_Clone") -> list[str]:
        options = {"BatchMode": "yes", "StrictHostKeyChecking": "yes"}
        if self.insecure_ignore_host_key:
            options |= {"StrictHostKeyChecking": "no", "UserKnownHostsFile": os.devnull}
        elif known_hosts := os.environ.get("SSH_KNOWN_HOSTS"):
            options["UserKnownHostsFile"] = known_hosts.replace(os.pathsep, " ")
        if self.ssh_key_secret:
            key = clone.folder / "ssh-key"
            key.touch(0o600)
            key.write_text(lender.secrets.read(self.ssh_key_secret) + "\n")
            options |= {"IdentityFile": str(key), "IdentitiesOnly": "yes"}
        return ["ssh", *(f"-o{name}={value}" for name, value in options.items())]


class _Clone:
    """A bare, shallow clone of one ref. Nothing is checked out, so no link or filter in the repository has effect."""

    def __init__(self, parent: str) -> None:
        if parent:
            Path(parent).mkdir(parents=True, exist_ok=True)
        self.folder = Path(tempfile.mkdtemp(prefix="tocsin-git-", dir=parent or None))
        self.turn = asyncio.Lock()
        self.fetch_began = float("-inf")

    async def __aenter__(self) -> Self:
        return self

    async def __aexit__(self, *_: object) -> None:
        await asyncio.to_thread(shutil.rmtree, self.folder, ignore_errors=True)

    async def fetch(self, url: str, ref: str, login: dict[str, str]) -> None:
        repository = self.folder / "repository"
        try:
            if not repository.exists():
                await self._git("init", "--bare", "--template=")
            await self._git(
                "-c",
                "gc.autoDetach=false",
                "fetch",
                "--depth=1",
                "--no-tags",
                "--",
                url,
                f"+{ref}:refs/wanted",
                login=login,
            )
        except asyncio.CancelledError:
            # A git that was killed leaves lock files, which would fail every later fetch.
            shutil.rmtree(repository, ignore_errors=True)
            raise

    async def read(self, path: str) -> bytes:
        name = f"refs/wanted:{path}"
        try:
            size = int(await self._git("cat-file", "-s", name))
        except ArtifactError:
            raise ArtifactError(f"source.git: the repository has no file {path}") from None
        if size > MAX_ARTIFACT_BYTES:
            raise ArtifactError(TOO_LARGE)
        return await self._git("cat-file", "blob", name)

    async def _git(self, *arguments: str, login: dict[str, str] | None = None) -> bytes:
        environment = {
            "GIT_DIR": str(self.folder / "repository"),
            "GIT_ALLOW_PROTOCOL": "https:http:ssh:git:file",
            "GIT_TERMINAL_PROMPT": "0",
            "LC_ALL": "C",
        }
        process = await asyncio.create_subprocess_exec(
            "git",
            *arguments,
            env=os.environ | environment | (login or {}),
            stdin=asyncio.subprocess.DEVNULL,
            stdout=asyncio.subprocess.PIPE,
            stderr=asyncio.subprocess.PIPE,
            start_new_session=True,
        )
        try:
            output, complaint = await process.communicate()
        except asyncio.CancelledError:
            # The whole group, since git starts ssh and its HTTP helper.
            with suppress(ProcessLookupError):
                os.killpg(process.pid, signal.SIGKILL)
            await process.wait()
            raise
        if process.returncode:
            text = complaint.decode(errors="replace").lower()
            causes = (cause for sign, cause in _CAUSES.items() if sign in text)
            raise ArtifactError(f"source.git: {next(causes, f'git ended with status {process.returncode}')}")
        return output
