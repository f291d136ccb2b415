import pytest

from tocsin.core.errors import CompileError, EvaluationError
from tocsin.languages.govaluate import compile_expr

FIELDS = {"n": 10, "s": "img-7", "yes": True, "none": None, "my-name": "x", "tags": ["a", 1], "day": "2024-01-02"}


@pytest.mark.parametrize(
    ("text", "expected"),
    [
        ('s == "b" || n != 9 && yes', True),
        ("n == '10'", False),
        ("yes == 1", False),
        ("1 + 2 * 3 - 4 / 8 % 3", 6.5),
        ("-2 ** 2", 4),
        ("2 ** 3 ** 2", 64),
        ("1 << 2 + 1 | 1", 9),
        ("0xff & 6 ^ 3", 5),
        ("~n >> 60", 15),
        ("n==-1", False),
        ("1 / 0 > n", True),
        ("s < 'j'", True),
        (r's =~ "-\\d" && s !~ "^\\d"', True),
        ("s + 1.5 + yes + 1000000 + none", "img-71.5true1e+06<nil>"),
        (r"[my-name] + my\-name", "xx"),
        ("""'mixed" == "mixed" """, True),
        ("n in (1, 10)", True),
        ("1 IN tags", True),
        ("yes in tags", False),
        ("n > 5 ? 'big' : 'small'", "big"),
        ("n < 5 ? 'small'", None),
        ("none ?? 3", 3),
        ("!yes && unknown", False),
        ("day == '2024-01-02'", False),
        ("'2024-01-02'", 1704153600),
        ("'2024-01-02T01:00:00.9+01:00'", 1704153600),
        ("'Tue Jan  2 00:00:00 UTC 2024'", 1704153600),
        ("'3:04PM' - '12:04AM'", 15 * 3600),
        ("'2024-13-45'", "2024-13-45"),
    ],
)
def test_result(text, expected):
    assert compile_expr(text)(FIELDS) == expected


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("unknown || yes", "unknown is not one of the fields"),
        ("s > 1", "> does not work on string and double"),
        ("n && yes", "needs true or false"),
        ("n =~ 'a'", "does not work on"),
        ("s in s", "in does not work"),
        ("yes + 1", "does not work on bool"),
    ],
)
def test_failure_on_an_event(text, message):
    with pytest.raises(EvaluationError, match=message):
        compile_expr(text)(FIELDS)


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("body.name == 1", "cannot look inside"),
        ("tags[0] == 1", "cannot look inside"),
        ("len(s) > 1", "no functions"),
        ("s in ('a')", "two or more"),
        ("s =~ '('", "not an RE2 pattern"),
        ("n > 1e3", "unexpected 'e3'"),
        ("n = 1", "unexpected"),
    ],
)
def test_refused_at_load(text, message):
    with pytest.raises(CompileError, match=message):
        compile_expr(text)
