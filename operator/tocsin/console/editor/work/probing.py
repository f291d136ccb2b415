"""What a shape of a draft is given, going by recent events, and what an expression makes of one of those."""

import time
from collections import deque
from dataclasses import replace
from functools import lru_cache
from itertools import islice, zip_longest

import msgspec

from tocsin.console.editor.messages import BusSupply, FileSupply, Supply
from tocsin.console.editor.work.drafts import Drafts
from tocsin.console.editor.work.supplies import Arrival, FromBus, FromFile, subjects_read
from tocsin.console.protocol import Line
from tocsin.core.errors import CompileError, TocsinError
from tocsin.core.event import Json
from tocsin.core.times import format_time
from tocsin.core.wildcards import Subject
from tocsin.engine.rules.aggregates import parse_call
from tocsin.engine.rules.formulas import NAMES
from tocsin.languages.cel import compile_cel
from tocsin.languages.gjson import MISSING, compile_path
from tocsin.languages.templates import render_value
from tocsin.offline.outcomes import Fired
from tocsin.offline.replay import Replay
from tocsin.resources.loading.manifests import Manifests
from tocsin.resources.loading.validation import check
from tocsin.resources.models.base import API_VERSION
from tocsin.resources.models.sensor import Sensor

_RECENT = 500
_FROM_A_FILE = 2000
_MOST_SUBJECTS = 20
_FRESH_SECONDS = 5
_SAMPLES = 12
_SAMPLE_BYTES = 2 << 20
_MOST_SECONDS = 2


class Prober:
    def __init__(self) -> None:
        self._recent = lru_cache(maxsize=_MOST_SUBJECTS)(_recent)

    def samples(self, drafts: Drafts, spec: Line, names: list[str], supply: Supply) -> list[Line]:
        """What the dependencies or rules of these `names` give, newest first.

        `spec` is the part of a draft that leads up to a shape, so a fault in that shape or after it is no hindrance.
        """
        manifests = replace(drafts.neighbours, sensors=[_listening_to_all(spec, drafts.brief.namespace)])
        found = {name: deque[Line](maxlen=_SAMPLES) for name in names}
        latest: dict[str, dict[str, Json]] = {}
        deadline = time.monotonic() + _MOST_SECONDS
        for outcome in Replay(manifests).play(self._events(manifests, supply), None):
            if isinstance(outcome, Fired):
                key, [(name, event)] = outcome.firing.key, outcome.firing.events.items()
                latest.setdefault(key, {})[name] = event.data
                if name in names:
                    context = {field: getattr(event, field) for field in ("id", "source", "subject", "type")}
                    context |= {"time": format_time(event.time), "input": name}
                    context |= {"partitionKey": event.partition_key} if event.partition_key else {}
                    seen = latest.get("", {}) | latest[key]
                    found[name].appendleft({"data": event.data, "context": context, "key": key, "latest": seen})
            if any(found.values()) and time.monotonic() > deadline:
                break
        # In turns, so that a rare name is among the first few.
        samples = [each for turn in zip_longest(*found.values()) for each in turn if each]
        while len(samples) > 1 and len(msgspec.json.encode(samples)) > _SAMPLE_BYTES:
            del samples[len(samples) // 2 :]
        return samples

    def _events(self, manifests: Manifests, supply: Supply) -> list[Arrival]:
        if isinstance(supply, FileSupply):
            return list(islice(FromFile(supply, manifests), _FROM_A_FILE))
        period, asked = time.monotonic() // _FRESH_SECONDS, msgspec.json.encode(supply)
        subjects = sorted(subjects_read(manifests))[:_MOST_SUBJECTS]
        return sorted(
            (each for subject in subjects for each in self._recent(asked, subject, period)), key=lambda each: each[1]
        )


def _recent(supply: bytes, subject: Subject, _period: float) -> list[Arrival]:
    return list(FromBus(msgspec.json.decode(supply, type=BusSupply), [subject], newest=_RECENT))


def _listening_to_all(spec: Line, namespace: str) -> Sensor:
    names = [each.get("name") for each in (*spec["dependencies"], *spec.get("rules", ()))]
    triggers = [{"template": {"name": f"t{n}", "conditions": name, "log": {}}} for n, name in enumerate(names)]
    metadata = {"name": "probe", "namespace": namespace}
    sensor, _ = check(
        {"apiVersion": API_VERSION, "kind": "Sensor", "metadata": metadata, "spec": spec | {"triggers": triggers}}
    )
    if not isinstance(sensor, Sensor):
        raise TocsinError("something before this has a fault")
    return sensor


def evaluate(language: str, text: str, sample: Line) -> Line:
    """The `value`, or the `error`. Neither is given for what does not compile, which the draft's faults tell of."""
    try:
        if language == "aggregate":
            # Its function needs many events, but what it takes from each can be shown.
            formula = parse_call(text).formula
            return evaluate("cel", formula.text, sample) if formula else {}
        if language == "cel":
            return {"value": compile_cel(text, frozenset(NAMES)).evaluate(sample)}
        value = compile_path(text)(sample["data"]) if language == "path" else render_value(text, sample["data"])
        return {"error": "there is no such field"} if value is MISSING else {"value": value}
    except CompileError:
        return {}
    except TocsinError as error:
        return {"error": str(error)}
