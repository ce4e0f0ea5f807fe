"""A file as a typed frame, for fitting or for scoring."""

import os
from collections.abc import Callable, Collection, Mapping, Sequence
from contextlib import suppress
from dataclasses import dataclass, field, replace
from itertools import accumulate
from typing import Any, get_args

import numpy as np
import pandas as pd
import pyarrow as pa

from ogive.tables.blocks import map_on_cores
from ogive.tables.cells import Cells, Grid
from ogive.tables.columns import Column, ColumnReader, Doubt, Kind
from ogive.tables.delimited import DelimitedGrid
from ogive.tables.errors import NoRowsError, TableError, option, quoted
from ogive.tables.identifiers import find_non_predictors, is_mostly_unique
from ogive.tables.joining import joined_frames, refuse_case_variants
from ogive.tables.names import ColumnFinder
from ogive.tables.options import ReadOptions
from ogive.tables.pieces import Piece, files_of
from ogive.tables.records import no_rows
from ogive.tables.source import PathLike, describe, is_workbook, load
from ogive.tables.text import are_blank, is_text

_FEWEST_ROWS_FOR_THREADS = 50_000
_ID_SAMPLE_ROWS = 50_000


@dataclass(frozen=True)
class Table:
    """A file's rows in order. All members count rows from 0, as `frame.index` does.

    Attributes:
        frame: Numbers as float64 or integers, booleans, text as categories, dates as datetime64.
        lines: Each row's line in a text file, or its row in a sheet or Parquet file, from 1.
        notes: What the user should know about the reading.
        problems: By row, why it could not be read, for those rows only. Empty after `read_table`.
        kept: The `keep` columns as the file has them. It has no columns after `read_table`.
        source: The file, as messages name it.
        unit: What `lines` counts: "line" or "row".
        left_out: The columns that `leave_out_ids` removed, each with what it is.
        starts: For a table of several files, the first row of each with its name.
    """

    frame: pd.DataFrame
    lines: np.ndarray
    notes: list[str]
    problems: dict[int, str]
    kept: pd.DataFrame
    source: str
    unit: str
    left_out: dict[str, str] = field(default_factory=dict)
    starts: Sequence[tuple[int, str]] = ()

    def place(self, row: int) -> str:
        """Where a row is, for a message: "line 7 of data.csv"."""
        files = [self.source, *(name for start, name in self.starts if start <= row)]
        return f"{self.unit} {self.lines[row]} of {files[-1]}"


def read_table(
    path: PathLike,
    columns: Sequence[str] | None = None,
    options: ReadOptions | None = None,
    *,
    others: bool = False,
    leave_out_ids: bool = False,
) -> Table:
    """Read a file for fitting. Its cells decide each column's kind, and a doubtful cell is an error.

    Only `columns` are read, or all if that is None or `others` is true. They are found regardless of case
    and stray spaces, and the frame has them in the file's order under the caller's spelling.
    `leave_out_ids` applies `find_non_predictors` to the columns that are neither named nor declared
    categorical. On a large file that is much quicker than reading the IDs first.
    """
    if (files := files_of(path)) != [os.fspath(path)]:
        table = _of_files(path, files, lambda file: read_table(file, columns, options, others=others))
        given = options or ReadOptions()
        ids = (
            find_non_predictors(table.frame, [*(columns or ()), *given.categorical]) if leave_out_ids else {}
        )
        for name, column in table.frame.drop(columns=list(ids)).select_dtypes("category").items():
            if not is_mostly_unique(len(column.cat.categories), len(column)):
                refuse_case_variants(str(name), list(column.cat.categories), given.level_case)
        return replace(table, frame=table.frame.drop(columns=list(ids)), left_out=ids)
    file = _File(path, options or ReadOptions())
    names = file.choose(columns or (), others or columns is None)
    categorical = {file.finder.one(name) for name in file.options.categorical}
    cells = file.cells(names.values(), verbatim=categorical, keep_empty_rows=False)
    for line, fault in sorted(cells.faults.items())[:1]:
        raise TableError(
            f"{file.grid.unit.capitalize()} {line} of {file.where} {fault}. "
            f"Correct it, or leave it out with {option('skip_lines', [line])}."
        )
    readers = {}
    for name, position in names.items():
        if (
            file.grid.names[position]
            or name in (columns or ())
            or not are_blank(cells.columns[position]).all()
        ):
            kind: Kind | None = (
                "category" if position in cells.categories or position in categorical else None
            )
            keep_order = position in cells.ordered
            readers[name] = ColumnReader(name, file.options, file.grid.decimal, kind, keep_order=keep_order)
    spare = [name for name in readers if name in (columns or ()) or names[name] in categorical]
    left_out = _evident_ids(readers, names, cells, spare) if leave_out_ids else {}
    read = _read_columns({name: readers[name] for name in readers if name not in left_out}, names, cells)
    if leave_out_ids:
        left_out |= find_non_predictors(_frame(read), spare)
        read = {name: column for name, column in read.items() if name not in left_out}
    table = replace(file.table(cells, read, problems={}, kept={}), left_out=left_out)
    for name, column in read.items():
        if column.doubts:
            raise TableError(_explain(table, name, column.doubts[0]))
    return table


