"""Keeping one hook registered at a service, whatever the number of replicas. A pod that stops never removes it."""

from __future__ import annotations

import asyncio
import re
from abc import abstractmethod
from collections.abc import AsyncIterator, Iterator, Mapping
from contextlib import asynccontextmanager, suppress
from typing import TYPE_CHECKING, ClassVar, NamedTuple
from urllib.parse import quote, urlsplit

from pydantic import Field

from tocsin.core.errors import TocsinError, describe
from tocsin.core.event import Json
from tocsin.core.interfaces import Secrets
from tocsin.core.spec import Fault, SecretRef
from tocsin.sources.base import SourceContext
from tocsin.sources.http.base import ServiceSource
from tocsin.sources.http.listener import Listener
from tocsin.sources.http.request import Incoming, Request, hex_hmac, require_match, secret_bytes

if TYPE_CHECKING:
    import ssl

    from tocsin.net.client import HttpClient
    from tocsin.net.json_api import JsonApi

CHECK_SECONDS = 300.0
FIRST_RETRY_SECONDS = 1.0
# A reply that is JSON, but not what the service documents.
ODD_REPLY = (LookupError, TypeError, AttributeError)
_NEXT_LINK = re.compile(r'<([^>]*)>\s*;\s*rel="next"')


class ApiAccess(NamedTuple):
    base_url: str
    headers: Mapping[str, str]


class Hook(NamedTuple):
    """Of several with one URL, every replica keeps the one that sorts first."""

    age: int | str
    id: str
    url: str
    # Why the service sends nothing to it, if so.
    trouble: str = ""


class HookedSource(ServiceSource):
    """A service that can be asked to send its events here."""

    update_method: ClassVar[str] = "PUT"
    sends_forms: ClassVar[bool] = False

    @property
    @abstractmethod
    def registers(self) -> bool: ...

    @abstractmethod
    async def api_access(self, client: HttpClient, secrets: Secrets) -> ApiAccess: ...

    @abstractmethod
    async def hook_paths(self, api: JsonApi) -> list[str]:
        """The API's path for the hooks of each repository, project or account."""

    @abstractmethod
    async def list_hooks(self, api: JsonApi, path: str) -> list[Json]: ...

    @abstractmethod
    def read_hook(self, hook: Json) -> Hook: ...

    @abstractmethod
    def wanted_hook(self, secrets: Secrets) -> Json:
        """The body that makes or updates the hook."""

    @property
    def check_seconds(self) -> float:
        return CHECK_SECONDS

    def api_tls(self, secrets: Secrets) -> ssl.SSLContext | bool:
        return True

    def faults(self) -> Iterator[Fault]:
        return public_url_faults(self.webhook) if self.registers else iter(())

    @asynccontextmanager
    async def open_api(self, secrets: Secrets) -> AsyncIterator[JsonApi]:
        from tocsin.net.client import HttpClient
        from tocsin.net.json_api import JsonApi

        async with HttpClient(self.api_tls(secrets), tls_elsewhere=True) as client:
            yield JsonApi(client, *await self.api_access(client, secrets), self.sends_forms)

    async def maintain(self, context: SourceContext) -> None:
        await (_Registrar(self, context).run() if self.registers else super().maintain(context))


class GitHostSource(HookedSource):
    """Its events hold headers, body and metadata."""

    events: list[str] = Field([], description="What the hook is registered for. It does not filter what arrives.")
    delete_hook_on_finish: bool = Field(False, description="Has no effect, and is warned of: hooks are never removed.")

    def faults(self) -> Iterator[Fault]:
        yield from super().faults()
        if self.registers and not self.events:
            yield Fault(("events",), "name the events to register the hook for")
        if self.delete_hook_on_finish:
            yield never_removed()

    def event(self, request: Request, body: Json, delivery_id: str) -> Incoming:
        return Incoming(self.with_metadata({"headers": request.storable_headers(), "body": body}), delivery_id)


class SigningGitHostSource(GitHostSource):
    """A host that signs each body, in the WebSub form: sha256=HEX."""

    webhook_secret: SecretRef | None = Field(None, description="The secret that each request must be signed with.")

    def signature_of(self, request: Request) -> tuple[str, str]:
        """The header that holds the signature, and its algorithm."""
        return "X-Hub-Signature", "sha256"

    def verifying_secrets(self) -> list[SecretRef | None]:
        return [self.webhook_secret]

    def verify(self, request: Request, secrets: Secrets) -> None:
        if self.webhook_secret:
            header, algorithm = self.signature_of(request)
            signature = hex_hmac(secret_bytes(secrets, self.webhook_secret), request.raw, algorithm)
            require_match([request.header(header)], f"{algorithm}=".encode() + signature, header)


