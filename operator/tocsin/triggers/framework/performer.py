"""Turns a firing into one attempt at its action. Retries, rate limits and dead letters are the runtime's."""

import asyncio
from collections.abc import Sequence
from dataclasses import dataclass

from tocsin.core.errors import ActionFailed, EvaluationError, TocsinError, describe
from tocsin.core.event import Firing, Json
from tocsin.languages.parameters import Parameter, Payload, build_payload
from tocsin.triggers.framework.base import Action, Attempt, PayloadAction, TriggerContext
from tocsin.triggers.framework.editing import TemplateEditor
from tocsin.triggers.framework.policy import Policy
from tocsin.triggers.framework.pool import ClientPool
from tocsin.triggers.registry import Actions


@dataclass(frozen=True, slots=True)
class Preview:
    """What a firing would do. With an `error`, the rest is what had been built by then."""

    template: Json
    payload: Json = None
    resource: Json = None
    error: str | None = None


class Performer:
    """One trigger's. It opens nothing until it is used."""

    def __init__(
        self, template: Actions, parameters: Sequence[Parameter], policy: Policy | None, context: TriggerContext
    ) -> None:
        self._action, self._policy, self._context = template.action, policy, context
        self._editor = TemplateEditor(template, parameters)
        self._fixed = self._action if self._editor.is_fixed and not any(self._action.unready()) else None
        self._pool = ClientPool()

    def load_client(self) -> None:
        self._action.load_client()

    async def perform(self, firing: Firing) -> None:
        """One attempt, bounded in time. Raises ActionFailed only, and may be called concurrently."""
        context, deadline = self._context, None
        try:
            action = self._fixed or self._editor.edit(firing)[0]
            payload = _payload(action, firing)
            seconds = action.seconds_allowed(self._policy)
            deadline = asyncio.timeout(seconds)
            async with deadline:
                await action.perform(
                    Attempt(firing, payload, self._policy, context.identity, context.secrets, self._pool)
                )
        except ActionFailed:
            raise
        except Exception as error:
            if deadline and deadline.expired():
                raise ActionFailed(f"timed out after {seconds:g}s") from None
            wait = getattr(error, "retry_after", 0) if isinstance(error, TocsinError) else 0
            raise ActionFailed(describe(error), retry_after=wait) from None

    async def close(self) -> None:
        await self._pool.close()

    def preview(self, firing: Firing) -> Preview:
        """Does no I/O and reads no Secret."""
        template, document = self._editor.unedited, None
        try:
            action = self._fixed
            if action is None:
                action, template = self._editor.edit(firing)
            payload = _payload(action, firing)
            document = payload.document if payload else None
            return Preview(template, document, action.preview_resource(firing, self._context.secrets))
        except TocsinError as error:
            return Preview(template, document, error=str(error))


def _payload(action: Action, firing: Firing) -> Payload | None:
    if not isinstance(action, PayloadAction):
        return None
    if action.payload_from:
        event = firing.events.get(action.payload_from)
        if event is None:
            raise EvaluationError(f"payloadFrom: this firing has no event of {action.payload_from}")
        return Payload.of(event.data)
    return build_payload(action.payload, firing) if action.payload else None
