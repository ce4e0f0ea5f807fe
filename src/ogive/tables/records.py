"""The shape of a table that a person laid out: titles, header, ragged and empty rows, totals."""

import re
from collections import Counter, deque
from collections.abc import Iterable, Sequence
from itertools import islice
from typing import NamedTuple

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from ogive.tables.cells import Cells
from ogive.tables.errors import TableError, no_rows, option, quoted
from ogive.tables.options import ReadOptions

HEAD_ROWS = 200
TAIL_ROWS = 5
_BATCH_CELLS = 20_000
_TOTAL_LABEL = re.compile(r"(grand |sub-?)?totals?|sum|summe|gesamt|average|mean", re.IGNORECASE)
_FIGURE = re.compile(r"[-+]?[\d.,]*\d")


class Record(NamedTuple):
    line: int
    cells: list[str]

    def is_empty(self) -> bool:
        return not any(map(str.strip, self.cells))

    def filled(self) -> list[int]:
        return [position for position, cell in enumerate(self.cells) if cell.strip()]


def split_head(
    head: list[Record], options: ReadOptions, where: str, notes: list[str]
) -> tuple[Record, list[Record]]:
    """The header, and the first rows of data. A note tells of any title above them."""
    rows = [record for record in head if not record.is_empty() and record.line not in options.skip_lines]
    if not rows:
        raise no_rows(where)
    if options.header_line is None:
        index = _find_header(rows)
        if index:
            notes.append(
                f"The column names are on line {rows[index].line}; what is above them, from "
                f"{quoted(' '.join(rows[0].cells).strip())} on, was taken for a title."
            )
        return rows[index], rows[index + 1 :]
    for index, record in enumerate(rows):
        if record.line == options.header_line:
            return record, rows[index + 1 :]
    raise TableError(f"Line {options.header_line} of {where} has no column names. {header_advice(rows[0])}")


def header_advice(header: Record) -> str:
    return f"The line with the names can be set, as in {option('header_line', header.line)}."


def _find_header(rows: list[Record]) -> int:
    """The first row that names every column in common use; an index column may go unnamed."""
    filled = [set(record.filled()) for record in rows]
    uses = Counter(position for positions in filled for position in positions)
    common = {position for position, count in uses.items() if 2 * count > len(rows)}
    needed = common - {min(common)} if len(common) > 1 else common
    index = next((index for index, positions in enumerate(filled) if needed <= positions), 0)
    if any(_FIGURE.fullmatch(cell.strip()) for cell in rows[index].cells):
        # That row may be data, under a header that has a gap.
        for above in range(index):
            if 2 * len(filled[above] & common) > len(common):
                return above
    return index


def gather(
    records: Iterable[Record], width: int, positions: Sequence[int], keep_empty_rows: bool
) -> tuple[Cells, list[Record]]:
    """Columns of text from rows of any length, and the last rows."""
    chunks: dict[int, list[pa.Array]] = {position: [] for position in positions}
    lines: list[int] = []
    short: list[int] = []
    faults: dict[int, str] = {}
    tail: deque[Record] = deque(maxlen=TAIL_ROWS)
    records = iter(records)
    while batch := list(islice(records, max(_BATCH_CELLS // width, 100))):
        flat: list[str] = []
        for record in batch:
            line, cells = record
            if not record.is_empty():
                tail.append(record)
                if len(cells) == 1 and width > 2:
                    faults[line] = f"is a lone cell ({quoted(cells[0])}), not a row of {width} columns"
                elif len(cells) < width:
                    short.append(line)
            elif not (keep_empty_rows and is_row(len(cells), width)):
                continue
            if len(cells) != width:
                if extra := [cell for cell in cells[width:] if cell.strip()]:
                    faults[line] = (
                        f"has {len(cells)} cells for {width} columns, so {quoted(extra[0])} belongs to none "
                        "(a cell that holds the separator needs double quotes)"
                    )
                cells = (cells + [""] * width)[:width]
            lines.append(line)
            flat += cells
        for position in positions:
            chunks[position].append(pa.array(flat[position::width], pa.string()))
    columns = {position: pa.chunked_array(parts, pa.string()) for position, parts in chunks.items()}
    return Cells(columns, np.array(lines, dtype=np.int64), faults, short), list(tail)


def is_row(empty_cells: int, width: int) -> bool:
    """Whether a line without values is a row of missing ones, as `,,,` is, or only a gap between rows."""
    return empty_cells > 1 or width == 1


def flag_totals(cells: Cells, head: list[Record], tail: list[Record]) -> None:
    """Give a fault to each closing row that is only figures and a label such as "Total"."""
    for record in tail:
        position, *others = record.filled()
        label = record.cells[position]
        if not others or not _TOTAL_LABEL.fullmatch(label.strip(" :")):
            continue
        if any(character.isalpha() for other in others for character in record.cells[other]):
            continue
        alike = {row.line for row in head + tail if row.cells[position : position + 1] == [label]}
        column = cells.columns.get(position)
        is_text = column is not None and not pa.types.is_floating(column.type)
        is_level = len(alike) > 1 or (is_text and _count(column, label) > 1)
        if not is_level:
            cells.faults[record.line] = f"is a row of totals ({quoted(label)}), not an observation"


def _count(column: pa.ChunkedArray, label: str) -> int:
    return len(column.filter(pc.equal(column, label)))
