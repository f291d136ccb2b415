"""The bitbucket source: Bitbucket Cloud's webhooks."""

from __future__ import annotations

from collections.abc import Iterator, Mapping
from typing import TYPE_CHECKING
from urllib.parse import urlsplit

from pydantic import Field

from tocsin.core.event import Json
from tocsin.core.interfaces import Secrets
from tocsin.core.spec import Fault, SecretRef, Spec
from tocsin.net.auth import BasicAuth
from tocsin.sources.base import SourceContext
from tocsin.sources.http.listener import BaseUrl
from tocsin.sources.http.request import Reception, Request
from tocsin.sources.http.services.hooks import ApiAccess, Hook, SigningGitHostSource, segment, trouble_unless

if TYPE_CHECKING:
    from tocsin.net.client import HttpClient
    from tocsin.net.json_api import JsonApi


class BitbucketAuth(Spec):
    """Credentials to register hooks with."""

    basic: BasicAuth | None = Field(None, description="An account and its API token.")
    oauth_token: SecretRef | None = Field(None, description="An access token.")

    def faults(self) -> Iterator[Fault]:
        if bool(self.basic) == bool(self.oauth_token):
            yield Fault((), "give exactly one of basic and oauthToken")

    def header(self, secrets: Secrets) -> str:
        if self.oauth_token:
            return f"Bearer {secrets.read(self.oauth_token)}"
        assert self.basic, "validation requires one"
        return self.basic.header(secrets)


class BitbucketRepository(Spec):
    owner: str = Field(min_length=1, description="The workspace.")
    repository_slug: str = Field(min_length=1, description="The repository, as in its URL.")


class BitbucketSource(SigningGitHostSource):
    """Receives Bitbucket Cloud's webhooks. With auth and webhook.url, it registers them too."""

    auth: BitbucketAuth | None = Field(None, description="Credentials to register hooks with.")
    repositories: list[BitbucketRepository] = Field([], description="Repositories to register a hook on.")
    bitbucket_base_url: BaseUrl = Field(
        "https://api.bitbucket.org/2.0", alias="bitbucketBaseURL", description="Where the API is."
    )
    owner: str = Field("", description="With repositorySlug, the old way to name one repository.")
    repository_slug: str = Field("", description="With owner, the old way to name one repository.")
    project_key: str = Field("", description="Not needed: owner and repositorySlug name a repository.")

    @property
    def registers(self) -> bool:
        return bool(self.auth and self.webhook.url)

    @property
    def _repositories(self) -> list[tuple[str, str]]:
        named = [(repository.owner, repository.repository_slug) for repository in self.repositories]
        return [*named, (self.owner, self.repository_slug)] if self.owner and self.repository_slug else named

    def faults(self) -> Iterator[Fault]:
        yield from super().faults()
        if self.registers and not self._repositories:
            yield Fault(("repositories",), "name the repositories to register the hook on")

    async def receive(self, request: Request, context: SourceContext) -> Reception:
        return Reception([self.event(request, request.json_object(), request.header("X-Request-Uuid"))])

    async def api_access(self, client: HttpClient, secrets: Secrets) -> ApiAccess:
        assert self.auth, "only an entry that registers uses the API"
        return ApiAccess(self.bitbucket_base_url, {"Authorization": self.auth.header(secrets)})

    async def hook_paths(self, api: JsonApi) -> list[str]:
        return [f"/repositories/{segment(owner)}/{segment(slug)}/hooks" for owner, slug in self._repositories]

    async def list_hooks(self, api: JsonApi, path: str) -> list[Json]:
        return await api.listing(path, "pagelen=100", _pages)

    def read_hook(self, hook: Json) -> Hook:
        return Hook(hook["created_at"], hook["uuid"], hook["url"], trouble_unless(hook.get("active", True)))

    def wanted_hook(self, secrets: Secrets) -> Json:
        hook = {"description": "Tocsin", "url": self.webhook.public_url, "active": True, "events": self.events}
        return hook | ({"secret": secrets.read(self.webhook_secret)} if self.webhook_secret else {})


def _pages(body: Json, _headers: Mapping[str, str]) -> tuple[list[Json], str]:
    return body["values"], urlsplit(body.get("next") or "").query
