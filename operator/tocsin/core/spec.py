"""The base of every manifest model, and the field types that many of them share."""

from collections.abc import Iterable, Iterator
from dataclasses import dataclass
from functools import cache
from typing import Annotated
from zoneinfo import ZoneInfo

from pydantic import AfterValidator, BaseModel, BeforeValidator, ConfigDict, Field, PlainSerializer, WithJsonSchema
from pydantic.alias_generators import to_camel

from tocsin.core.times import format_duration, parse_duration

FieldPath = tuple[str | int, ...]


@dataclass(frozen=True, slots=True)
class Fault:
    """Something wrong in a manifest. The path is spelled as in the manifest, from the model that reports it."""

    path: FieldPath
    message: str
    warning: bool = False


class Spec(BaseModel):
    """Frozen, and camelCase on the wire. Unknown fields are ignored here: reading a manifest warns of them."""

    model_config = ConfigDict(
        frozen=True, alias_generator=to_camel, serialize_by_alias=True, defer_build=True, hide_input_in_errors=True
    )

    def faults(self) -> Iterable[Fault]:
        """What is wrong across this model's fields. Nested models are asked separately."""
        return ()


@cache
def _aliases(model: type[Spec]) -> list[tuple[str, str]]:
    return [(name, field.alias or name) for name, field in model.model_fields.items()]


def walk(value: object, path: FieldPath = ()) -> Iterator[tuple[FieldPath, Spec]]:
    """Every model at or below `value`, with its path."""
    if isinstance(value, Spec):
        yield path, value
        for name, alias in _aliases(type(value)):
            if (part := getattr(value, name)) and not isinstance(part, str | int):
                yield from walk(part, (*path, alias))
    elif isinstance(value, list | tuple):
        for index, item in enumerate(value):
            yield from walk(item, (*path, index))
    elif isinstance(value, dict):
        for key, item in value.items():
            yield from walk(item, (*path, key))


def all_faults(spec: Spec) -> list[Fault]:
    return [
        Fault((*path, *fault.path), fault.message, fault.warning)
        for path, part in walk(spec)
        for fault in part.faults()
    ]


def format_path(path: FieldPath) -> str:
    return "".join(f"[{part}]" if isinstance(part, int) else f".{part}" for part in path).removeprefix(".")


def read_duration(value: object) -> int:
    if not isinstance(value, str) and value != 0:
        raise ValueError(f"{value!r} is not a duration: give it a unit, as in 90s or 1h30m")
    return parse_duration(str(value))


def _time_zone(name: str) -> str:
    try:
        ZoneInfo(name or "UTC")
    except (KeyError, ValueError, OSError):
        raise ValueError(f"{name!r} is not a time zone: use an IANA name such as Europe/Paris") from None
    return name or "UTC"


def _refuse(value: object) -> object:
    if value:
        raise ValueError("not supported yet")
    return None


# Text in the manifest, microseconds in the model.
Duration = Annotated[
    int,
    BeforeValidator(read_duration),
    PlainSerializer(format_duration),
    WithJsonSchema({"x-kubernetes-int-or-string": True}),
]
TimeZone = Annotated[str, AfterValidator(_time_zone)]
# A field of Argo Events' that Tocsin lacks: declared, so that it is refused by name and never ignored.
Unsupported = Annotated[
    object, BeforeValidator(_refuse), WithJsonSchema({"x-kubernetes-preserve-unknown-fields": True})
]


class KeyRef(Spec):
    name: str = Field(pattern=r"^[a-z0-9]([-.a-z0-9]*[a-z0-9])?$", description="The object's name, in this namespace.")
    key: str = Field(pattern=r"^\.?[-_a-zA-Z0-9][-._a-zA-Z0-9]*$", description="The key within it.")
    optional: bool = Field(False, description="Start even if it is missing; whatever needs its value then fails.")


class SecretRef(KeyRef):
    """One key of a Secret."""


class ConfigMapRef(KeyRef):
    """One key of a ConfigMap."""


def references(spec: Spec) -> list[tuple[FieldPath, KeyRef]]:
    """The Secrets and ConfigMaps that a resource reads."""
    return [(path, part) for path, part in walk(spec) if isinstance(part, KeyRef)]
