"""Numbers as spreadsheets write them, with thousands marks and decimal commas."""

import re

_START = r"[-+]?[1-9]\d{0,2}"
_GAP = r"[ \xa0\u202f'\u2019]"
# By the decimal mark, the spellings that use it. Some are in both, such as 1,200.
_SPELLINGS = {
    ".": re.compile(rf"(?:{_START}(?:(?:,\d{{3}})+|(?:{_GAP}\d{{3}})+)|[-+]?\d+)(?:\.\d+)?"),
    ",": re.compile(rf"(?:{_START}(?:(?:\.\d{{3}})+|(?:{_GAP}\d{{3}})+)|[-+]?\d+)(?:,\d+)?"),
}
# With no more to go by, these may be an address, a version or a telephone number.
_MAYBE_TEXT = re.compile(r"[-+]?\d+(?:(?:\.\d+){2,}|(?: \d+)+)")
# A typographer's minus sign, and the digits and marks of full width.
_TO_ASCII = {0x2212: "-"} | {code: chr(code - 0xFEE0) for code in range(0xFF0B, 0xFF1A)}
_ONE_COMMA = re.compile(r"[-+]?\d+,\d+")


class NumberColumn:
    """Cells that can be read in only one way show the column's decimal mark, which then settles the others."""

    def __init__(self, *, decimal_commas: bool) -> None:
        """Without `decimal_commas`, as where commas separate values, 1,5 alone is no sign of a number."""
        self._decimal_commas = decimal_commas
        self._marks: set[str] = set()

    def learn(self, cell: str) -> list[str]:
        """The decimal marks with which the cell is a number."""
        marks = [mark for mark, spelling in _SPELLINGS.items() if spelling.fullmatch(cell)]
        if len(marks) == 1 and not self._may_be_text(cell):
            self._marks.update(marks)
        return marks

    def plain(self, cell: str) -> str:
        """A number as in 1234.5, and other text as it is. Raises ValueError if it may be either of two numbers."""
        spelled = cell if cell.isascii() else cell.translate(_TO_ASCII)
        marks = [] if cell.isascii() and cell.isdigit() else self.learn(spelled)
        if len(marks) == 2 and len(self._marks) == 1:
            marks = list(self._marks)
        elif len(marks) == 2 and "," in cell:
            raise ValueError("may set off thousands or decimals: write numbers like 1234.5")
        if not marks or (self._may_be_text(cell) and marks[0] not in self._marks):
            return cell
        return re.sub(rf"[^-+\d{marks[0]}]", "", spelled).replace(",", ".")

    def _may_be_text(self, cell: str) -> bool:
        is_list = not self._decimal_commas and _ONE_COMMA.fullmatch(cell)
        return bool(is_list or _MAYBE_TEXT.fullmatch(cell))
