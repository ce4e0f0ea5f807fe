"""CSV and its relatives.

Arrow's parallel parser reads a file in which every line is one full row. Any other file goes row by row
through the `csv` module, which knows the line that it is on and refuses a quote that is out of place.
"""

import codecs
import csv
import io
from collections import Counter
from collections.abc import Collection, Iterable, Iterator, Sequence
from contextlib import suppress

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
import pyarrow.csv as arrow_csv

from ogive.tables.cells import Cells
from ogive.tables.errors import TableError, option
from ogive.tables.names import tidy
from ogive.tables.numbers import DecimalClues, are_exact, are_plain_numbers
from ogive.tables.options import ReadOptions
from ogive.tables.records import (
    HEAD_ROWS,
    TAIL_ROWS,
    Record,
    flag_totals,
    gather,
    header_advice,
    is_row,
    split_head,
)
from ogive.tables.source import Bytes, as_utf8, wrong_encoding
from ogive.tables.text import MARKER_SPELLINGS

# In a tie the comma loses, since it also turns up inside numbers and prose.
SEPARATORS = "\t;|,"
LONGEST_CELL = 1 << 24
_SAMPLE_BYTES = 1 << 17
_FEWEST_SAMPLE_LINES = 20
_BLOCK_BYTES = 1 << 22
_LEVELS = pa.dictionary(pa.int32(), pa.string())


class DelimitedGrid:
    unit = "line"

    def __init__(self, data: Bytes, options: ReadOptions, where: str) -> None:
        csv.field_size_limit(max(csv.field_size_limit(), LONGEST_CELL))
        self._where = where
        self._data = as_utf8(data, options.encoding, where)
        start = len(codecs.BOM_UTF8) if self._data[:3] == codecs.BOM_UTF8 else 0
        sample = self._first_lines(start, options.header_line or 0)
        if sample and "\0" in sample[0]:
            raise wrong_encoding(f"Line 1 of {where}", options.encoding)
        self._separator = options.separator or _find_separator(sample)
        self._is_padded = any(f'{self._separator} "' in line for line in sample)
        self.notes: list[str] = []
        # The sample may end inside a quoted cell, so it is read leniently.
        head = list(self._records(sample, first_line=1, strict=False))
        header, self._head = split_head(head, options, where, self.notes)
        self.names = [tidy(cell) for cell in header.cells]
        self.advice = header_advice(header)
        if len(self.names) == 1:
            self.advice += f" So can the separator, as in {option('separator', ' ')}."
        self._first_line = next((row.line for row in head if row.line > header.line), len(sample) + 1)
        self._body_start = start + len("".join(sample[: self._first_line - 1]).encode())
        width = len(self.names)
        self._sample = pa.array(
            [cell for row in self._head for cell in (row.cells + [""] * width)[:width]], pa.string()
        )
        self.decimal = DecimalClues.gather(self._sample, options.decimal, self._separator != ";")

    def cells(self, positions: Sequence[int], verbatim: Collection[int], keep_empty_rows: bool) -> Cells:
        found = None if self._is_padded else self._read_regular(positions, verbatim, keep_empty_rows)
        if found is None:
            records = self._records(self._text(self._body_start), self._first_line, strict=True)
            found = gather(records, len(self.names), positions, keep_empty_rows, self.notes)
        cells, tail = found
        flag_totals(cells, self._head, tail)
        return cells

    def _text(self, start: int) -> io.TextIOWrapper:
        return io.TextIOWrapper(pa.BufferReader(pa.py_buffer(self._data)[start:]), "utf-8", newline="")

    def _first_lines(self, start: int, header_line: int) -> list[str]:
        lines, size = [], 0
        for line in self._text(start):
            lines.append(line)
            size += len(line)
            if len(lines) - header_line >= (HEAD_ROWS if size < _SAMPLE_BYTES else _FEWEST_SAMPLE_LINES):
                break
        return lines

    def _records(self, lines: Iterable[str], first_line: int, strict: bool) -> Iterator[Record]:
        if self._is_padded:
            lines = (line.rstrip("\r\n ") + "\n" for line in lines)
        reader = csv.reader(lines, delimiter=self._separator, skipinitialspace=self._is_padded, strict=strict)
        line = first_line
        try:
            for cells in reader:
                yield Record(line, cells)
                line = first_line + reader.line_num
        except csv.Error as error:
            raise TableError(
                f"The row on line {line} of {self._where} has a double quote that is not closed where its "
                f'cell ends ({error}). Close it, and write a quote inside a cell as "".'
            ) from error

    def _read_regular(
        self, positions: Sequence[int], verbatim: Collection[int], keep_empty_rows: bool
    ) -> tuple[Cells, list[Record]] | None:
        """The cells and the last rows, or None unless each line is exactly one full row."""
        has_quotes = self._data.find(b'"', self._body_start) >= 0
        columns = self._parse(self._likely_types(positions, verbatim), has_quotes)
        if columns is None:
            return None
        rows = len(columns[positions[0]])
        cells = Cells(columns, np.arange(self._first_line, self._first_line + rows))
        suspects = _rows_without_values(list(columns.values()))
        if has_quotes or len(suspects):
            starts = self._line_starts()
            if len(starts) != rows + 1:
                return None
            cells.leave_out(self._empty_lines(suspects, starts, keep_empty_rows))
        return cells, self._tail(self._first_line + rows)

    def _likely_types(self, positions: Sequence[int], verbatim: Collection[int]) -> dict[int, pa.DataType]:
        width = len(self.names)
        is_number = are_plain_numbers(self._sample, self.decimal.likely).reshape(-1, width)
        types = {}
        for position in positions:
            if position not in verbatim and is_number[:, position].all():
                types[position] = pa.float64()
            else:
                repeats = 2 * len(self._sample[position::width].unique()) < len(self._head)
                types[position] = _LEVELS if repeats else pa.string()
        return types

    def _parse(self, types: dict[int, pa.DataType], has_quotes: bool) -> dict[int, pa.ChunkedArray] | None:
        """The columns; those that the first rows wrongly promised to be plain numbers come as text."""
        numeric = [position for position, kind in types.items() if kind == pa.float64()]
        with suppress(pa.ArrowInvalid):
            columns = self._parse_as(types, has_quotes)
            if doubtful := [position for position in numeric if not are_exact(columns[position])]:
                columns |= self._parse_as(dict.fromkeys(doubtful, pa.string()), has_quotes)
            return columns
        return self._parse(types | dict.fromkeys(numeric, pa.string()), has_quotes) if numeric else None

    def _parse_as(self, types: dict[int, pa.DataType], has_quotes: bool) -> dict[int, pa.ChunkedArray]:
        table = arrow_csv.read_csv(
            pa.BufferReader(pa.py_buffer(self._data)[self._body_start :]),
            arrow_csv.ReadOptions(
                column_names=[str(position) for position in range(len(self.names))], block_size=_BLOCK_BYTES
            ),
            arrow_csv.ParseOptions(
                delimiter=self._separator, newlines_in_values=has_quotes, ignore_empty_lines=False
            ),
            arrow_csv.ConvertOptions(
                column_types={str(position): kind for position, kind in types.items()},
                include_columns=[str(position) for position in types],
                null_values=MARKER_SPELLINGS,
                decimal_point=self.decimal.likely or ".",
                check_utf8=False,
            ),
        )
        return dict(zip(types, table.columns, strict=True))

    def _line_starts(self) -> np.ndarray:
        """The offset of each line of the body, and then that of its end."""
        data = np.frombuffer(self._data, np.uint8)
        step = 1 << 18  # small enough for the comparison to stay in the cache
        breaks = [
            np.flatnonzero(data[start : min(start + step, len(data) - 1)] == ord("\n")) + (start + 1)
            for start in range(self._body_start, len(data), step)
        ]
        return np.concatenate([[self._body_start], *breaks, [len(data)]])

    def _empty_lines(self, suspects: np.ndarray, starts: np.ndarray, keep_empty_rows: bool) -> list[int]:
        """Those of the suspect rows that hold nothing in the unread columns either."""
        separator = self._separator.encode()
        empty = []
        for row in suspects.tolist():
            line = self._data[starts[row] : starts[row + 1]]
            stays = keep_empty_rows and is_row(line.count(separator) + 1, len(self.names))
            if not stays and not line.strip(separator + b' \t\r\n"'):
                empty.append(self._first_line + row)
        return empty

    def _tail(self, end_line: int) -> list[Record]:
        start = max(self._body_start, len(self._data) - _SAMPLE_BYTES)
        lines = self._data[start:].splitlines()[start > self._body_start :]
        tail: list[Record] = []
        for back, line in enumerate(reversed(lines), start=1):
            # Strict, because Arrow lets a quote that opens on the last line run to the end of the file.
            records = self._records([line.decode()], end_line - back, strict=back == 1)
            tail += [record for record in records if not record.is_empty()]
            if len(tail) == TAIL_ROWS:
                break
        return tail


