"""The gerrit source: the events that Gerrit's webhooks plugin sends."""

import hashlib
from collections.abc import Iterator
from functools import partial

from pydantic import Field
from pydantic.alias_generators import to_camel

from tocsin.core.errors import TocsinError
from tocsin.core.event import Json
from tocsin.core.interfaces import Secrets
from tocsin.core.spec import Fault
from tocsin.net.auth import BasicAuth
from tocsin.sources.base import SourceContext
from tocsin.sources.http.base import ServiceSource
from tocsin.sources.http.listener import BaseUrl
from tocsin.sources.http.request import Incoming, Reception, Request
from tocsin.sources.http.services.hooks import never_removed, public_url_faults, segment
from tocsin.sources.http.services.registration import keep_registered


class GerritSource(ServiceSource):
    """Receives Gerrit's webhooks, which are not signed. With auth and webhook.url, it registers them too."""

    projects: list[str] = Field([], description="Projects to register the hook on.")
    hook_name: str = Field("", description="The hook's name in each project.")
    events: list[str] = Field([], description="What the hook is registered for. Without any, everything.")
    gerrit_base_url: BaseUrl = Field("", alias="gerritBaseURL", description="The server.")
    auth: BasicAuth | None = Field(None, description="A user who may edit the projects, and an HTTP password.")
    ssl_verify: bool = Field(True, description="Whether Gerrit checks the certificate of webhook.url.")
    max_tries: int = Field(0, ge=0, description="How often Gerrit tries to deliver an event. 0 leaves it to Gerrit.")
    delete_hook_on_finish: bool = Field(False, description="Has no effect, and is warned of: hooks are never removed.")

    @property
    def registers(self) -> bool:
        return bool(self.auth and self.webhook.url)

    def faults(self) -> Iterator[Fault]:
        if self.registers:
            yield from public_url_faults(self.webhook)
            needed = {"projects": self.projects, "hookName": self.hook_name, "gerritBaseURL": self.gerrit_base_url}
            yield from (Fault((name,), "is needed to register a hook") for name, value in needed.items() if not value)
        if self.delete_hook_on_finish:
            yield never_removed()

    async def receive(self, request: Request, context: SourceContext) -> Reception:
        data = self.with_metadata({"headers": request.storable_headers(), "body": request.json_object()})
        # Gerrit gives an event no ID, but each holds its time, and a retry sends the same bytes.
        return Reception([Incoming(data, hashlib.sha256(request.body).hexdigest()[:32])])

    async def maintain(self, context: SourceContext) -> None:
        if not self.registers:
            return await super().maintain(context)
        return await keep_registered(context, "register the hook", partial(self._register, context.secrets))

    @property
    def _wanted(self) -> dict[str, Json]:
        # The plugin's documentation spells these in camel case, and Gerrit's JSON is otherwise in snake case.
        tries = {"maxTries": self.max_tries, "max_tries": self.max_tries} if self.max_tries else {}
        verify = {"sslVerify": self.ssl_verify, "ssl_verify": self.ssl_verify}
        return {"url": self.webhook.public_url, "events": self.events, **verify, **tries}

    def _is_as_wanted(self, hook: Json) -> bool:
        wanted, found = self._wanted, {"events": []} | hook
        found |= {to_camel(name): value for name, value in found.items()}
        return all(found.get(name) == value for name, value in wanted.items() if "_" not in name)

    async def _register(self, secrets: Secrets) -> None:
        from tocsin.net.client import HttpClient
        from tocsin.net.json_api import JsonApi

        assert self.auth, "only an entry that registers uses the API"
        errors = []
        async with HttpClient() as client:
            base = self.gerrit_base_url.removesuffix("/a") + "/a"
            api = JsonApi(client, base, {"Authorization": self.auth.header(secrets)})
            for project in self.projects:
                remotes = f"/config/server/webhooks~projects/{segment(project)}/remotes/"
                try:
                    # Each write is a commit in the project's configuration, so none is made without need.
                    if not self._is_as_wanted((await api.call("GET", remotes)).get(self.hook_name, {})):
                        await api.call("PUT", remotes + segment(self.hook_name), self._wanted)
                except TocsinError as error:
                    errors.append(error)
        if errors:
            raise errors[0]
