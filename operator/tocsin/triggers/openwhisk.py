"""The `openWhisk` trigger."""

from __future__ import annotations

import re
from collections.abc import Iterator
from typing import TYPE_CHECKING
from urllib.parse import quote

from pydantic import Field

from tocsin.core.errors import ActionResult
from tocsin.core.spec import Fault, SecretRef
from tocsin.net.auth import basic_authorization
from tocsin.triggers.framework.base import Attempt, PayloadAction, TriggerContext, refusal
from tocsin.triggers.framework.policy import Policy
from tocsin.triggers.framework.urls import url_faults

if TYPE_CHECKING:
    from tocsin.net.client import HttpClient

# OpenWhisk holds a blocking call for 60 s, and then answers 202 while the action runs on.
_BLOCKING_SECONDS = 75
_NAME = r"\w[-\w@. ]*"


class OpenWhiskTrigger(PayloadAction):
    """Invokes an action, and waits for its result."""

    policy_kind = "status"

    host: str = Field(min_length=1, description="The API host. Without a scheme, https is used.")
    action_name: str = Field(min_length=1, description="The action: NAME or PACKAGE/NAME.")
    namespace: str = Field("", description="The action's namespace. Without it, that of the key.")
    version: str = Field("", description="The API's version. Without it, v1.")
    auth_token: SecretRef | None = Field(None, description="The API key, as UUID:KEY.")

    @property
    def _base(self) -> str:
        host = self.host if "://" in self.host else f"https://{self.host}"
        return host.rstrip("/").removesuffix("/api")

    def unready(self) -> Iterator[Fault]:
        yield from url_faults(self._base, ("host",))
        if not re.fullmatch(rf"({_NAME}/)?{_NAME}", self.action_name):
            yield Fault(("actionName",), "must be NAME or PACKAGE/NAME")
        for name in ("namespace", "version"):
            if not re.fullmatch(rf"({_NAME})?", getattr(self, name)):
                yield Fault((name,), "is not a valid name in OpenWhisk")

    def seconds_allowed(self, policy: Policy | None) -> float:
        return _BLOCKING_SECONDS

    def open_sender(self, context: TriggerContext) -> HttpClient:
        return context.http()

    async def send(self, sender: HttpClient, attempt: Attempt) -> ActionResult:
        path = quote(f"/api/{self.version or 'v1'}/namespaces/{self.namespace or '_'}/actions/{self.action_name}")
        headers = {"Content-Type": "application/json", "Idempotency-Key": attempt.firing.id}
        if self.auth_token:
            user, _, key = attempt.secrets.read(self.auth_token).partition(":")
            headers["Authorization"] = basic_authorization(user, key)
        url = f"{self._base}{path}?blocking=true&result=true"
        reply = await sender.send("POST", url, headers, attempt.body or b"{}", keep=attempt.reply_bytes)
        result = attempt.body_result(reply.body, cut=reply.cut)
        if not attempt.allows(reply.status):
            raise refusal("OpenWhisk", reply, result)
        return result
