"""The text of an artifact, as one Kubernetes object."""

import json
from functools import lru_cache
from typing import Any

import yaml

from tocsin.core.errors import TocsinError
from tocsin.core.event import too_deep

MAX_ARTIFACT_BYTES = 3 << 20
TOO_LARGE = "the artifact is larger than 3 MiB"


class ArtifactError(TocsinError):
    """An artifact cannot be fetched or read. No message quotes its text, which may be a Secret's."""


class _Loader(yaml.SafeLoader):
    """To kubectl, unlike PyYAML, 2026-01-05, 22:00:00 and = are text."""

    def text(self, node: yaml.ScalarNode) -> str:
        return node.value  # type: ignore[no-any-return]

    def number(self, node: yaml.ScalarNode) -> Any:
        return node.value if ":" in node.value else yaml.SafeLoader.yaml_constructors[node.tag](self, node)


for _tag in ("timestamp", "value"):
    _Loader.add_constructor(f"tag:yaml.org,2002:{_tag}", _Loader.text)
for _tag in ("int", "float"):
    _Loader.add_constructor(f"tag:yaml.org,2002:{_tag}", _Loader.number)


@lru_cache(maxsize=16)
def read_object(content: str | bytes) -> dict[str, Any]:
    """YAML or JSON. The result is shared between firings: do not change it."""
    if len(content) > MAX_ARTIFACT_BYTES:
        raise ArtifactError(TOO_LARGE)
    try:
        documents = _documents(content.encode() if isinstance(content, str) else content)
        if len(documents) != 1 or not isinstance(documents[0], dict):
            found = f"{len(documents)} documents" if len(documents) != 1 else "something else"
            raise ArtifactError(f"the artifact must hold one Kubernetes object, but holds {found}")
        return _as_json(documents[0])
    except yaml.MarkedYAMLError as error:
        line = error.problem_mark.line + 1 if error.problem_mark else 1
        hint = "look for a tab, a no-break space, or text that needs quotes"
        raise ArtifactError(f"the artifact is not valid YAML, at line {line}: {hint}") from None
    except yaml.YAMLError:
        raise ArtifactError("the artifact is not UTF-8 text, or holds a control character") from None
    except (ValueError, TypeError, RecursionError):
        raise ArtifactError("the artifact holds a value that JSON cannot, or is nested too deeply") from None


def _documents(content: bytes) -> list[Any]:
    try:
        # JSON may be indented with tabs, which YAML forbids.
        return [json.loads(content)]
    except ValueError:
        return [document for document in yaml.load_all(content, _Loader) if document is not None]


def _as_json(document: dict[Any, Any]) -> dict[str, Any]:
    """Makes every key text, and stops at the size limit while it expands aliases."""
    pieces, size = [], 0
    for piece in json.JSONEncoder(allow_nan=False, ensure_ascii=False).iterencode(document):
        pieces.append(piece)
        if (size := size + len(piece)) > MAX_ARTIFACT_BYTES:
            raise ArtifactError(TOO_LARGE)
    value: dict[str, Any] = json.loads("".join(pieces))
    if too_deep(value):
        raise RecursionError
    return value
