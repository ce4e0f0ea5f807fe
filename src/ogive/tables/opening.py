"""A file of any format, opened as far as its header."""

import os
from collections.abc import Collection, Sequence
from contextlib import suppress

import numpy as np

from ogive.tables.cells import Cells, Grid
from ogive.tables.delimited import DelimitedGrid
from ogive.tables.errors import NoRowsError, TableError, option, quoted
from ogive.tables.names import ColumnFinder
from ogive.tables.options import ReadOptions
from ogive.tables.pieces import Piece, whole_files
from ogive.tables.source import PathLike, describe, is_workbook, load


class OpenFile:
    def __init__(self, path: PathLike, options: ReadOptions) -> None:
        self.options = options
        self.where = describe(path)
        self._piece = path if isinstance(path, Piece) else Piece(os.fspath(path))
        self.grid = _open_grid(self._piece, options)
        self.names = [name or f"column {number}" for number, name in enumerate(self.grid.names, start=1)]
        self.finder = ColumnFinder(self.names, self.where, self.grid.advice)

    @property
    def categorical(self) -> set[int]:
        return {self.finder.one(name) for name in self.options.categorical}

    def choose(self, named: Sequence[str], others: bool) -> dict[str, int]:
        """The position of each column to read, by its name in the frame and in the file's order."""
        dropped = {position for name in self.options.drop for position in self.finder.every(name)}
        chosen = {name: self.finder.one(name) for name in named}
        for name, position in chosen.items():
            if position in dropped:
                raise TableError(f"Column {quoted(name)} is needed, so remove {option('drop', [name])}.")
        if others:
            taken = dropped | set(chosen.values())
            chosen |= {name: self.finder.one(name) for at, name in enumerate(self.names) if at not in taken}
        return dict(sorted(chosen.items(), key=lambda item: item[1]))

    def cells(self, positions: Collection[int], verbatim: Collection[int], keep_empty_rows: bool) -> Cells:
        # A model without predictors still needs the rows counted.
        cells = self.grid.cells(sorted(set(positions)) or [0], verbatim, keep_empty_rows)
        self._check_skipped_lines(cells)
        cells.leave_out(self.options.skip_lines)
        if cells.short_lines:
            self.grid.notes.append(
                f"Rows shorter than the header: {len(cells.short_lines):,}, the first on line "
                f"{cells.short_lines[0]}. The cells that they lack count as missing."
            )
        return cells

    def _check_skipped_lines(self, cells: Cells) -> None:
        skipped, unit, piece = self.options.skip_lines, self.grid.unit, self._piece
        if not len(skipped) or not len(cells.lines):
            return
        if piece.has_siblings:
            # Files may share a row of units below the header, and rows that are plainly no data.
            is_skipped = np.isin(cells.lines, skipped)
            is_leading = np.logical_and.accumulate(is_skipped) & (piece.first_line == 1)
            for line in set(cells.lines[is_skipped & ~is_leading].tolist()) - set(cells.faults):
                raise TableError(
                    f"{option('skip_lines', [line])} holds for every file, and would cut into the data of "
                    f"{self.where}. Remove the {unit} from the file that has it."
                )
        elif piece.is_last and max(skipped) > cells.lines[-1]:
            raise TableError(
                f"The last row of {self.where} is {unit} {cells.lines[-1]}. "
                f"Correct {option('skip_lines', [max(skipped)])}."
            )


def header_has(path: PathLike, name: str, options: ReadOptions) -> bool:
    """By the header of the first file that has one."""
    for piece in [path] if isinstance(path, Piece) else whole_files(path):
        with suppress(NoRowsError):
            return name in OpenFile(piece, options).finder
    return False


def _open_grid(path: Piece, options: ReadOptions) -> Grid:
    # The readers for Parquet and workbooks are imported on demand to keep a small CSV quick.
    span, line = path.span, path.first_line
    data = load(path, in_part=span is not None)
    if data[:5] == b"PAR1\x15" or data[:4] == data[-4:] == b"PAR1":
        from ogive.tables.parquet import ParquetGrid

        _refuse_unused(options, ("encoding", "separator", "sheet", "header_line"), path, "a Parquet file")
        return ParquetGrid(data, options, describe(path), span, line)
    if is_workbook(data):
        from ogive.tables.workbook import WorkbookGrid

        _refuse_unused(options, ("encoding", "separator"), path, "a workbook")
        return WorkbookGrid(data, options, describe(path))
    _refuse_unused(options, ("sheet",), path, "a text file")
    if span is not None:
        return DelimitedGrid.of_span(data, options, describe(path), span, line)
    return DelimitedGrid(data, options, describe(path))


def _refuse_unused(options: ReadOptions, names: Sequence[str], path: PathLike, kind: str) -> None:
    for name in names:
        if (value := getattr(options, name)) is not None:
            raise TableError(f"Leave out {option(name, value)}: {describe(path)} is {kind}, which has none.")
