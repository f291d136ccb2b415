import contextlib
import itertools

import pytest
from hypothesis import given
from hypothesis import strategies as st

from tocsin.core.errors import CompileError
from tocsin.languages.conditions import compile_conditions

EXPRESSIONS = st.recursive(
    st.sampled_from("abcd"),
    lambda inner: st.builds(
        str.format, st.sampled_from(["{} && {}", "{}||{}", "({} || {})", "( {}&&{} )"]), inner, inner
    ),
    max_leaves=8,
)


@given(EXPRESSIONS)
def test_it_agrees_with_python(text):
    conditions = compile_conditions(text)
    assert conditions.form == ("together" if "&&" in text else "each")
    assert conditions.names == tuple(dict.fromkeys(filter(str.isalpha, text)))
    for present in itertools.product([False, True], repeat=4) if "&&" in text else ():
        values = dict(zip("abcd", present, strict=True))
        expected = eval(text.replace("&&", " and ").replace("||", " or "), {}, values)
        assert conditions.is_met({name: 1 for name in values if values[name]}) == expected


@given(st.lists(st.sampled_from(["a", "b-c", "&&", "||", "->", "!", "(", ")", " ", "&", "-", ">"])).map("".join))
def test_anything_compiles_or_is_refused(text):
    with contextlib.suppress(CompileError):
        assert compile_conditions(text).names


def test_an_arrow_needs_no_spaces_after_a_name_with_hyphens():
    conditions = compile_conditions("git-push->!(scan_1||ok)")
    assert (conditions.form, conditions.held, conditions.awaited) == ("unless", ("git-push",), ("scan_1", "ok"))


@pytest.mark.parametrize(
    ("text", "words"),
    [
        ("a and b", "found 'and'"),
        ("a &&", "found the end"),
        ("(a", r"or \)"),
        ("a && !b", "only after ->"),
        ("a -> b -> c", "stands once"),
        ("(a -> b)", "outside any parentheses"),
        ("a || b -> c", "each side"),
        ("a -> (b && c)", "each side"),
        ("(" * 5000 + "a", "nested"),
    ],
)
def test_a_fault_is_named(text, words):
    with pytest.raises(CompileError, match=words):
        compile_conditions(text)


@pytest.mark.parametrize(
    ("text", "known", "names"),
    [
        ("my_dep && other-dep", {"my-dep", "other_dep"}, ("my-dep", "other_dep")),
        ("a_b || a-b", {"a_b", "a-b"}, ("a_b", "a-b")),
        ("a_b_c", {"a-b_c", "a_b-c"}, ("a_b_c",)),
    ],
)
def test_an_underscore_and_a_dash_stand_for_each_other_where_that_names_one_input(text, known, names):
    assert compile_conditions(text, frozenset(known)).names == names
