"""Real servers for storage on loopback, with dummy keys, and with their telemetry and update checks off."""

import base64
import getpass
import os
import subprocess
from pathlib import Path

import boto3
from botocore.config import Config

from tests.support.ports import free_port
from tests.support.servers import ROOT, Server, program
from tests.support.waiting import wait_until

MINIO_USER, MINIO_PASSWORD = "tocsin", "dummy-password"


class Azurite(Server):
    def __init__(self, folder):
        port, key = free_port(), base64.b64encode(b"dummy-key").decode()
        flags = ["--queueHost", "127.0.0.1", "--queuePort", port, "--location", folder]
        flags += ["--silent", "--skipApiVersionCheck", "--disableTelemetry"]
        env = {"AZURITE_ACCOUNTS": f"test:{key}", "PATH": f"{ROOT}/.tools/node/bin{os.pathsep}{os.environ['PATH']}"}
        super().__init__([program("azurite-queue"), *flags], port, folder, env)
        self.connection_string = f"AccountName=test;AccountKey={key};QueueEndpoint=http://127.0.0.1:{port}/test"


class Minio(Server):
    def __init__(self, folder):
        port = free_port()
        env = {"MINIO_ROOT_USER": MINIO_USER, "MINIO_ROOT_PASSWORD": MINIO_PASSWORD, "HOME": str(folder)}
        env |= {"MINIO_UPDATE": "off", "MINIO_CALLHOME_ENABLE": "off", "MINIO_BROWSER": "off"}
        command = [program("minio"), "server", "--quiet", "--address", f"127.0.0.1:{port}", folder / "data"]
        super().__init__(command, port, folder, env)
        keys = {"aws_access_key_id": MINIO_USER, "aws_secret_access_key": MINIO_PASSWORD}
        config = Config(retries={"total_max_attempts": 1}, request_checksum_calculation="when_required")
        self.s3 = boto3.client("s3", "us-east-1", endpoint_url=f"http://127.0.0.1:{port}", config=config, **keys)

    def start(self):
        super().start()
        wait_until(self._answers, "MinIO to be ready")
        return self

    def _answers(self):
        try:
            return self.s3.list_buckets()
        except self.s3.exceptions.ClientError:
            return False


class OpenSsh(Server):
    """Lets the present user in with the key in `secrets`, for SFTP only."""

    def __init__(self, folder):
        port = free_port()
        folder.mkdir(parents=True, exist_ok=True)
        for name in ("host", "user"):
            subprocess.run([program("ssh-keygen"), "-q", "-t", "ed25519", "-N", "", "-f", folder / name], check=True)
        settings = f"""
            ListenAddress 127.0.0.1:{port}
            HostKey {folder}/host
            AuthorizedKeysFile {folder}/user.pub
            PidFile none
            StrictModes no
            PasswordAuthentication no
            KbdInteractiveAuthentication no
            DisableForwarding yes
            Subsystem sftp internal-sftp
            ForceCommand internal-sftp
        """
        (folder / "sshd_config").write_text(settings)
        if os.geteuid() == 0:
            # Debian's service would make it.
            Path("/run/sshd").mkdir(exist_ok=True)
        super().__init__([program("sshd"), "-D", "-e", "-f", folder / "sshd_config"], port, folder)
        self.secrets = {
            "s/address": f"127.0.0.1:{port}",
            "s/username": getpass.getuser(),
            # Argo asks for both halves in one Secret.
            "s/key": (folder / "user").read_text() + (folder / "user.pub").read_text(),
            "s/host": f"# a comment of ssh-keyscan\n[127.0.0.1]:{port} {(folder / 'host.pub').read_text()}",
            "s/other-host": (folder / "user.pub").read_text(),
        }
