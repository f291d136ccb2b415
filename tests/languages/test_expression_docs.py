"""The examples in the two manuals give what they say, and the manuals name every function."""

import json
import re
from pathlib import Path

import pytest

from tocsin.core.errors import EvaluationError
from tocsin.languages.cel import compile_cel
from tocsin.languages.cel import functions as cel_functions
from tocsin.languages.expr_lang import compile_source_filter
from tocsin.languages.expr_lang import functions as exprlang_functions
from tocsin.languages.govaluate import compile_expr
from tocsin.languages.scripts.jq import compile_jq
from tocsin.languages.scripts.lua import compile_lua

DOCS = Path(__file__).parents[2] / "docs"
RUN = {
    "cel": lambda text, data: compile_cel(text, frozenset({"data"})).evaluate({"data": data}),
    "govaluate": lambda text, data: compile_expr(text)(data["body"]),
    "expr": lambda text, data: compile_source_filter(text)(data),
    "jq": lambda text, data: compile_jq(text)(data),
    "lua": lambda text, data: compile_lua(text)(data),
}


def examples(page):
    (_, data), *blocks = re.findall(r"```(\w+)\n(.*?)```", (DOCS / page).read_text(), re.DOTALL)
    for language, block in blocks:
        for line in block.splitlines():
            text, expected = map(str.strip, line.split(" => "))
            yield pytest.param(language, text, json.loads(data), expected, id=text)


@pytest.mark.parametrize(
    ("language", "text", "data", "expected"), [*examples("expressions.md"), *examples("scripts.md")]
)
def test_example(language, text, data, expected):
    if expected.startswith("fails: "):
        with pytest.raises(EvaluationError, match=re.escape(expected.removeprefix("fails: "))):
            RUN[language](text, data)
    else:
        assert RUN[language](text, data) == json.loads(expected)


@pytest.mark.parametrize(
    ("page", "names"),
    [
        ("expressions.md", [*cel_functions.FUNCTIONS, *cel_functions.METHODS]),
        ("scripts.md", [*exprlang_functions.FUNCTIONS, *exprlang_functions.LOOPS, *exprlang_functions.METHODS]),
    ],
)
def test_every_function_is_named(page, names):
    named = set(re.findall(r"[`.](\w+)[`(]", (DOCS / page).read_text()))
    assert {name.split(".")[-1] for name in names} <= named
