"""Columns so large or so small that their squares leave the range of float64."""

import numpy as np

from ogive.engine.compilation import Array

# The squares of values beyond this, or below its reciprocal, are near the end of float64's range.
EXTREME = 1e100


def taming_scale(sizes: Array) -> Array | None:
    """Powers of two to divide columns of these magnitudes by, if any of them is extreme."""
    is_extreme = (sizes > EXTREME) | ((sizes > 0) & (sizes < 1 / EXTREME))
    return np.where(is_extreme, np.ldexp(0.5, np.frexp(sizes)[1]), 1.0) if is_extreme.any() else None
