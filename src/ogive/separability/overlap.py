"""Proving from a fit, with no linear program, that inequalities can only hold as equations.

If some inequalities sum to zero under positive weights, no direction makes one of them strict (Stiemke's
lemma). Near a maximum of the likelihood the residuals m are almost such weights. With x the solution of
(A' diag(m) A) x = A' m, the weights m (1 - A x) sum the rows of A to zero exactly, and they are positive
wherever A x < 1.
"""

from collections.abc import Callable

import numpy as np

from ogive.engine import Array
from ogive.engine.inference import against_baseline
from ogive.separability.inequalities import Inequalities

_MOST_ROUNDS = 12


def proven_ties(system: Inequalities, coef: Array, solve: Callable[[Array], Array], least: float) -> Array:
    """The weights of a set of inequalities that are proven ties, and zero for the others.

    `solve` gives x for some weights. Weights below `least` times the largest are lost in its error.
    """
    weights = system.multipliers(system.loss.evaluate(system.design.from_raw(coef)).scores) * system.live
    weights *= weights > least * weights.max()
    for _ in range(_MOST_ROUNDS):
        if not weights.any():
            break
        is_suspect = ~(system.margins(solve(weights)) < 0.7) & (weights > 0)
        if not is_suspect.any():
            return weights
        weights[is_suspect] = 0.0
    return np.zeros(weights.shape)


def open_directions(system: Inequalities, coef: Array) -> Array:
    """A basis of a space that holds every separating direction. It is empty where the fit rules all out."""
    nulls = [np.empty(0)]

    def solve(weights: Array) -> Array:
        basis, nulls[0], lengths, _ = system.whitening(weights)
        if not np.isfinite(lengths).all():
            return np.full(system.size, np.nan)
        return basis @ (system.transposed(weights) @ basis)

    null = nulls[0] if proven_ties(system, coef, solve, least=1e-7).any() else np.eye(system.size)
    return system.without_absent_intercept(null)


def as_direction(system: Inequalities, coef: Array) -> Array:
    return against_baseline(system.design.from_raw(coef)).ravel()
