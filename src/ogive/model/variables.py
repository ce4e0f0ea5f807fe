"""The columns that a model reads, as plain arrays."""

import re
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from ogive.model.errors import ModelError
from ogive.tables import Kind
from ogive.tables.errors import quoted

Array = NDArray[Any]
Rows = slice | Array

MISSING, UNSEEN = -1, -2
_KINDS: dict[str, Kind] = {
    **dict.fromkeys(("integer", "floating", "mixed-integer-float", "decimal", "empty"), "number"),
    **dict.fromkeys(("datetime", "datetime64", "date"), "date"),
    **dict.fromkeys(("string", "bytes", "categorical", "interval", "time"), "category"),
    "boolean": "boolean",
}
_DAY = pd.Timedelta(days=1)


@dataclass(frozen=True)
class Coded:
    """A column of levels. A negative code is a missing value."""

    codes: Array
    levels: tuple[str, ...]

    def __len__(self) -> int:
        return len(self.codes)

    def __getitem__(self, rows: Rows) -> "Coded":
        return Coded(self.codes[rows], self.levels)

    def unpadded(self) -> "Coded":
        """Levels that differ only in the spaces around them are one level, as they are in a file."""
        bare = [level.strip(" ") for level in self.levels]
        if len(set(bare)) == len(bare):
            return self
        # The sorted text ' b', 'a', 'b' keeps the order of its unpadded levels.
        levels = tuple(dict.fromkeys([*(each for each in self.levels if each == each.strip(" ")), *bare]))
        return Coded(self.recoded(levels), levels)

    def recoded(self, levels: tuple[str, ...]) -> Array:
        """Each row's place among `levels`, or MISSING, or UNSEEN."""
        if levels == self.levels:
            return self.codes
        places = spellings(levels)
        table = [places.get(level, places.get(level.strip(" "), UNSEEN)) for level in self.levels]
        return np.array([*table, MISSING], dtype=np.int32).take(self.codes)


Values = Mapping[str, Array | Coded]


def spellings(levels: Sequence[str]) -> dict[str, int]:
    """The place of each level, also under "3.0" for "3": one missing value makes pandas write that."""
    whole = {f"{level}.0": at for at, level in enumerate(levels) if re.fullmatch(r"0|-?[1-9]\d*", level)}
    if set(levels) <= {"False", "True"}:  # as databases write truth
        whole = {
            form: at for at, level in enumerate(levels) for form in (level.lower(), str(int(level == "True")))
        }
    return whole | {level: at for at, level in enumerate(levels)}


def level_text(value: Any) -> str:
    if isinstance(value, float | np.floating) and value.is_integer() and abs(float(value)) < 2**53:
        return str(int(value))
    return str(value)


def factorised(column: pd.Series | Array) -> tuple[Array, list[Any]]:
    """Codes, and the values that they stand for, in sort order."""
    if isinstance(column, pd.Series) and isinstance(column.dtype, pd.CategoricalDtype):
        return column.cat.codes.to_numpy(), column.cat.categories.tolist()
    if isinstance(column, pd.Series) and isinstance(column.dtype, pd.StringDtype):
        # Sorting the few levels here costs far less than pandas' way does.
        codes, found = column.array.factorize()
        levels = found.tolist()
        order = sorted(range(len(levels)), key=levels.__getitem__)
        return np.append(np.argsort(order), MISSING).take(codes), [levels[at] for at in order]
    codes, values = pd.factorize(column, sort=True)
    return codes, values.tolist()


def as_coded(column: pd.Series | Array | Coded) -> Coded:
    if isinstance(column, Coded):
        return column
    codes, values = factorised(column)
    return Coded(codes, tuple(map(level_text, values)))


def kind_of(column: pd.Series) -> Kind:
    if isinstance(column.dtype, pd.PeriodDtype):
        return "date"
    found = pd.api.types.infer_dtype(column, skipna=True)
    if found in _KINDS:
        return _KINDS[found]
    name = quoted(str(column.name))
    if found.startswith("mixed"):
        raise ModelError(
            f"Column {name} mixes text with other values. Make it numbers with pandas.to_numeric, "
            "or levels with astype(str)."
        )
    raise ModelError(f"Column {name} holds {found} values. Convert it to numbers, text or dates.")


def kinds_of(frame: pd.DataFrame, names: Iterable[str]) -> dict[str, Kind]:
    types = dict(zip(frame.columns.tolist(), frame.dtypes.tolist(), strict=True))
    return {name: "number" if types[name].kind in "iuf" else kind_of(frame[name]) for name in names}


def has_long_integers(column: pd.Series) -> bool:
    """Whether floats would confuse neighbouring values, as they would IDs of 17 digits."""
    if column.dtype.kind not in "iu" or not column.count():
        return False
    return max(int(column.max()), -int(column.min())) >= 2**53


def read_column(column: pd.Series, kind: Kind) -> Array | Coded:
    """Levels, or floats with NaN for what is missing or unreadable. Dates are days since 1970."""
    if kind == "number" and column.dtype == np.float64:
        return column.to_numpy()
    if kind == "category":
        return as_coded(column)
    if kind == "date":
        return _days(column)
    if column.dtype.kind in "mM":
        raise ModelError(f"Column {quoted(str(column.name))} holds times, but the model needs numbers.")
    if column.dtype.kind not in "biuf":
        column = column.astype(object)
        if kind == "boolean":
            column = column.replace({"True": 1, "true": 1, "TRUE": 1, "False": 0, "false": 0, "FALSE": 0})
        column = pd.to_numeric(column, errors="coerce")
    if isinstance(column.dtype, np.dtype):
        return column.to_numpy(np.float64)
    return column.to_numpy(np.float64, na_value=np.nan)


def is_missing(values: Array | Coded) -> Array:
    return values.codes < 0 if isinstance(values, Coded) else np.isnan(values)


def take(values: Values, rows: Rows) -> dict[str, Array | Coded]:
    return {name: column[rows] for name, column in values.items()}


def _days(column: pd.Series) -> Array:
    if column.dtype.kind in "biuf" and column.notna().any():
        raise ModelError(f"Column {quoted(str(column.name))} holds numbers, but the model needs dates.")
    if isinstance(column.dtype, pd.PeriodDtype):
        column = column.dt.to_timestamp()
    instants = pd.to_datetime(column, errors="coerce", utc=True, format="ISO8601").dt.tz_localize(None)
    return (instants.to_numpy("datetime64[us]") - np.datetime64(0, "us")) / _DAY.to_numpy()
