"""L1 and bounded steps from the columns themselves, where a Hessian would cost more than it saves."""

from math import inf

import numpy as np

from ogive.engine.compilation import Array
from ogive.engine.designs import Dense
from ogive.engine.loss import Loss, Point
from ogive.engine.penalty import Penalty
from ogive.engine.solvers import column_kernels
from ogive.engine.solvers.column_kernels import Columns, Live
from ogive.engine.solvers.conjugate_gradient import ConjugateGradients
from ogive.engine.solvers.coordinate_descent import QuadraticModel
from ogive.engine.solvers.newton import Step
from ogive.engine.solvers.quasi_newton import pass_cost

_SWEEPS = 200  # before a solve on the face
_UNINTERRUPTED = 1e9  # multiply-adds in one compiled call, during which Ctrl-C has to wait
# The last sweep of a fit adds at most this share of the gap that is allowed.
_CERTIFYING = 1e-5
# A sparse column with more than this share of entries is faster as a whole line.
_FULL = 1 / 6


class ColumnSteps:
    def __init__(self, loss: Loss) -> None:
        self.loss, self.columns = loss, _by_columns(loss)
        size = loss.shape[0] * loss.shape[1]
        self.room = Live(*np.empty((2, size), dtype=np.uint32), *np.empty((3, size)))
        # Sweeps that are cheap beside the rest of an iteration are worth running further.
        self._accuracy = 1e-4 if pass_cost(loss) < 3e6 else 0.02

    def step(self, point: Point, penalty: Penalty, enough: float) -> Step:
        model = _ColumnModel(self, point, penalty)
        floor = _CERTIFYING * enough
        model.minimise(self._accuracy, floor, rounds=2)
        solved = model.gain <= enough and model.minimise(0.0, floor, rounds=10)
        direction = model.x.reshape(point.coef.shape) - point.coef
        return Step(direction, model.gain, model.gain if solved else inf, is_newton=solved)


def _by_columns(loss: Loss) -> Columns:
    """The copy shapes steps but never the gradient, so single precision will do where it has the range.

    Not so for a softmax, whose curvature at a well-predicted row is a small difference of large terms.
    """
    design, heaviest = loss.design, loss.likelihood.weights.max()
    lengths = np.zeros(design.n_columns + 2, dtype=np.uint64)
    if isinstance(design, Dense):
        is_full, whole = (
            np.ones(design.n_columns, dtype=bool),
            design.block(slice(0, design.n_rows)).values().T[1:],
        )
        rows, values = np.empty(0, np.uint32), np.empty(0)
    else:
        matrix = design.to_sparse()
        is_full = np.diff(matrix.indptr) > _FULL * design.n_rows
        whole, rest = matrix[:, is_full].T.toarray(), matrix[:, ~is_full]
        rows, values = rest.indices.astype(np.int32, copy=False).view(np.uint32), rest.data
        lengths[2:][~is_full] = np.diff(rest.indptr)
    full = 1 + np.flatnonzero(is_full)
    shifts, line_of = np.zeros(design.n_columns + 1), np.full(design.n_columns + 1, -1)
    line_of[0], line_of[full] = 0, np.arange(1, len(full) + 1)
    if design.has_intercept:
        probe = np.sort(whole[:, :: max(1, design.n_rows // 15)], axis=1)
        shifts[full] = probe[:, probe.shape[1] // 2]
    extremes = (max(array.max(initial=0.0), -array.min(initial=0.0)) for array in (whole, values))
    is_in_range = 1e-10 < max(extremes) < 1e10 and 1e-10 < heaviest < 1e10
    real = np.float32 if is_in_range and loss.shape[1] == 1 else np.float64
    lines = np.empty((len(full) + 1, design.n_rows), real)
    lines[0] = design.has_intercept
    np.subtract(whole, shifts[full, None], out=lines[1:])
    return Columns(lines, line_of, shifts, lengths.cumsum(), rows, values.astype(real))


class _ColumnModel(QuadraticModel):
    def __init__(self, steps: ColumnSteps, point: Point, penalty: Penalty) -> None:
        super().__init__(point.coef, penalty)
        self._loss, self._columns, self._point = steps.loss, steps.columns, point
        self._curvature = self._loss.curvature(point)
        diagonal, coupling = np.ascontiguousarray(self._curvature.diagonal.T), self._curvature.coupling
        count = column_kernels.find_live(
            steps.columns, self.terms, point.coef, point.gradient, diagonal, steps.room
        )
        self._live = Live(*[array[:count] for array in steps.room])
        real = steps.columns.lines.dtype
        self._coupling = None if coupling is None else coupling.T.astype(real, order="C")
        self._own = (diagonal if coupling is None else diagonal + np.square(coupling.T)).astype(
            real, order="C"
        )
        self._pushes, self._shared = np.zeros(diagonal.shape, real), np.zeros(diagonal.shape[1], real)
        self._sums = np.zeros(2)

    def sweep(self, accuracy: float, floor: float) -> tuple[float, bool]:
        arrays = (
            self._own,
            self._coupling,
            self._pushes,
            self._shared,
            self._sums,
            self.x.reshape(self._loss.shape),
        )
        at_once, gain = int(min(_SWEEPS, 6 + _UNINTERRUPTED / pass_cost(self._loss))), 0.0
        for _ in range(_SWEEPS // at_once):
            limits = (at_once, accuracy, floor + accuracy * (self.gain + gain))
            gained, settled = column_kernels.sweep(self._columns, self.terms, self._live, *arrays, limits)
            gain += gained
            if settled:
                break
        return gain, settled

    def slopes(self) -> Array:
        return self._point.gradient.ravel() + self.product(self.x - self._point.coef.ravel())

    def product(self, vector: Array) -> Array:
        return self._loss.hessian_product(self._curvature, vector.reshape(self._loss.shape)).ravel()

    def solve_face(self, free: Array, l2: Array, rhs: Array) -> Array:
        live, padded = self._live, np.zeros(len(self.x))
        diagonal, means = np.zeros((2, *self._loss.shape))
        diagonal[live.row, live.output] = live.curvature
        means[live.row, live.output] = live.mean + self._columns.shifts[live.row]
        diagonal, means = diagonal.ravel()[free], means.ravel()[free]
        inverse, outputs = np.where(diagonal > 0, 1 / (diagonal + l2), 0.0), free % self.n_outputs

        def product(vector: Array) -> Array:
            padded[free] = vector.ravel()
            return self.product(padded)[free, None]

        def precondition(residual: Array) -> Array:
            """By the centred columns' curvature. The intercepts are always free, and come first."""
            solution = inverse * (residual[:, 0] - means * residual[outputs, 0])
            solution[: self.n_outputs] -= np.bincount(outputs, means * solution)
            return solution[:, None]

        system = ConjugateGradients(product, l2 + 1e-9 * diagonal, precondition, rhs[:, None])
        system.run(0.01)
        return system.solution.ravel()

    def moved(self, change: Array) -> None:
        moves = self._loss.design.scores(change.reshape(self._loss.shape)).T
        self._pushes += self._own * moves
        self._sums[0] = self._pushes.sum(dtype=np.float64)
        if self._coupling is not None:
            self._shared += (self._coupling * moves).sum(axis=0)
