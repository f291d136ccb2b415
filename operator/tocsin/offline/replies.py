"""A test's script of what a trigger's receiver answers, and what each attempt makes of that."""

from collections.abc import Iterator, Sequence
from itertools import chain, repeat
from typing import Any, NamedTuple

import msgspec
from pydantic import Field

from tocsin.core.errors import NO_RESULT, ActionFailed, ActionResult
from tocsin.core.event import Json
from tocsin.core.spec import Duration, Fault, Spec
from tocsin.core.times import SECOND, Micros
from tocsin.net.replies import reply_data
from tocsin.offline.outcomes import Fired
from tocsin.resources.models.trigger import Trigger
from tocsin.triggers.answers import RESULT_FIELDS, WITH_STATUS
from tocsin.triggers.framework.base import refusal
from tocsin.triggers.framework.policy import is_success


class Reply(Spec):
    """What one attempt meets. With no fields it is a plain success."""

    status: int | None = Field(None, ge=100, le=599, description="The reply's status. By default, one of success.")
    headers: dict[str, str | int] = Field({}, description="For http: the reply's headers, such as Retry-After.")
    body: Json = Field(None, description="For http, awsLambda, openWhisk and custom: the reply's body.")
    object: dict[str, Any] = Field(
        {}, description="For k8s and argoWorkflow: fields, such as status, that the object sent comes to have."
    )
    rows: list[dict[str, Any]] = Field([], description="For sql and cassandra: the rows returned.")
    row_count: int | None = Field(None, description="For sql and cassandra. By default, the number of rows.")
    channel: str = Field("", description="For slack: the channel's ID.")
    ts: str = Field("", description="For slack: the message's ID.")
    error: str | None = Field(None, min_length=1, description="In place of a reply: the attempt fails with this.")
    after: Duration = Field(0, description="How long the attempt takes.")
    times: int = Field(1, ge=1, le=1_000_000, description="How many attempts in a row get this reply.")

    @property
    def given(self) -> list[str]:
        """The fields that are part of the answer, as they are spelled in a test."""
        names = sorted(self.model_fields_set - {"error", "after", "times"})
        return [Reply.model_fields[name].alias or name for name in names]

    def faults(self) -> Iterator[Fault]:
        if self.error and self.given:
            yield Fault((self.given[0],), "error means that there was no reply: give one or the other")

    def misfits(self, kind: str) -> Iterator[Fault]:
        """For a trigger of this type."""
        fields = {*RESULT_FIELDS.get(kind, ()), *(["status"] if kind in WITH_STATUS else [])}
        for name in self.given:
            if name not in fields:
                choices = ", ".join([*sorted(fields), "error", "after", "times"])
                yield Fault((name,), f"the reply to a {kind} trigger has no {name}: choose from {choices}")


def in_turn(replies: Sequence[Reply]) -> Iterator[Reply]:
    """One for each attempt. The last goes on for ever."""
    return chain(*(repeat(reply, reply.times) for reply in replies), repeat(replies[-1]))


class Answer(NamedTuple):
    outcome: ActionResult | ActionFailed
    takes: Micros = 0


def answer(reply: Reply, trigger: Trigger, fired: Fired) -> Answer:
    kind, allowed = trigger.template.kind, trigger.template.action.seconds_allowed(trigger.policy)
    if reply.after > allowed * SECOND:
        return Answer(ActionFailed(f"timed out after {allowed:g}s"), int(allowed * SECOND))
    if reply.error:
        return Answer(ActionFailed(reply.error), reply.after)
    if trigger.template.action.policy_kind == "status":
        return Answer(_over_http(reply, trigger), reply.after)
    if reply.status and reply.status >= 400:
        return Answer(ActionFailed(f"the server answered {reply.status}", status=reply.status), reply.after)
    if "object" in (fields := RESULT_FIELDS.get(kind, ())):
        return _of_object(reply, trigger, fired)
    count = len(reply.rows) if reply.row_count is None else reply.row_count
    given = {"body": reply.body, "rows": reply.rows, "rowCount": count, "channel": reply.channel, "ts": reply.ts}
    return Answer(ActionResult({name: given[name] for name in fields}) if fields else NO_RESULT, reply.after)


def _over_http(reply: Reply, trigger: Trigger) -> ActionResult | ActionFailed:
    from tocsin.net.transports import base

    policy, http = trigger.policy, trigger.template.http
    status = reply.status or (
        200 if is_success(200, policy) or not (policy and policy.status) else policy.status.allow[0]
    )
    body = reply.body.encode() if isinstance(reply.body, str) else msgspec.json.encode(reply.body)
    headers = {name.title(): str(value) for name, value in reply.headers.items()}
    received = base.Reply(status, headers, b"" if reply.body is None else body)
    data = reply_data(received, [header.name.lower() for header in http.secure_headers] if http else ())
    result = ActionResult(data if http else {"body": data["body"]})
    return result if is_success(status, policy) else refusal("the server", received, result)


def _of_object(reply: Reply, trigger: Trigger, fired: Fired) -> Answer:
    """An object that meets neither of the policy's tests stays so, until the policy gives up."""
    from tocsin.triggers.kubernetes.k8s import merged
    from tocsin.triggers.kubernetes.objects import object_result
    from tocsin.triggers.kubernetes.outcome import Judge

    if trigger.template.k8s and trigger.template.k8s.operation == "delete":
        return Answer(NO_RESULT, reply.after)
    sent = fired.record["resource"] or {}
    name = (sent.get("metadata") or {}).get("generateName", "") + fired.firing.id[:8]
    live = merged(merged({"kind": "The object", "metadata": {"name": name}}, sent), reply.object)
    takes = reply.after
    try:
        if (policy := trigger.policy and trigger.policy.k8s) and not (judge := Judge(policy, live)).is_success(live):
            checks = policy.checks
            takes = int(SECOND * (policy.seconds or sum(checks.wait(n, 0) for n in range(1, checks.attempts))))
            judge.give_up()
    except ActionFailed as failure:
        return Answer(failure, takes)
    return Answer(object_result(live), takes)
