"""The grammar of a trigger's `conditions` and a rule's `join`.

conditions = any | side "->" ["!"] side
any        = all {"||" all}
all        = atom {"&&" atom}
atom       = NAME | "(" any ")"
side       = an atom with no "&&" in it
"""

import re
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass
from functools import lru_cache
from typing import Annotated, Literal, NoReturn

from tocsin.core.errors import CompileError
from tocsin.languages.evaluation.syntax import WrittenIn

_NAME = re.compile(r"(?:[\w.]|-(?!>))+")
_TOKEN = re.compile(rf"&&|\|\||->|{_NAME.pattern}|\S")
_MAX_DEPTH = 50
_SIDES = "each side of -> is a name, or names joined by || in parentheses"
_HINTS = {"!": "! stands only after ->", "->": "-> stands once, outside any parentheses"}

Test = Callable[[Mapping[str, object]], bool]


@dataclass(frozen=True, slots=True)
class Conditions:
    # each: only names and ||. together: with &&. then: X -> Y. unless: X -> !Y.
    form: Literal["each", "together", "then", "unless"]
    # In order of first mention.
    names: tuple[str, ...]
    # The names whose events are held, and the names after the arrow.
    held: tuple[str, ...] = ()
    awaited: tuple[str, ...] = ()
    # For `together`: whether these held events satisfy it.
    is_met: Test = bool

    @property
    def makes_pairs(self) -> bool:
        if self.form != "together":
            return self.form != "each"
        return len(self.names) == 2 and not any(self.is_met({name: None}) for name in self.names)


@dataclass(frozen=True, slots=True)
class _Term:
    names: tuple[str, ...]
    has_and: bool
    test: Test


def _unique(*groups: Sequence[str]) -> tuple[str, ...]:
    return tuple(dict.fromkeys(name for group in groups for name in group))


def _name(name: str) -> _Term:
    return _Term((name,), False, lambda held: name in held)


def _any(terms: list[_Term]) -> _Term:
    if len(terms) == 1:
        return terms[0]
    names = _unique(*(term.names for term in terms))
    return _Term(names, any(term.has_and for term in terms), lambda held: any(term.test(held) for term in terms))


def _all(terms: list[_Term]) -> _Term:
    if len(terms) == 1:
        return terms[0]
    names = _unique(*(term.names for term in terms))
    if all(len(term.names) == 1 for term in terms):
        needed = frozenset(names)
        return _Term(names, True, lambda held: held.keys() >= needed)
    return _Term(names, True, lambda held: all(term.test(held) for term in terms))


def _plain(term: _Term) -> Conditions:
    if term.has_and:
        return Conditions("together", term.names, held=term.names, is_met=term.test)
    return Conditions("each", term.names)


class _Parser:
    def __init__(self, text: str, known: frozenset[str]) -> None:
        self.text, self.known = text, known
        self.tokens = ["", *reversed(_TOKEN.findall(text))]

    def conditions(self) -> Conditions:
        result = self.sequence() if "->" in self.tokens else _plain(self.any(0))
        if self.tokens[-1]:
            self.unexpected("&&, || or the end")
        return result

    def sequence(self) -> Conditions:
        if self.tokens.count("->") > 1:
            self.fail("-> stands once: for a longer chain, use a rule's sequence step")
        first = self.side()
        if not self.accept("->"):
            self.unexpected("->")
        negated = self.accept("!")
        second = self.side()
        return Conditions("unless" if negated else "then", _unique(first, second), held=first, awaited=second)

    def side(self) -> tuple[str, ...]:
        term = self.atom(0)
        if term.has_and or self.tokens[-1] in ("&&", "||"):
            self.fail(_SIDES)
        return term.names

    def any(self, depth: int) -> _Term:
        terms = [self.all(depth)]
        while self.accept("||"):
            terms.append(self.all(depth))
        return _any(terms)

    def all(self, depth: int) -> _Term:
        terms = [self.atom(depth)]
        while self.accept("&&"):
            terms.append(self.atom(depth))
        return _all(terms)

    def atom(self, depth: int) -> _Term:
        if depth > _MAX_DEPTH:
            self.fail(f"parentheses are nested over {_MAX_DEPTH} deep")
        if self.accept("("):
            term = self.any(depth + 1)
            if not self.accept(")"):
                self.unexpected("&&, || or )")
            return term
        if not _NAME.fullmatch(self.tokens[-1]):
            self.unexpected("a name")
        return _name(self.meant(self.tokens.pop()))

    def meant(self, name: str) -> str:
        """Argo Events does not tell a dash from an underscore here."""
        alike = [known for known in self.known if known.replace("-", "_") == name.replace("-", "_")]
        return alike[0] if len(alike) == 1 else name

    def accept(self, token: str) -> bool:
        found = self.tokens[-1] == token
        if found:
            self.tokens.pop()
        return found

    def unexpected(self, wanted: str) -> NoReturn:
        token = self.tokens[-1]
        self.fail(_HINTS.get(token) or f"expected {wanted}, found {repr(token) if token else 'the end'}")

    def fail(self, problem: str) -> NoReturn:
        raise CompileError(f"in {self.text!r}: {problem}")


@lru_cache(maxsize=1024)
def compile_conditions(text: str, known: frozenset[str] = frozenset()) -> Conditions:
    """`known` are the names that it may use, as they are really spelled."""
    return _Parser(text, known).conditions()


def all_of(names: Sequence[str]) -> Conditions:
    """What a trigger with no `conditions` waits for."""
    return _plain(_all([_name(name) for name in names]))


def _check(text: str) -> str:
    if text.strip():
        compile_conditions(text)
    return text.strip()


# Empty text means no conditions.
ConditionsText = Annotated[str, WrittenIn(_check, "conditions")]
