"""Whether a few vectors lie on one side of a plane through the origin, with a proof either way.

Both questions here are linear feasibility problems. They are solved as non-negative least squares, whose
active-set method is much quicker on small dense matrices than a general solver and resolves finer margins.
"""

from contextlib import suppress
from typing import NamedTuple

import numpy as np
import scipy.linalg

from ogive.engine import Array
from ogive.separability.errors import SeparationUndecidedError

# Unit vectors that cancel to within this cancel exactly.
RESOLUTION = 1e-10
_MOST_STRETCHES = 5


class Side(NamedTuple):
    direction: Array | None  # with a product of at least about 1 with every vector
    shares: Array  # of the vectors in the nearest point of their hull, which is zero if there is no direction


def find_side(vectors: Array, resolution: float = RESOLUTION) -> Side:
    """The direction of the widest margin for unit vectors, or some of them with a positive sum of zero."""
    stretch, stretched, lengths = np.eye(vectors.shape[1]), vectors, np.ones(len(vectors))
    target = np.append(np.zeros(vectors.shape[1]), 1.0)
    for _ in range(_MOST_STRETCHES):
        # The point of the convex hull that is nearest to the origin.
        shares = _non_negative_fit(np.vstack((stretched.T, np.ones(len(vectors)))), target) / lengths
        support = np.flatnonzero(shares)
        if np.linalg.norm(shares @ vectors) <= resolution * shares.sum():
            return Side(None, shares / shares.sum())
        ones = np.ones(len(support))
        direction = stretch @ scipy.linalg.lstsq(stretched[support], ones, lapack_driver="gelsy")[0]
        margins = vectors @ direction
        if margins.min() > 0.1 * resolution * np.linalg.norm(direction):
            return Side(direction / margins.min(), shares / shares.sum())
        # The margin is too thin to see. Magnify the directions in which the nearest vectors hardly differ.
        _, sizes, axes = np.linalg.svd(stretched[support], full_matrices=False)
        stretch = stretch + stretch @ axes.T * (1 / np.clip(sizes, 1e-4, 1.0) - 1) @ axes
        lengths = np.linalg.norm(vectors @ stretch, axis=1)
        stretched = vectors @ stretch / lengths[:, None]
    raise SeparationUndecidedError("the classes come within rounding error of each other")


def nearest_in_cone(vectors: Array, target: Array) -> Array:
    """The nearest point to `target` that has no negative product with any of the vectors."""
    if not len(vectors):
        return target
    shares = _non_negative_fit(vectors.T, -target)
    point = target + shares @ vectors
    noise = 1e-9 + 1e-14 * shares.sum()
    if np.linalg.norm(point) <= noise:
        return np.zeros(len(target))
    if (vectors @ point).min() < -noise:
        raise SeparationUndecidedError("the search for a direction did not settle")
    return point


def _non_negative_fit(matrix: Array, target: Array) -> Array:
    """SciPy's `nnls` is quick, but on degenerate problems it can stop short without saying so."""
    from scipy.optimize import lsq_linear, nnls

    with suppress(RuntimeError):
        shares = nnls(matrix, target, maxiter=30 * max(matrix.shape))[0]
        slopes = (matrix @ shares - target) @ matrix
        if max(-slopes.min(), np.abs(slopes[shares > 0]).max(initial=0.0)) < 1e-12 * (1 + shares.sum()):
            return shares
    return np.maximum(lsq_linear(matrix, target, (0, np.inf), method="bvls", tol=1e-14).x, 0.0)
