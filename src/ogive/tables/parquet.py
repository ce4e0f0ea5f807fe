"""Parquet files, whose columns keep the types that they were stored with."""

from collections.abc import Collection, Iterator, Sequence
from contextlib import contextmanager

import numpy as np
import pyarrow as pa
import pyarrow.parquet as pq

from ogive.tables.cells import Cells
from ogive.tables.errors import TableError
from ogive.tables.names import tidy
from ogive.tables.numbers import DecimalClues
from ogive.tables.options import ReadOptions
from ogive.tables.source import Bytes
from ogive.tables.text import is_text

MOST_CELLS = 1_000_000_000


class ParquetGrid:
    unit = "row"
    advice = ""

    def __init__(
        self, data: Bytes, options: ReadOptions, where: str, groups: range | None = None, first_row: int = 1
    ) -> None:
        self._buffer = pa.py_buffer(data)
        self._where = where
        with self._explaining_damage():
            self._file = pq.ParquetFile(self._buffer)
        self._groups = range(self._file.num_row_groups) if groups is None else groups
        self._first_row = first_row
        self._fields = list(self._file.schema_arrow)
        self.names = [tidy(field.name) for field in self._fields]
        self.notes: list[str] = []
        self.decimal = DecimalClues(stated=options.decimal)

    def cells(self, positions: Sequence[int], verbatim: Collection[int], keep_empty_rows: bool) -> Cells:
        rows = sum(self._file.metadata.row_group(group).num_rows for group in self._groups)
        if rows * len(positions) > MOST_CELLS:
            raise TableError(
                f"{rows:,} rows by {len(positions):,} columns of {self._where} are more than the "
                f"{MOST_CELLS:,} cells that are read into memory. Use fewer columns, or split the file."
            )
        fields = {position: self._fields[position] for position in positions}
        # Parquet stores repeated text as codes, which need not be spelled out.
        coded = [field.name for at, field in fields.items() if is_text(field.type) and at not in verbatim]
        with self._explaining_damage():
            file = pq.ParquetFile(self._buffer, metadata=self._file.metadata, read_dictionary=coded)
            table = file.read_row_groups(self._groups, [field.name for field in fields.values()])
        columns = {position: table[field.name] for position, field in fields.items()}
        declared = {position for position, field in fields.items() if pa.types.is_dictionary(field.type)}
        ordered = {position for position in declared if not _is_in_order_of_arrival(fields[position])}
        return Cells(columns, np.arange(rows) + self._first_row, categories=declared, ordered=ordered)

    @contextmanager
    def _explaining_damage(self) -> Iterator[None]:
        try:
            yield
        except (pa.ArrowInvalid, pa.ArrowNotImplementedError, OSError) as error:
            message = f"Cannot read the Parquet file {self._where} ({error}). Copy or save it again."
            raise TableError(message) from error


def _is_in_order_of_arrival(field: pa.Field) -> bool:
    """A Polars Categorical, unlike a pandas category or an R factor, has no order that anyone chose."""
    return any(key.startswith(b"_PL_CATEGORICAL") for key in field.metadata or ())
