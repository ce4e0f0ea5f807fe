"""Whatever a user passes as data, as a pandas frame."""

import os
from collections.abc import Collection, Mapping, Sequence
from dataclasses import dataclass, field, fields
from typing import Any

import numpy as np
import pandas as pd

from ogive.dask_types import is_collection
from ogive.model.errors import ModelError
from ogive.model.record import Conventions
from ogive.tables import Kind, ReadOptions, Table, read_with_schema
from ogive.tables.names import ColumnFinder
from ogive.tables.pieces import fits_in_memory


@dataclass(frozen=True)
class Data:
    """A frame with the columns that were asked for, under the names that they were asked by."""

    frame: pd.DataFrame
    table: Table | None = None
    kept: pd.DataFrame | None = None
    problems: Mapping[int, str] = field(default_factory=dict)

    @property
    def notes(self) -> list[str]:
        return [] if self.table is None else self.table.notes

    def place(self, row: int) -> str:
        return f"row {self.frame.index[row]}" if self.table is None else self.table.place(row)


def is_path(data: Any) -> bool:
    return isinstance(data, str | os.PathLike)


def is_partitioned(data: Any, options: ReadOptions) -> bool:
    """Whether this is a Dask frame, or files that are too large to hold."""
    return is_collection(data) or (is_path(data) and not fits_in_memory(data, options.memory_limit))


def read_options(data: Any, given: Mapping[str, Any], for_frames: Collection[str] = ()) -> ReadOptions:
    known = [each.name for each in fields(ReadOptions)]
    for name in given:
        if name not in known:
            raise TypeError(
                f"Unknown argument {name!r}. The options for reading a file are {', '.join(known)}."
            )
        if not is_path(data) and name not in for_frames:
            raise ModelError(f"`{name}` says how to read a file, but the data is a frame. Leave it out.")
    return ReadOptions(**given)


def as_frame(data: Any) -> pd.DataFrame:
    if isinstance(data, Mapping):
        is_one_row = all(pd.api.types.is_scalar(value) for value in data.values())
        data = pd.DataFrame([data] if is_one_row else data)
    elif isinstance(data, pd.Series):
        data = data.to_frame().T.infer_objects()
    elif isinstance(data, list) and all(isinstance(row, Mapping) for row in data):
        data = pd.DataFrame(data)
    elif not isinstance(data, pd.DataFrame):
        import narwhals

        frame = narwhals.from_native(data, pass_through=True)
        if isinstance(frame, narwhals.LazyFrame):
            frame = frame.collect()
        if not isinstance(frame, narwhals.DataFrame):
            raise ModelError(
                f"The data must be a frame, or the path of a file, not {type(data).__name__}. "
                "For arrays, use ogive.LogisticRegression."
            )
        # Only an Enum has an order of its own. A Categorical's levels are in order of arrival.
        data = frame.with_columns(narwhals.selectors.categorical().cast(narwhals.String)).to_pandas()
    return data if data.columns.inferred_type == "string" else data.rename(columns=str)


def columns_named(frame: pd.DataFrame, names: Sequence[str]) -> pd.DataFrame:
    """Those columns, found regardless of case and stray spaces."""
    header = frame.columns.tolist()
    places = dict(zip(header, range(len(header)), strict=True))
    if len(places) == len(header) and all(name in places for name in names):
        positions = [places[name] for name in names]
    else:
        positions = list(map(ColumnFinder(header, "the data").one, names))
    chosen = frame.take(np.array(positions, dtype=np.intp), axis=1)
    chosen.columns = pd.Index(names, dtype=object)  # which is quicker to search than Arrow's text
    return chosen


def read_known(
    data: Any,
    kinds: Mapping[str, Kind],
    levels: Mapping[str, Sequence[str]],
    options: ReadOptions,
    conventions: Conventions,
    keep: Sequence[str] = (),
    optional: Collection[str] = (),
) -> Data:
    """Every row, for a model that knows its columns. Those in `optional` may be absent."""
    if is_path(data):
        _require_agreement(options, kinds)
        options = conventions.as_defaults(options)
        table = read_with_schema(data, kinds, options, keep=keep, levels=levels, optional=optional)
        return Data(table.frame, table, table.kept, table.problems)
    frame = as_frame(data)
    absent = [name for name in optional if name not in ColumnFinder(frame.columns, "the data")]
    names = [name for name in kinds if name not in absent]
    used = columns_named(frame, names)
    if markers := conventions.missing_numbers:
        for name in [name for name in names if kinds[name] == "number"]:
            used[name] = used[name].mask(used[name].isin(markers))
    return Data(used, kept=columns_named(frame, keep) if keep else None)


def _require_agreement(options: ReadOptions, kinds: Mapping[str, Kind]) -> None:
    """A fitted model has settled which columns it reads, and as what."""
    numbers = [name for name, kind in kinds.items() if kind != "category"]
    for option, names in (("drop", list(kinds)), ("categorical", numbers)):
        for name in getattr(options, option):
            if name in ColumnFinder(names, "the model"):
                raise ModelError(
                    f"The model was fitted without `{option}` for {name!r}. Leave it out, or refit."
                )
