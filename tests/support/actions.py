"""Running one trigger with no Sensor around it."""

import uuid
from contextlib import asynccontextmanager
from dataclasses import replace

import pytest

from tests.support.secrets import GivenSecrets
from tocsin.core.errors import ActionFailed
from tocsin.core.event import Event, Firing
from tocsin.core.identity import Identity
from tocsin.resources.models.trigger import Trigger
from tocsin.triggers.framework.base import TriggerContext
from tocsin.triggers.framework.performer import Performer


def item(dest, key=None, *, of="a", operation="overwrite", **source):
    """A parameter or payload item that reads `key` of dependency `of`."""
    source = {"dependencyName": of, **({"dataKey": key} if key else {}), **source}
    return {"src": source, "dest": dest, "operation": operation}


def firing_of(data=None, **others):
    """A new firing in which dependency `a` has `data`."""
    datas = {"a": {} if data is None else data, **others}
    events = {name: Event(f"id-{name}", "src", name, "webhook", 1, value) for name, value in datas.items()}
    return Firing(uuid.uuid4().hex, "act", "", 1, events)


def trigger_of(template, **fields):
    return Trigger.model_validate({"template": {"name": "act", **template}, **fields})


def performer_of(template, secrets=None, namespace="default", result_bytes=0, warn=None, **fields):
    """`fields` are the template's siblings, such as parameters and policy."""
    trigger = trigger_of(template, **fields)
    secrets = secrets if isinstance(secrets, GivenSecrets) else GivenSecrets(secrets or {})
    context = TriggerContext(Identity("Sensor", "ci", namespace), secrets, trigger.at_least_once is not False)
    context = replace(context, warn=warn or context.warn)
    return Performer(trigger.template, trigger.parameters, trigger.policy, context, result_bytes)


@asynccontextmanager
async def performing(template, secrets=None, **fields):
    performer = performer_of(template, secrets, **fields)
    try:
        yield performer
    finally:
        await performer.close()


async def perform(template, firing=None, secrets=None, **fields):
    firing = firing or firing_of()
    async with performing(template, secrets, **fields) as performer:
        await performer.perform(firing)
    return firing


async def failure_of(attempt):
    with pytest.raises(ActionFailed) as caught:
        await attempt
    return caught.value
