"""Any text is refused with a CompileError or gives a closure, and a closure fails with an EvaluationError only."""

import json
from contextlib import suppress

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from tocsin.core.errors import CompileError, EvaluationError
from tocsin.languages.cel import compile_cel
from tocsin.languages.cel import functions as cel_functions
from tocsin.languages.expr_lang import compile_source_filter
from tocsin.languages.expr_lang import functions as exprlang_functions
from tocsin.languages.govaluate import compile_expr

COMMON = "(_ + _);(_ - _);(_ * _);(_ / _);(_ % _);(_ == _);(_ < _);(_ in _);(_ && _);(_ || _);!_;-_;(_ ? _ : _)"
ATOMS = ["a", "b", "0", "1", "2.5", "99999999999999999999", "'x'", "''", "'7'", "'%s%.3f'", "'('", "true"]


def calls(functions, form):
    return [
        form.format(name, ", ".join("_" * (count - form.startswith("(_)"))))
        for name, function in functions.items()
        for count in range(len(function.parameters) - function.optional, len(function.parameters) + 1)
    ]


LANGUAGES = {
    "cel": (
        lambda text: compile_cel(text, frozenset("ab")).evaluate,
        [*ATOMS, "null", "1e308", "b'\\xff'", "int", "timestamp('9999-12-31T23:00:00Z')", "duration('99999d')"],
        [
            *f"{COMMON};[_, _];{{_: _}};(_).x;(_)[_];has((_).x);(_).map(a, _);(_).exists(b, _)".split(";"),
            *calls(cel_functions.FUNCTIONS, "{}({})"),
            *calls(cel_functions.METHODS, "(_).{}({})"),
        ],
    ),
    "exprs": (
        compile_expr,
        [*ATOMS, "[c d]", "'2024-01-02'"],
        f"{COMMON};(_ ** _);(_ << _);(_ >> _);(_ & _);~_;(_, _);(_ ?? _);(_ =~ _)".split(";"),
    ),
    "source filter": (
        compile_source_filter,
        [*ATOMS, "nil", "1e308", "#", "date('9999-12-31')", "duration('1h')", "timezone('UTC')", "'$..x'"],
        [
            *f"{COMMON};[_, _];{{(_): _}};(_)?.x;(_)[_];(_)[_:_];(_ .. _);(_ ** _);(_ ?? _);(_ matches _)".split(";"),
            *(f"{name}(_, _)" for name in exprlang_functions.LOOPS),
            *calls(exprlang_functions.FUNCTIONS, "{}({})"),
            *calls(exprlang_functions.METHODS, "(_).{}({})"),
        ],
    ),
}
VALUES = st.recursive(
    st.none() | st.booleans() | st.integers() | st.floats(allow_nan=False, allow_infinity=False) | st.text(max_size=4),
    lambda inner: st.lists(inner, max_size=3) | st.dictionaries(st.sampled_from("xy7"), inner, max_size=3),
    max_leaves=5,
)


def expression(random, atoms, forms, depth):
    if depth == 0 or random.random() < 0.3:
        return random.choice(atoms)
    head, *pieces = random.choice(forms).split("_")
    return head + "".join(expression(random, atoms, forms, depth - 1) + piece for piece in pieces)


def damage(random, text):
    position = random.randrange(len(text))
    return text[:position] + random.choice(["", *"\\'\"`.?:,([{}])#$ \n\0é\ud800"]) + text[position + 1 :]


def run(language, text, scope):
    try:
        evaluate = LANGUAGES[language][0](text)
    except CompileError:
        return
    with suppress(EvaluationError):
        result = evaluate(scope)
        if language == "cel":
            assert json.loads(json.dumps(result, allow_nan=False)) == result, text


@pytest.mark.parametrize("language", LANGUAGES)
@settings(max_examples=100)
@given(random=st.randoms(use_true_random=True), a=VALUES, b=VALUES)
def test_expressions_whole_and_damaged(language, random, a, b):
    _, atoms, forms = LANGUAGES[language]
    for _ in range(15):
        text = expression(random, atoms, forms, depth=3)
        run(language, text, {"a": a, "b": b})
        run(language, damage(random, text), {"a": a, "b": b})


@pytest.mark.parametrize("language", LANGUAGES)
@given(text=st.text())
def test_any_text(language, text):
    run(language, text, {})


@pytest.mark.parametrize("language", LANGUAGES)
@pytest.mark.parametrize("form", ["(_)", "-_", "_ + 1", "[_]", "_.x", "size(_)", "abs(_)", "true ? 1 : _", "_[0]"])
@pytest.mark.parametrize("depth", [98, 2000])
def test_deep_nesting(language, form, depth):
    text = "a"
    for _ in range(depth):
        text = form.replace("_", text)
    run(language, text, {"a": 1})