def public_url_faults(webhook: Listener) -> Iterator[Fault]:
    url = urlsplit(webhook.url.replace("[", "").replace("]", ""))
    if url.scheme not in ("http", "https") or not url.netloc:
        yield Fault(("webhook", "url"), "to register a hook, give the public URL, as https://hooks.example.com")
    if "{" in webhook.endpoint:
        yield Fault(("webhook", "endpoint"), "a registered hook needs a fixed path, with no {name} segment")


def never_removed() -> Fault:
    message = "has no effect, since a rollout would leave no hook: remove the hook by hand when you are done"
    return Fault(("deleteHookOnFinish",), message, warning=True)


def cause_of(error: Exception) -> str:
    return "the API's reply is not as documented" if isinstance(error, ODD_REPLY) else describe(error)


def trouble_unless(active: object) -> str:
    return "" if active else "is disabled, so it sends nothing: switch it on again"


def segment(name: str) -> str:
    """A name as one segment of a path."""
    if name in ("", ".", ".."):
        raise TocsinError(f"{name!r} is not a name")
    return quote(name, safe="")


def linked_pages(body: Json, headers: Mapping[str, str]) -> tuple[list[Json], str]:
    """Paging by the Link header, as at GitHub and GitLab."""
    link = _NEXT_LINK.search(headers.get("Link", ""))
    return body, urlsplit(link[1]).query if link else ""


class _Registrar:
    def __init__(self, source: HookedSource, context: SourceContext) -> None:
        self._source, self._context = source, context
        self._wanted: Json = None
        # By path: the hook that this process made, and the hook and body that it last wrote.
        self._made: dict[str, str] = {}
        self._written: dict[str, tuple[str, Json]] = {}
        self._troubles: list[str] = []

    async def run(self) -> None:
        wait, warned = FIRST_RETRY_SECONDS, False
        while True:
            made_before = dict(self._made)
            errors = await self._check_all()
            if errors:
                more = f" (and {len(errors) - 1} more)" if len(errors) > 1 else ""
                self._context.warn(f"cannot register the hook: {cause_of(errors[0])}{more}")
                await asyncio.sleep(max(wait, *(getattr(error, "retry_after", 0) for error in errors)))
                wait, warned = min(wait * 2, CHECK_SECONDS), True
                continue
            if warned or self._troubles:
                more = f" (and {len(self._troubles) - 1} more)" if len(self._troubles) > 1 else ""
                self._context.warn(f"{self._troubles[0]}{more}" if self._troubles else "")
            wait, warned = FIRST_RETRY_SECONDS, bool(self._troubles)
            # Another replica may have been making the same hook.
            await self._rest(FIRST_RETRY_SECONDS if self._made != made_before else self._source.check_seconds)

    async def _rest(self, seconds: float) -> None:
        """Ends early at a rotation, since deliveries are refused until the hook has the new secret."""
        with suppress(TimeoutError, TocsinError):
            async with asyncio.timeout(seconds):
                while self._source.wanted_hook(self._context.secrets) == self._wanted:
                    await asyncio.sleep(FIRST_RETRY_SECONDS)

    async def _check_all(self) -> list[Exception]:
        """Nothing here may stop the listener, and one repository's trouble does not hold up the others."""
        errors: list[Exception] = []
        self._troubles = []
        try:
            async with self._source.open_api(self._context.secrets) as api:
                self._wanted = self._source.wanted_hook(self._context.secrets)
                for path in await self._source.hook_paths(api):
                    try:
                        await self._check(api, path, self._wanted)
                    except Exception as error:
                        errors.append(error)
                        if getattr(error, "retry_after", 0):
                            break
        except Exception as error:
            errors.append(error)
        return errors

    async def _check(self, api: JsonApi, path: str, wanted: Json) -> None:
        hooks = await self._ours(api, path)
        if not hooks:
            try:
                made = self._source.read_hook(await api.call("POST", path, wanted))
            except TocsinError:
                # GitHub refuses the loser of a race.
                if not (hooks := await self._ours(api, path)):
                    raise
            else:
                self._made[path], self._written[path] = made.id, (made.id, wanted)
                hooks = await self._ours(api, path) or [made]
        kept, *spare = (hook.id for hook in hooks)
        # Only what we made is ours to remove.
        if self._made.get(path) in spare:
            await api.call("DELETE", f"{path}/{segment(self._made[path])}")
        # A hook's secret cannot be read back, so each process writes the hook once, and again after a rotation.
        if self._written.get(path) != (kept, wanted):
            await api.call(self._source.update_method, f"{path}/{segment(kept)}", wanted)
            self._written[path] = kept, wanted
            # Writing it may have switched it on.
            hooks = await self._ours(api, path) if hooks[0].trouble else hooks
        if hooks and hooks[0].trouble:
            self._troubles.append(f"the hook at {path} {hooks[0].trouble}")

    async def _ours(self, api: JsonApi, path: str) -> list[Hook]:
        hooks = map(self._source.read_hook, await self._source.list_hooks(api, path))
        return sorted(hook for hook in hooks if hook.url == self._source.webhook.public_url)
