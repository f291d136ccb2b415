"""The models as schemas: structural ones for CRDs, and plain JSON Schema for editors and kubeconform."""

from collections.abc import Mapping, Sequence
from typing import Any

from tocsin.core.spec import Spec

Schema = dict[str, Any]

PRESERVE = "x-kubernetes-preserve-unknown-fields"
INT_OR_STRING = "x-kubernetes-int-or-string"
RULES = "x-kubernetes-validations"

# Defaults are left out on purpose: the API server would write them into users' resources, which GitOps sees as drift.
_KEPT = (
    "description", "type", "enum", "pattern", "minimum", "maximum", "minLength", "maxLength",
    "minItems", "maxItems", "minProperties", "maxProperties", "required", PRESERVE, INT_OR_STRING,
)  # fmt: skip


def structural(model: type[Spec], rules: Mapping[str, Sequence[Schema]] | None = None) -> Schema:
    """As the API server wants it: no references, no unions, a type on every field. `rules` are by model name."""
    schema = model.model_json_schema()
    return _Flattener(schema.get("$defs", {}), rules or {}).flatten(schema, ())


class _Flattener:
    def __init__(self, definitions: Schema, rules: Mapping[str, Sequence[Schema]]) -> None:
        self._definitions, self._rules = definitions, rules

    def flatten(self, schema: Schema, inside: tuple[str, ...]) -> Schema:
        own = {key: schema[key] for key in _KEPT if key in schema}
        if "description" in own:
            own["description"] = " ".join(own["description"].split())
        if "$ref" in schema:
            name = schema["$ref"].rpartition("/")[2]
            if name in inside:
                return own | {"type": "object", PRESERVE: True}
            return self.flatten(self._definitions[name], (*inside, name)) | own
        if choices := schema.get("anyOf") or schema.get("oneOf"):
            return _either([self.flatten(choice, inside) for choice in choices if choice.get("type") != "null"]) | own
        if "const" in schema:
            own["enum"] = [schema["const"]]
        for bound, exclusive in (("minimum", "exclusiveMinimum"), ("maximum", "exclusiveMaximum")):
            if exclusive in schema:
                own |= {bound: schema[exclusive], exclusive: True}
        if own.get("type") == "array":
            own["items"] = self.flatten(schema.get("items", {}), inside)
        elif own.get("type") == "object":
            own |= self._members(schema, inside)
        elif "type" not in own and INT_OR_STRING not in own:
            own[PRESERVE] = True
        return own

    def _members(self, schema: Schema, inside: tuple[str, ...]) -> Schema:
        if "properties" in schema:
            fields = {name: self.flatten(field, inside) for name, field in schema["properties"].items()}
            rules = self._rules.get(schema.get("title", ""))
            return {"properties": fields} | ({RULES: list(rules)} if rules else {})
        values = next(iter(schema.get("patternProperties", {}).values()), schema.get("additionalProperties"))
        if isinstance(values, dict) and values:
            return {"additionalProperties": self.flatten(values, inside)}
        return {PRESERVE: True}


def _either(choices: list[Schema]) -> Schema:
    if len(choices) == 1:
        return choices[0]
    types = {choice.get("type") for choice in choices}
    if types == {"integer", "string"}:
        return {INT_OR_STRING: True}
    if types == {"integer", "number"}:
        return {"type": "number"}
    return {"type": "string"} if types == {"string"} else {PRESERVE: True}


def plain(schema: Schema) -> Schema:
    """A structural schema as standard JSON Schema that refuses unknown fields."""
    result = {key: value for key, value in schema.items() if not key.startswith("x-kubernetes-")}
    if schema.get(INT_OR_STRING):
        result["type"] = ["integer", "string"]
    for bound, exclusive in (("minimum", "exclusiveMinimum"), ("maximum", "exclusiveMaximum")):
        if exclusive in result:
            result[exclusive] = result.pop(bound)
    for key in ("items", "additionalProperties"):
        if key in schema:
            result[key] = plain(schema[key])
    if "properties" in schema:
        required = schema.get("required", ())
        result["properties"] = {
            name: plain(field) if name in required else _or_null(plain(field))
            for name, field in schema["properties"].items()
        }
        result["additionalProperties"] = bool(schema.get(PRESERVE))
    return result


def _or_null(schema: Schema) -> Schema:
    if "enum" in schema:
        schema["enum"] = [*schema["enum"], None]
    if kind := schema.get("type"):
        schema["type"] = [*([kind] if isinstance(kind, str) else kind), "null"]
    return schema
