"""Text in a frame that would silently become the wrong levels: numbers, dates, or a class spelled twice."""

from collections.abc import Collection, Iterable

import numpy as np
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
    for name in names:
        column = values.get(name)
        if isinstance(column, np.ndarray) or name in spare:
            continue
        if (kind := frame[name].dtype).kind != "O" or isinstance(kind, pd.CategoricalDtype):
            continue
        if column is None:
            _check(name, frame[name].iloc[:_SAMPLE].dropna().astype(str).unique().tolist(), are_levels=False)
        else:
            _check(name, list(column.levels), are_levels=True)


def refuse_respelled_classes(column: pd.Series, classes: Coded) -> None:
    """ "Yes", "yes" and "No" would make a multinomial model. A categorical column declares its classes."""
    if isinstance(column.dtype, pd.CategoricalDtype):
        return
    first: dict[str, str] = {}
    for level in classes.levels:
        if (other := first.setdefault(level.strip().casefold(), level)) != level:
            raise ModelError(
                f"The outcome {quoted(str(column.name))} has both {quoted(other)} and {quoted(level)}. Spell "
                "them alike or, if they differ, write C(...) around its name."
            )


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
