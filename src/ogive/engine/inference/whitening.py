"""Splitting the directions of a Gram matrix into those that the rows feel and those that they do not."""

from collections.abc import Callable
from typing import NamedTuple

import numpy as np
from scipy.linalg import lapack

from ogive.engine.compilation import Array
from ogive.engine.designs import Design

# Both thresholds are for the matrix scaled to a unit diagonal, so that units do not matter.
_WEAK = 1e-6  # a pivot below this has lost digits that a standard error needs
_NULL = 1e-22
_EMPTY = 1e-290
_MANY_LEVELS = 100
# Where collinearity inflates no error by more than this, squared matrices keep nine digits.
_MOST_INFLATION = 1000.0


class Whitening(NamedTuple):
    basis: Array  # B with B' G B = I
    null: Array  # a basis of the directions with G v = 0
    lengths: Array  # the roots of G's diagonal, with 1 in place of 0
    doubt: float = 0.0  # the relative error that rounding of the data leaves in `null`

    @property
    def is_well_conditioned(self) -> bool:
        return bool((np.linalg.norm(self.basis, axis=1) * self.lengths).max() < _MOST_INFLATION)


def whiten(gram: Array, product: Callable[[Array], Array], noise: Array, floor: float = _NULL) -> Whitening:
    """Factor G = Z'WZ as accurately as a QR decomposition of the rows would.

    Forming G squares the condition number, so weak directions are measured again through `product`, which
    multiplies by G by way of the rows. `noise` is each column's length due to rounding of the data alone.
    """
    size = len(gram)
    is_empty = gram.diagonal() <= _EMPTY
    lengths = np.sqrt(np.where(is_empty, 1.0, gram.diagonal()))
    if not np.isfinite(lengths).all():  # the caller looks for the cause
        return Whitening(np.empty((size, 0)), np.eye(size), lengths)
    basis, weak, rest = _split(gram / lengths / lengths[:, None])
    basis /= lengths[:, None]
    null = np.zeros((size, len(rest)))
    null[rest, np.arange(len(rest))] = 1 / lengths[rest]
    is_doubtful = ~is_empty[rest]
    if not is_doubtful.any():
        return Whitening(basis, null, lengths)
    weak, curvatures = _measure_again(basis, weak[:, is_doubtful] / lengths[:, None], product)
    least = (floor * lengths**2 + noise**2) @ weak**2 + 1e-14 * curvatures[-1]
    is_real = curvatures > least
    basis = np.hstack((basis, weak[:, is_real] / np.sqrt(curvatures[is_real])))
    weak = weak[:, ~is_real]
    # A coordinate is known to within rounding times its standard error. Less than that is a true zero.
    doubt = 1e-14 + float(np.sqrt((noise**2 @ weak**2).max(initial=0.0)))
    uncertainty = 1e-11 / lengths + doubt * np.linalg.norm(basis, axis=1)
    weak[np.linalg.norm(weak, axis=1) < uncertainty] = 0.0
    return Whitening(basis, np.hstack((null[:, ~is_doubtful], weak)), lengths, doubt)


def whiten_columns(design: Design, weights: Array, floor: float = _NULL) -> Whitening:
    """The whitening of Z' diag(weights) Z."""
    column = np.array(weights, dtype=np.float64)[:, None]

    def product(vector: Array) -> Array:
        coef = np.ascontiguousarray(vector)[:, None]
        return design.sweep(coef, np.empty(column.shape), lambda rows, moves: moves * column[rows]).ravel()

    gram = design.grams(lambda rows: column[rows], 1)[:, :, 0]
    return whiten(gram, product, rounding_noise(design, gram), floor)


def rounding_noise(design: Design, gram: Array) -> Array:
    """A stored value is only known to within rounding of its distance from zero."""
    width = len(gram) // (design.n_columns + 1)
    return 4e-16 * np.outer(np.append(0.0, design.centre), np.sqrt(gram.diagonal()[:width])).ravel()


def _split(scaled: Array) -> tuple[Array, Array, Array]:
    """A whitening of the strong directions, the weak directions, and the coordinate that leads each."""
    levels = _diagonal_block(scaled) if len(scaled) > _MANY_LEVELS else np.empty(0, np.intp)
    if len(levels) < _MANY_LEVELS:
        return _split_by_pivots(scaled)
    # The levels of a category never meet, so eliminating them first needs no factorisation.
    others = np.setdiff1d(np.arange(len(scaled)), levels)
    cross = scaled[np.ix_(levels, others)]
    strong, faint, rest = _split_by_pivots(scaled[np.ix_(others, others)] - cross.T @ cross)
    vectors = np.zeros(scaled.shape)
    vectors[levels, np.arange(len(levels))] = 1.0
    vectors[others, len(levels) :] = head = np.hstack((strong, faint))
    vectors[levels, len(levels) :] = -cross @ head
    rank = len(scaled) - len(rest)
    return np.ascontiguousarray(vectors[:, :rank]), vectors[:, rank:], others[rest]


def _split_by_pivots(scaled: Array) -> tuple[Array, Array, Array]:
    size = len(scaled)
    if scaled.diagonal().max(initial=0.0) <= _WEAK:  # LAPACK takes any positive first pivot
        return np.empty((size, 0)), np.eye(size), np.arange(size)
    upper, pivots, rank, _ = lapack.dpstrf(scaled, tol=_WEAK)
    strong, rest = pivots[:rank] - 1, pivots[rank:] - 1
    basis = np.zeros((size, rank))
    basis[strong] = np.triu(lapack.dtrtri(upper[:rank, :rank])[0])
    weak = -basis @ upper[:rank, rank:]
    weak[rest, np.arange(len(rest))] = 1.0
    return basis, weak, rest


def _diagonal_block(scaled: Array) -> Array:
    """The longest run of coordinates that are orthogonal to each other, without the empty ones."""
    meets = np.tril(scaled != 0, -1)
    starts = np.maximum.accumulate((len(meets) - meets[:, ::-1].argmax(axis=1)) * meets.any(axis=1))
    last = np.argmax(np.arange(len(meets)) - starts)
    run = np.arange(starts[last], last + 1)
    return run[scaled.diagonal()[run] > 0.5]


def _measure_again(basis: Array, weak: Array, product: Callable[[Array], Array]) -> tuple[Array, Array]:
    """The weak directions, made conjugate to the basis and to each other, and their curvatures."""
    images = np.column_stack([product(vector) for vector in weak.T])
    shared = basis.T @ images
    curvatures, turn = np.linalg.eigh(weak.T @ images - shared.T @ shared)
    return (weak - basis @ shared) @ turn, curvatures
