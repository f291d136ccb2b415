"""Regular expressions in RE2's syntax, which match in time linear in the text."""

import re
from collections.abc import Callable
from functools import lru_cache
from typing import Annotated

from tocsin.core.errors import CompileError
from tocsin.languages.syntax import compiled_by

_PLAIN = re.compile(r"(\^?)([\w /:@=,-]*)(\$?)")


@lru_cache(maxsize=512)
def compile_pattern(text: str) -> Callable[[str], bool]:
    """A test of whether the pattern matches anywhere in a string."""
    if plain := _PLAIN.fullmatch(text):
        return _compare(plain[2], at_start=bool(plain[1]), at_end=bool(plain[3]))

    import re2

    options = re2.Options()
    options.log_errors = False
    options.never_capture = True
    try:
        # On bytes, the wrapper skips its costly mapping of offsets to characters.
        search = re2.compile(text.encode(errors="replace"), options).search
    except re2.error as error:
        raise CompileError(f"not an RE2 pattern: {error.args[0].decode(errors='replace')[:200]}") from None
    return lambda subject: search(subject.encode(errors="replace")) is not None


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
