"""Each coefficient's range over the cone of directions in which the likelihood never falls.

A coefficient is finite if it is zero on the cone's whole span. Otherwise the separating direction, which
lies inside the cone, shows one sign, and the question is whether the other occurs too.
"""

from time import monotonic

import numpy as np
import scipy.sparse

from ogive.engine import Array
from ogive.engine.inference.baseline import raw_vectors
from ogive.separability.cone import TIE, Cone
from ogive.separability.errors import SeparationUndecidedError
from ogive.separability.inequalities import Inequalities
from ogive.separability.iterative import NOISE, LeastSquares
from ogive.separability.search import DENSE_LIMIT, Finding

FINITE, RISING, FALLING, UNDETERMINED = "finite", "+inf", "-inf", "undetermined"

_FEW_DIMENSIONS = 25  # for which a search for each coefficient is quicker than the shortcuts
_N_PROBES = 4
_MOST_ENTRIES = 20_000_000
_MOST_SECONDS = 30.0


def statuses(finding: Finding) -> Array:
    """A flat table of the statuses of the raw coefficients."""
    system = finding.system
    status = np.full(system.size, FINITE, dtype="U12")
    if finding.is_full_rank:
        return status
    strict = np.zeros(system.live.shape, bool) if finding.strict is None else finding.strict
    direction = np.zeros(system.size) if finding.direction is None else finding.direction
    if system.size <= DENSE_LIMIT:
        cone = finding.cone or Cone(system, _null_space(system, system.live & ~strict), direction)
        span, noise = cone.span(), TIE
    else:
        solver, cone, noise = LeastSquares(system), None, NOISE
        span = np.column_stack([solver.random_tied(system.live & ~strict) for _ in range(_N_PROBES)])
    moves = _moves(system, span, noise)
    status[moves] = UNDETERMINED
    signs = (
        np.sign(raw_vectors(system.design, direction))
        * moves
        * _moves(system, _unit(system, direction), 1e-13)
    )
    if not signs.any():
        return status
    functionals = raw_vectors(system.design, span) * signs[:, None]
    functionals[signs != 0] /= np.linalg.norm(functionals[signs != 0], axis=1, keepdims=True)
    is_fixed = np.zeros(system.size, bool)
    if cone is None or span.shape[1] > _FEW_DIMENSIONS:
        flat = _null_space(system, system.live) if cone else solver.random_tied(system.live)[:, None]
        signs[_moves(system, flat, noise)] = 0.0
        is_fixed = _equals_an_inequality(system, strict, span, functionals * (signs != 0)[:, None])
    is_known = is_fixed | (signs == 0)
    flips = cone.reaches(functionals, is_known) if cone else _flips_by_program(system, moves, signs, is_known)
    status[(signs > 0) & ~flips], status[(signs < 0) & ~flips] = RISING, FALLING
    return status


def _unit(system: Inequalities, direction: Array) -> Array:
    return direction[:, None] / (np.abs(direction * system.scale).max() or 1.0)


def _null_space(system: Inequalities, ties: Array) -> Array:
    null = system.without_absent_intercept(system.whitening(ties.astype(float)).null)
    return null / np.linalg.norm(null * system.scale[:, None], axis=0)


def _moves(system: Inequalities, span: Array, noise: float) -> Array:
    """Which raw coefficients change along some column of `span`, whose columns have about unit length."""
    lengths = np.linalg.norm(span, axis=1)
    moves = lengths * system.scale > noise
    span, width = span * moves[:, None], system.shape[1]
    # A raw intercept or threshold is a difference, which may cancel.
    terms = 1 + np.abs(system.design.centre) @ (lengths * moves).reshape(system.shape)[1:]
    raw = raw_vectors(system.design, span)
    is_shifted = (raw != span).any(axis=1) | (np.arange(len(raw)) < width)
    return np.where(is_shifted, np.linalg.norm(raw, axis=1) > noise * np.tile(terms, system.shape[0]), moves)


def _equals_an_inequality(system: Inequalities, strict: Array, span: Array, functionals: Array) -> Array:
    """Which functionals are multiples of an inequality, as that of a level without events is."""
    from scipy.spatial import KDTree

    asked, found = np.flatnonzero(functionals.any(axis=1)), np.zeros(len(functionals), bool)
    if len(asked):
        mixing = np.linalg.qr(np.random.default_rng(0).normal(size=(span.shape[1], _N_PROBES)))[0]
        prints = np.column_stack([system.margins(span @ mix)[strict] for mix in mixing.T])
        own = functionals[asked] @ mixing
        prints, own = (each / np.linalg.norm(each, axis=1, keepdims=True) for each in (prints, own))
        distinct = prints[np.unique(prints[:, 0].round(9), return_index=True)[1]]
        found[asked] = KDTree(distinct).query(own)[0] < 1e-8
    return found


def _flips_by_program(system: Inequalities, moves: Array, signs: Array, is_known: Array) -> Array:
    """Which coefficients also take the opposite of their sign, by one sparse linear program for each."""
    flips = np.zeros(system.size, bool)
    if is_known.all():
        return flips
    from scipy.optimize import linprog

    too_many = SeparationUndecidedError(
        f"the verdict stands, but the status of {(~is_known).sum():,} coefficients takes too long"
    )
    if np.count_nonzero(system.live) * system.design.row_cost > 3 * _MOST_ENTRIES:
        raise too_many
    free = np.flatnonzero(moves | (np.arange(system.size) < system.shape[1] * system.design.has_intercept))
    matrix = system.matrix(np.flatnonzero(system.live))[:, free] @ scipy.sparse.diags_array(
        1 / system.scale[free]
    )
    matrix, deadline = matrix[np.diff(matrix.indptr) > 0], monotonic() + _MOST_SECONDS
    for index in np.flatnonzero(~is_known).tolist():
        if flips[index]:
            continue
        cost = signs[index] * _raw_functional(system, index)[free] / system.scale[free]
        options = {"time_limit": max(deadline - monotonic(), 0.0)}
        result = linprog(
            cost / np.abs(cost).max(), -matrix, np.zeros(matrix.shape[0]), bounds=(-1, 1), options=options
        )
        if not result.success:
            raise too_many
        witness = np.zeros(system.size)
        witness[free] = result.x / system.scale[free]
        flips |= ~is_known & (signs * raw_vectors(system.design, witness) * system.scale < -NOISE)
    return flips


def _raw_functional(system: Inequalities, index: int) -> Array:
    functional = np.zeros(system.shape)
    functional.put(index, 1.0)
    if index < system.shape[1]:
        functional[1:, index] = -system.design.centre
    return functional.ravel()
