"""What the page makes its forms of: the schema of the models that the CRDs come from too."""

from tocsin.console.protocol import Line
from tocsin.engine.rules.aggregates import FUNCTIONS
from tocsin.engine.rules.steps.registry import KINDS
from tocsin.resources.loading.shape import fields_of, is_unsupported
from tocsin.resources.models.sensor import Sensor
from tocsin.triggers.registry import Actions


def described() -> Line:
    return {
        "schema": Sensor.model_json_schema(),
        "steps": list(KINDS),
        "actions": [name for name, field in fields_of(Actions).items() if not is_unsupported(field)],
        "aggregates": list(FUNCTIONS),
    }
