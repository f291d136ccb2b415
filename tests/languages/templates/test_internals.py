"""What we rely on in the parts of gotpl that it may change at any time."""

import re
from importlib.metadata import version
from pathlib import Path

import tocsin
from tocsin.languages.templates import internals
from tocsin.languages.templates.functions import FUNCTIONS
from tocsin.languages.templates.pipelines import compile_plain


def test_a_new_version_is_read_before_it_is_used():
    assert version("gotpl") == "0.1.0", "check each name in languages/templates/internals.py, then change this line"


def test_only_the_adapter_imports_its_private_modules():
    private = re.compile(r"^\s*(from|import) gotpl\.(?!funcs\.sprig import text_func_map)", re.MULTILINE)
    users = [path.name for path in Path(tocsin.__file__).parent.rglob("*.py") if private.search(path.read_text())]
    assert users == ["internals.py"]


def test_tokens_are_placed_by_bytes():
    tokens = [(token.kind.name, token.value, token.start) for token in internals.lex("é{{.A|f}}")]
    assert tokens[2:5] == [("FIELD", ".A", 4), ("PIPE", "|", 6), ("IDENTIFIER", "f", 7)]


def test_the_functions_and_their_checks():
    assert {"index", "len", "print", "urlquery"} <= internals.go_functions().keys()
    assert internals.sprintf("%03d %v", 7, [1]) == "007 [1]"
    trunc = FUNCTIONS["trunc"]
    assert [internals.accepts(trunc, given) for given in ([1, "a"], ["a", "a"], [1])] == [True, False, False]


def test_a_plain_pipeline_needs_no_interpreter():
    assert compile_plain('v{{ .a.b | default "X" | lower | trunc (len "ab") }}', FUNCTIONS)({"a": {}}) == "vx"
