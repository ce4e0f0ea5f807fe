"""All the arguments of a fit, checked against each other."""

from dataclasses import dataclass
from typing import Any

from ogive.dask_types import is_collection
from ogive.engine import Array, Loss
from ogive.inputs.columns import Columns
from ogive.inputs.outcome import Outcome, read_offset, read_outcome, read_weights
from ogive.inputs.predictors import read_predictors
from ogive.size_limit import require_room_for


@dataclass
class Training:
    """Fit `loss` inside `columns.naming_bad_values()`, since X has not been searched for NaN."""

    loss: Loss
    columns: Columns
    outcome: Outcome
    sample_weight: Array | None  # without the class weights


def read_training(
    X: Any,
    y: Any,
    sample_weight: Any = None,
    offset: Any = None,
    class_weight: Any = None,
    has_intercept: bool = True,
    allow_partitions: bool = False,
) -> Training:
    if is_collection(X):
        if not allow_partitions:
            raise ValueError(
                "This needs all rows in memory, and X is a Dask collection. Compute a sample of it. "
                "LogisticRegression, regularization_path and separation work on partitions."
            )
        from ogive.inputs.partitioned import read_partitioned

        return read_partitioned(X, y, sample_weight, offset, class_weight, has_intercept)
    predictors = read_predictors(X)
    outcome = read_outcome(y, predictors.n_rows)
    sample_weight = read_weights(sample_weight, predictors.n_rows)
    weights = outcome.weighted(sample_weight, class_weight)
    loss = Loss(
        predictors.design(has_intercept, weights),
        outcome.likelihood(weights),
        read_offset(offset, predictors.n_rows, outcome.n_outputs),
    )
    require_room_for(loss.shape[0] * loss.shape[1])
    return Training(loss, predictors.columns, outcome, sample_weight)
