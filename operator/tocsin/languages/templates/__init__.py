"""Go templates with sprig. The engine behind them is imported only once a manifest has one."""

from collections.abc import Callable, Mapping
from functools import lru_cache
from typing import TYPE_CHECKING, Annotated, Any

from tocsin.core.errors import EvaluationError
from tocsin.core.event import Json
from tocsin.languages.evaluation.syntax import compiled_by

if TYPE_CHECKING:
    from tocsin.languages.templates.provenance import Piece

NO_VALUE = "<no value>"


@lru_cache(maxsize=4096)
def compile_template(text: str) -> Callable[[Json], str]:
    """The result takes `.Input`, and raises EvaluationError only."""
    from tocsin.languages.templates.sandbox import sandboxed

    return sandboxed(text)


def render_value(text: str, subject: Json) -> str:
    """Render a template that has to give something."""
    return _something(compile_template(text)(subject))


def render_pieces(text: str, subject: Json) -> list["Piece"]:
    """As `render_value`, in pieces that say who wrote them."""
    pieces = _compile_pieces(text)(subject)
    if len(pieces) < 2:
        _something(pieces[0].text if pieces else "")
    return pieces


@lru_cache(maxsize=4096)
def _compile_pieces(text: str) -> Callable[[Json], list["Piece"]]:
    from tocsin.languages.templates.provenance import compile_pieces

    return compile_pieces(text)


def _something(output: str) -> str:
    if not output or output == NO_VALUE:
        raise EvaluationError(f"the template gave {output or 'empty text'}")
    return output


def sprig_functions() -> Mapping[str, Callable[..., Any]]:
    """Those that are safe, bounded in size. They give plain values, and raise on failure."""
    from tocsin.languages.templates.functions import SPRIG

    return SPRIG


TemplateText = Annotated[str, compiled_by(lambda text: text and compile_template(text), "template")]
