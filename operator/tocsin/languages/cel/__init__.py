"""CEL, the language of keys, times and rules. docs/expressions.md describes it as Tocsin has it."""

from collections.abc import Callable, Mapping
from dataclasses import dataclass
from functools import lru_cache

from pydantic import AfterValidator

from tocsin.core.event import Json
from tocsin.languages.cel.compiler import Compiler, OverData, is_test
from tocsin.languages.cel.grammar import GRAMMAR
from tocsin.languages.cel.values import as_number
from tocsin.languages.evaluation.syntax import compiled_by, parse

__all__ = ["Expression", "as_number", "cel_text", "compile_cel"]


@dataclass(frozen=True, slots=True, eq=False)
class Expression:
    text: str
    # Gives plain JSON, or raises EvaluationError. NaN and infinity, which JSON lacks, raise it too.
    evaluate: Callable[[Mapping[str, Json]], Json]
    names: frozenset[str]
    # Whether its form shows that it gives true or false.
    is_test: bool
    over_data: OverData | None
    _members: Mapping[str, frozenset[str] | None]

    def members(self, name: str) -> frozenset[str] | None:
        """The constant members that are read from a name, or None if the name is also used in another way."""
        return self._members.get(name, frozenset())


@lru_cache(maxsize=4096)
def compile_cel(text: str, names: frozenset[str]) -> Expression:
    compiler = Compiler(names)
    tree = parse(GRAMMAR, text)
    evaluate = compiler.whole(tree)
    return Expression(
        text, evaluate, frozenset(compiler.reads), is_test(tree), compiler.over_data(tree), compiler.reads
    )


def cel_text(*names: str) -> AfterValidator:
    """The validator of a field that holds an expression over these names."""
    return compiled_by(lambda text: compile_cel(text, frozenset(names)), "cel")
