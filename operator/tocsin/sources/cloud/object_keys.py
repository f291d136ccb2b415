"""Choosing the objects of a bucket by their keys."""

from pydantic import Field

from tocsin.core.spec import Spec


class KeyFilter(Spec):
    """An object's key must pass both."""

    prefix: str = Field("", description="What the key starts with.")
    suffix: str = Field("", description="What the key ends with.")

    def passes(self, key: str) -> bool:
        return key.startswith(self.prefix) and key.endswith(self.suffix)
