"""Turns a firing into one attempt at its action. Retries, rate limits and dead letters are the runtime's."""

import asyncio
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from functools import cached_property, partial
from operator import attrgetter
from typing import Any

import msgspec

from tocsin.core.errors import NO_RESULT, ActionFailed, ActionResult, EvaluationError, TocsinError, describe
from tocsin.core.event import Firing, Json
from tocsin.core.spec import KeyRef, walk
from tocsin.languages.parameters import Parameter, ParameterSource, Payload, compile_payload, compile_payloads
from tocsin.languages.scripts.suspension import suspendable
from tocsin.triggers.framework.base import Action, Attempt, Columns, PayloadAction, TriggerContext
from tocsin.triggers.framework.deadlines import Deadlines, timed_out
from tocsin.triggers.framework.editing import TemplateEditor
from tocsin.triggers.framework.launcher import Launcher
from tocsin.triggers.framework.policy import Policy
from tocsin.triggers.framework.pool import ClientPool, Loan
from tocsin.triggers.registry import Actions

_USUAL_SENDER = ("sender", "")


@dataclass(frozen=True, slots=True)
class Preview:
    """What a firing would do. With an `error`, the rest is what had been built by then."""

    template: Json
    payload: Json = None
    resource: Json = None
    error: str | None = None


