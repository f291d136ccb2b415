from collections.abc import Mapping
from typing import Annotated

import pytest
from pydantic import TypeAdapter, ValidationError

from tocsin.core.errors import CompileError, EvaluationError
from tocsin.languages.cel import as_number, cel_text, compile_cel

NAMES = frozenset({"data", "latest", "previous"})
DATA = {"n": 10, "f": 10.5, "text": "86", "none": None, "tags": ["a", "b"], "a-b": 1, "id": 2**63 + 1, "by": {"7": "x"}}


def evaluate(text, data=DATA):
    return compile_cel(text, NAMES).evaluate({"data": data, "latest": {}})


@pytest.mark.parametrize(
    ("text", "expected"),
    [
        ("data.n * 1.5", 15.0),
        ("data.f + 1", 11.5),
        ("7 / 2", 3.5),
        ("6 / 2", 3),
        ("-7 % 2", -1),
        ("7.5 % 2", 1.5),
        ("data.text > 80", True),
        ("80 < data.text", True),
        ("data.text == 86.0", True),
        ("data.text + 1", 87),
        ("data.text + '1'", "861"),
        ("data.text > '9'", False),
        ("86 in [data.text]", True),
        ("'a' == 1", False),
        ("true == 1", False),
        ("[true] == [1]", False),
        ("true in {1: 'a'}", False),
        ("data.by[7]", "x"),
        ("data.by[7.0]", "x"),
        ("{7: 'x'}['7']", "x"),
        ("data.tags[1.0]", "b"),
        ("data.id + 1", 2**63 + 2),
        ("data.id * 2 / 2", 2**63 + 1),
        ("data.id == 9223372036854775808", False),
        ("'9007199254740993' > 9007199254740992", True),
        ("math.floor(data.id)", 2**63 + 1),
        ("math.abs('-3')", 3),
        ("1u + 1 == 2 && type(1u) == int", True),
    ],
)
def test_numbers_mix(text, expected):
    result = evaluate(text)
    assert (result, type(result)) == (expected, type(expected))


@pytest.mark.parametrize(
    ("text", "expected"),
    [
        ("has(data.p) ? data.p : 15", 15),
        ("has(data.none)", True),
        ("'ab'.substring(0, 2)", "ab"),
        ("data.`a-b` + data['a-b']", 2),
        ("data.missing || true", True),
        ("data.missing && false", False),
        ("[0, 1].exists(x, 1 / x == 1)", True),
        ("[1, 2].map(data, data + 1) + [data.n]", [2, 3, 10]),
        ("[1, 2].map(x, [10].map(y, x + y + data.n))", [[21], [22]]),
        ("1 + // one\r\n 2", 3),
        (r"'\x41\101\u00e9' + r'\d' + '''a'b'''", "AAé\\da'b"),
        (r"size(b'\xffé')", 3),
        ("timestamp('2026-01-05 09:30:00') + duration('1d')", "2026-01-06T09:30:00Z"),
        ("timestamp(1.5)", "1970-01-01T00:00:01.5Z"),
        ("[duration('-1.5m'), b'hi', int, {1: null}]", ["-90s", "aGk=", "int", {"1": None}]),
        ("'%s: %.1f%% %d %x'.format([data.tags, data.n, 3, 'a'])", "[a, b]: 10.0% 3 61"),
    ],
)
def test_result(text, expected):
    assert evaluate(text) == expected


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("data.body.temp > 80", "data.body is missing"),
        ("data.n.x", "data.n.x is missing: a value of type int has no fields"),
        ("previous", "previous is missing"),
        ("data.none > 1", "> does not work on null and int"),
        ("data.tags[0] > 1", "> does not work on string and int"),
        ("data.text * data.text", "string and string"),
        ("data.missing || false", "data.missing is missing"),
        ("data.n && true", "needs true or false"),
        ("data.f / 0", "division by zero"),
        ("1e308 * 10", "not a finite number"),
        ("[math.sqrt(-1)]", "not a finite number"),
        ("data.id * data.id * data.id", "integer overflow"),
        ("data.tags[-1]", "outside a list of 2"),
        ("{'a': 1, 'a': 2}", "has the key a twice"),
        ("int('x')", "'x' is not a number"),
        ("'a'.matches(data.tags[0] + '(')", "not an RE2 pattern"),
    ],
)
def test_unusable(text, message):
    with pytest.raises(EvaluationError, match=message):
        evaluate(text)


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("dat.x", "unknown name 'dat': did you mean 'data'"),
        ("false && value", "unknown name 'value'"),
        ("[1].map(x, x) + [x]", "unknown name 'x'"),
        ("sise(data)", "did you mean 'size'"),
        ("abs(1)", "did you mean 'math.abs'"),
        ("data.x.startswith('a')", "did you mean 'startsWith'"),
        ("contains(data.x, 'a')", "is a method"),
        ("data.x.substring()", "takes 1 to 2 argument"),
        ("has(data)", "takes one field"),
        ("data.tags.all(i, v, true)", "one variable"),
        ("data.x = 1", "unexpected '= 1' at column 8"),
        ("data.x >", "ends too soon"),
        (" ", "empty"),
        (r"'\d'", "unknown escape"),
        ("data.x.matches('(')", "not an RE2 pattern"),
        ("duration('5 min')", "not a duration"),
        ("timestamp(0).getHours('Mars/Base')", "not a time zone"),
        ("cel.bind(x, 1, x)", "not supported"),
        ("pkg.Message{a: 1}", "protobuf messages"),
        pytest.param("[" * 5000 + "]" * 5000, "nested more than", id="deep"),
        pytest.param("9" * 5000, "too large", id="huge number"),
    ],
)
def test_refused_at_load(text, message):
    with pytest.raises(CompileError, match=message):
        compile_cel(text, NAMES)


