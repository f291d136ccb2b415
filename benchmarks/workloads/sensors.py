"""The Sensors that people write, and the calls that each must make."""

from dataclasses import replace

from benchmarks.throughput import ALL, FILTER, HOT
from tests.support.tocsin import dependencies


def _call_with(title, edit, **changes):
    """`edit` takes the spec of a call for each event, and its trigger."""

    def spec(bench):
        whole = ALL.spec(bench)
        edit(whole, whole["triggers"][0])
        return whole

    return replace(ALL, title=title, spec=spec, **changes)


def _reading(**source):
    return {"dependencyName": "a", **source}


def _parameters(_, trigger):
    trigger["template"]["http"]["url"] += "/"
    trigger["parameters"] = [
        {"src": _reading(dataKey="body.n"), "dest": "http.url", "operation": "append"},
        {"src": _reading(dataKey="body.k"), "dest": "http.headers.X-Key"},
    ]


def _template(_, trigger):
    source = _reading(dataTemplate="{{ .Input.body.n | toString | trunc 7 | upper }}")
    trigger["template"]["http"]["payload"].append({"src": source, "dest": "tag"})


def _emit(_, trigger):
    template = trigger["template"]
    template["emit"] = {"eventName": "made", "payload": template.pop("http")["payload"]}


def _passing_one_percent(title, **fields):
    def spec(bench):
        return {"dependencies": dependencies("a", **fields), "triggers": [bench.trigger("a")]}

    return replace(FILTER, title=title, spec=spec)


PARAMETERS = _call_with("A call with two `parameters`", _parameters)
TEMPLATE = _call_with(
    "A call with a sprig `dataTemplate`", _template, calls=lambda count: [{"a": n, "tag": str(n)} for n in range(count)]
)
RATE_LIMIT = _call_with(
    "A call with a `rateLimit` that is never reached",
    lambda _, trigger: trigger.update(rateLimit={"requestsPerUnit": 100_000}),
)
UNLOGGED = _call_with(
    "A call with the firing log off", lambda spec, _: spec.update(state={"firingLog": {"enabled": False}})
)
RESULT = _call_with(
    "A call with a `result`", lambda _, trigger: trigger.update(result={"eventName": "made"}), emits=True
)
EMIT = _call_with("An `emit` for each event", _emit, calls=lambda _: [], emits=True)
JQ = _passing_one_percent("That filter after a jq transform that adds a field", transform={"jq": ".seen = true"}, **HOT)
LUA = _passing_one_percent("A Lua filter that passes 1%", filters={"script": "return event.body.v > 98"})