class Performer:
    """One trigger's. It opens nothing until it is used, and gives results only up to `result_bytes`."""

    def __init__(
        self,
        template: Actions,
        parameters: Sequence[Parameter],
        policy: Policy | None,
        context: TriggerContext,
        result_bytes: int = 0,
    ) -> None:
        action = self._action = template.action
        self._policy, self._context, self._result_bytes = policy, context, result_bytes
        self._editor = TemplateEditor(template, parameters)
        self._fixed = action if self._editor.is_fixed and not any(action.unready()) else None
        # Only a parameter's template can take so long that others must have their turn meanwhile.
        self.may_be_slow = any(
            isinstance(part, ParameterSource) and (part.data_template or part.context_template)
            for _, part in walk([*parameters, action])
        )
        self._build_payload = _payload_builder(action)
        self._keeps_payload = not self._editor.may_edit(("payload", "payload_from"))
        self._deadlines = Deadlines()
        self._pool = ClientPool()
        # What each Attempt is given besides its firing and its payload.
        self.lent = (policy, context, self._pool, result_bytes)
        self._open_usual_sender = partial(action.open_sender, context)
        self._settings_of = attrgetter("__class__", *action.sender_fields)
        self._settings = self._settings_of(action)
        # No parameter can change these.
        self._sender_secrets = [part for _, part in walk(self._settings) if isinstance(part, KeyRef)]
        self.has_one_sender = not self._sender_secrets and not self._editor.may_edit(action.sender_fields)
        is_sound = self._fixed or (not self._editor.is_fixed and self._editor.edits_only(action.column_fields))
        # The manifest's block, if `build_all` may be used.
        self.alike = action if is_sound and action.begins_at_once and action.begins_alike else None

    def load_client(self) -> None:
        self._action.load_client()

    def launcher(self) -> Launcher | None:
        return Launcher(self) if self._action.begins_at_once else None

    async def perform(self, firing: Firing) -> ActionResult:
        """One attempt, bounded in time. Raises ActionFailed only, and may be called concurrently."""
        try:
            action, payload = await suspendable(self.build, firing) if self.may_be_slow else self.build(firing)
        except Exception as error:
            raise self._failure(error) from None
        return await self.send(action, Attempt(firing, payload, *self.lent))

    async def send(self, action: Action, attempt: Attempt, due: float = 0) -> ActionResult:
        """`due` is the deadline, on the loop's clock, of an attempt that has begun."""
        seconds = action.seconds_allowed(self._policy)
        task = self._deadlines.begin(due - asyncio.get_running_loop().time() if due else seconds)
        try:
            loan = self.sender_for(action)
            if loan.client is not None and not action.is_connected(loan.client):
                loan.discard()
                loan = self.sender_for(action)
            sender = loan.borrow() if loan.is_open else await loan.borrow_once_open()
            try:
                result = await action.send(sender, attempt)
            finally:
                if attempt.sender_broke:
                    loan.discard()
                loan.give_back()
            return result if result is NO_RESULT else self._bounded(result)
        except (Exception, asyncio.CancelledError) as error:
            if not isinstance(error, ActionFailed) and self._deadlines.has_expired(task):
                raise timed_out(seconds) from None
            if isinstance(error, asyncio.CancelledError):
                raise
            raise self._failure(error) from None
        finally:
            self._deadlines.end(task)

    def _failure(self, error: Exception) -> ActionFailed:
        if isinstance(error, ActionFailed):
            error.result = self._bounded(error.result)
            return error
        # The errors of our own clients say what the receiver answered.
        said = vars(error) if isinstance(error, TocsinError) else {}
        details = {name: said[name] for name in ("retry_after", "status", "reply") if name in said}
        return ActionFailed(describe(error), **details)

    def build(self, firing: Firing) -> tuple[Action, Payload | None]:
        if self._fixed:
            return self._fixed, self._build_payload(firing)
        action = self._editor.action_for(firing)
        build_payload = self._build_payload if self._keeps_payload else _payload_builder(action)
        return action, build_payload(firing)

    def build_all(self, firings: Sequence[Firing]) -> tuple[Columns, Sequence[Payload | None]] | None:
        columns = self._editor.columns_for(firings)
        return None if columns is None else (columns, self._build_payloads(firings))

    @cached_property
    def _build_payloads(self) -> Callable[[Sequence[Firing]], Sequence[Payload | None]]:
        if isinstance(action := self._action, PayloadAction) and action.payload and not action.payload_from:
            return compile_payloads(action.payload)
        return lambda firings: list(map(self._build_payload, firings))

    def action_in(self, columns: Columns, row: int) -> Action:
        return self._fixed or self._editor.action_in(columns, row)

    def sender_for(self, action: Action) -> Loan[Any]:
        if self.has_one_sender:
            return self._pool.lend(_USUAL_SENDER, self._open_usual_sender)
        settings = self._settings_of(action)
        key: tuple[str, ...] = _USUAL_SENDER if settings == self._settings else ("sender", repr(settings))
        if self._sender_secrets:
            key += tuple(map(self._context.secrets.read, self._sender_secrets))
        return self._pool.lend(key, lambda: action.open_sender(self._context))

    def _bounded(self, result: ActionResult | None) -> ActionResult:
        if result and self._action.gives_event:
            return result
        if not self._result_bytes or result is None or result.value is None:
            return NO_RESULT
        if len(msgspec.json.encode(result.value)) <= self._result_bytes:
            return result
        return result.without_bulk()

    async def close(self) -> None:
        self._deadlines.close()
        await self._pool.close()

    def preview(self, firing: Firing) -> Preview:
        """Does no I/O and reads no Secret."""
        template, document = self._editor.unedited, None
        try:
            action = self._fixed
            if action is None:
                action, template = self._editor.edit(firing)
            payload = _payload_builder(action)(firing)
            document = payload.document if payload else None
            return Preview(template, document, action.preview_resource(firing, self._context.secrets))
        except TocsinError as error:
            return Preview(template, document, error=str(error))


def _payload_builder(action: Action) -> Callable[[Firing], Payload | None]:
    if isinstance(action, PayloadAction):
        if action.payload_from:
            return partial(_whole_data, action.payload_from)
        if action.payload:
            return compile_payload(action.payload)
    return lambda _firing: None


def _whole_data(name: str, firing: Firing) -> Payload:
    if (event := firing.events.get(name)) is None:
        raise EvaluationError(f"payloadFrom: this firing has no event of {name}")
    return Payload.of(event.data)
