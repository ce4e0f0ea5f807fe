"""What reading a file gives."""

from collections.abc import Sequence
from dataclasses import dataclass, field

import numpy as np
import pandas as pd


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
