import pytest
from pydantic import ValidationError

from tocsin.core.errors import EvaluationError
from tocsin.core.event import Event
from tocsin.core.spec import all_faults, format_path
from tocsin.core.times import parse_time
from tocsin.engine.admission.filters import Filters, compile_filters
from tocsin.engine.admission.transform import Transform

PASS, FILTERED, ERROR = None, "filtered", "filter_error"


def run(filters, data, operator="and", time="2026-01-05T12:00:00Z"):
    check = compile_filters(Filters.model_validate(filters), operator)
    return check(Event("e1", "hooks", "push", "webhook", parse_time(time), data))


def outcome(*arguments, **options):
    rejection = run(*arguments, **options)
    return rejection and rejection.reason


def data_filter(kind, comparator, *values, path="v", **more):
    return {"path": path, "type": kind, "comparator": comparator, "value": list(values), **more}


@pytest.mark.parametrize(
    ("item", "value", "expected"),
    [
        (("string", "", "main"), "not-main", PASS),
        (("string", "=", "^main$"), "not-main", FILTERED),
        (("string", "", "x", r"^v\d+"), "v12", PASS),
        (("string", "", "push"), ["push"], PASS),
        (("string", "", r"^1\.5$"), 1.50, PASS),
        (("string", "", "^$"), None, PASS),
        (("string", "!=", "dev", "test"), "test", FILTERED),
        (("string", "!=", "dev", "test"), "prod", PASS),
        (("string", ">", "a"), "a", FILTERED),
        (("number", "", "1", "50.0"), 50, PASS),
        (("number", "", "9007199254740993"), 9007199254740992, FILTERED),
        (("number", ">", "50", "10"), "10.5", PASS),
        (("number", ">", "10"), 10, FILTERED),
        (("number", ">=", "10"), 10, PASS),
        (("number", "<", "1", "5"), 4, PASS),
        (("number", "<=", "1e3"), 1001, FILTERED),
        (("number", "!=", "1", "2"), 2, FILTERED),
        (("number", "=", "1"), True, PASS),
        (("number", "<", "5"), "many", ERROR),
        (("number", "!=", "5"), "NaN", ERROR),
        (("number", "<", "5"), None, ERROR),
        (("bool", "", "true"), "TRUE", PASS),
        (("bool", "", "t"), 2, PASS),
        (("bool", "", "False"), "yes", PASS),
        (("bool", "!=", "true"), True, FILTERED),
        (("bool", "!=", "true"), False, PASS),
    ],
)
def test_data(item, value, expected):
    assert outcome({"data": [data_filter(*item)]}, {"v": value}) == expected


@pytest.mark.parametrize("data", [{}, None, "text", [1]])
def test_a_missing_path_is_an_error_even_under_not_equal(data):
    assert outcome({"data": [data_filter("string", "!=", "x", path="body.v")]}, data) == ERROR


@pytest.mark.parametrize(("value", "expected"), [("MTI=", PASS), ("MQ==", FILTERED), ("", ERROR), ("aGk=", ERROR)])
def test_a_template_replaces_the_value(value, expected):
    item = data_filter("number", ">", "10", template="{{ b64dec .Input }}")
    assert outcome({"data": [item]}, {"v": value}) == expected


@pytest.mark.parametrize(
    ("operator", "data", "expected"),
    [
        ("and", {"a": 1, "b": 1}, PASS),
        ("", {"a": 1, "b": 2}, FILTERED),
        ("or", {"a": 2, "b": 1}, PASS),
        ("or", {"b": 1}, PASS),
        ("or", {"b": 2}, ERROR),
        ("or", {"a": 2, "b": 2}, FILTERED),
    ],
)
def test_each_logical_operator(operator, data, expected):
    items = [data_filter("number", "=", "1", path=name) for name in "ab"]
    exprs = [{"expr": "x == 1", "fields": [{"name": "x", "path": name}]} for name in "ab"]
    assert outcome({"data": items, "dataLogicalOperator": operator}, data) == expected
    assert outcome({"exprs": exprs, "exprLogicalOperator": operator}, data) == expected
    assert outcome({"exprs": exprs[:1], "data": items[1:]}, data, operator) == expected


def test_with_no_groups_and_passes_and_or_rejects():
    assert compile_filters(None, "or") is None
    assert compile_filters(Filters(), "and") is None
    assert "no filter that could pass" in str(run({}, {}, "or"))


@pytest.mark.parametrize(
    ("start", "stop", "time", "expected"),
    [
        ("9:00:00", "17:00:00", "2026-01-05T08:00:00Z", PASS),
        ("09:00:00", "17:00:00", "2026-01-05T16:00:00Z", FILTERED),
        ("09:00:00", "17:00:00", "2026-07-05T07:00:00Z", PASS),
        ("22:00:00", "06:00:00", "2026-01-05T04:59:59.9Z", PASS),
        ("22:00:00", "06:00:00", "2026-01-05T05:00:00Z", FILTERED),
        ("22:00:00", "06:00:00", "9999-12-31T23:59:59Z", ERROR),
    ],
)
def test_time(start, stop, time, expected):
    assert outcome({"time": {"start": start, "stop": stop, "timezone": "Europe/Paris"}}, {}, time=time) == expected


