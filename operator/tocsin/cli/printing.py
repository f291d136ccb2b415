"""Records as JSON Lines, or as columns of plain text in which an event's own text can do nothing."""

from collections.abc import Iterable, Sequence
from itertools import islice

from tocsin.console.protocol import Line
from tocsin.core.printable import json_line, printable

_ROWS_MEASURED = 200
_WIDEST = 48


def print_jsonl(records: Iterable[Line]) -> int:
    count = 0
    for record in records:
        print(json_line(record))
        count += 1
    return count


def print_table(header: Sequence[str], rows: Iterable[Sequence[str]], measured: int = _ROWS_MEASURED) -> int:
    """The first rows set the widths, and the others are printed as they come. With no rows, nothing is printed."""
    cleaned = ([printable(cell) or "-" for cell in row] for row in rows)
    first = list(islice(cleaned, measured))
    if not first:
        return 0
    widths = [min(_WIDEST, max(map(len, column))) for column in zip(header, *first, strict=True)]

    def show(row: Sequence[str]) -> None:
        print(*map(str.ljust, row[:-1], widths), row[-1], sep="  ")

    for each in (header, *first):
        show(each)
    count = len(first)
    for row in cleaned:
        show(row)
        count += 1
    return count


def clock_time(time: str) -> str:
    """To the millisecond, and always of one width."""
    whole, _, fraction = time.removesuffix("Z").partition(".")
    return f"{whole}.{fraction[:3]:0<3}Z"


def of_sensor(line: Line) -> Line:
    """A line of the console's as a record for users."""
    fields = {name: value for name, value in line.items() if name != "resource"}
    return {"sensor": line["resource"].partition("/")[2], **fields}
