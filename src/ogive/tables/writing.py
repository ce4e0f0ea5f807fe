"""A frame as CSV or Parquet."""

import bz2
import gzip
import lzma
from collections.abc import Callable, Iterable, Iterator
from contextlib import nullcontext
from functools import partial
from itertools import chain
from pathlib import Path
from typing import Any, BinaryIO, Literal

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.compute as pc

from ogive.tables.blocks import map_on_cores
from ogive.tables.errors import TableError, quoted
from ogive.tables.output import replacing
from ogive.tables.source import STANDARD_STREAM, PathLike, describe
from ogive.tables.text import is_text

_BATCH_ROWS = 1 << 16
_COMPRESSORS: dict[str, Callable[[BinaryIO], Any]] = {
    ".gz": lambda file: gzip.GzipFile("", "wb", compresslevel=3, fileobj=file, mtime=0),
    ".bz2": partial(bz2.BZ2File, mode="wb"),
    ".xz": partial(lzma.LZMAFile, mode="wb"),
}
_OTHER_FORMATS = {".xlsx", ".xls", ".xlsm", ".xlsb", ".ods", ".json", ".zip", ".zst"}
_FORMULA = r"^(?:\s*[-+=@]|[\t\r])"
# A signed number or a lone sign is no formula, and an apostrophe would spoil it.
_HARMLESS = r"^ *[-+](?:[\d.,]*\d\.?(?:[eE][-+]?\d+)?%?)? *$"
_TERMINAL_CONTROLS = r"[\x00-\x08\x0b-\x1f\x7f-\x9f]"


def write_table(
    frame: pd.DataFrame | Iterable[pd.DataFrame],
    path: PathLike = STANDARD_STREAM,
    *,
    format: Literal["csv", "tsv", "parquet"] | None = None,
    inputs: Iterable[PathLike] = (),
) -> None:
    """Write a frame, without its index, atomically and never over one of `inputs`.

    "-" is standard output. The extension decides the format unless `format` does, and CSV is the default.
    Floats keep every digit. In CSV, text that a spreadsheet would run gets a leading apostrophe. Several
    frames with the same columns are written end to end, and only one is in memory at a time.
    """
    suffixes = Path(Path(path).name.lower()).suffixes or [""]
    if format is None and suffixes[-1] in _OTHER_FORMATS:
        raise TableError(f"Cannot write {describe(path)} in that format. End its name in .csv or .parquet.")
    tables = map(_as_table, [frame] if isinstance(frame, pd.DataFrame) else frame)
    with replacing(path, inputs) as file:
        if format == "parquet" or (format is None and suffixes[-1] in (".parquet", ".pq")):
            _write_parquet(tables, file)
            return
        is_tsv = format == "tsv" or (format is None and ".tsv" in suffixes[-2:])
        with _COMPRESSORS.get(suffixes[-1], nullcontext)(file) as stream:
            for number, table in enumerate(tables):
                _write_delimited(table, stream, "\t" if is_tsv else ",", file.isatty(), has_header=not number)


def _as_table(frame: pd.DataFrame) -> pa.Table:
    if frame.columns.has_duplicates:
        name = str(frame.columns[frame.columns.duplicated()][0])
        raise TableError(f"Two columns of the output would be called {quoted(name)}. Rename one.")
    return pa.Table.from_pandas(frame, preserve_index=False).replace_schema_metadata()


def _write_parquet(tables: Iterator[pa.Table], file: BinaryIO) -> None:
    import pyarrow.parquet as pq

    if file.isatty():
        raise TableError("Parquet is not text for a terminal. Name a file, or redirect the output.")
    first = next(tables)
    # Probabilities seldom repeat, so looking for repeats would only cost time.
    repeating = [field.name for field in first.schema if not pa.types.is_floating(field.type)]
    with pq.ParquetWriter(file, first.schema, use_dictionary=repeating) as writer:
        for table in chain([first], tables):
            try:
                writer.write_table(table.cast(writer.schema))
            except (pa.ArrowInvalid, pa.ArrowNotImplementedError) as error:
                raise TableError(
                    f"A kept column changes its type between files ({error}). Write CSV."
                ) from error


def _write_delimited(
    table: pa.Table, file: BinaryIO, separator: str, to_terminal: bool, has_header: bool
) -> None:
    def lines(columns: list[pa.Array]) -> pa.Buffer:
        *cells, last = (_as_cells(column, to_terminal).fill_null("") for column in columns)
        if not cells:
            # Other readers skip an empty line, and the row would be lost.
            last = pc.if_else(pc.equal(last, ""), '""', last)
        rows = pc.binary_join_element_wise(*cells, pc.binary_join_element_wise(last, "", "\n"), separator)
        _, offsets, content = rows.buffers()
        return content[: np.frombuffer(offsets, np.int32)[len(rows)]]

    if has_header:
        file.write(lines([pa.array([name]) for name in table.column_names]))
    batches = [batch.columns for batch in table.to_batches(_BATCH_ROWS) if batch.num_rows]
    # Arrow's own writer formats on one thread and quotes all text. A few batches at a time bound the memory.
    step = 4 * pa.cpu_count()
    for start in range(0, len(batches), step):
        for text in map_on_cores(lines, batches[start : start + step]):
            file.write(text)


def _as_cells(column: pa.Array, to_terminal: bool) -> pa.Array:
    kind = column.type
    if pa.types.is_dictionary(kind):
        if len(column.dictionary) > len(column):
            return _as_cells(column.dictionary_decode(), to_terminal)
        return _as_cells(column.dictionary, to_terminal).take(column.indices)
    if pa.types.is_primitive(kind) or pa.types.is_decimal(kind) or pa.types.is_null(kind):
        return column.cast(pa.string())
    if not is_text(kind):
        column = pa.array([None if value is None else str(value) for value in column.to_pylist()])
    return _escaped(column.cast(pa.string()), to_terminal)


def _escaped(text: pa.Array, to_terminal: bool) -> pa.Array:
    if to_terminal:
        text = pc.replace_substring_regex(text, _TERMINAL_CONTROLS, "\N{REPLACEMENT CHARACTER}")
    if (runs := pc.match_substring_regex(text, _FORMULA)).true_count:
        runs = pc.and_not(runs, pc.match_substring_regex(text, _HARMLESS))
        text = pc.if_else(runs, pc.binary_join_element_wise("'", text, ""), text)
    # Semicolons and tabs too, since a spreadsheet in another locale would start a new cell there.
    if (splits := pc.match_substring_regex(text, r'[",;\t\r\n]')).true_count:
        enclosed = pc.binary_join_element_wise('"', pc.replace_substring(text, '"', '""'), '"', "")
        text = pc.if_else(splits, enclosed, text)
    return text
