"""Steps among the coefficients that are neither zero nor at a bound, where those are nearly collinear."""

from collections.abc import Callable

import numpy as np

from ogive.engine.compilation import Array
from ogive.engine.loss import Point
from ogive.engine.penalty import Penalty
from ogive.engine.solvers.factor import Factor
from ogive.engine.solvers.newton import Step


def braces(hessian: Array, free: Array, n_outputs: int) -> Array | float:
    """Curvature for the shift of each row of a softmax whose classes are all free.

    Little or nothing else holds it, and rounding would wander along it. The sweeps find it on its own.
    """
    if n_outputs == 1:
        return 0.0
    rows = free // n_outputs
    is_loose = np.bincount(rows)[rows] == n_outputs
    return (rows[:, None] == rows) * (1e-3 * is_loose * np.bincount(rows, hessian.diagonal())[rows])


class Face:
    """That of the flat coefficients `x`."""

    def __init__(self, penalty: Penalty, x: Array, hessian: Array) -> None:
        n_outputs = len(x) // penalty.terms.shape[1]
        l1, _, lower, upper = terms = penalty.terms.repeat(n_outputs, axis=1)
        free = np.flatnonzero(((x != 0) | (l1 == 0)) & (x > lower) & (x < upper) & (hessian.diagonal() > 0))
        self._free, self._terms, self._signs = free, terms[:, free], np.sign(x[free])
        self._hessian = hessian[free].take(free, axis=1)
        self._added = braces(self._hessian, free, n_outputs) + np.diag(self._terms[1])

    def is_weak(self) -> bool:
        return len(self._free) > 1 and Factor(self._hessian + self._added).is_weak

    def step_through_rows(self, point: Point, product: Callable[[Array], Array]) -> Step:
        """Newton's step with weak directions measured by `product`, cut short if the penalty says so."""
        free, (l1, l2, lower, upper), whole = self._free, self._terms, np.zeros(point.coef.shape)

        def on_face(vector: Array) -> Array:
            whole.ravel()[free] = vector
            return product(whole).ravel()[free] + self._added @ vector

        x = point.coef.ravel()[free]
        slopes = point.gradient.ravel()[free] + l2 * x
        pull = -(slopes + l1 * self._signs)
        direction = Factor(self._hessian + self._added, on_face).solve(pull)
        longest = min(
            1.0, np.nanmin(np.abs((np.where(direction < 0, lower, upper) - x) / direction), initial=1.0)
        )
        kinks = np.where(l1 > 0, -x / direction, -1.0)
        lengths = np.append(kinks[(kinks > 0) & (kinks < longest)], [longest / 2, longest])
        reached = np.where(kinks == lengths[:, None], 0.0, x + lengths[:, None] * direction)
        gains = (np.abs(x) - np.abs(reached)) @ l1 - lengths * (
            slopes @ direction + lengths / 2 * (pull @ direction)
        )
        best = gains.argmax()
        whole.ravel()[free] = reached[best] - x
        return Step(whole, float(gains[best]), float(gains[best]) if lengths[best] == 1 else np.inf)
