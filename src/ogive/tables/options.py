"""What a user can say about a file."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Literal

from ogive.tables.errors import TableError, option


@dataclass(frozen=True, kw_only=True)
class ReadOptions:
    """How to read a file. Messages name each field as the flag of the same name, such as `--skip-lines`.

    Attributes:
        encoding: The name of a Python codec. The default is UTF-8, with or without a byte-order mark.
        separator: The character between cells, or "tab". The default is found from the first lines.
        sheet: The name of a workbook's sheet, or its number from 1. The default is the first with a table.
        header_line: The line that holds the column names, from 1. The default is the first below any title.
        skip_lines: Lines to leave out, such as a row of units or of totals.
        missing: Cells that mean "no value", as a blank always does. In text columns they replace "NA"; in
            the others they join the usual markers.
        categorical: Columns whose cells are levels, whatever they look like.
        drop: Columns to leave unread.
        level_case: "merge" or "keep" levels that differ only in case. By default they are an error.
        decimal: The decimal mark, "." or ",". The default is found from the numbers.
        day_first: Whether 01/02/2024 is in February (`--day-first`) or January (`--month-first`).
        memory_limit: Bytes, or text such as "2GB". Data that would take more are read in batches. The
            default is half of the machine's memory.
    """

    encoding: str | None = None
    separator: str | None = None
    sheet: str | int | None = None
    header_line: int | None = None
    skip_lines: Sequence[int] = ()
    missing: Sequence[str] | None = None
    categorical: Sequence[str] = ()
    drop: Sequence[str] = ()
    level_case: Literal["merge", "keep"] | None = None
    decimal: Literal[".", ","] | None = None
    day_first: bool | None = None
    memory_limit: int | str | None = None

    def __post_init__(self) -> None:
        for name in ("skip_lines", "missing", "categorical", "drop"):
            # A lone name would otherwise be taken letter by letter.
            if isinstance(value := getattr(self, name), str | int | float):
                object.__setattr__(self, name, (value,))
        if self.missing is not None:
            object.__setattr__(self, "missing", tuple(str(marker).strip() for marker in self.missing))
        for name, choices in (("level_case", ("merge", "keep")), ("decimal", (".", ","))):
            if (value := getattr(self, name)) not in (None, *choices):
                allowed = " or ".join(option(name, choice) for choice in choices)
                raise TableError(f"{value!r} is not a choice here. Use {allowed}.")
        if self.separator in ("tab", r"\t"):
            object.__setattr__(self, "separator", "\t")
        if (mark := self.separator) is not None and (len(mark) != 1 or not mark.isascii() or mark in '"\r\n'):
            raise TableError(f"A separator is one ASCII character or 'tab': {option('separator', ';')}.")
        if self.header_line is not None and self.header_line < 1:
            raise TableError(f"Lines count from 1, as in {option('header_line', 1)}.")
        if min(self.skip_lines, default=1) < 1:
            raise TableError(f"Lines count from 1, as in {option('skip_lines', [1])}.")
