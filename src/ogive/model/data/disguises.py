"""Numbers and dates that a frame holds as text, and that would silently become hundreds of levels."""

from collections.abc import Collection, Iterable

import pandas as pd
import pyarrow as pa

from ogive.model.errors import ModelError
from ogive.model.variables import Coded, Values
from ogive.tables.dates import look_like_dates
from ogive.tables.errors import quoted
from ogive.tables.numbers import look_like_numbers
from ogive.tables.text import matches

_MOST_FEW_LEVELS = 20
_SAMPLE = 10_000


def refuse_disguised(
    frame: pd.DataFrame, values: Values, names: Iterable[str], spare: Collection[str]
) -> None:
    """A categorical column, or one in `spare`, was declared to be levels."""
    is_text = {name: kind.kind == "O" and kind != "category" for name, kind in frame.dtypes.items()}
    for name in names:
        if not is_text[name] or name in spare:
            continue
        column = values.get(name)
        if column is None:
            _check(name, frame[name].iloc[:_SAMPLE].dropna().astype(str).unique().tolist(), are_levels=False)
        elif isinstance(column, Coded):
            _check(name, list(column.levels), are_levels=True)


def _check(name: str, levels: list[str], are_levels: bool) -> None:
    if len(levels) <= _MOST_FEW_LEVELS:
        return
    texts = pa.array(levels, pa.large_string())
    is_number = look_like_numbers(texts)
    otherwise = "If its values are levels, write C(...) around its name or make it categorical."
    if look_like_dates(texts).mean() > 0.9:
        raise ModelError(
            f"Column {quoted(name)} holds dates as text. Convert it with pandas.to_datetime. {otherwise}"
        )
    # Whole numbers as text are codes, unless a stray cell is what made them text.
    has_decimals = matches(texts, r".*\d[.,]\d.*").mean() > 0.5
    if is_number.mean() > 0.9 and (has_decimals or (are_levels and not is_number.all())):
        stray = "" if is_number.all() else f", with cells such as {quoted(levels[is_number.argmin()])}"
        raise ModelError(
            f"Column {quoted(name)} holds numbers as text{stray}. Use pandas.to_numeric. {otherwise}"
        )
