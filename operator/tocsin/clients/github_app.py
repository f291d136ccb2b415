"""Acting as an installation of a GitHub App."""

from __future__ import annotations

import base64
import time
from typing import TYPE_CHECKING

import msgspec
from pydantic import Field

from tocsin.core.errors import TocsinError
from tocsin.core.interfaces import Secrets
from tocsin.core.spec import SecretRef, Spec

if TYPE_CHECKING:
    from tocsin.net.client import HttpClient


class GithubAppCreds(Spec):
    """An installation of a GitHub App."""

    app_id: int = Field(gt=0, alias="appID", description="The app's ID.")
    installation_id: int = Field(gt=0, alias="installationID", description="The installation's ID.")
    private_key: SecretRef = Field(description="The app's private key, in PEM.")

    async def installation_token(self, client: HttpClient, api_url: str, secrets: Secrets) -> str:
        """A token that lasts an hour."""
        from tocsin.net.json_api import JsonApi

        api = JsonApi(client, api_url, {"Authorization": f"Bearer {self._signed_claim(secrets)}"})
        reply = await api.call("POST", f"/app/installations/{self.installation_id}/access_tokens")
        return str(reply["token"])

    def _signed_claim(self, secrets: Secrets) -> str:
        from cryptography.hazmat.primitives import hashes, serialization
        from cryptography.hazmat.primitives.asymmetric import padding, rsa

        try:
            key = serialization.load_pem_private_key(secrets.read(self.private_key).encode(), None)
        except (ValueError, TypeError):
            key = None
        if not isinstance(key, rsa.RSAPrivateKey):
            raise TocsinError("githubApp.privateKey is not an RSA key in PEM, with no passphrase")
        # GitHub refuses a claim from the future, or one that lasts over 10 minutes, so both ends allow for drift.
        now = int(time.time())
        parts = {"alg": "RS256", "typ": "JWT"}, {"iat": now - 60, "exp": now + 480, "iss": str(self.app_id)}
        signed = ".".join(_base64url(msgspec.json.encode(part)) for part in parts)
        return f"{signed}.{_base64url(key.sign(signed.encode(), padding.PKCS1v15(), hashes.SHA256()))}"


def _base64url(data: bytes) -> str:
    return base64.urlsafe_b64encode(data).decode().rstrip("=")
