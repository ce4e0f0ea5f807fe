"""Columns that label or describe a row and cannot predict its outcome."""

import re
from collections.abc import Collection

import numpy as np
import pandas as pd

_MOST_FEW_LEVELS = 20
_FEWEST_ROWS = 6
# A shorter run of 1, 2, 3 is as likely to be a dose or a day as a row number.
_SHORTEST_ROW_COUNT = 50
_ID_NAME = re.compile(r"(?i:(?:^|[\W_])(?:id|uuid|guid)$|^id[\W_])|[a-z](?:Id|ID)$")
_SERIAL_NAME = re.compile(
    r"(?:^|[\W_])(?:no|nr|number|key|code)\.?$|^(?:#|index|row|rownames|unnamed.*|column \d+|__index.*|)$",
    re.IGNORECASE,
)


def find_non_predictors(frame: pd.DataFrame, spare: Collection[str] = ()) -> dict[str, str]:
    """The columns to leave out when the user names no predictors: "an ID", "free text" or "empty".

    Columns in `spare`, such as the outcome or those declared categorical, are never among them.
    """
    found = {name: _judge(str(name), frame[name]) for name in frame.columns if name not in spare}
    return {name: reason for name, reason in found.items() if reason}


def is_mostly_unique(distinct: int, rows: int) -> bool:
    """Whether text repeats too seldom for its values to be levels."""
    return distinct == rows >= _FEWEST_ROWS or (distinct > _MOST_FEW_LEVELS and 2 * distinct > rows)


def _judge(name: str, column: pd.Series) -> str | None:
    if pd.isna(column.array[:1]).all() and column.isna().all():
        return "empty"
    if column.dtype.kind in "iuf":
        return "an ID" if _is_numeric_id(name, column) else None
    if column.dtype.kind != "O":
        return None
    is_coded = isinstance(column.dtype, pd.CategoricalDtype)
    if is_coded and len(column.cat.categories) < _FEWEST_ROWS:
        return None
    codes = column.cat.codes.to_numpy() if is_coded else pd.factorize(column)[0]
    counts = np.bincount(codes[codes >= 0])
    if not is_mostly_unique(int(np.count_nonzero(counts)), int(counts.sum())):
        return None
    first = column.iloc[np.flatnonzero(codes >= 0)[:100]].tolist()
    if pd.api.types.infer_dtype(first) != "string":
        return None
    return "free text" if np.mean([" " in value for value in first]) > 0.5 else "an ID"


def _is_numeric_id(name: str, column: pd.Series) -> bool:
    named_id, named_serial = _ID_NAME.search(name), _SERIAL_NAME.search(name)
    if not (
        named_id
        or named_serial
        or column.array[:2].to_numpy(float, na_value=np.nan).tolist() in ([0, 1], [1, 2])
    ):
        return False
    values = column.dropna().to_numpy()
    if len(values) >= _SHORTEST_ROW_COUNT and values[0] in (0, 1) and (np.diff(values) == 1).all():
        return True
    if not (named_id or named_serial) or (values != np.trunc(values)).any():
        return False
    distinct = len(pd.unique(values))
    return distinct == len(values) >= _FEWEST_ROWS or bool(named_id and distinct > _MOST_FEW_LEVELS)
