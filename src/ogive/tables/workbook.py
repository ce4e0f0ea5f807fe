"""Excel and OpenDocument workbooks, whose cells mean what they would in a CSV."""

import io
from collections.abc import Collection, Iterable, Sequence
from typing import Any

import numpy as np
import pyarrow as pa
from python_calamine import (
    CalamineError,
    CalamineWorkbook,
    MergedCellsNotSupported,
    SheetVisibleEnum,
)

from ogive.tables.cells import Cells
from ogive.tables.errors import TableError, listed, no_rows, option, quoted
from ogive.tables.names import tidy
from ogive.tables.numbers import LARGEST_EXACT, DecimalClues
from ogive.tables.open_document import Corners, cells_merged_down
from ogive.tables.options import ReadOptions
from ogive.tables.records import HEAD_ROWS, TAIL_ROWS, Record, flag_totals, header_advice, split_head
from ogive.tables.source import Bytes


class WorkbookGrid:
    unit = "row"

    def __init__(self, data: Bytes, options: ReadOptions, where: str) -> None:
        try:
            book = CalamineWorkbook.from_filelike(io.BytesIO(data))
            sheet = _choose_sheet(book, options.sheet, where)
            self._rows = sheet.to_python(skip_empty_area=False)
        except CalamineError as error:
            raise TableError(f"Cannot open the workbook {where} ({error}). Save it again.") from error
        # Only numbers that were typed as text can tell the author's decimal mark.
        typed = [cell for row in self._rows[:HEAD_ROWS] for cell in row if isinstance(cell, str)]
        self.decimal = DecimalClues.gather(pa.array(typed, pa.string()), options.decimal, True)
        self.notes: list[str] = []
        head = [
            self._record(at + 1) for at in range(min(len(self._rows), HEAD_ROWS + (options.header_line or 0)))
        ]
        self._header, self._head = split_head(head, options, where, self.notes)
        self._fill_merged_cells(_merged_cells(sheet, data))
        self.names = [tidy(cell) for cell in self._header.cells]
        self.advice = header_advice(self._header)
        if options.sheet is None and (others := [name for name in book.sheet_names if name != sheet.name]):
            self.advice = (
                f"The sheet {quoted(sheet.name)} was read. The workbook also has {listed(others)}; "
                f"choose with {option('sheet', others[0])}."
            )
            self.notes.append(self.advice)

    def cells(self, positions: Sequence[int], verbatim: Collection[int], keep_empty_rows: bool) -> Cells:
        body = enumerate(self._rows[self._header.line :], start=self._header.line + 1)
        filled = {line: row for line, row in body if any(str(cell).strip() for cell in row)}
        lines = (
            np.arange(self._header.line, len(self._rows)) + 1 if keep_empty_rows else np.array([*filled], int)
        )
        table = np.array(self._rows, dtype=object)[lines - 1]
        cells = Cells({at: self._column(table[:, at], at in verbatim) for at in positions}, lines)
        flag_totals(cells, self._head, [self._record(line) for line in list(filled)[-TAIL_ROWS:]])
        return cells

    def _column(self, cells: np.ndarray, is_verbatim: bool) -> pa.ChunkedArray:
        cells = cells.copy()  # side by side in memory, for the three passes
        if not is_verbatim and set(map(type, cells[~(is_blank := cells == "")])) == {float}:
            cells[is_blank] = np.nan
            return pa.chunked_array([cells.astype(float)])
        mark = self.decimal.likely or "."
        return pa.chunked_array([[_as_text(cell, mark) for cell in cells]], pa.string())

    def _fill_merged_cells(self, merged: Iterable[Corners]) -> None:
        """A cell merged down over several rows of data holds its value for each of them."""
        for (top, left), (bottom, _) in merged:
            if top >= self._header.line and left < len(self._header.cells):
                for row in self._rows[top + 1 : bottom + 1]:
                    row[left] = self._rows[top][left]

    def _record(self, line: int) -> Record:
        return Record(line, [_as_text(cell, self.decimal.likely or ".") for cell in self._rows[line - 1]])


def _as_text(cell: object, decimal_mark: str) -> str:
    if not isinstance(cell, float):
        return str(cell)
    if cell.is_integer() and abs(cell) < LARGEST_EXACT:
        return str(int(cell))
    return repr(cell).replace(".", decimal_mark)


def _choose_sheet(book: CalamineWorkbook, choice: str | int | None, where: str) -> Any:
    if choice is None:
        shown = (about.name for about in book.sheets_metadata if about.visible == SheetVisibleEnum.Visible)
        slight = []
        for sheet in (_open_sheet(book, name) for name in shown):
            # A sheet of one row or column is more likely a cover page than the table.
            if sheet.height > 1 and sheet.width > 1:
                return sheet
            slight += [sheet] if sheet.height else []
        if not slight:
            raise no_rows(where)
        return max(slight, key=lambda sheet: (sheet.height > 1, sheet.width > 1))
    known = {str(number): name for number, name in enumerate(book.sheet_names, start=1)}
    if isinstance(choice, str):
        known |= {tidy(name).casefold(): name for name in book.sheet_names}
    name = known.get(tidy(str(choice)).casefold())
    if name is None:
        raise TableError(
            f"There is no sheet {choice!r} in {where}. Its sheets are {listed(book.sheet_names)}; "
            f"choose with {option('sheet', book.sheet_names[0])}."
        )
    return _open_sheet(book, name)


def _merged_cells(sheet: Any, data: Bytes) -> Iterable[Corners]:
    try:
        return sheet.merged_cell_ranges
    except MergedCellsNotSupported:
        return cells_merged_down(data, sheet.name)


def _open_sheet(book: CalamineWorkbook, name: str) -> Any:
    try:
        return book.get_sheet_by_name(name, load_merged_cells=True)
    except MergedCellsNotSupported:
        return book.get_sheet_by_name(name, load_merged_cells=False)