def read_with_schema(
    path: PathLike,
    schema: Mapping[str, Kind],
    options: ReadOptions | None = None,
    *,
    keep: Sequence[str] = (),
    levels: Mapping[str, Sequence[str]] | None = None,
    optional: Collection[str] = (),
) -> Table:
    """Read a file for scoring: `schema` gives the columns and their kinds, and every row is kept.

    An unreadable cell is missing in the frame, and its row has an entry in `problems`. The levels of a
    category are text. Given the `levels` that a model knows, a cell that is one of them is never missing, and
    under `level_case="merge"` a cell in another case takes the known spelling. An `optional` column may
    be absent.
    """
    if unknown := set(schema.values()) - set(get_args(Kind)):
        raise ValueError(f"A schema's kinds are {get_args(Kind)}, not {sorted(unknown)}.")
    if (files := files_of(path)) != [os.fspath(path)]:
        how: dict[str, Any] = {"keep": keep, "levels": levels, "optional": optional}
        return _of_files(path, files, lambda file: read_with_schema(file, schema, options, **how))
    file = _File(path, options or ReadOptions())
    schema = {name: kind for name, kind in schema.items() if name not in optional or name in file.finder}
    names = {name: file.finder.one(name) for name in schema}
    kept = {name: file.finder.one(name) for name in keep}
    verbatim = {*kept.values(), *(names[name] for name, kind in schema.items() if kind != "number")}
    cells = file.cells([*names.values(), *kept.values()], verbatim, keep_empty_rows=True)
    readers = {
        name: ColumnReader(name, file.options, file.grid.decimal, kind, (levels or {}).get(name, ()))
        for name, kind in schema.items()
    }
    read = _read_columns(readers, names, cells)
    as_written = {name: _as_written(cells.columns[position]) for name, position in kept.items()}
    return file.table(cells, read, _problems(cells, read), as_written)


def _of_files(path: PathLike, files: list[str], read: Callable[[str], Table]) -> Table:
    """The files of a folder or a pattern, end to end."""
    tables = []
    for file in files:
        with suppress(NoRowsError):
            tables.append(read(file))
    if not tables:
        raise no_rows(describe(path))
    names = [table.source for table in tables]
    starts = list(accumulate((len(table.frame) for table in tables[:-1]), initial=0))
    return Table(
        frame=joined_frames([table.frame for table in tables], names),
        lines=np.concatenate([table.lines for table in tables]),
        notes=list(dict.fromkeys(note for table in tables for note in table.notes)),
        problems={
            start + row: problem
            for start, table in zip(starts, tables, strict=True)
            for row, problem in table.problems.items()
        },
        kept=pd.concat([table.kept for table in tables], ignore_index=True),
        source=describe(path),
        unit=tables[0].unit,
        starts=list(zip(starts, names, strict=True)),
    )


