"""Finding the columns that add nothing to those before them."""

import numpy as np

from ogive.engine.compilation import Array
from ogive.engine.designs import Design
from ogive.engine.extremes import taming_scale
from ogive.engine.fitting import require_finite
from ogive.engine.inference.whitening import whiten_columns
from ogive.engine.threads import own_threads

# Columns that agree to between nine and ten digits. The solvers resolve a little more than this.
COLLINEAR = 1e-19
# A column with a smaller share in a dependency takes no part in it.
_LEAST_SHARE = 1e-8


def redundant_columns(design: Design, weights: Array, order: Array | None = None) -> Array:
    """The columns of X that the intercept and earlier columns span, on the rows that have weight.

    `order` lists the columns from the earliest to the latest, if that is not how they are stored.
    """
    counted = weights > 0
    with own_threads(), np.errstate(all="ignore"):
        whitening = whiten_columns(design, counted, COLLINEAR)
        if not np.isfinite(whitening.lengths).all():
            require_finite(*design.column_range())
        elif not whitening.null.shape[1]:
            return np.empty(0, np.intp)
        if (scale := taming_scale(design.reach[1:])) is not None:
            whitening = whiten_columns(design.divided(scale), counted, COLLINEAR)
        places = np.append(
            0, 1 + (np.arange(design.n_columns) if order is None else np.asarray(order, np.intp))
        )
        null = (whitening.null * whitening.lengths[:, None])[places]
        redundant = places[_last_members(null, min(max(_LEAST_SHARE, 10 * whitening.doubt), 1e-3))]
    return np.sort(redundant[redundant > 0]) - 1


def _last_members(null: Array, least: float) -> Array:
    """The coordinates at which the null space gains a dimension, read from the last one backwards."""
    null = np.linalg.qr(null)[0]
    found = np.empty((null.shape[1], null.shape[1]))
    members: list[int] = []
    for index in np.flatnonzero(np.linalg.norm(null, axis=1) > least)[::-1]:
        known, new = found[: len(members)], null[index]
        for _ in range(2):  # once more, for what rounding left
            new = new - (known @ new) @ known
        if (length := np.linalg.norm(new)) > least:
            found[len(members)] = new / length
            members.append(index)
    return np.array(members[::-1], dtype=np.intp)
