"""Wherever strict CEL gives a value, Tocsin gives the same. The reference is the CEL project's own implementation."""

import pytest
from cel_expr_python import cel
from cel_expr_python.ext import ext_math, ext_strings
from hypothesis import given, settings
from hypothesis import strategies as st

from tocsin.core.errors import EvaluationError
from tocsin.languages.cel import compile_cel

REFERENCE = cel.NewEnv(variables={"data": cel.Type.DYN}, extensions=[ext_math.ExtMath(), ext_strings.ExtStrings()])
FAILED = "failed"

# For each type, the forms that give it. <type> stands for any expression of that type.
# Strings hold no digits and integers are never divided, since there Tocsin departs on purpose.
# No substring ends at its string's end, which the reference wrongly refuses.
LEAVES = {
    "int": ["0", "1", "2", "-3", "0x10", "data.i", "data.missing"],
    "double": ["0.5", "-2.5", "1e3", ".25", "data.f"],
    "string": ["''", "'a'", "'ab,a'", "' Aé '", r"'\n\"'", "data.s"],
    "bool": ["true", "false", "has(data.i)", "has(data.missing)", "data.missing"],
    "list": ["[1, 2, 3]", "[0]", "data.l"],
    "time": ["timestamp('2024-02-29T23:30:15.250Z')", "timestamp('1969-12-31T20:00:00-03:00')"],
    "span": ["duration('1h30m')", "duration('-90.5s')", "duration('1000h')"],
}
FORMS = {
    "int": """(<int> + <int> * <int>) ; (<int> - <int> - <int>) ; (<int> % <int>) ; -(<int>) ; size(<string>)
        ; <list>.size() ; <list>[<int>] ; int(<double>) ; int(<time>) ; (<bool> ? <int> : <int>)
        ; <string>.indexOf(<string>) ; <string>.lastIndexOf(<string>) ; math.greatest(<int>, <int>) ; math.least(<list>)
        ; math.abs(<int>) ; math.sign(<int>) ; math.bitAnd(<int>, <int>) ; math.bitOr(<int>, <int>)
        ; math.bitXor(<int>, <int>) ; math.bitShiftLeft(<int>, 3) ; math.bitShiftRight(<int>, 40)
        ; <time>.getFullYear() ; <time>.getMonth() ; <time>.getDate('+05:30') ; <time>.getDayOfMonth()
        ; <time>.getDayOfWeek('Asia/Tokyo') ; <time>.getDayOfYear() ; <time>.getHours('America/New_York')
        ; <time>.getMinutes() ; <time>.getSeconds() ; <time>.getMilliseconds() ; <span>.getHours() ; <span>.getMinutes()
        ; <span>.getSeconds() ; <span>.getMilliseconds() ; int(string(<int>))
        ; {'a': <int>}[<string>] ; math.bitNot(<int>) ; size(bytes(<string>))""",
    "double": """(<double> + <double> * <double>) ; (<double> / 4.0) ; (<double> - <double>) ; double(<int>)
        ; math.ceil(<double>) ; math.floor(<double>) ; math.round(<double>) ; math.trunc(<double>) ; math.sign(<double>)
        ; math.sqrt(math.abs(<double>)) ; math.least(<double>, <double>, <double>)""",
    "string": """(<string> + <string>) ; <string>.charAt(<int>) ; <string>.lowerAscii() ; <string>.upperAscii()
        ; <string>.trim() ; <string>.replace(<string>, <string>) ; <string>.replace('a', <string>, <int>)
        ; <string>.substring(<int>) ; (<string> + 'xyz').substring(1, 2) ; <string>.split(<string>).join('|')
        ; <string>.split(',', <int>).join() ; strings.quote(<string>) ; <string>.reverse() ; string(<bool>)
        ; '%s and %s'.format([<string>, <bool>]) ; string(bytes(<string>))""",
    "bool": """(<bool> && <bool> || <bool>) ; (<bool> || <bool> && <bool>) ; !<bool> ; (<int> < <int>)
        ; (<int> == <int>) ; (<double> >= <double>) ; (dyn(<int>) <= <double>) ; (dyn(<double>) != <int>)
        ; (<string> < <string>) ; (<list> == <list>) ; (<int> in <list>) ; (<string> in {'a': 1}) ; (<bool> < <bool>)
        ; <string>.contains(<string>) ; <string>.startsWith(<string>) ; <string>.endsWith(<string>)
        ; <string>.matches('^a.*a$|é') ; <list>.all(x, x > <int>) ; <list>.exists(x, 6 % x == <int>)
        ; <list>.exists_one(x, x < <int>) ; (<time> < <time>) ; (<span> >= <span>) ; (type(<int>) == int)
        ; (dyn(<string>) == null) ; math.isFinite(<double>) ; ({'k': <list>} == {'k': <list>})""",
    "list": """(<list> + <list>) ; [<int>, <int>] ; <list>.map(x, x * <int>) ; <list>.filter(x, x != <int>)
        ; <list>.map(x, <bool>, -x)""",
    "time": "(<time> + <span>) ; (<time> - <span>) ; timestamp(string(<time>))",
    "span": "(<span> + <span>) ; (<time> - <time>) ; (<span> - <span>)",
}


def expression(random, kind, depth):
    if depth == 0 or random.random() < 0.15:
        return random.choice(LEAVES[kind])
    head, *holes = random.choice(FORMS[kind].split(";")).strip().split("<")
    for hole in holes:
        inner, found, rest = hole.partition(">")
        head += expression(random, inner, depth - 1) + rest if found and inner in FORMS else f"<{hole}"
    return head


def ours(text, data):
    try:
        return compile_cel(text, frozenset({"data"})).evaluate({"data": data})
    except EvaluationError:
        return FAILED


def theirs(text, data):
    value = REFERENCE.compile(text).eval(data={"data": data})
    return FAILED if value.type() == cel.Type.ERROR else value.plain_value()


DATA = st.fixed_dictionaries(
    {
        "i": st.integers(-50, 50),
        "f": st.floats(-1000, 1000),
        "s": st.text("ab, Zé", max_size=6),
        "l": st.lists(st.integers(-3, 3), max_size=4),
    }
)


@pytest.mark.parametrize("kind", ["int", "double", "string", "bool", "list"])
@settings(max_examples=60)
@given(random=st.randoms(use_true_random=True), data=DATA)
def test_agrees_with_the_reference(kind, random, data):
    for _ in range(10):
        text = expression(random, kind, depth=3)
        assert ours(text, data) == theirs(text, data), text


@pytest.mark.parametrize(
    "text",
    [
        "'%d %f %.2f %e %b %o %X'.format([1, 2.5, 1.005, 1234.5, 5, 8, 255])",
        "'%s %s %s'.format([[1, 'a', null], {'b': 1, 'a': 2.5}, duration('90s')])",
        "string(1.5) + string(2.0) + string(duration('1m')) + string(timestamp(0))",
        "[bool('t'), bool('False'), math.isNaN(double('NaN')), math.isInf(double('-Infinity'))]",
        "['banana'.indexOf('an', 2), 'banana'.lastIndexOf('an', 2), 'banana'.lastIndexOf('', 3), int(-2.9)]",
        "[type(null) == null_type, type([]) == list, type(timestamp(0)) == google.protobuf.Timestamp]",
        "'abc'.split('', 2)",
        r"""'\a\b\f\n\r\t\v\?\`\U0001F600' + R'\n' + '''"''' """,
        "false ? 1 : true ? 2 : 3",
    ],
)
def test_agrees_on(text):
    assert ours(text, {}) == theirs(text, {})
