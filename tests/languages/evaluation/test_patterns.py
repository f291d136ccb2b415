import random

import pytest
import re2
from hypothesis import given
from hypothesis import strategies as st

from tocsin.core.errors import CompileError, EvaluationError
from tocsin.languages.evaluation.patterns import compile_pattern


@given(st.from_regex(r"\^?[ab é-]{0,2}\$?", fullmatch=True), st.text("ab é-\n", max_size=3))
def test_the_shortcut_for_plain_words_agrees_with_re2(pattern, text):
    assert compile_pattern(pattern)(text) == (re2.search(pattern, text) is not None)


@pytest.mark.parametrize(
    ("pattern", "text", "found"),
    [
        ("ma.n", "not-main", True),
        ("^prod$", "prod\n", False),
        ("^.$", "é", True),
        (r"(?i)^\p{Greek}+$", "λΩπ", True),
        pytest.param("(a+)+$", "a" * 100_000 + "!", False, id="exponential for a backtracking engine"),
    ],
)
def test_search(pattern, text, found):
    assert compile_pattern(pattern)(text) is found


def test_a_large_pattern_on_a_long_text_is_answered_or_stopped():
    test = compile_pattern("a[ab]{999}[ab]{999}[ab]{999}[ab]{999}c")
    with pytest.raises(EvaluationError, match="stopped"):
        test("".join(random.Random(1).choices("ab", k=1_000_000)))
    assert test("x" * 100_000 + "a" * 4000 + "c") is True
    assert test("x" * 100_000) is False


@pytest.mark.parametrize("pattern", ["(", "a(?=b)", r"(a)\1", "(a{1000}){1000}"])
def test_refused_with_nothing_logged(pattern, capfd):
    with pytest.raises(CompileError, match="not an RE2 pattern"):
        compile_pattern(pattern)
    assert capfd.readouterr().err == ""
