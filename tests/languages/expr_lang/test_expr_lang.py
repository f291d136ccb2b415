import pytest

from tocsin.core.errors import CompileError, EvaluationError
from tocsin.languages.expr_lang import compile_source_filter

DATA = {
    "body": {"id": 4, "name": "Ann", "in": 1, "items": [{"n": 3, "k": "a"}, {"n": 1, "k": "b"}, {"n": 2, "k": "a"}]},
    "x-request": {"a-b": 1},
    "meta.zone": "eu",
    "raw": '{"a": [{"b": 1}, {"b": 2}], "c d": true}',
}


@pytest.mark.parametrize(
    "text",
    [
        "(body.id == 4) && (body.name != 'Joe')",
        "not (body.id > 4) and (false or !false)",
        "x_request['a-b'] == 1 && meta.zone == 'eu' && $env['x_request'] != nil && body.in == 1",
        "body.missing == nil && nothing == nil && body.missing?.a.b == nil && body.missing?.[0] == nil",
        "(body.missing ?? -1) == -1 && (false ?: true) && (body.id > 1 ? 'a' : 'b') == 'a'",
        "1 + 2 * 3 == 7 && 7 / 2 == 3.5 && -7 % 2 == -1 && -2 ** 2 == -4 && 2 ^ 3 ^ 2 == 512",
        "1_000 == 1e3 && 0x10 + 0o10 + 0b10 == 26 && .5 == 0.5 /* yes */ // indeed",
        "body.id != '4' && true != 1 && [1, {a: 2}] == [1.0, {'a': 2}] && {('a' + 'b'): 1}.ab == 1",
        "body.id in 1..4 && 5 not in 1..4 && 'id' in body && 1 not in nil",
        r"body.name matches `^A\w+` && body.name contains 'nn' && body.name not startsWith 'n'",
        "body.name endsWith 'n' && not (body.missing contains 'a')",
        "body.items[-1].n == 2 && body.name[1:] == 'nn' && len(body.items[:2]) == 2",
        "let twice = body.id * 2; let more = twice + 1; more == 9",
        "(body.name | lower() | split('n') | len()) == 3",
        "all(body.items, {.n > 0}) && any(body.items, #.k == 'b') && one(body.items, .n == 1) && none([], true)",
        "map(filter(body.items, .k == 'a'), .n + #index) == [3, 3] && count(body.items, .n > 1) == 2",
        "find(body.items, .n < 3).k == 'b' && findLast(body.items, .n < 3).k == 'a' && find([], true) == nil",
        "findIndex([1, 2, 2], # == 2) == 1 && findLastIndex([1, 2, 2], # == 2) == 2",
        "reduce(1..4, #acc * #) == 24 && reduce([], #acc + #, 7) == 7 && sum(body.items, .n) == 6 && sum([1, 2]) == 3",
        "map(sortBy(body.items, .n, 'desc'), .n) == [3, 2, 1] && len(groupBy(body.items, .k).a) == 2",
        "map([[1], [2, 3]], map(#, # * 2)) == [[2], [4, 6]] && flatten([1, [2, [3]]]) == 1..3",
        "sort([2, 1]) == reverse([2, 1]) && uniq([1, 1.0, 2]) == take(concat([1], [2, 3]), 2)",
        "first([]) == nil && last([1, 2]) == 2 && get(body, 'id') == 4 && get([1], 5) == nil",
        "fromPairs(toPairs(body)) == body && keys({a: 1}) == ['a'] && values({a: 1}) == [1]",
        "max(1, 2.5) == 2.5 && min([3, 2]) == 2 && mean([1, 2]) == 1.5 && median([1, 9, 2]) == 2",
        "abs(-1) + ceil(1.2) + floor(1.8) + round(-2.5) == 1 && bitand(6, 3) + bitshl(1, 3) == 10",
        "asInt('4') == body.id && asFloat('1.5') == 1.5 && int(2.9) == 2 && string(4.0) == '4' && type([]) == 'array'",
        "trim('__a_', '_') == 'a' && trimPrefix('ab', 'a') == 'b' && upper(repeat('a', 2)) == 'AA'",
        "splitAfter('a,b', ',') == ['a,', 'b'] && join(['a', 'b'], '-') == replace('a b', ' ', '-')",
        "indexOf('aba', 'a') == 0 && lastIndexOf('aba', 'a') == 2 && hasPrefix('ab', 'a') && hasSuffix('ab', 'b')",
        """toJson({b: 1, a: [nil]}) == '{"a":[null],"b":1}' && fromJSON(toJSON(body)) == body""",
        "fromBase64(toBase64('é')) == 'é'",
        """jsonpath(raw, '$.a[-1].b') == 2 && jsonpath(raw, "$['c d']") && jsonpath(raw, '$.a[*].b') == [1, 2]""",
        "jsonpath(raw, '$..b') == [1, 2] && jsonpath(raw, '$.a[1:].b') == [2]",
        "date('2026-01-05') + duration('36h') == date('2026-01-06T13:00:00+01:00') && now() > date('2020-01-01')",
        "date('2026-01-05').In(timezone('Asia/Tokyo')).Hour() == 9 && duration('90m').Hours() == 1.5",
        "sprig.now() > date('2020-01-01') && sprig.splitList(',', 'a,b') == ['a', 'b'] && sprig.add(1, 2) == 3",
        "sprig.upper(body.name) == 'ANN' && sprig.contains('nn', body.name)",
    ],
)
def test_holds(text):
    assert compile_source_filter(text)(DATA) is True


