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
