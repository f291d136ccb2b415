"""Checking that a message was signed by Amazon SNS."""

import asyncio
import base64
import re
from typing import Any

from tocsin.core.errors import TocsinError
from tocsin.core.event import Json
from tocsin.sources.http.request import Refusal

# The region's shape matters: anyone can own an S3 bucket at a host such as sns.s3-us-west-2.amazonaws.com.
_CERTIFICATE_URL = re.compile(
    r"https://sns\.[a-z]{2,4}(-[a-z]+)+-\d\.amazonaws\.com(\.cn)?/SimpleNotificationService-[0-9a-zA-Z]+\.pem"
)
_NOTIFICATION = ("Message", "MessageId", "Subject", "Timestamp", "TopicArn", "Type")
_CONFIRMATION = ("Message", "MessageId", "SubscribeURL", "Timestamp", "Token", "TopicArn", "Type")
_FETCH_SECONDS = 8
_MOST_KEYS = 100

_keys: dict[str, Any] = {}


async def require_signature(message: dict[str, Json]) -> None:
    from cryptography.exceptions import InvalidSignature
    from cryptography.hazmat.primitives import hashes
    from cryptography.hazmat.primitives.asymmetric import padding

    wrong = Refusal(401, "unauthorized", "the signature is missing or wrong")
    digest = {"1": hashes.SHA1(), "2": hashes.SHA256()}.get(str(message.get("SignatureVersion")))
    names = _NOTIFICATION if message["Type"] == "Notification" else _CONFIRMATION
    signed = {name: message[name] for name in names if message.get(name) is not None}
    if not digest or not all(isinstance(value, str) for value in signed.values()):
        raise wrong
    key = await _key(str(message.get("SigningCertURL")))
    text = "".join(f"{name}\n{value}\n" for name, value in signed.items())
    try:
        key.verify(base64.b64decode(str(message.get("Signature"))), text.encode(), padding.PKCS1v15(), digest)
    except (InvalidSignature, ValueError, TypeError):
        raise wrong from None


async def _key(url: str) -> Any:
    from cryptography import x509

    if not _CERTIFICATE_URL.fullmatch(url):
        raise Refusal(401, "unauthorized", "SigningCertURL is not one of Amazon SNS")
    if url not in _keys:
        try:
            key = x509.load_pem_x509_certificate(await download(url)).public_key()
        except (TocsinError, TimeoutError, ValueError) as error:
            # SNS sends a message again after a 5xx, and never after a 4xx.
            cause = str(error) if isinstance(error, TocsinError) else type(error).__name__
            raise Refusal(503, "look_up_failed", "the signature cannot be checked: try again", cause) from None
        if len(_keys) >= _MOST_KEYS:
            _keys.clear()
        _keys[url] = key
    return _keys[url]


async def download(url: str) -> bytes:
    from tocsin.net.client import HttpClient

    async with asyncio.timeout(_FETCH_SECONDS), HttpClient() as client:
        reply = await client.send("GET", url, {}, read=64 << 10)
    if not reply.ok:
        raise TocsinError(f"the certificate's host answered HTTP {reply.status}")
    return reply.body
