"""The gitlab source: a project's or group's webhooks."""

from __future__ import annotations

import hashlib
from collections.abc import Iterator
from typing import TYPE_CHECKING

from pydantic import Field
from pydantic.alias_generators import to_snake

from tocsin.core.event import Json
from tocsin.core.interfaces import Secrets
from tocsin.core.spec import Fault, SecretRef
from tocsin.sources.base import SourceContext
from tocsin.sources.http.listener import BaseUrl
from tocsin.sources.http.request import Reception, Request, hex_hmac, require_match, secret_bytes
from tocsin.sources.http.services.hooks import ApiAccess, GitHostSource, Hook, linked_pages, segment

if TYPE_CHECKING:
    from tocsin.net.client import HttpClient
    from tocsin.net.json_api import JsonApi

# By Argo's name, the API's flag.
_EVENT_FLAGS = {"SubGroupEvents": "subgroup_events"} | {
    f"{kind}Events": f"{to_snake(kind)}_events"
    for kind in (
        "ConfidentialIssues",
        "ConfidentialNote",
        "Deployment",
        "Emoji",
        "FeatureFlag",
        "Issues",
        "Job",
        "Member",
        "MergeRequests",
        "Milestone",
        "Note",
        "Pipeline",
        "Project",
        "Push",
        "Releases",
        "ResourceAccessToken",
        "TagPush",
        "Vulnerability",
        "WikiPage",
    )
}
# By a hook's alert_status.
_TROUBLES = {
    "temporarily_disabled": "is disabled for a while, since deliveries failed: GitLab sends nothing meanwhile",
    "disabled": "is disabled, since deliveries failed: mend the cause, then send a test request from GitLab",
}


class GitlabSource(GitHostSource):
    """Receives GitLab's webhooks. With accessToken, webhook.url and projects or groups, it registers them too."""

    secret_token: SecretRef | None = Field(None, description="What X-Gitlab-Token must be.")
    access_token: SecretRef | None = Field(None, description="A token with the api scope, to register hooks.")
    gitlab_base_url: BaseUrl = Field("", alias="gitlabBaseURL", description="The instance, as https://gitlab.com.")
    projects: list[str] = Field([], description="Projects to register a hook on, by ID or path.")
    groups: list[str] = Field([], description="Groups to register a hook on, by ID or path.")
    project_id: str = Field("", alias="projectID", description="The old way to name one project.")
    enable_ssl_verification: bool = Field(
        True, alias="enableSSLVerification", description="Whether GitLab checks the certificate of webhook.url."
    )

    @property
    def registers(self) -> bool:
        return bool(self.access_token and self.webhook.url and (self.projects or self.groups or self.project_id))

    def faults(self) -> Iterator[Fault]:
        yield from super().faults()
        if self.registers and not self.gitlab_base_url:
            yield Fault(("gitlabBaseURL",), "to register a hook, give the instance, as https://gitlab.com")
        for index, event in enumerate(self.events):
            if event not in _EVENT_FLAGS:
                yield Fault(("events", index), f"{event!r} is not one of {', '.join(sorted(_EVENT_FLAGS))}")

    def verifying_secrets(self) -> list[SecretRef | None]:
        return [self.secret_token or (self.access_token if self.registers else None)]

    def _token(self, secrets: Secrets) -> bytes | None:
        if self.secret_token:
            return secret_bytes(secrets, self.secret_token)
        if self.registers and self.access_token:
            # A hook of ours is never left open, and every replica must come to the same token.
            return hex_hmac(secret_bytes(secrets, self.access_token), self.webhook.public_url.encode())
        return None

    def verify(self, request: Request, secrets: Secrets) -> None:
        if token := self._token(secrets):
            require_match([request.header("X-Gitlab-Token")], token, "X-Gitlab-Token")

    async def receive(self, request: Request, context: SourceContext) -> Reception:
        delivery_id = request.header("Idempotency-Key")
        if not delivery_id and (chain := request.header("X-Gitlab-Event-Uuid")):
            # All that older versions send. Events that cause one another share it, so it is no ID by itself.
            delivery_id = f"{chain}-{hashlib.sha256(request.raw).hexdigest()[:16]}"
        return Reception([self.event(request, request.json_object(), delivery_id)])

    async def api_access(self, client: HttpClient, secrets: Secrets) -> ApiAccess:
        assert self.access_token, "only an entry that registers uses the API"
        base = self.gitlab_base_url.removesuffix("/api/v4") + "/api/v4"
        return ApiAccess(base, {"PRIVATE-TOKEN": secrets.read(self.access_token)})

    async def hook_paths(self, api: JsonApi) -> list[str]:
        projects = [f"/projects/{segment(project)}/hooks" for project in (*self.projects, self.project_id) if project]
        return projects + [f"/groups/{segment(group)}/hooks" for group in self.groups]

    async def list_hooks(self, api: JsonApi, path: str) -> list[Json]:
        return await api.listing(path, "per_page=100", linked_pages)

    def read_hook(self, hook: Json) -> Hook:
        return Hook(hook["id"], str(hook["id"]), hook["url"], _TROUBLES.get(hook.get("alert_status"), ""))

    def wanted_hook(self, secrets: Secrets) -> Json:
        # Each flag is given, since push_events is on unless it is turned off.
        return {flag: event in self.events for event, flag in _EVENT_FLAGS.items()} | {
            "url": self.webhook.public_url,
            "token": (self._token(secrets) or b"").decode(),
            "enable_ssl_verification": self.enable_ssl_verification,
        }
