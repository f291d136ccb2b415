"""Where one manifest will behave otherwise than under Argo Events. It may be invalid, so nothing is assumed of it."""

import re
from collections.abc import Callable, Iterator
from contextlib import suppress

from tocsin.core.event import Json
from tocsin.core.spec import Fault, FieldPath

# A pattern of paths below `spec`, a test of what is there, and what to say.
_Rule = tuple[str, Callable[[Json], object], str]

_FILTER_GROUPS = ("exprs", "data", "context", "time", "script")
_SELECTORS = ("dataKey", "dataTemplate", "contextKey", "contextTemplate")
_URL_DESTS = {
    "parameters": ("http.url", "k8s.source.url.path", "argoWorkflow.source.url.path"),
    "template.http.parameters": ("url",),
}
_DATA_FILTERS = "dependencies.*.filters.data.*"


def _has(name: str) -> Callable[[Json], object]:
    return lambda block: block.get(name)


def _lacks(name: str) -> Callable[[Json], object]:
    return lambda block: name not in block


def _always(_value: Json) -> bool:
    return True


def _zero_passes(item: Json) -> bool:
    comparator = item.get("comparator") or "="
    signs = {"<" if wanted > 0 else ">" if wanted < 0 else "=" for wanted in map(float, item["value"])}
    return item["type"] == "number" and bool(signs - {"="} if comparator == "!=" else signs & set(comparator))


def _lacks_content_type(http: Json) -> bool:
    return bool(http.get("payload")) and "content-type" not in map(str.lower, http.get("headers") or ())


def _shares_a_dest(items: Json) -> bool:
    """Whether one dependency's `value` could overwrite what another wrote."""
    return any(
        "value" in item["src"]
        and other["dest"] == item["dest"]
        and other["src"]["dependencyName"] != item["src"]["dependencyName"]
        for item in items
        for other in items
    )


def _has_raw_template(items: Json) -> bool:
    return any(
        item["src"].get("useRawData") and {"dataTemplate", "contextTemplate"} & set(item["src"]) for item in items
    )


def _registers_hook(entry: Json, *logins: str) -> bool:
    return bool(entry["webhook"]["url"]) and any(map(entry.get, logins))


def _item_rules(*patterns: str) -> list[_Rule]:
    rules = (
        (_shares_a_dest, "an absent dependency's value no longer overwrites what a present one wrote to the same dest"),
        (_has_raw_template, "useRawData now applies to templates: output that is JSON is no longer written as text"),
    )
    return [(pattern, test, message) for pattern in patterns for test, message in rules]


