"""What a firing would send, as far as the console may show it."""

from collections.abc import Callable

from tocsin.console.editor.text.concealing import MARK
from tocsin.console.editor.work.trial import Trial
from tocsin.console.hiding import HIDDEN, without_credentials
from tocsin.console.protocol import Line
from tocsin.core.event import Firing, Json
from tocsin.offline.player import performers
from tocsin.resources.loading.validation import check
from tocsin.resources.models.sensor import Sensor


class Previews:
    """A template and a resource are never shown. A payload is built again with its literal values still hidden."""

    def __init__(self, trial: Trial, *, of_running: bool) -> None:
        drafts, self._concealed = trial.drafts, trial.drafts.concealed
        if of_running:
            sensor = drafts.running
            masked = _unrendered(
                _without_literals(drafts.brief.running), lambda text: without_credentials(text) != text
            )
        else:
            sensor, marked = trial.sensor, _unrendered(trial.checked.document.value, MARK.search)
            masked = self._concealed.revealed(marked, [], lambda path: path[-1] != "value")
        assert sensor
        shown, secrets = check(masked)[0], trial.manifests.secrets_in(sensor.identity().namespace)
        self._real = performers(sensor, secrets)
        self._masked = performers(shown, secrets) if isinstance(shown, Sensor) else {}

    def of(self, firing: Firing) -> Line:
        masked = self._masked[firing.trigger].preview(firing) if self._masked else None
        error = None
        if self._real[firing.trigger].preview(firing).error:
            error = self._concealed.scrubbed(masked.error) if masked and masked.error else "a hidden value does not fit"
        events = {name: event.data for name, event in firing.events.items()}
        return {"events": events, "payload": masked and masked.payload, "error": without_credentials(error)}


def _without_literals(value: Json, is_in_trigger: bool = False) -> Json:
    if isinstance(value, list):
        return [_without_literals(item, is_in_trigger) for item in value]
    if not isinstance(value, dict):
        return value
    return {
        name: HIDDEN
        if is_in_trigger and name == "value" and isinstance(item, str)
        else _without_literals(item, is_in_trigger or name == "triggers")
        for name, item in value.items()
    }


def _unrendered(value: Json, holds_hidden: Callable[[str], object]) -> Json:
    """An item whose Go template holds a hidden value is hidden whole: the template may give it out in any form."""
    if isinstance(value, list):
        return [_unrendered(item, holds_hidden) for item in value]
    if not isinstance(value, dict):
        return value
    templates = (value.get(name) for name in ("dataTemplate", "contextTemplate"))
    if "dependencyName" in value and any(isinstance(text, str) and holds_hidden(text) for text in templates):
        return {"dependencyName": value["dependencyName"], "value": HIDDEN}
    return {name: _unrendered(item, holds_hidden) for name, item in value.items()}