def test_context_ignores_id_and_time():
    assert outcome({"context": {"source": "hooks", "type": "webhook", "id": "other"}}, {}) == PASS


@pytest.mark.parametrize(
    ("script", "expected"), [("return event.v == 1", PASS), ("return 1", FILTERED), ("return event.a.b", ERROR)]
)
def test_script(script, expected):
    assert outcome({"script": script}, {"v": 1}) == expected


@pytest.mark.parametrize(
    ("filters", "words"),
    [
        ({"data": [data_filter("string", "", "^prod$")]}, "filter data[0]: v is 'staging', wanted ^prod$"),
        ({"data": [data_filter("string", "!=", "a", "b")]}, "filter data[0]: v is 'staging', wanted none of a, b"),
        ({"data": [data_filter("number", ">", "3", path="n")]}, "filter data[0]: n is 2, wanted > 3"),
        ({"data": [data_filter("number", ">", "3")]}, "filter data[0]: v is 'staging', which is not a number"),
        ({"data": [data_filter("bool", "", "true", path="x")]}, "filter data[0]: x is missing"),
        (
            {"exprs": [{"expr": "n > 2", "fields": [{"name": "n", "path": "n"}]}]},
            "filter exprs[0]: n > 2 is false, where n is 2",
        ),
        ({"context": {"subject": "tag"}}, "filter context: subject is 'push', wanted tag"),
        (
            {"time": {"start": "01:00", "stop": "02:00"}},
            "filter time: it is 12:00:00 in UTC, wanted from 01:00:00 until 02:00:00",
        ),
        ({"script": "return false"}, "filter script: it returned false, wanted true"),
    ],
)
def test_explanation(filters, words):
    assert str(run(filters, {"v": "staging", "n": 2})) == words


def test_an_explanation_is_short():
    assert len(str(run({"data": [data_filter("string", "", "y")]}, {"v": "x" * 100_000}))) < 200


@pytest.mark.parametrize(
    ("filters", "place"),
    [
        ({"data": [data_filter("string", "", "ok", "(unclosed")]}, "data[0].value[1]"),
        ({"data": [data_filter("number", "", "ten")]}, "data[0].value[0]"),
        ({"data": [data_filter("bool", "", "yes")]}, "data[0].value[0]"),
        ({"data": [data_filter("text", "", "a")]}, "data[0].type"),
        ({"data": [data_filter("number", "==", "1")]}, "data[0].comparator"),
        ({"data": [data_filter("string", "")]}, "data[0].value"),
        ({"exprs": [{"expr": "a ==", "fields": [{"name": "a", "path": "a"}]}]}, "exprs[0].expr"),
        ({"context": {"id": "1"}}, "context"),
        ({"time": {"start": "24:00:00", "stop": "01:00:00"}}, "time.start"),
        ({"time": {"start": "1:00:00", "stop": "01:00:00"}}, "time.stop"),
        ({"script": "return ("}, "script"),
    ],
)
def test_a_fault_has_its_field(filters, place):
    try:
        places = [fault.path for fault in all_faults(Filters.model_validate(filters)) if not fault.warning]
    except ValidationError as error:
        places = [details["loc"] for details in error.errors()]
    assert list(map(format_path, places)) == [place]


@pytest.mark.parametrize(
    ("transform", "result"),
    [
        ({"jq": ".n *= 2"}, {"n": 4}),
        ({"script": "event.n = event.n + 1; return event"}, {"n": 3}),
        ({"jq": "{by: 1}", "script": "return {by = 2}"}, {"by": 1}),
        ({"jq": "", "script": ""}, {"n": 2}),
    ],
)
def test_transform(transform, result):
    data = {"n": 2}
    transformer = Transform.model_validate(transform).compile()
    assert (transformer(data)[0] if transformer else data) == result
    assert data == {"n": 2}


@pytest.mark.parametrize("transform", [{"jq": ".n"}, {"jq": "empty"}, {"jq": ".n.x"}, {"script": "return 1"}])
def test_a_transform_must_give_an_object(transform):
    with pytest.raises(EvaluationError):
        Transform.model_validate(transform).compile()({"n": 2})


def test_a_path_that_builds_too_much_rejects_the_event():
    path, data = "|".join(["[@this,@this]"] * 30), {"v": "x" * 1000}
    assert outcome({"data": [data_filter("string", "", "x", path=path)]}, data) == ERROR
    assert outcome({"exprs": [{"expr": "v == 1", "fields": [{"name": "v", "path": path}]}]}, data) == ERROR
