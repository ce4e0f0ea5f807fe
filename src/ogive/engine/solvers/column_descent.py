"""L1 and bounded steps from the columns themselves, where a Hessian would cost more than it saves."""

from math import inf
from typing import Any

import numpy as np

from ogive.engine.compilation import Array
from ogive.engine.designs import Design, Stacked
from ogive.engine.loss import Loss, Point
from ogive.engine.penalty import Penalty
from ogive.engine.solvers import column_kernels
from ogive.engine.solvers.column_kernels import Columns, Live
from ogive.engine.solvers.conjugate_gradient import ConjugateGradients
from ogive.engine.solvers.coordinate_descent import QuadraticModel
from ogive.engine.solvers.gram_descent import GramSteps
from ogive.engine.solvers.newton import Step
from ogive.engine.solvers.quasi_newton import pass_cost
from ogive.engine.threads import run_tasks, split_rows

_SWEEPS = 200  # before a solve on the face
_UNINTERRUPTED = 1e9  # multiply-adds in one compiled call, during which Ctrl-C has to wait
# The last sweep of a fit adds at most this share of the gap that is allowed.
_CERTIFYING = 1e-5
# A sparse column with more than this share of entries is faster as a whole line.
_FULL = 1 / 4
_MOST_STIFF = 500


class ColumnSteps:
    def __init__(self, loss: Loss) -> None:
        self.loss, self.columns = loss, _by_columns(loss)
        size = loss.shape[0] * loss.shape[1]
        self.room = Live(*np.empty((2, size), dtype=np.uint32), *np.empty((3, size)))
        # Sweeps that are cheap beside the rest of an iteration are worth running further.
        self._accuracy = 1e-4 if pass_cost(loss) < 3e6 else 0.02
        self._gain = inf

    def step(self, point: Point, penalty: Penalty, enough: float) -> Step:
        model = _ColumnModel(self, point, penalty)
        floor = _CERTIFYING * enough
        # Far from the optimum the quadratic model is not worth solving closely.
        model.minimise(self._accuracy * (5 if self._gain > 0.02 * point.loss else 1), floor, rounds=2)
        is_crawling = 0.7 * self._gain < model.gain < 1.5 * self._gain
        if is_crawling:  # so go on to solve on the face
            model.minimise(1e-6, floor, rounds=10)
        self._gain = model.gain
        solved = model.gain <= enough and model.minimise(0.0, floor, rounds=10)
        if solved or is_crawling:
            least = max(enough, model.gain)
            if hidden := self._stiff_step(point, penalty, model.curvatures(), _CERTIFYING * least, least):
                return hidden
        direction = model.x.reshape(point.coef.shape) - point.coef
        return Step(direction, model.gain, model.gain if solved else inf, is_newton=solved)

    def _stiff_step(
        self, point: Point, penalty: Penalty, curvatures: Array, floor: float, enough: float
    ) -> Step | None:
        """An exact step on the columns between which a gain could hide from the sweeps, if there is one.

        Their curvature is so large that a pull well past the penalty still gains less than `floor`.
        """
        is_stiff = (200 * floor * curvatures > penalty.l1[:, 0] ** 2) & (curvatures > 1e4 * penalty.l2[:, 0])
        columns = np.flatnonzero(is_stiff[1:])
        if len(columns) < 2:
            return None
        columns = np.sort(
            columns[np.argsort(-curvatures[1:][columns])[: _MOST_STIFF // self.loss.shape[1] + 2]]
        )
        rows, direction = np.append(0, columns + 1), np.zeros(self.loss.shape)
        part = Point(point.coef[rows], point.loss, point.gradient[rows], point.scores)
        stepper = GramSteps(self.loss.on_design(self.loss.design.select(columns)), 1)
        direction[rows], gain, *_ = stepper.step(part, penalty.on_rows(rows), enough)
        return Step(direction, gain) if gain > 2 * enough else None


def _by_columns(loss: Loss) -> Columns:
    """The copy gives curvature but never the gradient, so single precision will do where it suffices.

    Not so for a softmax, whose curvature at a well-predicted row is a small difference of large terms.
    """
    if loss.shape[1] == 1 and 1e-10 < loss.likelihood.weights.max() < 1e10:
        columns = _copied(loss.design, np.float32)
        # Each column must have kept its range, and most digits of its variation.
        spread = np.maximum(columns.lines[1:].max(axis=1), -columns.lines[1:].min(axis=1))
        entries = np.abs(columns.values)
        sizes = np.append(spread, [entries.min(initial=1.0), entries.max(initial=1.0)])
        is_varied = (spread > 1e-2 * np.abs(columns.shifts[columns.line_of > 0])).all()
        if is_varied and 1e-10 < sizes.min() <= sizes.max() < 1e10:
            return columns
    return _copied(loss.design, np.float64)


def _copied(design: Design, real: Any) -> Columns:
    is_full, starts = np.ones(design.n_columns, dtype=bool), np.zeros(design.n_columns + 2, dtype=np.uint64)
    rows, values = np.empty(0, np.uint32), np.empty(0, real)
    if isinstance(design, Stacked):
        border = design.dense.n_columns
        is_full[border:] = design.sparse.column_counts() > _FULL * design.n_rows
        starts[border + 1 :], rows, values = design.sparse.compressed_columns(~is_full[border:], real)
    full = 1 + np.flatnonzero(is_full)
    shifts, line_of = np.zeros(design.n_columns + 1), np.full(design.n_columns + 1, -1)
    line_of[0], line_of[full] = 0, np.arange(1, len(full) + 1)
    lines = np.empty((len(full) + 1, design.n_rows), real)
    lines[0] = design.has_intercept
    design.fill_lines(full - 1, lines[1:])
    if design.has_intercept:
        probe = np.sort(lines[1:, :: max(1, design.n_rows // 15)], axis=1)
        shifts[full] = middles = probe[:, probe.shape[1] // 2]
        lines[1:][middles != 0] -= middles[middles != 0, None]
    return Columns(lines, line_of, shifts, starts, rows, values)


class _ColumnModel(QuadraticModel):
    def __init__(self, steps: ColumnSteps, point: Point, penalty: Penalty) -> None:
        super().__init__(point.coef, penalty)
        self._loss, self._columns, self._point = steps.loss, steps.columns, point
        self._curvature = self._loss.curvature(point)
        diagonal, coupling = np.ascontiguousarray(self._curvature.diagonal.T), self._curvature.coupling
        count = column_kernels.find_live(self.terms, point.coef, point.gradient, steps.room)
        self._live = Live(*[array[:count] for array in steps.room])
        total, n_tasks = diagonal.sum(), len(split_rows(count, pass_cost(self._loss) / 4)[:2])

        def measure(task: int) -> None:
            column_kernels.measure_live(
                steps.columns, point.gradient, diagonal, total, self._live, task, n_tasks
            )

        run_tasks(measure, range(n_tasks))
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

    def curvatures(self) -> Array:
        """For each row of the coefficients, the largest along a live one."""
        out = np.zeros(self._loss.shape)
        out[self._live.row, self._live.output] = self._live.curvature
        return out.max(axis=1)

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
