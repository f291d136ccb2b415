import csv
import io
import json

import pytest
from hypothesis import given
from hypothesis import strategies as st

from tocsin.offline.recordings import json_rows
from tocsin.offline.recordings.csv_rows import csv_rows
from tocsin.offline.recordings.json_rows import BadRow, JsonRows

CLEAN = "device,temp,note\na,1.5,ok\nb,-2,\n"
ROWS = [{"device": "a", "temp": "1.5", "note": "ok"}, {"device": "b", "temp": "-2", "note": ""}]
VALUES = st.recursive(
    st.none() | st.booleans() | st.integers() | st.floats(allow_nan=False, allow_infinity=False) | st.text(max_size=5),
    lambda inner: st.lists(inner, max_size=3) | st.dictionaries(st.text(max_size=3), inner, max_size=3),
    max_leaves=6,
)


def from_csv(text, wanted=("device", "temp")):
    return [row for _, row in csv_rows(io.StringIO(text), wanted)]


@pytest.mark.parametrize(
    "saved",
    [
        pytest.param(CLEAN, id="clean"),
        pytest.param(CLEAN.replace(",", ";").replace("1.5", "1,5"), id="semicolons and decimal commas"),
        pytest.param(CLEAN.replace(",", "\t"), id="tabs"),
        pytest.param(CLEAN.replace(",", " , "), id="padded"),
        pytest.param("sep=;\n" + CLEAN.replace(",", ";"), id="Excel's separator line"),
        pytest.param("Freezers, January,\nExported today\n\n" + CLEAN, id="a title"),
        pytest.param(CLEAN.replace("\n", "\n,,\n\n"), id="empty rows"),
        pytest.param(CLEAN.replace("\n", ",,\n"), id="empty columns"),
        pytest.param(CLEAN.replace("device,temp", "Device,TEMP"), id="header case"),
        pytest.param(CLEAN.replace("ok\n", "ok\ndevice,temp,note\n"), id="joined files"),
        pytest.param(CLEAN.replace("-2,\n", "-2"), id="a short last row"),
    ],
)
def test_csv_reads_the_same_however_it_is_saved(saved):
    assert from_csv(saved) == ROWS


@pytest.mark.parametrize(
    ("saved", "line", "said"),
    [
        (CLEAN + "c,1,5,ok\n", 4, "quote values"),
        (CLEAN + 'c,"1\n', 4, "quotes"),
        ("device,temp,Temp\na,1,2\n", 1, "2 columns named 'temp'"),
        ("device;temp\na;1,234\n", 2, "thousands or decimals"),
        ('device,temp\na,7\na,"1,234"\n', 3, "thousands or decimals"),
        ("device;temp\na;1.5\na;1,5\na;1,234\n", 4, "thousands or decimals"),
    ],
)
def test_ambiguous_csv_is_refused_at_its_line(saved, line, said):
    with pytest.raises(BadRow, match=said) as refusal:
        from_csv(saved)
    assert refusal.value.line == line


@pytest.mark.parametrize(
    ("separator", "cells", "numbers"),
    [
        (",", ["1,200.5", "-1,200,300", "1'200.5"], ["1200.5", "-1200300", "1200.5"]),
        (";", ["1.200,5", "1 200,5", "1\xa0200"], ["1200.5", "1200.5", "1200"]),
        (",", ["1,200", "1.200", "3.5", "1 300"], ["1200", "1.200", "3.5", "1300"]),
        (";", ["1,200", "1.200", "1.200.300", "3,5"], ["1.200", "1200", "1200300", "3.5"]),
        (",", ["\u22123.25", "\uff11\uff12"], ["-3.25", "12"]),
        (",", ["1.200,5", "3,5"], ["1200.5", "3.5"]),
        (",", ["1.200", "10.100.200.250", "555 123 456", "1,2", "007"], None),
    ],
)
def test_a_number_is_read_where_it_or_its_column_leaves_one_meaning(separator, cells, numbers):
    rows = from_csv(f"device{separator}temp\n" + "".join(f'a{separator}"{cell}"\n' for cell in cells))
    assert [row["temp"] for row in rows] == (numbers or cells)


@given(
    st.lists(st.lists(st.text('x;|,"\n\t ', max_size=5).map("<{}>".format), min_size=3, max_size=3)),
    st.sampled_from(",;\t"),
)
def test_what_a_csv_writer_writes_is_read_back(rows, separator):
    file, header = io.StringIO(), ["device", "temp", "note"]
    csv.writer(file, delimiter=separator, lineterminator="\n").writerows([header, *rows])
    assert from_csv(file.getvalue()) == [dict(zip(header, row, strict=True)) for row in rows]


@given(st.lists(VALUES, max_size=5), st.sampled_from([None, 2]), st.integers(1, 9))
def test_json_is_read_back_wherever_its_chunks_end(values, indent, chunk):
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(json_rows, "_CHUNK", chunk)
        array = JsonRows(io.StringIO(json.dumps(values, indent=indent))).items()
        lines = JsonRows(io.StringIO("\n\n".join(json.dumps(value, indent=indent) for value in values))).values()
        assert [value for _, value in array] == [value for _, value in lines] == values


@pytest.mark.parametrize(
    ("text", "line", "said"),
    [
        ('[\n{"a": 1},\n{"a": 2}', 3, "cut off"),
        ('[\n{"a": 1}\n{"a": 2}]', 3, "comma is missing"),
        ('{"a": 1}\n\n{"a": NaN}\n', 3, "not valid JSON"),
        ('{"a":' * 200 + "1" + "}" * 200, 1, "100 levels"),
        ('{"a":' * 100_000, 1, "100 levels"),
        ('{"a": "' + "x" * 20 * 2**20, 1, "8 MiB"),
    ],
    ids=lambda value: str(value)[:12],
)
def test_bad_json_is_refused_at_its_line(text, line, said):
    with pytest.raises(BadRow, match=said) as refusal:
        list(JsonRows(io.StringIO(text)).items())
    assert refusal.value.line == line
