"""The github source: a repository's, organization's or app's webhooks."""

from __future__ import annotations

from collections.abc import Iterator
from typing import TYPE_CHECKING, ClassVar, Literal
from urllib.parse import urlsplit

from pydantic import Field

from tocsin.clients.github_app import GithubAppCreds
from tocsin.core.event import Json
from tocsin.core.interfaces import Secrets
from tocsin.core.spec import Fault, SecretRef, Spec
from tocsin.sources.base import SourceContext
from tocsin.sources.http.listener import BaseUrl
from tocsin.sources.http.request import FORM, Reception, Request, json_object
from tocsin.sources.http.services.hooks import (
    ApiAccess,
    Hook,
    SigningGitHostSource,
    linked_pages,
    segment,
    trouble_unless,
)

if TYPE_CHECKING:
    from tocsin.net.client import HttpClient
    from tocsin.net.json_api import JsonApi


class OwnedRepositories(Spec):
    owner: str = Field(min_length=1, description="A user or an organization.")
    names: list[str] = Field(min_length=1, description="Repositories of that owner.")


class GithubSource(SigningGitHostSource):
    """Receives GitHub's webhooks. With webhook.url, and apiToken or githubApp, it registers them too."""

    update_method: ClassVar[str] = "PATCH"

    api_token: SecretRef | None = Field(None, description="A token that may write webhooks.")
    github_app: GithubAppCreds | None = Field(None, description="An app that may write webhooks, in place of apiToken.")
    repositories: list[OwnedRepositories] = Field([], description="Repositories to register a hook on.")
    organizations: list[str] = Field([], description="Organizations to register a hook on.")
    active: bool = Field(True, description="Whether the registered hook is switched on.")
    content_type: Literal["", "json", "form"] = Field("json", description="What the registered hook sends.")
    insecure: bool = Field(False, description="Tell GitHub not to check the certificate of webhook.url.")
    github_base_url: BaseUrl = Field("", alias="githubBaseURL", description="A GitHub Enterprise server.")
    github_upload_url: str = Field("", alias="githubUploadURL", description="Not needed: nothing is uploaded.")
    owner: str = Field("", description="With repository, the old way to name one repository.")
    repository: str = Field("", description="With owner, the old way to name one repository.")
    id: int = Field(0, description="Not needed: the hook is found by its URL.")

    @property
    def registers(self) -> bool:
        return bool(self.webhook.url and (self.api_token or self.github_app))

    @property
    def api_url(self) -> str:
        if not self.github_base_url:
            return "https://api.github.com"
        # An Enterprise server has its API under a path, and Enterprise Cloud on a host of its own.
        has_own_host = ".api." in f".{urlsplit(self.github_base_url).hostname}"
        return self.github_base_url if has_own_host else self.github_base_url.removesuffix("/api/v3") + "/api/v3"

    @property
    def _repositories(self) -> list[tuple[str, str]]:
        named = [(owned.owner, name) for owned in self.repositories for name in owned.names]
        return [*named, (self.owner, self.repository)] if self.owner and self.repository else named

    def faults(self) -> Iterator[Fault]:
        yield from super().faults()
        if self.registers and not (self._repositories or self.organizations):
            yield Fault((), "to register a hook, give repositories or organizations")

    def signature_of(self, request: Request) -> tuple[str, str]:
        only_sha1 = "X-Hub-Signature" in request.headers and "X-Hub-Signature-256" not in request.headers
        return ("X-Hub-Signature", "sha1") if only_sha1 else ("X-Hub-Signature-256", "sha256")

    async def receive(self, request: Request, context: SourceContext) -> Reception:
        payload = request.form().get("payload") if request.media_type == FORM else None
        body = json_object(payload[0].encode()) if payload else request.json_object()
        delivery_id = request.header("X-Github-Delivery")
        body |= {"X-GitHub-Event": request.header("X-Github-Event"), "X-GitHub-Delivery": delivery_id}
        return Reception([self.event(request, body, delivery_id)])

    async def api_access(self, client: HttpClient, secrets: Secrets) -> ApiAccess:
        if self.api_token:
            token = secrets.read(self.api_token)
        else:
            assert self.github_app, "only an entry that registers uses the API"
            token = await self.github_app.installation_token(client, self.api_url, secrets)
        headers = {"Authorization": f"Bearer {token}", "Accept": "application/vnd.github+json"}
        return ApiAccess(self.api_url, headers)

    async def hook_paths(self, api: JsonApi) -> list[str]:
        repositories = [f"/repos/{segment(owner)}/{segment(name)}/hooks" for owner, name in self._repositories]
        return repositories + [f"/orgs/{segment(organization)}/hooks" for organization in self.organizations]

    async def list_hooks(self, api: JsonApi, path: str) -> list[Json]:
        return await api.listing(path, "per_page=100", linked_pages)

    def read_hook(self, hook: Json) -> Hook:
        trouble = trouble_unless(hook.get("active", True) or not self.active)
        return Hook(hook["id"], str(hook["id"]), hook["config"].get("url", ""), trouble)

    def wanted_hook(self, secrets: Secrets) -> Json:
        config = {
            "url": self.webhook.public_url,
            "content_type": self.content_type or "json",
            "insecure_ssl": "1" if self.insecure else "0",
        }
        if self.webhook_secret:
            config["secret"] = secrets.read(self.webhook_secret)
        return {"name": "web", "active": self.active, "events": self.events, "config": config}
