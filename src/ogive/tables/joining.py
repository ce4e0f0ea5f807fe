"""Frames that were read apart, checked against each other and put end to end."""

from collections.abc import Sequence
from itertools import accumulate
from typing import Any

import numpy as np
import pandas as pd
import pyarrow as pa

from ogive.level_order import merged_order
from ogive.tables.errors import TableError, listed, option, quoted
from ogive.tables.levels import folded
from ogive.tables.table import Table

_CONTENTS = {"b": "true and false", "M": "dates", **dict.fromkeys("iuf", "numbers")}


def joined_tables(tables: Sequence[Table], source: str) -> Table:
    names = [table.source for table in tables]
    starts = list(accumulate((len(table.frame) for table in tables[:-1]), initial=0))
    return Table(
        frame=joined_frames([table.frame for table in tables], names),
        lines=np.concatenate([table.lines for table in tables]),
        notes=list(dict.fromkeys(note for table in tables for note in table.notes)),
        problems={
            start + row: problem
            for start, table in zip(starts, tables, strict=True)
            for row, problem in table.problems.items()
        },
        kept=pd.concat([table.kept for table in tables], ignore_index=True),
        source=source,
        unit=tables[0].unit,
        starts=list(zip(starts, names, strict=True)),
    )


def joined_frames(frames: Sequence[pd.DataFrame], places: Sequence[str]) -> pd.DataFrame:
    """`places` say where each frame is from. A column with no value in one frame takes the others' type."""
    names = list(frames[0].columns)
    for frame, place in zip(frames, places, strict=True):
        for odd, verb, other in (
            ([name for name in names if name not in frame], "lacks", "has"),
            ([name for name in frame if name not in names], "has", "lacks"),
        ):
            if odd:
                raise TableError(
                    f"The columns disagree: {place} {verb} {listed(odd)}, which {places[0]} {other}. "
                    "Give all files the same columns, or name those to use in a formula."
                )
    joined = {name: _joined([frame[name] for frame in frames], places) for name in names}
    return pd.DataFrame(joined, pd.RangeIndex(sum(map(len, frames))), copy=False)


def refuse_case_variants(name: str, levels: Sequence[str], level_case: str | None) -> None:
    """Within one piece the reader sees to this."""
    if level_case == "keep":
        return
    first: dict[str, str] = {}
    for level, key in zip(levels, folded(pa.array(levels, pa.string())).to_pylist(), strict=True):
        if first.setdefault(key, level) != level:
            raise TableError(
                f"Column {quoted(name)} has {quoted(first[key])} in one file or part and {quoted(level)} in "
                f"another. Spell them alike or, if they differ, use {option('level_case', 'keep')}."
            )


def _joined(columns: list[pd.Series], places: Sequence[str]) -> pd.Series:
    filled = [(column, place) for column, place in zip(columns, places, strict=True) if column.notna().any()]
    if not filled:
        return pd.concat(columns, ignore_index=True)
    first, first_place = filled[0]
    for column, place in filled:
        if _content(column) != _content(first):
            name = str(first.name)
            raise TableError(
                f"Column {quoted(name)} holds {_content(column)} in {place}, but {_content(first)} in "
                f"{first_place}. Correct it, or read it as levels with {option('categorical', [name])}."
            )
    kind: Any = {"b": "boolean", "i": float, "u": float}.get(first.dtype.kind, first.dtype)
    if all(column.dtype == "category" for column, _ in filled):
        kind = pd.CategoricalDtype(merged_order((each.cat.categories for each, _ in filled), (float, None)))
        columns = [
            each.cat.set_categories(kind.categories) if each.dtype == "category" else each for each in columns
        ]
    blank = [each if each.notna().any() else pd.Series(None, each.index, kind) for each in columns]
    return pd.concat(blank, ignore_index=True)


def _content(column: pd.Series) -> str:
    return _CONTENTS.get(column.dtype.kind, "text")
