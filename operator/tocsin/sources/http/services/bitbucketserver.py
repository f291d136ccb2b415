"""The bitbucketserver source: the webhooks of Bitbucket Server and Data Center."""

from __future__ import annotations

import asyncio
from collections.abc import Iterator, Mapping
from typing import TYPE_CHECKING

from pydantic import Field

from tocsin.core.errors import TocsinError, describe
from tocsin.core.event import Json
from tocsin.core.interfaces import Secrets
from tocsin.core.spec import Duration, Fault, SecretRef, Spec
from tocsin.core.times import MINUTE, SECOND
from tocsin.net.tls import TlsConfig
from tocsin.sources.base import SourceContext
from tocsin.sources.http.listener import BaseUrl
from tocsin.sources.http.request import Reception, Refusal, Request
from tocsin.sources.http.services.hooks import ODD_REPLY, ApiAccess, Hook, SigningGitHostSource, segment, trouble_unless

if TYPE_CHECKING:
    import ssl

    from tocsin.net.client import HttpClient
    from tocsin.net.json_api import JsonApi

# Bitbucket waits 20 s for our answer.
_LOOK_UP_SECONDS = 15


class BitbucketServerRepository(Spec):
    project_key: str = Field(min_length=1, description="The project's key.")
    repository_slug: str = Field(min_length=1, description="The repository, as in its URL.")


class BitbucketServerSource(SigningGitHostSource):
    """Receives Bitbucket Server's webhooks. With accessToken, webhook.url and a target, it registers them too."""

    access_token: SecretRef | None = Field(None, description="A token, to register hooks and look up pull requests.")
    bitbucketserver_base_url: BaseUrl = Field(
        "", alias="bitbucketserverBaseURL", description="Where the API is, as https://git.example.com/rest."
    )
    tls: TlsConfig | None = Field(None, description="TLS for calls to the API.")
    repositories: list[BitbucketServerRepository] = Field([], description="Repositories to register a hook on.")
    projects: list[str] = Field([], description="Keys of projects, each of whose repositories gets a hook.")
    check_interval: Duration = Field(MINUTE, description="How often the hooks are checked.")
    one_event_per_change: bool = Field(False, description="Split repo:refs_changed into an event for each change.")
    skip_branch_refs_changed_on_open_pr: bool = Field(
        False,
        alias="skipBranchRefsChangedOnOpenPR",
        description="Leave out of repo:refs_changed each branch whose new commit is in an open pull request.",
    )
    project_key: str = Field("", description="With repositorySlug, the old way to name one repository.")
    repository_slug: str = Field("", description="With projectKey, the old way to name one repository.")

    @property
    def registers(self) -> bool:
        return bool(self.access_token and self.webhook.url and (self._repositories or self.projects))

    @property
    def check_seconds(self) -> float:
        return self.check_interval / SECOND

    @property
    def _repositories(self) -> list[tuple[str, str]]:
        named = [(repository.project_key, repository.repository_slug) for repository in self.repositories]
        old = (self.project_key, self.repository_slug)
        return [*named, old] if all(old) else named

    def faults(self) -> Iterator[Fault]:
        yield from super().faults()
        looks_up = self.skip_branch_refs_changed_on_open_pr
        if (self.registers or looks_up) and not self.bitbucketserver_base_url:
            yield Fault(("bitbucketserverBaseURL",), "say where the API is, as https://git.example.com/rest")
        if looks_up and not self.access_token:
            yield Fault(("accessToken",), "skipBranchRefsChangedOnOpenPR needs a token to look up pull requests")
        if self.check_interval < SECOND:
            yield Fault(("checkInterval",), "must be 1s or longer")

    async def receive(self, request: Request, context: SourceContext) -> Reception:
        body, delivery_id = request.json_object(), request.header("X-Request-Id")
        if request.header("X-Event-Key") != "repo:refs_changed" or not body.get("changes"):
            return Reception([self.event(request, body, delivery_id)])
        if not isinstance(body["changes"], list):
            raise Refusal(400, "malformed", "changes must be a list")
        # Numbered before any is left out, so that a redelivery gives each change the same ID.
        changes = dict(enumerate(body["changes"]))
        if self.skip_branch_refs_changed_on_open_pr:
            for index in await self._in_open_pull_requests(body, context.secrets):
                del changes[index]
                context.dropped("filtered", "a changed branch has an open pull request")
        if self.one_event_per_change:
            parts = [([change], delivery_id and f"{delivery_id}-{index}") for index, change in changes.items()]
        else:
            parts = [(list(changes.values()), delivery_id)] if changes else []
        return Reception([self.event(request, body | {"changes": kept}, part_id) for kept, part_id in parts])

    async def _in_open_pull_requests(self, body: Json, secrets: Secrets) -> list[int]:
        try:
            repository = _repository_path(body["repository"]["project"]["key"], body["repository"]["slug"])
            paths = {
                index: f"{repository}/commits/{segment(change['toHash'])}/pull-requests"
                for index, change in enumerate(body["changes"])
                if change["ref"]["type"] == "BRANCH" and change["type"] != "DELETE"
            }
        except (TocsinError, *ODD_REPLY):
            raise Refusal(400, "malformed", "the body is not that of a repo:refs_changed event") from None
        try:
            async with asyncio.timeout(_LOOK_UP_SECONDS), self.open_api(secrets) as api:
                found = {index: await api.listing(path, "limit=100", _pages) for index, path in paths.items()}
            return [index for index, pulls in found.items() if any(pull["state"] == "OPEN" for pull in pulls)]
        except (TocsinError, TimeoutError, *ODD_REPLY) as error:
            raise Refusal(503, "look_up_failed", "cannot look up pull requests: try again", describe(error)) from None

    def api_tls(self, secrets: Secrets) -> ssl.SSLContext | bool:
        return self.tls.context(secrets) if self.tls else True

    async def api_access(self, client: HttpClient, secrets: Secrets) -> ApiAccess:
        assert self.access_token, "validation requires it of an entry that uses the API"
        base = self.bitbucketserver_base_url.removesuffix("/rest") + "/rest/api/1.0"
        return ApiAccess(base, {"Authorization": f"Bearer {secrets.read(self.access_token)}"})

    async def hook_paths(self, api: JsonApi) -> list[str]:
        repositories = self._repositories
        for project in self.projects:
            listed = await api.listing(f"/projects/{segment(project)}/repos", "limit=100", _pages)
            repositories += [(project, repository["slug"]) for repository in listed]
        return [f"{_repository_path(*names)}/webhooks" for names in dict.fromkeys(repositories)]

    async def list_hooks(self, api: JsonApi, path: str) -> list[Json]:
        return await api.listing(path, "limit=100", _pages)

    def read_hook(self, hook: Json) -> Hook:
        return Hook(hook["id"], str(hook["id"]), hook["url"], trouble_unless(hook.get("active", True)))

    def wanted_hook(self, secrets: Secrets) -> Json:
        hook = {"name": "Tocsin", "url": self.webhook.public_url, "active": True, "events": self.events}
        return hook | ({"configuration": {"secret": secrets.read(self.webhook_secret)}} if self.webhook_secret else {})


def _repository_path(project: str, slug: str) -> str:
    return f"/projects/{segment(project)}/repos/{segment(slug)}"


def _pages(body: Json, _headers: Mapping[str, str]) -> tuple[list[Json], str]:
    return body["values"], "" if body["isLastPage"] else f"limit=100&start={body['nextPageStart']}"
