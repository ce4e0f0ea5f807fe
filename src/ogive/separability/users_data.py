"""`ogive.separation`, and the reading of X and y that the public functions of this package share."""

from dataclasses import dataclass
from typing import Any

import numpy as np

from ogive.dask_types import is_collection
from ogive.engine import Array, Design, Loss
from ogive.inputs import Columns, Outcome, read_training
from ogive.separability.partitioned import find_partitioned_separation, spanning_sample
from ogive.separability.result import Separation
from ogive.separability.verdict import find_separation, require_finite_design


def separation(X: Any, y: Any, sample_weight: Any = None) -> Separation:
    """Whether a linear boundary predicts some or all rows perfectly.

    Args:
        X: An array, a SciPy sparse matrix, a pandas or Polars frame, or a Dask collection. An intercept is
            added, and a categorical column gets one coefficient for each level but the first.
        y: The class of each row, of two or more.
        sample_weight: Rows of zero weight are left out. The size of a positive weight does not matter.
    """
    if is_collection(X):
        return _of_partitions(X, y, sample_weight)
    data = read_data(X, y, sample_weight)
    found = find_separation(Loss(data.design, data.outcome.likelihood(data.weights)), is_finite=True)
    return found.named(data.names, data.outcome.classes.tolist(), data.order)


def _of_partitions(X: Any, y: Any, sample_weight: Any) -> Separation:
    training = read_training(X, y, sample_weight, allow_partitions=True)
    loss: Any = training.loss
    with training.columns.naming_bad_values():
        sample = spanning_sample(loss)
    kept, names, order = _against_first_levels(sample.design, training.columns, None)
    if training.columns.levels:
        loss, sample = (each.on_design(each.design.select(kept)) for each in (loss, sample))
    return find_partitioned_separation(loss, sample).named(names, training.outcome.classes.tolist(), order)


@dataclass
class UsersData:
    design: Design
    outcome: Outcome
    weights: Array | None  # 0 or 1
    names: list[str]
    order: Array  # the design's columns, as the user has them


def read_data(X: Any, y: Any, sample_weight: Any = None) -> UsersData:
    training = read_training(X, y, sample_weight)
    design, outcome, columns = training.loss.design, training.outcome, training.columns
    with columns.naming_bad_values():
        require_finite_design(design)
    weights = None if training.sample_weight is None else (training.sample_weight > 0).astype(float)
    if weights is not None:
        is_present = np.bincount(outcome.codes, weights, len(outcome.classes)) > 0
        renumbered = np.maximum(np.cumsum(is_present) - 1, 0)
        outcome = Outcome(outcome.classes[is_present], renumbered[outcome.codes])
    kept, names, order = _against_first_levels(design, columns, weights)
    return UsersData(design.select(kept) if columns.levels else design, outcome, weights, names, order)


def _against_first_levels(
    design: Design, columns: Columns, weights: Array | None
) -> tuple[Array, list[str], Array]:
    """The columns to keep, their names, and their order as the user has them."""
    names, order = columns.coefficient_names(), columns.to_user_order(np.arange(design.n_columns))
    if not columns.levels:
        return order, names, order
    is_kept = _without_first_levels(design, columns, weights)
    names = [name for name, at in zip(names, order, strict=True) if is_kept[at]]
    order = (np.cumsum(is_kept) - 1)[order[is_kept[order]]]
    return np.flatnonzero(is_kept), names, order


def _without_first_levels(design: Design, columns: Columns, weights: Array | None) -> Array:
    """With all levels beside the intercept, or one that no row has, no status would be determined."""
    counted = np.ones(design.n_rows) if weights is None else weights
    is_kept = design.transposed(counted[:, None])[1:, 0] > 0
    first = len(columns.numeric)
    is_kept[:first] = True
    for levels in columns.levels.values():
        is_kept[first + is_kept[first : first + len(levels)].argmax()] = False
        first += len(levels)
    return is_kept
