"""The second pass, which counts the complete rows and collects their levels, classes and clusters."""

from collections import Counter
from collections.abc import Mapping
from typing import Any, NamedTuple

import numpy as np
import pandas as pd

from ogive.engine.partitions import Partitions
from ogive.model.data.rows import complete_rows, row_weights
from ogive.model.errors import ModelError, NoUsableRowsError, argument
from ogive.model.formula.expressions import Expression, evaluate
from ogive.model.outcome import MOST_CLASSES
from ogive.model.partitioned.learning import (
    Rows,
    levels_in,
    merged_levels,
)
from ogive.model.partitioned.survey import Read
from ogive.model.record import Intake, Roles
from ogive.model.variables import Array, Coded, Values
from ogive.tables import Kind

MOST_CLUSTERS = 2_000_000
_MOST_NOTES = 20


class Count(NamedTuple):
    intake: Intake
    n_obs: float
    levels: list[dict[str, Any]]
    classes: list[Any]
    clusters: Array
    complaint: str = ""


def take_census(rows: Partitions, outcome: Expression, categories: list[str], roles: Roles) -> Count:
    """`rows` are the results of `complete`."""
    found = rows.reduce(_census, outcome, categories, roles, combine=_together)
    if not found.levels:
        raise ModelError(found.complaint)
    return found


def complete(read: Read, kinds: Mapping[str, Kind], roles: Roles) -> Rows | NoUsableRowsError:
    try:
        values, rows, intake = complete_rows(read.data, kinds, roles, {})
    except NoUsableRowsError as error:
        return error
    weights = row_weights(values, roles, len(rows))
    return Rows(
        read.number, values, weights if roles.trials is None else weights * values[roles.trials], intake
    )


def usable(rows: Rows | NoUsableRowsError) -> Rows | None:
    return rows if isinstance(rows, Rows) else None


def cluster_keys(column: Array | Coded) -> Array:
    """A number for each row's cluster that is the same in every partition."""
    if isinstance(column, Coded):
        bare = np.array([level.strip(" ") for level in column.levels], dtype=object)
        return pd.util.hash_array(bare, categorize=False)[column.codes]
    return pd.util.hash_array(column + 0.0)


def _census(rows: Any, outcome: Expression, categories: list[str], roles: Roles) -> Count:
    clusters = np.empty(0, np.uint64)
    if isinstance(rows, NoUsableRowsError):
        return Count(rows.intake, 0.0, [], [], clusters, str(rows))
    values: Values = rows.values
    column = evaluate(outcome, values)
    if isinstance(column, Coded):
        classes: Any = levels_in(column, "the outcome")
    else:
        classes = np.sort(pd.unique(column))
        classes = np.append(classes[:MOST_CLASSES], classes[-1])
    return Count(
        rows.intake,
        float(row_weights(values, roles, len(column)).sum()),
        [{name: levels_in(values[name], name) for name in categories}],
        [classes],
        clusters if roles.cluster is None else _few(np.unique(cluster_keys(values[roles.cluster]))),
    )


def _together(first: Count, second: Count) -> Count:
    a, b = first.intake, second.intake
    intake = Intake(
        a.n_rows + b.n_rows,
        a.n_incomplete + b.n_incomplete,
        a.n_weightless + b.n_weightless,
        dict(Counter(a.missing) + Counter(b.missing)),
        {},
        tuple(dict.fromkeys(a.notes + b.notes))[:_MOST_NOTES],
    )
    return Count(
        intake,
        first.n_obs + second.n_obs,
        first.levels + second.levels,
        first.classes + second.classes,
        _few(np.union1d(first.clusters, second.clusters)),
        first.complaint or second.complaint,
    )


def _few(clusters: Array) -> Array:
    if len(clusters) > MOST_CLUSTERS:
        raise ModelError(
            f"A fit over partitions is limited to {MOST_CLUSTERS:,} clusters. Use larger clusters, or "
            f"{argument('cov', 'HC1')} in their place."
        )
    return clusters


def all_classes(sample: Array | Coded, found: list[Any], is_file: bool) -> Array | Coded:
    """The sample's outcomes, which show how often values repeat, and then every value once."""
    if not isinstance(sample, Coded):
        return np.concatenate([sample, np.unique(np.concatenate(found))])
    every = merged_levels(found, is_file)
    return Coded(np.append(sample.recoded(every.levels), every.codes), every.levels)
