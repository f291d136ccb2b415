"""A field whose model is imported only when a manifest uses it, so that a pod loads no connector but its own."""

from dataclasses import dataclass
from importlib import import_module
from typing import Any

from pydantic.json_schema import JsonSchemaValue
from pydantic_core import CoreSchema, core_schema

from tocsin.core.spec import Spec


@dataclass(frozen=True, slots=True)
class Lazy:
    """Written `Annotated[BaseClass, Lazy("module.Model")]`, with the module's name as it is below `tocsin`."""

    name: str

    @property
    def model(self) -> type[Spec]:
        module, _, name = self.name.rpartition(".")
        model: type[Spec] = getattr(import_module(f"tocsin.{module}"), name)
        return model

    def __get_pydantic_core_schema__(self, *_: object) -> CoreSchema:
        return core_schema.no_info_plain_validator_function(lambda value: self.model.model_validate(value))

    def __get_pydantic_json_schema__(self, _: CoreSchema, handler: Any) -> JsonSchemaValue:
        self.model.model_rebuild()
        schema: JsonSchemaValue = handler.generate_json_schema.generate_inner(self.model.__pydantic_core_schema__)
        return schema
