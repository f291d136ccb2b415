"""What an EventBus, an EventSource and a Sensor have in common."""

import re
from collections.abc import Iterator
from typing import Annotated, Literal

from pydantic import AfterValidator, Field

from tocsin.core.identity import LOCAL_UID, Identity
from tocsin.core.spec import Fault, FieldPath, Spec
from tocsin.core.times import parse_time

GROUP = "tocsin.dev"
VERSION = "v1alpha1"
API_VERSION = f"{GROUP}/{VERSION}"
ARGO_API_VERSION = "argoproj.io/v1alpha1"

DNS_LABEL = r"[a-z0-9]([-a-z0-9]*[a-z0-9])?"
DNS_NAME = rf"{DNS_LABEL}(\.{DNS_LABEL})*"
# A resource's name is also a label value on its pods.
LONGEST_NAME = 63
_LONGEST_TOKEN = 255


def _object_name(name: str) -> str:
    if name and not re.fullmatch(DNS_NAME, name):
        raise ValueError(
            f"{name!r} is not a Kubernetes name: use lower-case letters and digits, with - between them, as in my-app"
        )
    return name


def _timestamp(text: str) -> str:
    parse_time(text)
    return text


ObjectName = Annotated[str, AfterValidator(_object_name)]


def subject_faults(path: FieldPath, name: str) -> Iterator[Fault]:
    """A source's name and an event's name are each one token of a NATS subject. The bus escapes any character."""
    if not 0 < len(name) <= _LONGEST_TOKEN:
        yield Fault(path, f"is part of a bus subject: use 1 to {_LONGEST_TOKEN} characters")


class ObjectMeta(Spec):
    """Standard Kubernetes metadata."""

    name: ObjectName = Field(min_length=1, max_length=LONGEST_NAME, description="The resource's name.")
    namespace: ObjectName = Field("", description="Its namespace. Outside a cluster the default is `default`.")
    uid: str = Field("", description="Set by the API server.")
    generation: int = Field(1, description="Set by the API server.")
    creation_timestamp: Annotated[str, AfterValidator(_timestamp)] | None = Field(
        None, description="Set by the API server."
    )
    labels: dict[str, str] = Field({}, description="Labels of the resource.")
    annotations: dict[str, str] = Field({}, description="Annotations of the resource.")


class Resource(Spec):
    api_version: Literal["tocsin.dev/v1alpha1", "argoproj.io/v1alpha1"] = Field(description="The API version.")
    kind: str = Field(description="The kind of resource.")
    metadata: ObjectMeta = Field(description="Its name, namespace and labels.")

    def identity(self) -> Identity:
        meta = self.metadata
        return Identity(
            kind=self.kind,
            name=meta.name,
            namespace=meta.namespace or "default",
            uid=meta.uid or LOCAL_UID,
            generation=meta.generation,
            created=parse_time(meta.creation_timestamp) if meta.creation_timestamp else None,
        )