def _find_separator(lines: list[str]) -> str:
    """The separator that cuts the most lines into the same number of cells."""

    def regularity(separator: str) -> int:
        widths = Counter(map(len, csv.reader(lines, delimiter=separator, skipinitialspace=True)))
        return max((count for width, count in widths.items() if width > 1), default=0)

    text = "".join(lines)
    scores = {separator: regularity(separator) for separator in SEPARATORS if separator in text}
    best = max(scores, key=scores.__getitem__, default=",")
    if best == "," and "," in text and _is_one_column_of_decimals(lines):
        return ";"
    return best if 2 * scores.get(best, 0) >= sum(map(bool, map(str.strip, lines))) else ","


def _is_one_column_of_decimals(lines: list[str]) -> bool:
    body = pa.array([line.strip() for line in lines[1:]], pa.string())
    return "," not in lines[0] and bool(are_plain_numbers(body, ",").all())


def _rows_without_values(columns: list[pa.ChunkedArray]) -> np.ndarray:
    empty = np.ones(len(columns[0]), dtype=bool)
    # Numbers first: one column without a gap settles the matter at no cost.
    for column in sorted(columns, key=lambda column: (column.type != pa.float64(), column.null_count)):
        if column.type != pa.float64():
            empty &= pc.equal(pc.utf8_trim_whitespace(column.cast(pa.string())), "").to_numpy()
        else:
            empty &= column.is_null().to_numpy() if column.null_count else False
        if not empty.any():
            break
    return np.flatnonzero(empty)
