"""L1 and bounded steps from an explicit Hessian, so that sweeps never touch the rows."""

from math import inf

import numpy as np
from scipy.linalg import lapack

from ogive.engine.compilation import Array, kernel
from ogive.engine.likelihoods import Curvature
from ogive.engine.loss import Loss, Point
from ogive.engine.penalty import Penalty
from ogive.engine.sampling import Sample
from ogive.engine.solvers.coordinate_descent import EXACT, QuadraticModel, coordinate_minimum, flat_terms
from ogive.engine.solvers.newton import Step
from ogive.engine.solvers.quasi_newton import QuasiNewtonSteps, hessian_row_cost

_DAMPING = 1e-13  # keeps a singular face solvable; the step then runs to the face's edge
_NEARLY_ACTIVE = 0.1


class GramSteps(QuasiNewtonSteps):
    """The Hessian covers only the live columns: those that are in the model or about to enter it."""

    def __init__(self, loss: Loss) -> None:
        super().__init__(loss)
        self._part = loss
        self._terms_for: Penalty | None = None

    def _row_cost(self) -> float:
        return hessian_row_cost(self._part)

    def _rebuild(self, point: Point, penalty: Penalty, curvature: Curvature, sample: Sample | None) -> bool:
        design = self.loss.design
        self._live: Array | slice = slice(None)
        self._part, self._idle, self._terms_for = self.loss, None, None
        if design.n_columns > max(64, design.n_rows / 50):
            is_live = (penalty.violation(point.coef, point.gradient) >= -_NEARLY_ACTIVE * penalty.l1).any(
                axis=1
            )
            is_live |= point.coef.any(axis=1)
            is_live[0] = True
            if is_live.mean() < 0.8:
                self._live, self._idle = np.flatnonzero(is_live), ~is_live
                self._part = self.loss.on_design(design.select(self._live[1:] - 1))
        self._plain = self._corrected = self._part.hessian(curvature, sample)
        return not point.gradient[self._live].ravel()[self._plain.diagonal() == 0].any()

    def _covers(self, point: Point, penalty: Penalty) -> bool:
        return self._idle is None or not (penalty.violation(point.coef, point.gradient)[self._idle] > 0).any()

    def _learn(self, change: Array, response: Array) -> None:
        change, response = change[self._live].ravel(), response[self._live].ravel()
        expected = self._corrected @ change
        found, believed = change @ response, change @ expected
        if 0 < believed < 100 * found < 1e4 * believed:
            pair = np.array((response, expected))
            self._corrected = self._corrected + pair.T @ (pair / [[found], [-believed]])

    def _solve(self, point: Point, penalty: Penalty, corrected: bool) -> Step:
        if penalty is not self._terms_for:
            self._terms_for, self._terms = (
                penalty,
                flat_terms(penalty.on_rows(self._live), self.loss.shape[1]),
            )
        coef = point.coef[self._live]
        hessian = self._corrected if corrected else self._plain
        model = _GramModel(coef, self._terms, hessian, point.gradient[self._live])
        solved = model.minimise(EXACT)
        direction = np.zeros(point.coef.shape)
        direction[self._live] = model.x.reshape(coef.shape) - coef
        return Step(direction, model.gain, model.gain if solved else inf)


class _GramModel(QuadraticModel):
    def __init__(self, coef: Array, terms: Array, hessian: Array, gradient: Array) -> None:
        super().__init__(coef, terms)
        self._hessian, self._slopes, self._n_outputs = hessian, gradient.flatten(), coef.shape[1]

    def sweep(self, accuracy: float) -> tuple[float, float]:
        # About as many sweeps as cost one solve on the face.
        budget = 4 + len(self.x) // 50 + 400_000 // (len(self.x) ** 2 + 2000)
        return _sweep(
            self._hessian, self._n_outputs, self.terms, budget, accuracy, self.gain, self.x, self._slopes
        )

    def slopes(self) -> Array:
        return self._slopes

    def product(self, vector: Array) -> Array:
        return self._hessian @ vector

    def solve_face(self, free: Array, rhs: Array) -> Array:
        damping = _DAMPING
        while damping < 1 and len(free):
            face = np.empty((len(free), len(free)))
            _copy_face(self._hessian, self.terms[1], free, damping, face)
            _, direction, failed = lapack.dposv(face.T, rhs, lower=True, overwrite_a=True)
            if not failed:
                return direction
            damping *= 1e3
        return np.zeros(len(free))

    def moved(self, change: Array) -> None:
        self._slopes += self._hessian @ change


@kernel
def _copy_face(hessian: Array, l2: Array, free: Array, damping: float, out: Array) -> None:
    for a in range(len(free)):
        line = hessian[free[a]]
        for b in range(a, len(free)):
            out[a, b] = line[np.uint64(free[b])]
        diagonal = out[a, a] * (1.0 + damping) + l2[free[a]]
        out[a, a] = diagonal if diagonal > 0 else 1.0


@kernel
def _sweep(
    hessian: Array,
    n_outputs: int,
    terms: Array,
    budget: int,
    accuracy: float,
    earlier: float,
    x: Array,
    slopes: Array,
) -> tuple[float, float]:
    """Each coefficient takes its class's intercept along, as if the column were centred."""
    total = last = 0.0
    for _ in range(budget):
        last = 0.0
        for at in range(len(x)):
            k = at % n_outputs
            mean = hessian[k, at] / hessian[k, k] if at >= n_outputs and hessian[k, k] > 0 else 0.0
            curvature = max(hessian[at, at] - mean * hessian[k, at], 1e-12 * hessian[at, at])
            best, gain = coordinate_minimum(x[at], slopes[at] - mean * slopes[k], curvature, terms, at)
            change = best - x[at]
            if change != 0:
                x[at] = best
                x[k] -= mean * change
                last += gain
                own, intercept = hessian[at], hessian[k]
                for other in range(len(x)):
                    slopes[other] += change * (own[other] - mean * intercept[other])
        total += last
        if last <= accuracy * (earlier + total):
            break
    return total, last
