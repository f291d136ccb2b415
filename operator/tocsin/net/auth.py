"""Credentials that several connectors take in the same shape."""

import base64
from collections.abc import Iterator

from pydantic import Field

from tocsin.core.interfaces import Secrets
from tocsin.core.spec import ConfigMapRef, Fault, SecretRef, Spec


def basic_authorization(username: str, password: str) -> str:
    """The value of an Authorization header."""
    return "Basic " + base64.b64encode(f"{username}:{password}".encode()).decode()


class BasicAuth(Spec):
    """A user name and a password."""

    username: SecretRef | None = Field(None, description="The Secret key that holds the user name.")
    password: SecretRef | None = Field(None, description="The Secret key that holds the password.")

    def read(self, secrets: Secrets) -> tuple[str, str]:
        return (
            secrets.read(self.username) if self.username else "",
            secrets.read(self.password) if self.password else "",
        )

    def header(self, secrets: Secrets) -> str:
        return basic_authorization(*self.read(secrets))


class ValueFrom(Spec):
    """Where a value is kept."""

    secret_key_ref: SecretRef | None = Field(None, description="A key of a Secret.")
    config_map_key_ref: ConfigMapRef | None = Field(None, description="A key of a ConfigMap.")

    def faults(self) -> Iterator[Fault]:
        if bool(self.secret_key_ref) == bool(self.config_map_key_ref):
            yield Fault((), "give exactly one of secretKeyRef and configMapKeyRef")


class SecureHeader(Spec):
    """A header whose value is kept in a Secret or ConfigMap."""

    name: str = Field(min_length=1, description="The header's name.")
    value_from: ValueFrom = Field(description="Where its value is kept.")

    def read(self, secrets: Secrets) -> str:
        ref = self.value_from.secret_key_ref or self.value_from.config_map_key_ref
        assert ref, "validation requires one"
        return secrets.read(ref)
