"""The text of an artifact, as one Kubernetes object."""

from functools import lru_cache
from typing import Any

from tocsin.core.errors import TocsinError

MAX_ARTIFACT_BYTES = 3 << 20
TOO_LARGE = "the artifact is larger than 3 MiB"


class ArtifactError(TocsinError):
    """An artifact cannot be fetched or read. No message quotes its text, which may be a Secret's."""


@lru_cache(maxsize=16)
def read_object(content: str | bytes) -> dict[str, Any]:
    """YAML or JSON. The result is shared between firings: do not change it."""
    from tocsin.languages.documents import read_document

    if len(content) > MAX_ARTIFACT_BYTES:
        raise ArtifactError(TOO_LARGE)
    try:
        value = read_document(content if isinstance(content, str) else content.decode()).value
    except UnicodeDecodeError:
        raise ArtifactError("the artifact is not UTF-8 text: save it as UTF-8") from None
    except ValueError as error:
        raise ArtifactError(f"the artifact {error}") from None
    if not isinstance(value, dict):
        found = "nothing" if value is None else "something else"
        raise ArtifactError(f"the artifact must hold one Kubernetes object, but holds {found}")
    return value