_SANDBOXED = "scripts cannot reach the environment, files or the network: this one will fail"
_TRIGGER_RULES: list[_Rule] = [
    (
        "",
        lambda trigger: "retryStrategy" in trigger and not trigger.get("atLeastOnce"),
        "its retryStrategy now takes effect: Argo Events ignored it without atLeastOnce",
    ),
    (
        "",
        lambda trigger: "http" in trigger["template"] and "status" not in (trigger.get("policy") or {}),
        "a reply other than 2xx is now a failure: list others in policy.status.allow",
    ),
    ("rateLimit", _always, "the limit is never exceeded, where Argo Events let a burst through after a pause"),
    (
        "rateLimit.unit",
        lambda unit: unit not in ("Minute", "Hour") and unit.lower().startswith(("minute", "hour")),
        "this unit now counts: Argo Events did not know the spelling, and limited each second",
    ),
    ("template.http", _lacks_content_type, "a JSON payload is now sent with Content-Type: application/json"),
    ("template.*.source.url", _lacks("verifyCert"), "the certificate is now verified, unless verifyCert is false"),
    ("template.argoWorkflow", _always, "it runs through the Kubernetes API, with no argo binary"),
    ("template.kafka", _always, "it now waits for the broker, and a broker's error is a failure"),
    ("template.kafka.tls", _lacks("insecureSkipVerify"), "the broker's certificate is now verified"),
    ("template.nats", _always, "it now waits for the server, and a refused message is a failure"),
    ("template.awsLambda", _always, "an error inside the function is now a failure"),
    ("template.custom", _always, "a reply with success: false is now a failure"),
    ("template.log.intervalSeconds", bool, "it now thins the output: Argo Events ignored it"),
    *(
        (f"template.{kind}.parameters", bool, "they now take effect: Argo Events threw the result away")
        for kind in ("slack", "email", "nats")
    ),
    *_item_rules("parameters", "template.*.parameters", "template.*.payload"),
]
_SENSOR_RULES: list[_Rule] = [
    (
        "triggers",
        lambda triggers: any("atLeastOnce" not in trigger for trigger in triggers),
        "an action under way at a crash is now repeated, with the same ID: set atLeastOnce: false to forbid that",
    ),
    ("errorOnFailedRound", bool, "the Sensor now halts once a firing has failed for good: Argo Events ignored this"),
    (
        _DATA_FILTERS,
        lambda item: item["comparator"] == "!=" and item["type"] != "bool" and len(set(item["value"])) > 1,
        "!= with several values now means none of them: in Argo Events it nearly always passed",
    ),
    (
        _DATA_FILTERS,
        lambda item: item["comparator"] == "!=" and item["type"] == "bool",
        "!= on a bool now negates: Argo Events read it as =",
    ),
    (_DATA_FILTERS, _zero_passes, "a value that is not a number is now rejected: Argo Events passed it here, as 0"),
    (
        "dependencies.*",
        lambda item: item["filtersLogicalOperator"] == "or" and len(item["filters"].keys() & _FILTER_GROUPS) > 1,
        "an error in one group of filters no longer rejects an event that another group passes",
    ),
    ("dependencies.*.*.script", re.compile(r"\b(io\.|os\.(getenv|execute)|require\b|dofile\b)").search, _SANDBOXED),
    *(
        (f"{trigger}.{pattern}".rstrip("."), test, message)
        for trigger in ("triggers.*", "triggers.*.dlqTrigger")
        for pattern, test, message in _TRIGGER_RULES
    ),
]
_ENFORCED = "it is now always enforced, and a request without it gets 401"
_SOURCE_RULES: list[_Rule] = [
    ("service", _has("ports"), "its Service has the same name as Argo Events': delete the old EventSource first"),
    (
        "webhook",
        bool,
        "JSON sent as a form is now read as JSON, a body that is not JSON is accepted, "
        "and refusals are 401, 405, 413 or 503",
    ),
    ("calendar.*", _always, "eventTime is now the scheduled time, not the moment at which the tick was sent"),
    ("calendar.*.persistence.configMap", bool, "it is no longer used: the last tick is kept on the bus"),
    ("resource.*", _always, "a restart now carries on where it stopped, and does not emit ADD for every object again"),
    ("kafka.*.partition", bool, "a restart now carries on where it stopped, not at the newest message"),
    ("kafka.*.schemaRegistry", bool, "the registry's certificate is now verified"),
    ("mqtt.*", _always, "it now subscribes with QoS 1, in a session that the broker keeps"),
    ("amqp.*", _always, "a message is now acknowledged once the bus has it, whatever autoAck says"),
    (
        "github.*",
        lambda entry: _registers_hook(entry, "apiToken", "githubApp") and entry.get("active") is None,
        "active now defaults to true, so the registered hook sends events: Argo Events registered it switched off",
    ),
    (
        "gitlab.*",
        lambda entry: _registers_hook(entry, "accessToken") and entry.get("enableSSLVerification") is None,
        "enableSSLVerification now defaults to true, so GitLab checks the certificate of webhook.url",
    ),
    ("gitlab.*.secretToken", bool, _ENFORCED),
    ("bitbucketserver.*.webhookSecret", bool, _ENFORCED),
]
_BUS_RULES: list[_Rule] = [
    *(
        (kind, _always, "this starts a new, empty bus. To share Argo Events' own while you move, use jetstreamExotic")
        for kind in ("jetstream", "nats.native")
    ),
    ("jetstreamExotic", _lacks("tls"), "Argo Events used unverified TLS here: add a tls block with the server's CA"),
]
_RULES = {"Sensor": _SENSOR_RULES, "EventSource": _SOURCE_RULES, "EventBus": _BUS_RULES}


def differences(resource: Json) -> Iterator[Fault]:
    for pattern, test, message in _RULES[resource["kind"]]:
        for path, value in _find(resource, ("spec", *pattern.split(".")), ()):
            # A block of the wrong shape has a fault of its own.
            with suppress(AttributeError, KeyError, TypeError, ValueError):
                if test(value):
                    yield Fault(path, message, warning=True)
    for path in url_sources(resource):
        yield Fault(
            path, "an event's text in this URL is now percent-encoded: to keep / set urlEscape: path", warning=True
        )


def url_sources(resource: Json) -> Iterator[FieldPath]:
    """Each `src` that puts an event's text into a URL, and does not say how."""
    for trigger in ("triggers.*", "triggers.*.dlqTrigger"):
        for items, dests in _URL_DESTS.items():
            for path, item in _find(resource, ("spec", *f"{trigger}.{items}.*".split(".")), ()):
                with suppress(AttributeError, KeyError, TypeError):
                    source = item["src"]
                    if item["dest"] in dests and "urlEscape" not in source and any(map(source.get, _SELECTORS)):
                        yield (*path, "src")


def _find(value: Json, pattern: tuple[str, ...], path: FieldPath) -> Iterator[tuple[FieldPath, Json]]:
    if not pattern:
        yield path, value
    elif isinstance(value, dict | list):
        for key, item in value.items() if isinstance(value, dict) else enumerate(value):
            if pattern[0] in ("*", key) and item is not None:
                yield from _find(item, pattern[1:], (*path, key))
