"""CSV and its relatives.

Arrow reads the blocks in which every line is one full row. Any other block goes row by row through the
`csv` module, which knows the line that it is on and refuses a quote that is out of place.

DuckDB's reader is no substitute: it drops the extra cell of a long row past its sample without a word, and
takes a title for the header.
"""

import codecs
import csv
import io
import re
from collections import Counter
from collections.abc import Collection, Iterable, Iterator, Sequence
from dataclasses import dataclass

import numpy as np
import pyarrow as pa

from ogive.tables.blocks import NUMBERS, BlockParser, IrregularError, block_end
from ogive.tables.cells import Cells
from ogive.tables.errors import TableError, option
from ogive.tables.names import tidy
from ogive.tables.numbers import DecimalClues, are_plain_numbers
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

# In a tie the comma loses, since it also turns up inside numbers and prose.
SEPARATORS = "\t;|,"
LONGEST_CELL = 1 << 24
_SAMPLE_BYTES = 1 << 17
_HEAD_BYTES = 2 * _SAMPLE_BYTES
_FEWEST_SAMPLE_LINES = 20
_LEVELS = pa.dictionary(pa.int32(), pa.string())


class DelimitedGrid:
    unit = "line"
    _ends_file = True

    def __init__(self, data: Bytes, options: ReadOptions, where: str) -> None:
        csv.field_size_limit(max(csv.field_size_limit(), LONGEST_CELL))
        self._where = where
        self._data = as_utf8(data, options.encoding, where)
        start = len(codecs.BOM_UTF8) if self._data[:3] == codecs.BOM_UTF8 else 0
        sample = self._first_lines(start, options.header_line or 0)
        if sample and "\0" in sample[0]:
            raise wrong_encoding(f"Line 1 of {where}", options.encoding)
        self._separator = options.separator or _find_separator(sample)
        self._is_padded = _has_padded_quotes(sample, self._separator)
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

    @classmethod
    def of_span(
        cls, data: Bytes, options: ReadOptions, where: str, span: range, line: int
    ) -> "DelimitedGrid":
        """The rows in some of a file's bytes, which begin on `line`. The file's start gives the layout."""
        head_end = data.find(b"\n", _HEAD_BYTES) + 1 or len(data)
        grid = cls(data[:head_end], options, where)
        body = data[span.start : span.stop]
        grid._data = as_utf8(body, options.encoding, f"the part of {where} that begins on line {line}")
        grid._ends_file = span.stop == len(data)
        if span.start:
            grid._body_start, grid._first_line = 0, line
        return grid

    def cells(self, positions: Sequence[int], verbatim: Collection[int], keep_empty_rows: bool) -> Cells:
        body = slice(self._body_start, len(self._data))
        types = self._likely_types(positions, verbatim)
        try:
            cells, tail, _ = self._read_regular(body, self._first_line, types, keep_empty_rows)
        except IrregularError:
            cells, tail = self._read_irregular(positions, keep_empty_rows)
        flag_totals(cells, self._head, tail if self._ends_file else [])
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
        self, text: slice, first_line: int, types: dict[int, pa.DataType], keep_empty_rows: bool
    ) -> tuple[Cells, list[Record], int]:
        """The cells, the last rows and the number of the next line."""
        if self._is_padded:
            raise IrregularError
        width = len(self.names)
        parser = BlockParser(self._data, text, self._separator, width, self.decimal.likely or ".")
        parsed = parser.parse(types)
        next_line = first_line + parser.rows
        cells = Cells(parsed.columns, np.arange(first_line, next_line))
        gaps = [row for row, count in parsed.empty.items() if not (keep_empty_rows and is_row(count, width))]
        cells.leave_out([first_line + row for row in gaps])
        return cells, self._tail(text, next_line), next_line

    def _read_irregular(self, positions: Sequence[int], keep_empty_rows: bool) -> tuple[Cells, list[Record]]:
        """Block by block, so that one odd line slows only its own block."""
        types = dict.fromkeys(positions, pa.string())
        parts: list[Cells] = []
        tail: list[Record] = []
        start, line = self._body_start, self._first_line
        while start < len(self._data) or not parts:
            stop = block_end(self._data, start, len(self.names))
            try:
                part, last, line = self._read_regular(slice(start, stop), line, types, keep_empty_rows)
            except IrregularError:
                lines = _CountedLines(self._text(start), start, line)
                records = lines.until(stop, self._records(lines, line, strict=True))
                part, last = gather(records, len(self.names), positions, keep_empty_rows)
                stop, line = lines.offset, lines.next_line
            parts.append(part)
            tail += last
            start = stop
        return Cells.joined(parts), tail[-TAIL_ROWS:]

    def _likely_types(self, positions: Sequence[int], verbatim: Collection[int]) -> dict[int, pa.DataType]:
        width = len(self.names)
        is_number = are_plain_numbers(self._sample, self.decimal.likely).reshape(-1, width)
        types = {}
        for position in positions:
            if position not in verbatim and is_number[:, position].all():
                types[position] = NUMBERS
            else:
                repeats = 2 * len(self._sample[position::width].unique()) < len(self._head)
                types[position] = _LEVELS if repeats else pa.string()
        return types

    def _tail(self, text: slice, end_line: int) -> list[Record]:
        start = max(text.start, text.stop - _SAMPLE_BYTES)
        lines = self._data[start : text.stop].splitlines()[start > text.start :]
        tail: list[Record] = []
        for back, line in enumerate(reversed(lines), start=1):
            records = self._records([line.decode()], end_line - back, strict=False)
            tail += [record for record in records if not record.is_empty()]
            if len(tail) == TAIL_ROWS:
                break
        return tail[::-1]


@dataclass
class _CountedLines:
    """Lines that keep track of where in the file the next one starts."""

    text: Iterable[str]
    offset: int
    next_line: int

    def __iter__(self) -> Iterator[str]:
        for line in self.text:
            self.offset += len(line.encode())
            self.next_line += 1
            yield line

    def until(self, offset: int, records: Iterable[Record]) -> Iterator[Record]:
        """The records made of these lines, up to the first that reaches `offset`."""
        for record in records:
            yield record
            if self.offset >= offset:
                return


def _find_separator(lines: list[str]) -> str:
    """The separator that cuts all rows, or else the most, into the same number of cells."""

    def regularity(separator: str) -> tuple[bool, int]:
        rows = csv.reader(lines, delimiter=separator, skipinitialspace=True)
        widths = Counter(len(row) for row in rows if row)
        most = max((count for width, count in widths.items() if width > 1), default=0)
        return 1 < most == widths.total(), most

    text = "".join(lines)
    scores = {separator: regularity(separator) for separator in SEPARATORS if separator in text}
    best = max(scores, key=scores.__getitem__, default=",")
    if best == "," and "," in text and _is_one_column_of_decimals(lines):
        return ";"
    cuts_all, most = scores.get(best, (False, 0))
    return best if cuts_all or 2 * most >= sum(map(bool, map(str.strip, lines))) else ","


def _has_padded_quotes(lines: list[str], separator: str) -> bool:
    """Whether spaces stand between separator and quote, where Arrow would take the quote for text."""
    text, padded = "".join(lines), f'{separator} "'
    quoted_cell = rf'(?<![^{re.escape(separator)}\r\n])"(?:[^"]++|"")*+"?'
    return padded in text and padded in re.sub(quoted_cell, "x", text)


def _is_one_column_of_decimals(lines: list[str]) -> bool:
    body = pa.array([line.strip() for line in lines[1:]], pa.string())
    return "," not in lines[0] and bool(are_plain_numbers(body, ",").all())
