"""Predictions for a Dask collection, as a Dask array that is computed when it is asked for."""

from collections.abc import Callable
from functools import partial
from typing import Any

import numpy as np

from ogive.engine import Array
from ogive.inputs.partitioned import aligned_blocks


def lazily(method: Callable[..., Array], X: Any, offset: Any, nothing: Array) -> Any:
    """`nothing` is the method's result for no rows."""
    import dask
    import dask.array

    blocks, offsets = aligned_blocks(X, offset=offset)
    heights = X.chunks[0] if hasattr(X, "chunks") else [np.nan] * len(blocks)
    predict = dask.delayed(partial(_predict, method, nothing), traverse=False)
    return dask.array.concatenate(
        [
            dask.array.from_delayed(predict(block, own), (height, *nothing.shape[1:]), meta=nothing)
            for block, own, height in zip(blocks, offsets, heights, strict=True)
        ]
    )


def _predict(method: Callable[..., Array], nothing: Array, X: Any, offset: Any) -> Array:
    return method(X, offset) if X.shape[0] else nothing


def accuracy(predict: Callable[..., Array], X: Any, y: Any, sample_weight: Any) -> float:
    from ogive.engine.partitions.cluster import Tasks, client_of

    blocks = Tasks.of_blocks(aligned_blocks(X, y=y, sample_weight=sample_weight), client_of())
    right, total = blocks.reduce(_count_right, predict)
    return float(right / total)


def _count_right(block: tuple[Any, ...], predict: Callable[..., Array]) -> Array:
    _, X, y, weights = block
    if not X.shape[0]:
        return np.zeros(2)
    weights = np.broadcast_to(1.0 if weights is None else weights, X.shape[0])
    return np.array((weights @ (predict(X) == np.ravel(y)), weights.sum()))
