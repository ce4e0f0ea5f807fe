"""Which rows count, and their values as observations."""

from collections.abc import Mapping
from dataclasses import replace
from typing import Any

import numpy as np
import pandas as pd

from ogive.model.data.observations import Observations
from ogive.model.data.sources import Data
from ogive.model.errors import ModelError, NoUsableRowsError, counted
from ogive.model.outcome import Outcome
from ogive.model.record import Intake, Roles
from ogive.model.variables import (
    Array,
    Coded,
    is_missing,
    read_column,
    take,
)
from ogive.tables import Kind
from ogive.tables.errors import listed, quoted


def complete_rows(
    data: Data, kinds: Mapping[str, Kind], roles: Roles, left_out: dict[str, str]
) -> tuple[dict[str, Array | Coded], Array, Intake]:
    """The values and the positions of the rows that count."""
    frame = data.frame
    if not len(frame):
        raise ModelError("The data has no rows.")
    values = {name: read_column(frame[name], kind) for name, kind in kinds.items()}
    gaps = {name: gap for name, column in values.items() if (gap := _gaps(name, column, data)) is not None}
    is_used = ~np.logical_or.reduce([np.zeros(len(frame), dtype=bool), *gaps.values()])
    missing = {name: int(gap.sum()) for name, gap in gaps.items()}
    n_complete = int(is_used.sum())
    intake = Intake(len(frame), len(frame) - n_complete, n_complete, missing, left_out, tuple(data.notes))
    if not n_complete:
        worst = sorted(missing, key=lambda name: -missing[name])
        raise NoUsableRowsError(
            f"Every row has a missing value, most often in {listed(worst[:3])}. Leave that out.", intake
        )
    for role in ("weights", "trials", "offset"):
        if (name := getattr(roles, role)) is not None:
            is_used &= _counts(role, name, values[name], kinds[name], data)
    if not is_used.any():
        raise NoUsableRowsError("Every row has a weight of zero, or no trials.", intake)
    intake = replace(intake, n_weightless=n_complete - int(is_used.sum()))
    rows = np.flatnonzero(is_used)
    return values if len(rows) == len(frame) else take(values, rows), rows, intake


def observe(
    outcome: Outcome, values: Mapping[str, Any], roles: Roles, rows: Array, index: pd.Index
) -> Observations:
    clusters = None
    if (grouping := roles.strata if roles.cluster is None else roles.cluster) is not None:
        # Numbered by first appearance, which needs no sorting of text and skips unused levels.
        column = values[grouping]
        clusters = pd.factorize(column.codes if isinstance(column, Coded) else column)[0]
    trials = None if roles.trials is None else values[roles.trials]
    weights = row_weights(values, roles, len(rows))
    index = index if len(rows) == len(index) else index[rows]
    return Observations(outcome, values, outcome.encode(values), weights, trials, clusters, rows, index)


def row_weights(values: Mapping[str, Any], roles: Roles, n_rows: int) -> Array:
    return np.ones(n_rows) if roles.weights is None else np.ascontiguousarray(values[roles.weights])


def _gaps(name: str, column: Array | Coded, data: Data) -> Array | None:
    if isinstance(column, Coded):
        return is_missing(column) if column.codes.min() < 0 else None
    if np.isfinite(column).all():
        return None
    for row in np.flatnonzero(np.isinf(column))[:1]:
        raise ModelError(
            f"Column {quoted(name)} is infinite in {data.place(row)}. Correct it, or make it missing."
        )
    return is_missing(column)


def _counts(role: str, name: str, column: Any, kind: Kind, data: Data) -> Array | bool:
    """Which rows count at all."""
    if kind not in ("number", "boolean"):
        raise ModelError(f"The {role} column {quoted(name)} must hold numbers.")
    if role == "offset":
        return True
    if len(rows := np.flatnonzero(column < 0)):
        raise ModelError(
            f"The {role} column {quoted(name)} is negative in {counted(len(rows), 'row')}, first in "
            f"{data.place(rows[0])}. Correct it: a row cannot count less than zero times."
        )
    return column > 0
