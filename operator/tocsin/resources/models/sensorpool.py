"""The SensorPool resource."""

from collections.abc import Iterator, Mapping
from typing import Literal

from pydantic import Field

from tocsin.core.spec import Fault, Spec
from tocsin.resources.models.base import Resource
from tocsin.resources.models.pod import PodTemplate


class LabelRequirement(Spec):
    """A test of one label."""

    key: str = Field(min_length=1, description="The label's name.")
    operator: Literal["In", "NotIn", "Exists", "DoesNotExist"] = Field(description="How it is tested.")
    values: list[str] = Field([], description="The values for In and NotIn.")

    def matches(self, labels: Mapping[str, str]) -> bool:
        if self.operator in ("In", "NotIn"):
            return (labels.get(self.key) in self.values) == (self.operator == "In")
        return (self.key in labels) == (self.operator == "Exists")

    def faults(self) -> Iterator[Fault]:
        if (self.operator in ("In", "NotIn")) != bool(self.values):
            yield Fault(("values",), f"{self.operator} takes {'no values' if self.values else 'at least one value'}")


class LabelSelector(Spec):
    """A Kubernetes label selector. All of its parts must hold."""

    match_labels: dict[str, str] = Field({}, description="Labels that a Sensor must have, with these values.")
    match_expressions: list[LabelRequirement] = Field([], description="Further tests of its labels.")

    def matches(self, labels: Mapping[str, str]) -> bool:
        has_labels = all(labels.get(name) == value for name, value in self.match_labels.items())
        return has_labels and all(each.matches(labels) for each in self.match_expressions)


class SensorPoolSpec(Spec):
    """Which Sensors run together, and in what pods."""

    selector: LabelSelector = Field(
        LabelSelector.model_construct(), description="Which Sensors of the namespace it takes. Empty takes them all."
    )
    replicas: int = Field(
        1, ge=1, description="How many pods run for each bus and ServiceAccount. Each member leads in one of them."
    )
    template: PodTemplate | None = Field(
        None, description="Settings for the pods. Its serviceAccountName serves the members that name none."
    )


class SensorPool(Resource):
    """Runs the Sensors that it selects together, in shared pods."""

    kind: Literal["SensorPool"] = Field(description="The kind of resource.")
    spec: SensorPoolSpec = Field(description="Which Sensors to run, and in what pods.")