class _File:
    """An open file and its header."""

    def __init__(self, path: PathLike, options: ReadOptions) -> None:
        self.options = options
        self.where = describe(path)
        self.grid = _open_grid(path, options)
        self.names = [name or f"column {number}" for number, name in enumerate(self.grid.names, start=1)]
        self.finder = ColumnFinder(self.names, self.where, self.grid.advice)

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
        cells.leave_out(self.options.skip_lines)
        if not len(cells.lines):
            raise no_rows(self.where)
        if cells.short_lines:
            self.grid.notes.append(
                f"Rows shorter than the header: {len(cells.short_lines):,}, the first on line "
                f"{cells.short_lines[0]}. The cells that they lack count as missing."
            )
        return cells

    def table(
        self, cells: Cells, read: dict[str, Column], problems: dict[int, str], kept: dict[str, pd.Series]
    ) -> Table:
        index = pd.RangeIndex(len(cells.lines))
        return Table(
            frame=_frame(read, index),
            lines=cells.lines,
            notes=self.grid.notes + [note for column in read.values() for note in column.notes],
            problems=problems,
            kept=pd.DataFrame(kept, index=index, copy=False),
            source=self.where,
            unit=self.grid.unit,
        )


def _open_grid(path: PathLike, options: ReadOptions) -> Grid:
    # The readers for Parquet and workbooks are imported on demand to keep a small CSV quick.
    span, line = (path.span, path.first_line) if isinstance(path, Piece) else (None, 1)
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


def _read_columns(readers: dict[str, ColumnReader], names: dict[str, int], cells: Cells) -> dict[str, Column]:
    def read(name: str) -> Column:
        return readers[name].read(cells.columns[names[name]])

    if len(cells.lines) < _FEWEST_ROWS_FOR_THREADS:
        return {name: read(name) for name in readers}
    return dict(zip(readers, map_on_cores(read, list(readers)), strict=True))


def _frame(read: dict[str, Column], index: pd.Index | None = None) -> pd.DataFrame:
    return pd.DataFrame({name: column.values for name, column in read.items()}, index=index, copy=False)


def _evident_ids(
    readers: dict[str, ColumnReader], names: dict[str, int], cells: Cells, spare: Collection[str]
) -> dict[str, str]:
    """The text columns of a long file in which even a large sample hardly ever repeats itself."""
    if len(cells.lines) < 2 * _ID_SAMPLE_ROWS:
        return {}
    rows = np.sort(np.random.default_rng(0).choice(len(cells.lines), _ID_SAMPLE_ROWS, replace=False))
    found: dict[str, str] = {}
    for name, reader in readers.items():
        column = cells.columns[names[name]]
        if name not in spare and is_text(column.type):
            sample = _frame({name: reader.read(column.take(rows))})
            if sample[name].dtype == "category" and sample[name].nunique() > 0.99 * _ID_SAMPLE_ROWS:
                found |= find_non_predictors(sample)
    return found


def _as_written(column: pa.ChunkedArray) -> pd.Series:
    if pa.types.is_dictionary(column.type) and is_text(column.type.value_type):
        column = column.cast(pa.string())
    return column.to_pandas(types_mapper=pd.ArrowDtype)


def _explain(table: Table, name: str, doubt: Doubt) -> str:
    row, cell = doubt.rows[0], doubt.cells[0].as_py()
    more = f" ({len(doubt.rows):,} such cells in all)" if len(doubt.rows) > 1 else ""
    remedy = doubt.remedy or (
        f"Correct it, count it as missing with {option('missing', [cell[:100]])}, or leave its row out with "
        f"{option('skip_lines', [int(table.lines[row])])}. To read the column as levels use "
        f"{option('categorical', [name])}; to ignore it, {option('drop', [name])}."
    )
    return f"Column {quoted(name)}, {table.place(row)}: {quoted(cell)} {doubt.problem}{more}. {remedy}"


def _problems(cells: Cells, read: dict[str, Column]) -> dict[int, str]:
    reasons: dict[int, list[str]] = {}
    for line, fault in cells.faults.items():
        reasons[int(np.searchsorted(cells.lines, line))] = [f"the line {fault}"]
    for name, column in read.items():
        for doubt in column.doubts:
            problem = f"{doubt.problem}. {doubt.remedy}".removesuffix(".") if doubt.remedy else doubt.problem
            for row, cell in zip(doubt.rows.tolist(), doubt.cells.to_pylist(), strict=True):
                reasons.setdefault(row, []).append(f"column {quoted(name)}: {quoted(cell)} {problem}")
    return {row: "; ".join(reasons[row]) for row in sorted(reasons)}
