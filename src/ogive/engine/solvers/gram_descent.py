"""L1 and bounded steps from an explicit Hessian, so that sweeps never touch the rows."""

from functools import partial
from math import inf

import numpy as np
from scipy.linalg import blas, lapack

from ogive.engine.compilation import Array, kernel
from ogive.engine.likelihoods import Curvature
from ogive.engine.loss import Point
from ogive.engine.penalty import Penalty
from ogive.engine.sampling import Sample
from ogive.engine.solvers.coordinate_descent import QuadraticModel, coordinate_minimum
from ogive.engine.solvers.newton import Step
from ogive.engine.solvers.quasi_newton import QuasiNewtonSteps
from ogive.engine.solvers.weak_face import Face, braces

_DAMPING = 1e-14  # keeps a singular face solvable; the step then runs to the face's edge
# A sweep that adds this share to the gain leaves nothing to find, short of collinear columns.
_EXACT, _CORRECTED = 1e-9, 1e-5
_ROUNDING = 1e-19  # of the loss: a gain that rounding of the gradient alone can give
_ROUNDS = 20


class GramSteps(QuasiNewtonSteps):
    def step(self, point: Point, penalty: Penalty, enough: float) -> Step:
        step = super().step(point, penalty, enough)
        if not step.gap <= enough:
            return step
        # The Hessian squares the condition number, and may have lost the way between nearly equal columns.
        face = Face(penalty, (point.coef + step.direction).ravel(), self._plain)
        if not face.is_weak():
            return step
        if self._is_sampled:
            self._sample_size = self.loss.design.n_rows
            self._refresh(point, penalty)
            face = Face(penalty, (point.coef + step.direction).ravel(), self._plain)
        hidden = face.step_through_rows(point, partial(self.loss.hessian_product, self._curvature))
        return hidden if hidden.gain > 4 * step.gain + 1e-13 * point.loss else step

    def _rebuild(self, point: Point, penalty: Penalty, curvature: Curvature, sample: Sample | None) -> bool:
        self._curvature, self._is_sampled = curvature, sample is not None
        self._plain = self._corrected = self.loss.hessian(curvature, sample)
        self._plain.flat[:: len(self._plain) + 1] *= 1 + 1e-14  # rounding must not leave it indefinite
        return sample is None or not point.gradient.ravel()[self._plain.diagonal() == 0].any()

    def _learn(self, change: Array, response: Array) -> None:
        change, response = change.ravel(), response.ravel()
        expected = self._corrected @ change
        found, believed = change @ response, change @ expected
        if 0 < believed < 100 * found < 1e4 * believed:
            pair = np.array((response, expected)).T
            is_copy = self._corrected is not self._plain
            weighted = pair / [found, -believed]
            self._corrected = blas.dgemm(1.0, pair, weighted, 1.0, self._corrected.T, 0, 1, is_copy).T

    def _solve(self, point: Point, penalty: Penalty, corrected: bool) -> Step:
        model = _GramModel(point, penalty, self._corrected if corrected else self._plain)
        solved = model.minimise(_CORRECTED if corrected else _EXACT, _ROUNDING * point.loss, _ROUNDS)
        return Step(model.x.reshape(point.coef.shape) - point.coef, model.gain, model.gain if solved else inf)


class _GramModel(QuadraticModel):
    def __init__(self, point: Point, penalty: Penalty, hessian: Array) -> None:
        super().__init__(point.coef, penalty)
        self._hessian, self._slopes = hessian, point.gradient.flatten()

    def sweep(self, accuracy: float, floor: float) -> tuple[float, bool]:
        # About as many sweeps as cost one solve on the face.
        budget = 8 + len(self.x) // 50 + 400_000 // (len(self.x) ** 2 + 2000)
        return _sweep(
            self._hessian, self.terms, budget, accuracy, floor + accuracy * self.gain, self.x, self._slopes
        )

    def slopes(self) -> Array:
        return self._slopes

    def product(self, vector: Array) -> Array:
        return self._hessian @ vector

    def solve_face(self, free: Array, l2: Array, rhs: Array) -> Array:
        hessian = self._hessian[free].take(free, axis=1)
        hessian += braces(hessian, free, self.n_outputs)
        damping = _DAMPING
        while damping < 1 and len(free):
            face = hessian.copy()
            diagonal = face.diagonal() * (1 + damping) + l2
            face.flat[:: len(free) + 1] = np.where(diagonal > 0, diagonal, inf)
            _, direction, failed = lapack.dposv(face.T, rhs, lower=True, overwrite_a=True)
            if not failed:
                return direction
            damping *= 1e3
        return np.zeros(len(free))

    def moved(self, change: Array) -> None:
        self._slopes += self._hessian @ change


@kernel
def _sweep(
    hessian: Array, terms: Array, budget: int, accuracy: float, floor: float, x: Array, slopes: Array
) -> tuple[float, bool]:
    """Each coefficient takes its class's intercept along, as if the column were centred."""
    n_outputs = len(x) // terms.shape[1]
    total = 0.0
    for _ in range(budget):
        last = 0.0
        for j in range(terms.shape[1]):
            l1, l2, lower, upper = terms[0, j], terms[1, j], terms[2, j], terms[3, j]
            for k in range(n_outputs):
                at = j * n_outputs + k
                mean = hessian[k, at] / hessian[k, k] if j > 0 and hessian[k, k] > 0 else 0.0
                curvature = max(hessian[at, at] - mean * hessian[k, at], 1e-12 * hessian[at, at])
                best, gain = coordinate_minimum(
                    x[at], slopes[at] - mean * slopes[k], curvature, l1, l2, lower, upper
                )
                change = best - x[at]
                if change != 0:
                    x[at] = best
                    x[k] -= mean * change
                    last += gain
                    for other in range(len(x)):
                        slopes[other] += change * (hessian[at, other] - mean * hessian[k, other])
        total += last
        if not last > accuracy * total + floor:
            return total, True
    return total, False
