"""Dask arrays and frames as a partitioned loss. Each partition is read as any X and y would be."""

from dataclasses import replace
from functools import partial
from typing import Any

import numpy as np

from ogive.dask_types import is_collection
from ogive.engine import Array, Loss
from ogive.engine.partitions import partitioned_loss
from ogive.engine.partitions.loss import require_few_coefficients
from ogive.engine.solvers.choice import LARGEST_HESSIAN
from ogive.inputs.columns import Columns
from ogive.inputs.outcome import MOST_CLASSES, Outcome, check_classes, read_labels, read_offset, read_weights
from ogive.inputs.predictors import read_predictors
from ogive.inputs.training import Training
from ogive.level_order import merged_order


def read_partitioned(
    X: Any,
    y: Any,
    sample_weight: Any = None,
    offset: Any = None,
    class_weight: Any = None,
    has_intercept: bool = True,
) -> Training:
    from ogive.engine.partitions.cluster import Tasks, client_of

    if y is None:
        raise ValueError("Fitting requires y to be passed, but the target y is None.")
    if not hasattr(X, "columns") and X.ndim != 2:
        raise ValueError(f"X must have 2 dimensions, not {X.ndim}. For one column, use X[:, None].")
    require_few_coefficients(X.shape[1] if not hasattr(X, "columns") else len(X.columns), 1)
    blocks = Tasks.of_blocks(
        aligned_blocks(X, y=y, sample_weight=sample_weight, offset=offset), client_of()
    ).kept()
    n_rows, seen = blocks.reduce(_census) or (0, [])
    if not n_rows:
        raise ValueError("X has no rows. Give it at least one of each class.")
    columns = _joined_columns([each[0] for each in seen])
    classes, codes = read_labels(np.concatenate([each[1] for each in seen]))
    check_classes(classes, n_rows)
    totals = np.bincount(codes, np.concatenate([each[2] for each in seen]))
    outcome = Outcome(classes, np.arange(len(classes)))
    weighted: Any = outcome.weighted(totals, class_weight)
    if not weighted.all():
        raise ValueError(
            f"The class {classes.tolist()[weighted.argmin()]!r} has a total weight of zero, which a fit over "
            "partitions cannot hold. Filter its rows out."
        )
    require_few_coefficients(int(columns.widths.sum()), outcome.n_outputs)
    parts = blocks.map(_loss, columns, classes, weighted / totals, has_intercept).kept()
    return Training(partitioned_loss(parts, n_rows), columns, outcome, None)


def aligned_blocks(X: Any, **others: Any) -> list[list[Any]]:
    """The blocks of X, and those of each other argument for the same rows."""
    from ogive.engine.partitions.cluster import blocks_of

    own = blocks_of(X, alone=not any(map(is_collection, others.values())))
    return [own, *(_like(X, len(own), name, other) for name, other in others.items())]


def _like(X: Any, count: int, name: str, other: Any) -> list[Any]:
    import dask.array

    from ogive.engine.partitions.cluster import blocks_of

    if not is_collection(other) and np.ndim(other) == 0:
        return [other] * count
    heights = getattr(X, "chunks", [[np.nan]])[0]
    if not np.isnan(heights).any():
        other = other if is_collection(other) else dask.array.from_array(np.asarray(other), name=False)
        if hasattr(other, "chunks") and not np.isnan(other.shape[0]):
            _require_rows(name, other.shape[0], X.shape[0])
            other = other.rechunk({0: heights})
    if not is_collection(other) or len(blocks := blocks_of(other, alone=False)) != count:
        raise ValueError(
            f"{name} must be a Dask collection with the same partitions as X. Take both from one frame, or "
            "give arrays of known lengths with to_dask_array(lengths=True)."
        )
    return blocks


def _require_rows(name: str, length: int, n_rows: int) -> None:
    if length != n_rows:
        raise ValueError(
            f"X has {n_rows} rows where {name} has {length}. Give them the same rows and partitions."
        )


def _census(block: tuple[Any, ...]) -> tuple[int, list[Any]] | None:
    _, X, y, weights, _ = block
    _require_rows("y", len(y), X.shape[0])
    if not len(y):
        return None
    classes, codes = read_labels(y)
    if len(classes) > MOST_CLASSES:
        check_classes(classes, len(codes))
    columns = read_predictors(X).columns
    if columns.widths.sum() >= LARGEST_HESSIAN:
        require_few_coefficients(int(columns.widths.sum()), 1)
    return len(codes), [(columns, classes, np.bincount(codes, _weights(weights, len(codes))))]


def _weights(weights: Any, n_rows: int) -> Array | None:
    """Unlike the whole, one partition may have no weight at all."""
    is_weightless = weights is not None and np.shape(weights) == (n_rows,) and not np.asarray(weights).any()
    return np.zeros(n_rows) if is_weightless else read_weights(weights, n_rows)


def _joined_columns(seen: list[Columns]) -> Columns:
    first = seen[0]
    for other in seen:
        if (other.count, other.names, other.levels.keys()) != (first.count, first.names, first.levels.keys()):
            raise ValueError(
                "The partitions of X differ in their columns, or in which hold text. Make them alike."
            )
    merge = partial(np.array, dtype=object)
    return replace(
        first, levels={at: merge(merged_order(each.levels[at] for each in seen)) for at in first.levels}
    )


def _loss(
    block: tuple[Any, ...], columns: Columns, classes: Array, factors: Array, has_intercept: bool
) -> Any:
    _, X, y, weights, offset = block
    if not len(y):
        return None
    predictors = read_predictors(X, columns)
    predictors.n_levels = sum(map(len, columns.levels.values()))  # no level is unseen
    own, codes = read_labels(y)
    outcome = Outcome(classes, np.searchsorted(classes, own)[codes])
    weights = _weights(weights, len(codes))
    weights = factors[outcome.codes] * (1.0 if weights is None else weights)
    offset = read_offset(offset, len(codes), outcome.n_outputs)
    return Loss(predictors.design(has_intercept, weights), outcome.likelihood(weights), offset)
