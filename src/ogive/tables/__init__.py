"""Files to typed frames, and frames to files.

Reading
    `read_table` reads a file for fitting: the cells decide each column's kind, and a doubtful cell is an
    error. `read_with_schema` reads one for scoring: a schema decides, and a doubtful cell gives its row a
    reason. Both take `ReadOptions` and return a `Table`. The path "-" is standard input, and a
    folder or a pattern is its files end to end. `pieces` cuts files that are too large to be read at once.
Columns
    `match_column` finds a name regardless of case and stray spaces, and `header_has` one in a file's header.
    `find_non_predictors` names the ID, free-text and empty columns of any frame.
Writing
    `write_table` writes CSV or Parquet. `replacing` replaces any file atomically, and `check_output` refuses
    a bad output path before long work starts.

A user's mistake raises `TableError`, a `ValueError`.
"""

from ogive.tables.columns import Kind
from ogive.tables.errors import TableError
from ogive.tables.identifiers import find_non_predictors
from ogive.tables.names import match_column
from ogive.tables.opening import header_has
from ogive.tables.options import ReadOptions
from ogive.tables.output import check_output, replacing
from ogive.tables.reading import read_table, read_with_schema
from ogive.tables.table import Table
from ogive.tables.writing import write_table

__all__ = [
    "Kind",
    "ReadOptions",
    "Table",
    "TableError",
    "check_output",
    "find_non_predictors",
    "header_has",
    "match_column",
    "read_table",
    "read_with_schema",
    "replacing",
    "write_table",
]
