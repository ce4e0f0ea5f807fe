"""What every file format hands over: columns of cells that have no meaning yet."""

from collections.abc import Collection, Sequence
from dataclasses import dataclass, field
from typing import Protocol

import numpy as np
import pyarrow as pa

from ogive.tables.numbers import DecimalClues


@dataclass
class Cells:
    """Columns by position in the file, as text or in the type that the file stores.

    `faults` tells, by line, why a whole row cannot be trusted. `categories` are the columns that the file
    itself declares to hold levels.
    """

    columns: dict[int, pa.ChunkedArray]
    lines: np.ndarray
    faults: dict[int, str] = field(default_factory=dict)
    short_lines: list[int] = field(default_factory=list)
    categories: Collection[int] = ()
    ordered: Collection[int] = ()  # the categories whose own order means something

    @classmethod
    def joined(cls, parts: Sequence["Cells"]) -> "Cells":
        """Consecutive parts of one text file, end to end."""
        columns = {
            position: pa.chunked_array(
                [chunk for part in parts for chunk in part.columns[position].chunks], column.type
            )
            for position, column in parts[0].columns.items()
        }
        return cls(
            columns,
            np.concatenate([part.lines for part in parts]),
            {line: fault for part in parts for line, fault in part.faults.items()},
            [line for part in parts for line in part.short_lines],
        )

    def leave_out(self, lines: Collection[int]) -> None:
        if not len(lines):
            return
        unwanted = set(lines)
        stays = ~np.isin(self.lines, list(unwanted))
        self.columns = {position: column.filter(stays) for position, column in self.columns.items()}
        self.lines = self.lines[stays]
        self.faults = {line: fault for line, fault in self.faults.items() if line not in unwanted}
        self.short_lines = [line for line in self.short_lines if line not in unwanted]


class Grid(Protocol):
    """An open file whose header is known. An unnamed column has the name ""."""

    names: list[str]
    unit: str
    advice: str
    notes: list[str]
    decimal: DecimalClues

    def cells(self, positions: Sequence[int], verbatim: Collection[int], keep_empty_rows: bool) -> Cells:
        """The columns at `positions`. Those in `verbatim` are exactly as the file has them."""
        ...
