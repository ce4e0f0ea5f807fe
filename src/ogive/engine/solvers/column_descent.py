"""L1 and bounded steps from the columns themselves, where a Hessian would be too large."""

from math import inf

import numpy as np

from ogive.engine.compilation import Array, kernel
from ogive.engine.likelihoods import Curvature
from ogive.engine.loss import Loss, Point
from ogive.engine.penalty import Penalty
from ogive.engine.solvers.conjugate_gradient import ConjugateGradients
from ogive.engine.solvers.coordinate_descent import QuadraticModel, coordinate_minimum, flat_terms
from ogive.engine.solvers.newton import Step

_SWEEPS = 20
_ROUGH, _CERTIFYING = 3e-3, 1e-5


class ColumnSteps:
    """Holds Z by columns. Those that are mostly full are stored whole and centred on their means."""

    def __init__(self, loss: Loss) -> None:
        self.loss = loss
        design, matrix = loss.design, loss.design.to_sparse()
        full = np.flatnonzero(np.diff(matrix.indptr) > design.n_rows / 2)
        lines = np.empty((len(full) + 1, design.n_rows))
        lines[0], lines[1:] = design.has_intercept, matrix[:, full].toarray().T
        self.means = np.zeros(loss.shape[0])
        if design.has_intercept:
            weights = loss.likelihood.weights
            self.means[full + 1] = lines[1:] @ weights / weights.sum()
            lines[1:] -= self.means[full + 1, None]
        line_of = np.full(loss.shape[0], -1)
        line_of[0], line_of[full + 1] = 0, np.arange(1, len(lines))
        self.columns = (
            lines,
            line_of,
            matrix.indptr.astype(np.uint64),
            matrix.indices.astype(np.uint32),
            matrix.data,
        )
        self._random = np.random.default_rng(0)

    def step(self, point: Point, penalty: Penalty, enough: float) -> Step:
        is_live = (penalty.violation(point.coef, point.gradient) > -0.05 * penalty.l1) | (point.coef != 0)
        is_live[0] = True
        model = _ColumnModel(self, point, penalty, np.flatnonzero(is_live), self._random)
        model.minimise(_ROUGH)
        solved = model.gain <= enough and model.minimise(_CERTIFYING)
        return Step(model.x.reshape(point.coef.shape) - point.coef, model.gain, model.gain if solved else inf)


class _ColumnModel(QuadraticModel):
    """Tracks how far each row's scores have moved. A row's Hessian is diag(own) - coupling coupling'."""

    def __init__(
        self, steps: ColumnSteps, point: Point, penalty: Penalty, live: Array, random: np.random.Generator
    ) -> None:
        self._loss, self._steps, self._point, self._live, self._random = (
            steps.loss,
            steps,
            point,
            live,
            random,
        )
        super().__init__(point.coef, flat_terms(penalty, self._loss.shape[1]))
        self._curvature: Curvature = self._loss.curvature(point)
        diagonal = np.ascontiguousarray(self._curvature.diagonal.T)
        self._diagonal = np.zeros(len(self.x))
        _fill_diagonal(steps.columns, diagonal, live, self._diagonal)
        coupling = self._curvature.coupling
        self._coupling = None if coupling is None else np.ascontiguousarray(coupling.T)
        self._own = diagonal if self._coupling is None else diagonal + np.square(self._coupling)
        self._moves, self._shared = np.zeros(diagonal.shape), np.zeros(diagonal.shape[1])
        self._centred_gradient = (point.gradient - steps.means[:, None] * point.gradient[0]).ravel()

    def sweep(self, accuracy: float) -> tuple[float, float]:
        total = last = 0.0
        for _ in range(_SWEEPS):
            last = _sweep(
                self._steps.columns,
                self._steps.means,
                self._random.permutation(self._live),  # a fixed order is slow on correlated columns
                self._centred_gradient,
                self._diagonal,
                self.terms,
                self._own,
                self._coupling,
                self._moves,
                self._shared,
                self.x,
            )
            total += last
            if last <= accuracy * (self.gain + total):
                break
        return total, last

    def slopes(self) -> Array:
        return self._point.gradient.ravel() + self.product(self.x - self._point.coef.ravel())

    def product(self, vector: Array) -> Array:
        return self._loss.hessian_product(self._curvature, vector.reshape(self._loss.shape)).ravel()

    def solve_face(self, free: Array, rhs: Array) -> Array:
        padded = np.zeros(len(self.x))
        l2 = self.terms[1, free] + 1e-9 * self._diagonal[free]
        diagonal = (self._diagonal[free] + l2)[:, None]
        inverse = np.where(diagonal > 0, 1 / diagonal, 0.0)

        def product(vector: Array) -> Array:
            padded[free] = vector.ravel()
            return self.product(padded)[free, None]

        system = ConjugateGradients(product, l2, lambda residual: residual * inverse, rhs[:, None])
        system.run(0.03)
        return system.solution.ravel()

    def moved(self, change: Array) -> None:
        moves = self._loss.design.scores(change.reshape(self._loss.shape)).T
        self._moves += moves
        if self._coupling is not None:
            self._shared += (self._coupling * moves).sum(axis=0)


@kernel
def _fill_diagonal(columns: tuple[Array, ...], weights: Array, live: Array, out: Array) -> None:
    lines, line_of, starts, rows, values = columns
    for at in live:
        j, k = divmod(at, len(weights))
        total, weight = 0.0, weights[k]
        if line_of[j] >= 0:
            line = lines[line_of[j]]
            for i in range(len(line)):
                total += line[i] * line[i] * weight[i]
        else:
            for entry in range(starts[j - 1], starts[j]):
                total += values[entry] * values[entry] * weight[rows[entry]]
        out[at] = total


@kernel
def _sweep(
    columns: tuple[Array, ...],
    means: Array,
    order: Array,
    gradient: Array,
    diagonal: Array,
    terms: Array,
    own: Array,
    coupling: Array | None,
    moves: Array,
    shared: Array,
    x: Array,
) -> float:
    lines, line_of, starts, rows, values = columns
    total = 0.0
    for at in order:
        j, k = divmod(at, len(own))
        slope, weight, move = gradient[at], own[k], moves[k]
        link = weight if coupling is None else coupling[k]
        line = lines[max(line_of[j], 0)]
        if line_of[j] >= 0:
            for i in range(len(line)):
                slope += line[i] * (weight[i] * move[i] - (0.0 if coupling is None else link[i] * shared[i]))
        else:
            for entry in range(starts[j - 1], starts[j]):
                r = rows[entry]
                slope += values[entry] * (
                    weight[r] * move[r] - (0.0 if coupling is None else link[r] * shared[r])
                )
        best, gain = coordinate_minimum(x[at], slope, diagonal[at], terms, at)
        change = best - x[at]
        if change == 0:
            continue
        x[at] = best
        x[k] -= means[j] * change
        total += gain
        if line_of[j] >= 0:
            for i in range(len(line)):
                move[i] += change * line[i]
                if coupling is not None:
                    shared[i] += change * line[i] * link[i]
        else:
            for entry in range(starts[j - 1], starts[j]):
                r = rows[entry]
                move[r] += change * values[entry]
                if coupling is not None:
                    shared[r] += change * values[entry] * link[r]
    return total
