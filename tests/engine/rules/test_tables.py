import pytest

from tocsin.core.errors import TocsinError
from tocsin.core.spec import ConfigMapRef
from tocsin.engine.rules.tables import read_table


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
