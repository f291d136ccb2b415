"""Warns of a path that can never match, since the source that a dependency reads puts no such field in its data."""

import re
from collections.abc import Callable, Iterator
from functools import partial

from tocsin.core.spec import Fault, FieldPath, Spec, walk
from tocsin.engine.admission.data_filter import DataFilter
from tocsin.engine.admission.filters import ExprField
from tocsin.engine.spec.model import Dependency
from tocsin.languages.parameters import ParameterSource
from tocsin.resources.messages import suggestion
from tocsin.resources.models.sensor import Sensor
from tocsin.sources.base import Source
from tocsin.triggers.answers import RESULT_FIELDS

# Any of them may have metadata too. A type that is not listed, such as slack, can give any field.
DATA_FIELDS = {
    "amqp": "appId body contentEncoding contentType correlationId deliveryMode exchange expiration messageId priority "
    "replyTo routingKey timestamp type",
    "azureEventsHub": "body id partitionKey",
    "azureQueueStorage": "body insertionTime messageID",
    "azureServiceBus": "applicationProperties body contentType correlationID enqueuedTime messageID replyTo "
    "sequenceNumber subject",
    "calendar": "eventTime",
    "generic": "body",
    "http": "body error headers status",
    "kafka": "body headers key partition timestamp topic",
    "mqtt": "body messageId topic",
    "prometheus": "body error headers labels status time value",
    "pubSub": "attributes body id publishTime",
    "redis": "body channel pattern",
    "redisStream": "message_id stream values",
    "resource": "body group oldBody resource type version",
    "sns": "body header",
    "sql": "body error",
    "sqs": "body messageAttributes messageId",
    "stripe": "event",
    "webhook": "body bodyEncoding header path query",
    **dict.fromkeys(("file", "sftp"), "name op"),
    **dict.fromkeys(("minio", "storageGrid"), "notification"),
    **dict.fromkeys(("jetstream", "nats"), "body header subject"),
    **dict.fromkeys(("bitbucket", "bitbucketserver", "gerrit", "github", "gitlab"), "body headers"),
}
_IN_A_RESULT = ("outcome", "trigger", "firing", "key", "attempts", "error", "events", "result", "truncated")
_OVER_HTTP = ("webhook", "http", "bitbucket", "bitbucketserver", "gerrit", "github", "gitlab", "sns")

# Each gives the first two names that are read, where they are plain ones.
_IN_PATH = re.compile(r"^([\w-]+)(?:$|\.(?:([\w-]+)(?:$|\.))?)")
_IN_TEMPLATE = re.compile(r"\.Input\.(\w+)(?:\.(\w+))?")
_IN_CEL = re.compile(r"(?<![\w.\"'])data\.(\w+)\b(?!\()(?:\.(\w+)\b(?!\())?")


def unmatchable_paths(sensor: Sensor, index: int, kind: str, entry: Source) -> Iterator[Fault]:
    """Those that read the dependency at `index`, whose events come from this entry."""
    if kind in DATA_FIELDS:
        yield from _unmatchable(sensor, index, partial(_why_never, kind, entry))


def unmatchable_result_paths(sensor: Sensor, index: int, kind: str) -> Iterator[Fault]:
    """The same, for a dependency on the result of a trigger of this type."""
    return _unmatchable(sensor, index, partial(_why_never_in_result, kind))


def _unmatchable(sensor: Sensor, index: int, why_never: Callable[[str, str], str | None]) -> Iterator[Fault]:
    dependency = sensor.spec.dependencies[index]
    if dependency.split or (dependency.transform and (dependency.transform.jq or dependency.transform.script)):
        return
    parts = [*walk(dependency, ("spec", "dependencies", index)), *walk(sensor.spec.triggers, ("spec", "triggers"))]
    for path, part in parts:
        for field, names in _names_read(part, dependency.name):
            if fault := why_never(*names):
                yield Fault((*path, *field), f"can never match: {fault}", warning=True)


def _names_read(part: Spec, dependency: str) -> Iterator[tuple[FieldPath, tuple[str, str]]]:
    texts: list[tuple[str, re.Pattern[str], str | None]] = []
    if isinstance(part, DataFilter | ExprField):
        texts = [("path", _IN_PATH, part.path)]
    elif isinstance(part, Dependency):
        texts = [("key", _IN_CEL, part.key), ("time", _IN_CEL, part.time)]
    elif isinstance(part, ParameterSource) and part.dependency_name == dependency:
        texts = [("dataKey", _IN_PATH, part.data_key), ("dataTemplate", _IN_TEMPLATE, part.data_template)]
    for field, pattern, text in texts:
        yield from (((field,), names) for names in dict.fromkeys(pattern.findall(text or "")))


def _why_never_in_result(kind: str, first: str, second: str) -> str | None:
    fields = RESULT_FIELDS.get(kind, ())
    if first not in _IN_A_RESULT:
        hint = f": write result.{first}" if first in fields else suggestion(first, _IN_A_RESULT)
        return f"the data of a result event has no {first}{hint}"
    if first != "result" or not second or second in fields:
        return None
    hint = suggestion(second, fields) or ": it is null, and only outcome and error say how the firing ended"
    return f"the result of a {kind} trigger has no {second}{hint}"


def _why_never(kind: str, entry: Source, first: str, second: str) -> str | None:
    fields = [*DATA_FIELDS[kind].split(), "metadata"]
    if first not in fields:
        hint = f": leave out {first}." if first == "data" and second in fields else suggestion(first, fields)
        return f"the data of a {kind} event has no {first}{hint}"
    if second and first in ("header", "headers") and kind in _OVER_HTTP:
        canonical = "-".join(map(str.capitalize, second.split("-")))
        return None if second == canonical else f"header names are spelled as in {canonical}"
    is_text = not getattr(entry, "json_body", True) and not getattr(entry, "schema_registry", None)
    return (
        f"body is text unless the {kind} entry has jsonBody: true" if second and first == "body" and is_text else None
    )