@pytest.mark.parametrize(
    "text",
    [
        pytest.param("data.all(a, data.all(b, data.all(c, true)))", id="nested loops"),
        pytest.param("data.exists(a, data.exists(b, data.exists(c, c.x)))", id="loops that absorb errors"),
        pytest.param("['ab']" + ".map(s, s + s)" * 40, id="doubling string"),
        pytest.param("[[1]]" + ".map(l, l + l)" * 40, id="doubling list"),
        pytest.param("[1]" + ".map(x, [x, x])" * 40, id="shared parts in the result"),
        pytest.param("([1]" + ".map(x, [x, x])" * 40 + ").all(x, x == x)", id="shared parts compared"),
        pytest.param("'%s'.format([1]" + ".map(x, [x, x])" * 40 + ")", id="shared parts formatted"),
        pytest.param("['0123456789']" + ".map(s, s.replace('', s))" * 6, id="replace"),
    ],
)
def test_a_runaway_is_stopped(text):
    with pytest.raises(EvaluationError, match="stopped after 1,000,000 steps"):
        evaluate(text, list(range(1000)))
    assert evaluate("data.all(x, x >= 0)", list(range(100_000))) is True


def test_a_long_chain_of_alternatives_is_not_nesting():
    assert evaluate(" || ".join(f"data.n == {n}" for n in range(1000, 0, -1))) is True


@pytest.mark.parametrize(
    ("text", "members"),
    [
        ("latest.a.x + latest['b-c'].y", {"a", "b-c"}),
        ("'a' in latest && has(latest.b)", {"a", "b"}),
        ("latest['7'].x", {"7"}),
        ("data.x", set()),
        ("data.tags.all(latest, latest.a)", set()),
        ("latest.a + latest[data.name]", None),
        ("size(latest) + latest.a", None),
    ],
)
def test_members(text, members):
    expression = compile_cel(text, NAMES)
    assert expression.members("latest") == members
    assert ("latest" in expression.names) == (members != set())


class Squares(Mapping):
    def __getitem__(self, name):
        return {"two": 2, "three": 3}[name] ** 2

    def __iter__(self):
        return iter(("two", "three"))

    def __len__(self):
        return 2


def test_any_mapping_is_a_map():
    text = "[latest.two, 'four' in latest, size(latest), latest.map(n, latest[n]), latest]"
    assert compile_cel(text, NAMES).evaluate({"latest": Squares()}) == [4, False, 2, [4, 9], {"two": 4, "three": 9}]


@pytest.mark.parametrize(
    ("value", "number"),
    [(" 7 ", 7), ("-1.5e2", -150.0), (".5", 0.5), (2.5, 2.5)]
    + [(value, None) for value in (True, None, "", "nan", "1e999", "1_000", "0x10", "٣", float("inf"), [1])],
)
def test_as_number(value, number):
    assert (as_number(value), type(as_number(value))) == (number, type(number))


def test_the_field_type_compiles():
    field = TypeAdapter(Annotated[str, cel_text("data")])
    assert field.validate_python("data.x") == "data.x"
    with pytest.raises(ValidationError, match="unknown name 'key'"):
        field.validate_python("key")
