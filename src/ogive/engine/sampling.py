"""Samples of rows that stand for all of them. The same data always give the same sample."""

from typing import NamedTuple

import numpy as np

from ogive.engine.compilation import Array, kernel

# A sample holds about this many rows of each rare column, or all of them if there are fewer.
_ROWS_FOR_RARE_COLUMN = 60.0


class Sample(NamedTuple):
    rows: Array
    inflation: Array  # 1 / the chance that the row was drawn


def draw_sample(size: float, importance: Array, weights: Array, scarcity: Array | None) -> Sample:
    """Half of the chances are equal and half follow `importance`. Rows of zero weight are left out."""
    n_rows = len(weights)
    rows, inflation = np.empty(n_rows, np.intp), np.empty(n_rows)
    even, slope = 0.5 * size / n_rows, 0.5 * size / importance.sum()
    scarcity = np.empty(0) if scarcity is None else scarcity
    count = _draw(even, slope, importance, weights, scarcity, rows, inflation)
    return Sample(rows[:count].copy(), inflation[:count].copy())


@kernel
def _draw(
    even: float, slope: float, importance: Array, weights: Array, scarcity: Array, rows: Array, out: Array
) -> int:
    count = 0
    for i in range(len(weights)):
        chance = even + slope * importance[i]
        if len(scarcity):
            chance += _ROWS_FOR_RARE_COLUMN * scarcity[i]
        # Multiples of the golden ratio spread evenly and fall in step with no period in the data.
        uniform = (i * 0x9E3779B9 & 0xFFFFFFFF) / 2.0**32
        if uniform < chance and weights[i] > 0:
            rows[count], out[count] = i, max(1.0, 1.0 / chance)
            count += 1
    return count
