import pytest

from tocsin.core.errors import EvaluationError, TocsinError
from tocsin.core.spec import ConfigMapRef
from tocsin.engine.rules.tables import read_table
from tocsin.languages.cel import compile_cel


def read(key, text):
    return read_table(ConfigMapRef.model_validate({"name": "zones", "key": key}), text)


@pytest.mark.parametrize(
    "text",
    [
        'code,zone\n031,"NL, north"\n',
        '\ufeffcode,zone\r\n\r\n031, "NL, north"\r\n,\r\n',
        "code;zone;\r031;NL, north;\r",
        "\ncode\tzone\n 031 \tNL, north",
    ],
)
def test_csv_as_people_save_it(text):
    assert read("zones.CSV", text) == {"031": {"code": "031", "zone": "NL, north"}}


def test_yaml_keys_stay_as_written_and_values_are_json():
    text = "007: &row {limit: 8.5, since: 2026-01-05, at: 22:00:00}\nNO: {<<: *row, limit: 1, ok: true, no: ~}\n"
    row = {"limit": 8.5, "since": "2026-01-05", "at": "22:00:00"}
    assert read("zones", text) == {"007": row, "NO": {**row, "limit": 1, "ok": True, "no": None}}


@pytest.mark.parametrize("title", ["Zones\n\n", "Zones;\n", "sep=;\n"])
def test_a_title_above_the_header_is_passed_over(title):
    assert read("t.csv", f"{title}code;zone\n31;NL") == {"31": {"code": "31", "zone": "NL"}}


def test_thousands_marks_are_taken_out_of_a_column_of_numbers_and_nothing_else():
    table = read("t.csv", "key;limit;ports;note\n1.200,5;1.200,5;80,443;1.200,5\nb;3,5;80,8080;none")
    assert [list(row.values()) for row in table.values()] == [
        ["1.200,5", "1200.5", "80,443", "1.200,5"],
        ["b", "3.5", "80,8080", "none"],
    ]


def test_codes_in_yaml_stay_text():
    assert read("zones", "a: [01234, +3120, 0, 0.5, -1]") == {"a": ["01234", "+3120", 0, 0.5, -1]}


def test_json_with_tabs():
    assert read("zones", '\ufeff{\r\n\t"a": [1e3]\r\n}') == {"a": [1000]}


@pytest.mark.parametrize(
    ("key", "text", "words"),
    [
        ("t.csv", "code,zone\n31", "line 2 has 1 columns"),
        ("t.csv", "code,zone\n31,NL\n31,BE", "line 3 repeats"),
        ("t.csv", "code,code\n31,NL", "twice"),
        ("t", "code,zone\n31,NL", "ends in .csv"),
        ("t", "a: 1\nb: ]", "at line 2"),
        ("t", "a: 1\na: 2", "line 2 is repeated"),
        ("t", "a: &a [*a]", "alias with no anchor"),
    ],
)
def test_a_bad_table_names_its_fault(key, text, words):
    with pytest.raises(TocsinError, match=words):
        read(key, text)


@pytest.mark.parametrize("title", ["", "Limits, by cargo\n", "Exported;2026-01-05;\n;;\n", "Limits\nBy;me\n\n"])
def test_a_decimal_comma_is_read_where_commas_do_not_separate(title):
    table = read("t.csv", f"{title}code;limit;zone\r\na;12,5;NL\r\n")
    assert table == {"a": {"code": "a", "limit": "12.5", "zone": "NL"}}


def test_a_row_that_is_too_wide_is_not_taken_for_the_header():
    with pytest.raises(TocsinError, match="line 2 has 3 columns"):
        read("t.csv", "code,zone\n31,NL,north\n32,BE,south")


def test_a_header_in_another_case_is_named():
    row = read("t.csv", "Code,Limit\na,8")["a"]
    with pytest.raises(EvaluationError, match="limit is missing: the field is spelled Limit"):
        compile_cel("data.limit > 1", frozenset({"data"})).evaluate({"data": row})
