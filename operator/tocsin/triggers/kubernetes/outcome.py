"""Applies `policy.k8s`: waits for an object to succeed or fail."""

import asyncio
import random
from collections.abc import AsyncGenerator
from contextlib import aclosing, suppress

from tocsin.clients.kubernetes import ApiResource, Kubernetes, KubernetesError
from tocsin.core.backoff import Backoff
from tocsin.core.errors import ActionResult, EvaluationError
from tocsin.languages.cel import compile_cel
from tocsin.languages.scripts.suspension import suspendable
from tocsin.triggers.framework.policy import KubernetesPolicy, Policy
from tocsin.triggers.kubernetes.objects import Object, failure, object_result

_POLL_SECONDS = 1


async def await_outcome(kube: Kubernetes, resource: ApiResource, live: Object, policy: Policy | None) -> ActionResult:
    """The result is the object as last seen."""
    if not (policy and policy.k8s):
        return object_result(live)
    wanted, judge = policy.k8s, Judge(policy.k8s, live)
    states = _watched(kube, resource, live) if wanted.seconds else _polled(kube, resource, live, wanted.checks)
    with suppress(TimeoutError):
        async with asyncio.timeout(wanted.seconds), aclosing(states):
            async for state in states:
                if await suspendable(judge.is_success, state):
                    return object_result(state)
    judge.give_up()
    return object_result(judge.last)


class Judge:
    def __init__(self, policy: KubernetesPolicy, live: Object) -> None:
        self._policy, self.last = policy, live
        # Why `until` could not be worked out, the last time that it was tried.
        self._doubt = ""

    def is_success(self, state: Object) -> bool:
        """Raises ActionFailed if it has failed."""
        policy, self.last = self._policy, state
        if policy.fail_when and self._holds(policy.fail_when, state):
            raise failure(state, f"failed: {policy.fail_when}")
        labelled = policy.labels.items() <= state["metadata"].get("labels", {}).items()
        return labelled and (not policy.until or self._holds(policy.until, state))

    def give_up(self) -> None:
        """Once the time or the checks have run out. Raises ActionFailed, unless the policy lets that pass."""
        policy = self._policy
        if policy.seconds:
            raise failure(self.last, f"did not succeed within {policy.seconds:g}s{self._doubt}") from None
        if policy.error_on_backoff_timeout:
            raise failure(self.last, f"did not get the policy's labels in {policy.checks.attempts} checks")

    def _holds(self, expression: str, state: Object) -> bool:
        """A status's fields appear one by one, so an expression that fails is not true yet."""
        try:
            result = compile_cel(expression, frozenset({"object"})).evaluate({"object": state})
            doubt = "" if isinstance(result, bool) else "it gives neither true nor false"
        except EvaluationError as error:
            result, doubt = False, str(error)
        if expression == self._policy.until:
            self._doubt = doubt and f" (until: {doubt})"
        return result is True


async def _polled(
    kube: Kubernetes, resource: ApiResource, live: Object, backoff: Backoff
) -> AsyncGenerator[Object, None]:
    yield live
    for checks in range(1, backoff.attempts):
        await asyncio.sleep(backoff.wait(checks, random.random()))
        yield (live := await _read_again(kube, resource, live))


async def _watched(kube: Kubernetes, resource: ApiResource, live: Object) -> AsyncGenerator[Object, None]:
    """Every state, for ever. A watch also shows the last state of a Job that is deleted as soon as it ends."""
    while True:
        yield live
        metadata = live["metadata"]
        changes = kube.watch(
            resource,
            metadata.get("namespace"),
            resource_version=metadata.get("resourceVersion", ""),
            fields=f"metadata.name={metadata['name']}",
        )
        # Whatever is wrong with the watch, the lack of a right to it included, polling carries on.
        with suppress(KubernetesError):
            async with aclosing(changes):
                async for change, state in changes:
                    if change != "BOOKMARK":
                        yield (live := state)
                    if change == "DELETED":
                        break
        await asyncio.sleep(_POLL_SECONDS)
        live = await _read_again(kube, resource, live)


async def _read_again(kube: Kubernetes, resource: ApiResource, live: Object) -> Object:
    metadata = live["metadata"]
    try:
        found = await kube.find(resource, metadata.get("namespace"), metadata["name"])
    except KubernetesError as error:
        # The object goes on while the API server restarts or sheds load.
        if error.status in (0, 429) or error.status >= 500:
            return live
        raise
    if found is None or found["metadata"]["uid"] != metadata.get("uid"):
        raise failure(live, "was deleted before it succeeded")
    return found
