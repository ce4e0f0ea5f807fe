"""Splits a data frame into a matrix of numbers and a matrix of category codes."""

from typing import Any

import narwhals.stable.v2 as nw
import numpy as np
import pandas as pd
from pandas.api.types import infer_dtype, is_string_dtype

from ogive.engine import Array
from ogive.inputs.columns import Columns

_NUMBERS_IN_OBJECTS = {"boolean", "integer", "floating", "mixed-integer-float", "decimal", "empty"}


def read_frame(X: Any, fitted: Columns | None) -> tuple[Columns, Any, Array | None]:
    """The columns, their numbers, and their codes if any column is categorical."""
    if not isinstance(X, pd.DataFrame):
        table = nw.from_native(X, eager_only=True, pass_through=True)
        if not isinstance(table, nw.DataFrame):
            X = pd.DataFrame(X)
        elif not (fitted and fitted.levels) and all(kind.is_numeric() for kind in table.schema.dtypes()):
            return Columns(table.shape[1], table.columns), table.to_numpy(), None
        else:
            # Only an Enum has levels of its own; a Categorical's are in order of arrival.
            X = table.with_columns(nw.selectors.categorical().cast(nw.String)).to_pandas()
    columns, kinds = Columns(X.shape[1], list(X.columns)), X.dtypes.to_numpy()
    if fitted is not None and fitted.count != columns.count:
        return columns, np.empty(X.shape), None  # the caller reports the mismatch
    categorical = []
    if any(kind.kind not in "biuf" for kind in set(kinds)):
        categorical = [at for at, kind in enumerate(kinds) if _is_categorical(X, at, kind, columns)]
    if fitted is not None:
        _require_same_kinds(X, categorical, fitted)
        categorical = list(fitted.levels)
    if not categorical or not len(X):
        return columns, _numbers(X.iloc[:, :0].reindex(columns=X.columns) if categorical else X), None
    codes, first = np.empty((len(categorical), len(X)), dtype=np.int32), 0
    unseen = sum(map(len, fitted.levels.values())) if fitted else -1
    for line, at in zip(codes, categorical, strict=True):
        own_codes, levels = _factorise(X.iloc[:, at])
        if own_codes.min() < 0:
            raise columns.bad_value(at, is_missing=True)
        columns.levels[at] = _in_order(levels, X.dtypes.iloc[at]) if fitted is None else fitted.levels[at]
        place = pd.Index(columns.levels[at]).get_indexer(levels)
        np.where(place < 0, unseen, place + first).astype(np.int32).take(own_codes, out=line, mode="clip")
        first += len(columns.levels[at])
    return columns, _numbers(X.iloc[:, columns.numeric]), codes.T


def _is_categorical(X: pd.DataFrame, at: int, kind: Any, columns: Columns) -> bool:
    if kind.kind in "biuf":
        return False
    if isinstance(kind, pd.CategoricalDtype) or (kind != np.dtype(object) and is_string_dtype(kind)):
        return True
    content = infer_dtype(X.iloc[:, at], skipna=True)
    if content == "string" or content in _NUMBERS_IN_OBJECTS:
        return content == "string"
    raise ValueError(
        f"X has {content} values in {columns.label(at)}, which are neither all numbers nor all text. "
        "Convert it to numbers (for a date, days since a start) or to a category, or drop it."
    )


def _require_same_kinds(X: pd.DataFrame, categorical: list[int], fitted: Columns) -> None:
    """Text never equals a number, so such a change would silently make every level unseen."""
    for at in sorted({*categorical, *fitted.levels}):
        column = X.iloc[:, at]
        values = column.cat.categories if isinstance(column.dtype, pd.CategoricalDtype) else column
        was_text = at in fitted.levels and isinstance(fitted.levels[at][0], str)
        if len(X) and not column.isna().all() and (infer_dtype(values, skipna=True) == "string") != was_text:
            then, now = ("text", "numbers") if was_text else ("numbers", "text")
            raise ValueError(
                f"In training, {fitted.label(at)} held {then}, but here it holds {now}. "
                "Give it the same type."
            )


def _factorise(column: pd.Series) -> tuple[Array, pd.Index]:
    if isinstance(column.dtype, pd.CategoricalDtype):
        return column.array.codes, column.array.categories
    return column.factorize()


def _in_order(levels: pd.Index, kind: Any) -> Array:
    return (levels if isinstance(kind, pd.CategoricalDtype) else levels.sort_values()).to_numpy()


def _numbers(X: pd.DataFrame) -> Any:
    kinds = set(X.dtypes)
    if kinds and all(isinstance(kind, pd.SparseDtype) and kind.fill_value == 0 for kind in kinds):
        return X.sparse.to_coo()
    if len(kinds) == 1 and all(isinstance(kind, np.dtype) and kind.char in "?bBhHiIlLqQfd" for kind in kinds):
        return X.to_numpy()  # a view, where pandas holds the columns together
    if all(isinstance(kind, np.dtype) and kind.kind in "biuf" for kind in kinds):
        return X.to_numpy(dtype=np.float64)
    return X.astype("Float64").to_numpy(dtype=np.float64, na_value=np.nan)
