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


def test_codes_in_yaml_stay_text():
    assert read("zones", "a: [01234, +3120, 0, 0.5, -1]") == {"a": ["01234", "+3120", 0, 0.5, -1]}


def test_json_with_tabs():
    assert read("zones", '\ufeff{\r\n\t"a": [1e3]\r\n}') == {"a": [1000]}


@pytest.mark.parametrize(
    ("key", "text", "words"),
    [
        ("t.csv", "Zones\ncode,zone\n31,NL", "header must be the first line"),
        ("t.csv", "Zones,\ncode,zone\n31,NL", "header must be the first line"),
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
