"""Regular expressions in RE2's syntax, which match in time linear in the text."""

import re
from collections.abc import Callable
from functools import lru_cache
from typing import Annotated

from tocsin.core.errors import EvaluationError
from tocsin.languages.evaluation.syntax import compiled_by
from tocsin.languages.scripts.script import Script

_PLAIN = re.compile(r"(\^?)([\w /:@=,-]*)(\$?)")
# At worst a search takes the pattern's size times the text's. Past this it runs where it can be stopped.
_MAX_WORK_IN_PROCESS = 20_000_000


@lru_cache(maxsize=512)
def compile_pattern(text: str) -> Callable[[str], bool]:
    """A test of whether the pattern matches anywhere in a string."""
    if plain := _PLAIN.fullmatch(text):
        return _compare(plain[2], at_start=bool(plain[1]), at_end=bool(plain[3]))

    from tocsin.languages.scripts.patterns_sandbox import compile_re2

    program = compile_re2(text)
    search, longest = program.search, _MAX_WORK_IN_PROCESS // program.programsize
    in_child = Script("patterns", text)

    def test(subject: str) -> bool:
        if len(subject) <= longest:
            return search(subject.encode(errors="replace")) is not None
        try:
            return bool(in_child(subject))
        except EvaluationError as error:
            raise EvaluationError(f"a pattern failed on a text of {len(subject):,} characters: {error}") from None

    return test


def is_plain_word(text: str) -> bool:
    """Such a pattern's test is quick, and cannot fail."""
    return bool(_PLAIN.fullmatch(text))


def _compare(word: str, *, at_start: bool, at_end: bool) -> Callable[[str], bool]:
    """Most patterns in filters are plain words, and a string method is many times faster than a call of RE2."""
    if at_start and at_end:
        return lambda subject: subject == word
    if at_start:
        return lambda subject: subject.startswith(word)
    if at_end:
        return lambda subject: subject.endswith(word)
    return lambda subject: word in subject


Pattern = Annotated[str, compiled_by(compile_pattern)]
