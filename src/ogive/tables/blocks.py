"""The fast way through a CSV in which every line is one full row.

The text is cut at line ends into blocks that Arrow parses independently, on all cores. Numbers go straight
into their final arrays, so the memory that the parser touches stays small and warm.
"""

from collections.abc import Callable, Sequence
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass
from itertools import accumulate, pairwise
from typing import NamedTuple, TypeVar

import numpy as np
import pyarrow as pa
import pyarrow.csv as arrow_csv

from ogive.tables.numbers import are_exact, are_plain_numbers
from ogive.tables.source import Bytes
from ogive.tables.text import MARKER_SPELLINGS, are_blank

BLOCK_BYTES = 1 << 22
_WIDE = 500
NUMBERS = pa.float64()

Item = TypeVar("Item")
Result = TypeVar("Result")


def map_on_cores(work: Callable[[Item], Result], items: Sequence[Item]) -> list[Result]:
    if len(items) < 2:
        return [work(item) for item in items]
    with ThreadPoolExecutor(pa.cpu_count()) as pool:
        return list(pool.map(work, items))


def block_end(data: Bytes, start: int, width: int) -> int:
    # Each column of a block has a fixed cost, which few rows would not repay.
    size = BLOCK_BYTES * min(1 + width // _WIDE, 4)
    return data.find(b"\n", start + size) + 1 or len(data)


class IrregularError(Exception):
    """Some line is not one full row, or some cell is not of the type asked for."""


class Block(NamedTuple):
    text: slice
    rows: slice


@dataclass
class Parsed:
    """`empty` gives the number of cells of each row that has no value, in the unread columns either."""

    columns: dict[int, pa.ChunkedArray]
    empty: dict[int, int]


class BlockParser:
    def __init__(self, data: Bytes, text: slice, separator: str, width: int, decimal_mark: str) -> None:
        self._data = data
        self._separator = separator
        self._names = [str(position) for position in range(width)]
        self._decimal_mark = decimal_mark
        cuts = [text.start]
        while cuts[-1] < text.stop:
            cuts.append(block_end(data, cuts[-1], width))
        texts = [slice(*ends) for ends in pairwise(cuts)]
        first_rows = list(accumulate(map_on_cores(self._count_lines, texts), initial=0))
        self._blocks = [
            Block(text, slice(*ends)) for text, ends in zip(texts, pairwise(first_rows), strict=True)
        ]
        self.rows = first_rows[-1]

    def parse(self, types: dict[int, pa.DataType]) -> Parsed:
        """The columns by position. One that is not plain numbers after all comes as text."""
        numeric = [position for position, kind in types.items() if kind == NUMBERS]
        try:
            return self._parse_as(types)
        except _NotNumbersError as error:
            dirty = dict.fromkeys(error.positions, pa.string())
        try:
            return self._parse_as(types | dirty)
        except _NotNumbersError:
            # A file that is dirty throughout must not cost one pass for each column.
            return self._parse_as(types | dict.fromkeys(numeric, pa.string()))

    def _count_lines(self, text: slice) -> int:
        content = np.frombuffer(self._data, np.uint8)[text]
        ends = content[:-1] == ord("\n")
        if self._data.find(b"\r", text.start, text.stop) >= 0:
            ends |= (content[:-1] == ord("\r")) & (content[1:] != ord("\n"))
        # The last byte ends a line, whatever it is.
        return 1 + int(np.count_nonzero(ends))

    def _parse_as(self, types: dict[int, pa.DataType]) -> Parsed:
        numeric = [position for position, kind in types.items() if kind == NUMBERS]
        others = [position for position, kind in types.items() if kind != NUMBERS]
        numbers = np.empty((len(numeric), self.rows))
        conversion = self._conversion({position: types[position] for position in numeric + others})
        empty: dict[int, int] = {}

        def parse(block: Block) -> list[pa.Array]:
            try:
                batch = self._read(block, conversion)
            except IrregularError:
                as_text = self._read(block, self._conversion(dict.fromkeys(numeric + others, pa.string())))
                dirty = [at for at in numeric if not self._is_numeric(as_text[str(at)])]
                raise _NotNumbersError(dirty) from None
            own, texts = numbers[:, block.rows], [batch[str(at)] for at in others]
            if numeric:
                # All columns in one call, since a call for each would outlast the parsing of a wide file.
                own.T[:] = batch.select(range(len(numeric))).to_tensor(null_to_nan=True, row_major=False)
            if not are_exact(own):
                raise _NotNumbersError(
                    [at for at, cells in zip(numeric, own, strict=True) if not are_exact(cells)]
                )
            empty.update(self._empty_rows(block, own, texts))
            return texts

        parts = map_on_cores(parse, self._blocks)
        chunks = {at: [cells] for at, cells in zip(numeric, numbers, strict=True)}
        chunks |= {at: [texts[number] for texts in parts] for number, at in enumerate(others)}
        return Parsed({at: pa.chunked_array(chunks[at], kind) for at, kind in types.items()}, empty)

    def _conversion(self, types: dict[int, pa.DataType]) -> arrow_csv.ConvertOptions:
        return arrow_csv.ConvertOptions(
            column_types={str(position): kind for position, kind in types.items()},
            include_columns=[str(position) for position in types],
            null_values=MARKER_SPELLINGS,
            decimal_point=self._decimal_mark,
            check_utf8=False,
        )

    def _read(self, block: Block, conversion: arrow_csv.ConvertOptions) -> pa.RecordBatch:
        text = pa.py_buffer(self._data)[block.text]
        try:
            table = arrow_csv.read_csv(
                pa.BufferReader(text),
                arrow_csv.ReadOptions(column_names=self._names, block_size=len(text) + 1, use_threads=False),
                arrow_csv.ParseOptions(
                    delimiter=self._separator, newlines_in_values=True, ignore_empty_lines=False
                ),
                conversion,
            )
        except pa.ArrowInvalid as error:
            raise IrregularError from error
        # Arrow lets a quote that opens on the last line run to the end of the block.
        last_break = self._data.rfind(b"\n", block.text.start, block.text.stop - 1)
        is_open = self._data[max(last_break, block.text.start) : block.text.stop].count(b'"') % 2
        if is_open or table.num_rows != block.rows.stop - block.rows.start:
            raise IrregularError
        return table.combine_chunks().to_batches()[0]

    def _is_numeric(self, cells: pa.Array) -> bool:
        return bool(are_plain_numbers(cells, self._decimal_mark).all())

    def _empty_rows(self, block: Block, numbers: np.ndarray, texts: list[pa.Array]) -> dict[int, int]:
        # A few columns without a gap settle the matter at no cost.
        suspects = np.isnan(numbers[:8]).all(axis=0)
        for column in texts:
            if suspects.any():
                suspects &= are_blank(column)
        if not suspects.any():
            return {}
        lines, separator = self._data[block.text].splitlines(), self._separator.encode()
        return {
            block.rows.start + row: lines[row].count(separator) + 1
            for row in np.flatnonzero(suspects).tolist()
            if not lines[row].strip(separator + b' \t\r"')
        }


class _NotNumbersError(Exception):
    def __init__(self, positions: list[int]) -> None:
        self.positions = positions