def test_the_event_decides():
    is_four = compile_source_filter("body.id == 4")
    assert (is_four({"body": {"id": 4.0}}), is_four({"body": {"id": 5}})) == (True, False)


def test_a_dotted_key_leaves_the_data_unchanged():
    data = {"a": {"b": 1}, "a.c": 2}
    assert compile_source_filter("a.c")(data) == 2
    assert data == {"a": {"b": 1}, "a.c": 2}


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("body.missing.x == 1", "cannot fetch 'x' from null"),
        ("body.name > 1", "> does not work on string and int"),
        ("body.id && true", "needs true or false"),
        ("body.items[3]", "outside a list of 3"),
        ("asInt('1.5')", "cannot convert"),
        ("jsonpath(raw, '$.z')", "nothing is at"),
        ("len(1..1000000000)", "stopped"),
        ("repeat('a', 1000000000)", "stopped"),
        ("reduce(1..100, #acc + #acc, 'a')", "stopped"),
        ("reduce(1..100, [#acc, #acc], 1) | toJson()", "stopped"),
        ("reduce(1..100, [#acc, #acc], 1) | string()", "stopped"),
        ("sprig.toJson(reduce(1..100, [#acc, #acc], 1))", "stopped"),
        ("all(1..1000, len(sprig.uniq(1..500)) > 0)", "stopped"),
        ("all(1..2000, all(1..2000, true))", "stopped"),
        ("reduce(1..100, #acc * #acc, 2)", "integer overflow"),
    ],
)
def test_failure_on_an_event(text, message):
    with pytest.raises(EvaluationError, match=message):
        compile_source_filter(text)(DATA)


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("lenn(body)", "did you mean 'len'"),
        ("len(1, 2)", "takes 1 argument"),
        ("sprig.env('HOME')", "unknown sprig function 'env'"),
        ("# > 1", "only in a loop"),
        ("1 < body.id < 5", "cannot be chained"),
        ("body.name matches '('", "not an RE2 pattern"),
        ("jsonpath(raw, '$.a[?(@.b > 1)]')", "not supported"),
        ("date('5 Jan', '2 Jan')", "not supported"),
        ("now().Format('2006')", "unknown method 'Format'"),
        ("if true { 1 } else { 2 }", "unexpected"),
    ],
)
def test_refused_at_load(text, message):
    with pytest.raises(CompileError, match=message):
        compile_source_filter(text)
