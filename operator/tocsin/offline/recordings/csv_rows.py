"""Rows of CSV with a header, as spreadsheets save them. Every value is text."""

import csv
import itertools
import re
from collections import Counter
from collections.abc import Collection, Iterable, Iterator

from tocsin.languages.spelled_numbers import NumberColumn
from tocsin.offline.recordings.json_rows import LARGEST_ROW, BadRow, Row

_SEPARATORS = ",;\t|"
_SAMPLE_LINES = 50

_Cells = tuple[int, list[str]]


def csv_rows(lines: Iterable[str], wanted: Collection[str]) -> Iterator[Row]:
    """`wanted` are the fields that the Sensors read. They show which row is the header, and how to spell it."""
    csv.field_size_limit(LARGEST_ROW)
    rest = iter(lines)
    sample = list(itertools.islice(rest, _SAMPLE_LINES))
    spellings = {_folded(name): name for name in sorted(wanted)}
    _, separator, header_line = max(_layout(sample, separator, spellings) for separator in _SEPARATORS)
    rows = itertools.dropwhile(lambda row: row[0] < header_line, _cells(itertools.chain(sample, rest), separator))
    line, header = next(rows, (0, []))
    names = [name if name in wanted else spellings.get(_folded(name), name) for name in header]
    for name, count in Counter(filter(None, names)).items():
        if count > 1:
            raise BadRow(line, f"the header has {count} columns named {name!r}: rename all but one")
    columns = {name: NumberColumn(decimal_commas=separator != ",") for name in names if name in wanted}
    for line, cells in _cells(sample, separator, strict=False):
        for name, cell in zip(names, cells, strict=False):
            if name in columns and line > header_line:
                columns[name].learn(cell)
    for line, cells in rows:
        if cells == header:
            continue  # files that were joined
        if any(cells[len(names) :]):
            message = f"has {len(cells)} values, but the header has {len(names)}: quote values that hold {separator!r}"
            raise BadRow(line, message)
        row = {name: cell for name, cell in itertools.zip_longest(names, cells, fillvalue="") if name}
        for name, column in columns.items():
            try:
                row[name] = column.plain(row[name])
            except ValueError as error:
                raise BadRow(line, f"a mark in {name} {row[name]!r} {error}") from None
        yield line, row


def _folded(name: str) -> str:
    return re.sub(r"[\s_-]", "", name).casefold()


def _cells(lines: Iterable[str], separator: str, strict: bool = True) -> Iterator[_Cells]:
    """The rows that hold anything, each after the line that it starts on."""
    reader, line = csv.reader(lines, delimiter=separator, skipinitialspace=True, strict=strict), 1
    try:
        for cells in reader:
            if any(cells := [cell.strip() for cell in cells]):
                yield line, cells
            line = reader.line_num + 1
    except csv.Error as error:
        raise BadRow(line, f"is not valid CSV ({error}): check the quotes") from None


def _layout(sample: list[str], separator: str, spellings: Collection[str]) -> tuple[tuple[int, ...], str, int]:
    """How well the separator fits, and the line of the header: the first row, unless a title stands above it."""
    rows = list(_cells(sample, separator, strict=False))
    if not rows:
        return (), separator, 1
    width = Counter(len(cells) for _, cells in reversed(rows)).most_common(1)[0][0]

    def likeness(row: _Cells) -> tuple[int, bool]:
        filled = sum(map(bool, row[1]))
        return sum(_folded(cell) in spellings for cell in set(row[1])), filled >= max(width / 2, min(width, 2))

    line, header = max(rows, key=likeness)
    agreeing = sum(len(cells) == len(header) for _, cells in rows) if len(header) > 1 else 0
    return (likeness((line, header))[0], agreeing, -_SEPARATORS.index(separator)), separator, line
