"""A file as a typed frame, for fitting or for scoring."""

import os
from collections.abc import Callable, Collection, Mapping, Sequence
from contextlib import suppress
from dataclasses import replace
from typing import Any, Literal, get_args

import numpy as np
import pandas as pd
import pyarrow as pa

from ogive.tables.blocks import map_on_cores
from ogive.tables.cells import Cells
from ogive.tables.columns import Column, ColumnReader, Doubt, Kind
from ogive.tables.errors import NoRowsError, TableError, no_rows, option, quoted
from ogive.tables.identifiers import find_non_predictors, is_mostly_unique
from ogive.tables.joining import joined_tables, refuse_case_variants
from ogive.tables.opening import OpenFile
from ogive.tables.options import ReadOptions
from ogive.tables.pieces import Piece, files_of, whole_files
from ogive.tables.source import PathLike, describe
from ogive.tables.table import Table
from ogive.tables.text import are_blank, is_text

_FEWEST_ROWS_FOR_THREADS = 50_000
_ID_SAMPLE_ROWS = 50_000


def read_table(
    path: PathLike,
    columns: Sequence[str] | None = None,
    options: ReadOptions | None = None,
    *,
    others: bool = False,
    leave_out_ids: bool | Literal["evident"] = False,
) -> Table:
    """Read a file for fitting. Its cells decide each column's kind, and a doubtful cell is an error.

    Args:
        path: A file, a folder or a pattern. "-" is standard input.
        columns: Those to read; by default all. They are found regardless of case and stray spaces, and the
            frame has them in the file's order under the caller's spelling.
        options: How to read the file.
        others: Whether to read all other columns beside `columns`.
        leave_out_ids: Whether to apply `find_non_predictors` to the columns that are neither named nor
            declared categorical. On a large file that is much quicker than reading the IDs first. "evident"
            only takes that short cut: it leaves out the text of a long file that hardly ever repeats.
    """
    options, named = options or ReadOptions(), columns or ()
    judges_all = leave_out_ids and leave_out_ids != "evident"
    if _is_several(path):
        table = _of_files(path, lambda file: read_table(file, columns, options, others=others))
        ids = find_non_predictors(table.frame, [*named, *options.categorical]) if judges_all else {}
        return _without_ids(table, ids, options)
    file = OpenFile(path, options)
    names, categorical = file.choose(named, others or columns is None), file.categorical
    cells = file.cells(names.values(), verbatim=categorical, keep_empty_rows=False)
    if not len(cells.lines):
        raise no_rows(file.where)
    for line, fault in sorted(cells.faults.items())[:1]:
        raise TableError(
            f"{file.grid.unit.capitalize()} {line} of {file.where} {fault}. "
            f"Correct it, or leave it out with {option('skip_lines', [line])}."
        )
    readers = _readers(file, names, named, cells)
    spare = [name for name in readers if name in named or names[name] in categorical]
    left_out = _evident_ids(readers, names, cells, spare) if leave_out_ids else {}
    read = _read_columns({name: readers[name] for name in readers if name not in left_out}, names, cells)
    if judges_all:
        left_out |= find_non_predictors(_frame(read), spare)
        read = {name: column for name, column in read.items() if name not in left_out}
    table = replace(_table(file, cells, read, kept={}), left_out=left_out)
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
    category are text. A header alone gives a table of no rows.

    Args:
        path: A file, a folder or a pattern. "-" is standard input.
        schema: Each column's kind: "number", "boolean", "category" or "date".
        options: How to read the file.
        keep: Columns to copy, as they are written, into the table's `kept`.
        levels: Those that a model knows, by column. A cell that is one of them is never missing, and under
            `level_case="merge"` a cell in another case takes the known spelling.
        optional: Columns of the schema that may be absent.
    """
    if unknown := set(schema.values()) - set(get_args(Kind)):
        raise ValueError(f"A schema's kinds are {get_args(Kind)}, not {sorted(unknown)}.")
    if _is_several(path):
        how: dict[str, Any] = {"keep": keep, "levels": levels, "optional": optional}
        return _of_files(path, lambda file: read_with_schema(file, schema, options, **how))
    file = OpenFile(path, options or ReadOptions())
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
    return replace(_table(file, cells, read, as_written), problems=_problems(cells, read))


def _is_several(path: PathLike) -> bool:
    return files_of(path) != [os.fspath(path)]


def _of_files(path: PathLike, read: Callable[[Piece], Table]) -> Table:
    """The files of a folder or a pattern, end to end."""
    tables = []
    for file in whole_files(path):
        with suppress(NoRowsError):
            tables.append(read(file))
    if not tables:
        raise no_rows(describe(path))
    return joined_tables(tables, describe(path))


def _without_ids(table: Table, ids: dict[str, str], options: ReadOptions) -> Table:
    """The last step for several files, whose levels must agree in case once the IDs are gone."""
    frame = table.frame.drop(columns=list(ids))
    for name, column in frame.select_dtypes("category").items():
        if not is_mostly_unique(len(column.cat.categories), len(column)):
            refuse_case_variants(str(name), list(column.cat.categories), options.level_case)
    return replace(table, frame=frame, left_out=ids)


def _readers(
    file: OpenFile, names: dict[str, int], named: Collection[str], cells: Cells
) -> dict[str, ColumnReader]:
    """One for each column, but for those that have neither a name nor a value."""
    readers, levels = {}, {*cells.categories, *file.categorical}
    for name, at in names.items():
        if file.grid.names[at] or name in named or not are_blank(cells.columns[at]).all():
            kind: Kind | None = "category" if at in levels else None
            readers[name] = ColumnReader(
                name, file.options, file.grid.decimal, kind, keep_order=at in cells.ordered
            )
    return readers


def _table(file: OpenFile, cells: Cells, read: dict[str, Column], kept: dict[str, pd.Series]) -> Table:
    index = pd.RangeIndex(len(cells.lines))
    return Table(
        frame=_frame(read, index),
        lines=cells.lines,
        notes=file.grid.notes + [note for column in read.values() for note in column.notes],
        problems={},
        kept=pd.DataFrame(kept, index=index, copy=False),
        source=file.where,
        unit=file.grid.unit,
    )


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
