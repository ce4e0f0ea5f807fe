"""Objectives in well-conditioned coordinates, and their minima with some coefficients held fixed."""

from abc import ABC, abstractmethod
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from math import inf, sqrt
from typing import Any, NamedTuple, cast

import numpy as np
from scipy.linalg import lapack

from ogive.engine.compilation import Array, kernel
from ogive.engine.inference.baseline import (
    against_baseline,
    from_baseline,
    gradient_in_table,
    hessian_in_table,
    raw_vectors,
    table_shape,
)
from ogive.engine.inference.many_points import is_two_class, losses_and_gradients
from ogive.engine.loss import Loss, Point
from ogive.engine.penalty import Penalty
from ogive.engine.solvers.newton import Progress, Settings, Step, minimise
from ogive.engine.threads import own_threads, run_tasks

MOST_ITERATIONS = 1000
NEGLIGIBLE = 1e-8  # an error in a log-likelihood
_MOST_IDLE_STEPS = 25
_MEMORY = 30
_LONG_STEP = 4.5  # the gain of a step of three standard errors
_SLOW = 0.05  # a step that leaves more of the gain than this calls for fresh information
_SMALL = 3_000_000  # multiply-adds for a Hessian that costs no more than the interpreter's own time

# From coordinates, one point in each row: the values, and the gradients in rows.
Objective = Callable[[Array], tuple[Array, Array]]


@dataclass
class Spot(Point):
    """A point on a surface. Its `coef` is one column of the surface's coordinates."""

    information: Array | None = None  # where it comes free with the objective
    penalty_gradient: Array | None = None


class Surface(ABC):
    """The flat table of raw coefficients is `origin + to_raw @ coordinates`."""

    def __init__(self, loss: Loss, shape: tuple[int, int], origin: Array, to_raw: Array) -> None:
        self.loss, self.shape, self.origin, self.to_raw = loss, shape, origin, to_raw
        self.size = to_raw.shape[1]
        self.is_small = loss.design.n_rows * self.size**2 < _SMALL
        self.accuracy = 1e-12 if self.is_small else NEGLIGIBLE

    @abstractmethod
    def evaluate(self, coordinates: Array) -> Spot: ...

    @abstractmethod
    def information(self, spot: Spot) -> Array: ...

    def evaluate_many(self, points: Array) -> tuple[Array, Array]:
        def at(point: Array) -> Array:
            spot = self.evaluate(point[:, None])
            return np.append(spot.loss, spot.gradient)

        found = np.array(self.for_each(at, list(points)))
        return found[:, 0], found[:, 1:]

    def likeness(self, top: Spot) -> Objective | None:
        """An objective that is much cheaper and nearly the same around `top`, if there is one."""
        return None

    def for_each(self, task: Callable[[Any], Any], items: Sequence[Any]) -> list[Any]:
        """A thread for each item, where the work is large enough to share."""

        def alone(item: Any) -> Any:
            with own_threads(at_most=1):
                return task(item)

        return list(map(task, items)) if self.is_small or len(items) < 2 else run_tasks(alone, items)

    def largest_move(self, before: Point, after: Point) -> float:
        return self.loss.largest_move(before, after)

    def raw(self, coordinates: Array) -> Array:
        return self.origin + self.to_raw @ coordinates.ravel()


class LikelihoodSurface(Surface):
    """The plain loss around `coef`, along flat tables on the centred design: the columns of `basis`."""

    def __init__(self, loss: Loss, coef: Array, basis: Array) -> None:
        origin = against_baseline(coef).ravel()
        super().__init__(loss, table_shape(loss), origin, raw_vectors(loss.design, basis))
        self._centred, self._basis = loss.design.from_raw(coef), basis

    def evaluate(self, coordinates: Array) -> Spot:
        coef = self._centred + from_baseline(self._basis @ coordinates, self.loss.shape[1])
        point = self.loss.evaluate(coef)
        gradient = gradient_in_table(point.gradient) @ self._basis
        return Spot(coordinates, point.loss, gradient[:, None], point.scores)

    def evaluate_many(self, points: Array) -> tuple[Array, Array]:
        if not is_two_class(self.loss):
            return super().evaluate_many(points)
        values, gradients = losses_and_gradients(self.loss, self._centred + self._basis @ points.T)
        return values, gradients.T @ self._basis

    def coordinates_of(self, coef: Array) -> Array:
        change = against_baseline(self.loss.design.from_raw(coef) - self._centred).ravel()
        lengths = np.linalg.norm(self._basis, axis=1)
        lengths[lengths == 0] = 1.0
        return np.linalg.lstsq(self._basis / lengths[:, None], change / lengths)[0][:, None]

    def information(self, spot: Spot) -> Array:
        hessian = hessian_in_table(self.loss.hessian(self.loss.curvature(spot)), self.loss.shape[1])
        return self._basis.T @ hessian @ self._basis


class Minimum(NamedTuple):
    coordinates: Array
    value: float
    slopes: Array  # of the minimum, with respect to each held coefficient
    tangents: Array  # how the coordinates follow each held coefficient, in columns
    stiffness: Array  # the second derivatives of the minimum
    metric: Array
    gain: float  # what the last step was expected to gain: a measure of the error
    n_iter: int


def held_minimum(
    surface: Surface,
    start: Spot,
    held: Array,
    accuracy: float,
    metric: Array | None = None,
    max_iter: int = MOST_ITERATIONS,
    watch: Callable[[Progress], None] | None = None,
) -> Minimum:
    """Descend to within `accuracy` of the objective, keeping the `held` raw coefficients as they start.

    `metric` is the information at a point nearby, if it is known.
    """
    stepper = _HeldSteps(surface, surface.to_raw[held], metric, accuracy)
    settings = Settings(tol=1e-30, max_iter=max_iter, watch=watch, rough=True)
    if not np.isfinite(start.loss):  # there is no step to take, only a failure to report
        return stepper.failure(start)
    n_iter = minimise(cast(Loss, surface), Penalty.none(surface.size - 1), start, stepper, settings).n_iter
    return stepper.minimum._replace(n_iter=n_iter)


class _HeldSteps:
    """Newton steps within linear constraints. BFGS supplies what the information lacks of the Hessian."""

    def __init__(self, surface: Surface, normals: Array, metric: Array | None, accuracy: float) -> None:
        self._surface, self._metric, self._accuracy = surface, metric, accuracy
        self._lengths = np.linalg.norm(normals, axis=1)
        self._normals = normals / self._lengths[:, None]
        self.minimum: Minimum
        self._last: Spot | None = None
        self._gains, self._least_gain, self._idle = (inf, inf), inf, 0
        self._secants: list[tuple[Array, Array]] = []

    def step(self, point: Point, penalty: Penalty, enough: float) -> Step:
        spot = cast(Spot, point)
        metric = self._update(spot)
        gradient = spot.gradient.ravel()
        matrix = self._corrected(metric, spot)
        # Bracing the held directions changes no step, and keeps it accurate where they have no curvature.
        brace = matrix.diagonal().max()
        matrix += brace * self._normals.T @ self._normals
        solved = _solve(matrix, np.column_stack((gradient, self._normals.T)))
        free, responses = solved[:, 0], solved[:, 1:]
        stiffness = _solve(self._normals @ responses, np.eye(len(self._normals)))
        slopes = stiffness @ (self._normals @ free)
        direction = responses @ slopes - free
        gain = max(-0.5 * float((gradient - slopes @ self._normals) @ direction), 0.0)
        is_done = gain <= self._accuracy or self._has_stalled(gain)
        self.minimum = Minimum(
            spot.coef + direction[:, None] * is_done,
            spot.loss - gain * is_done,
            slopes / self._lengths,
            responses @ stiffness / self._lengths,
            (stiffness - brace * np.eye(len(stiffness))) / self._lengths / self._lengths[:, None],
            metric,
            gain,
            0,
        )
        self._last, self._gains = spot, (self._gains[1], gain)
        # Far from the minimum of an objective that may have several, short steps keep to the nearest.
        if spot.information is not None and gain > (longest := _LONG_STEP + spot.loss / 10):
            direction *= sqrt(longest / gain)
        return Step(direction[:, None], 0.0 if is_done else gain)

    def failure(self, spot: Spot) -> Minimum:
        count, size = self._normals.shape
        blank = np.full((size, size), np.nan)
        return Minimum(
            spot.coef, inf, blank[0, :count], blank[:, :count], blank[:count, :count], blank, inf, 0
        )

    def _has_stalled(self, gain: float) -> bool:
        """Far out in a tail, rounding in the objective can hide the last digits for good."""
        self._idle = 0 if gain < self._least_gain / 2 else self._idle + 1
        self._least_gain = min(self._least_gain, gain)
        return self._idle >= _MOST_IDLE_STEPS and gain <= NEGLIGIBLE

    def _update(self, spot: Spot) -> Array:
        last = self._last
        if spot.information is not None:
            self._metric = spot.information
            if last is not None:
                self._remember(spot.coef - last.coef, spot.penalty_gradient - last.penalty_gradient)  # type: ignore[operator]
        elif self._metric is None or self._surface.is_small or self._gains[1] > _SLOW * self._gains[0]:
            self._metric, self._secants = self._surface.information(spot), []
        elif last is not None:
            self._remember(spot.coef - last.coef, spot.gradient - last.gradient)
        return self._metric

    def _remember(self, change: Array, response: Array) -> None:
        self._secants = [*self._secants[1 - _MEMORY :], (change.ravel(), response.ravel())]

    def _corrected(self, metric: Array, spot: Spot) -> Array:
        """The updates are gathered as `gained' gained - lost' lost`, so the matrix is written only once."""
        if not self._secants:
            return metric.copy()
        changes, responses = (np.array(each) for each in zip(*self._secants, strict=True))
        images = changes @ metric
        if spot.information is not None:  # only the penalty's part was remembered
            responses += images
        gained, lost = _secant_updates(changes, responses, images)
        return metric + np.vstack((gained, lost)).T @ np.vstack((gained, -lost))


@kernel
def _secant_updates(changes: Array, responses: Array, images: Array) -> tuple[Array, Array]:
    """`images` are the changes times the matrix before any update, and are overwritten."""
    gained, lost, size = np.zeros(changes.shape), np.zeros(changes.shape), changes.shape[1]
    for at in range(len(changes)):
        change, image = changes[at], images[at]
        for earlier in range(at):
            more = less = 0.0
            for j in range(size):
                more += gained[earlier, j] * change[j]
                less += lost[earlier, j] * change[j]
            for j in range(size):
                image[j] += more * gained[earlier, j] - less * lost[earlier, j]
        curvature = expected = 0.0
        for j in range(size):
            curvature += change[j] * responses[at, j]
            expected += change[j] * image[j]
        if curvature > 1e-3 * expected > 0:
            for j in range(size):
                gained[at, j], lost[at, j] = responses[at, j] / sqrt(curvature), image[j] / sqrt(expected)
    return gained, lost


def _solve(matrix: Array, right: Array) -> Array:
    """Solve with a positive semi-definite matrix, lifted by as little as makes it definite."""
    if not len(matrix):
        return right
    lift = 1e-14 * matrix.diagonal().max()
    while np.isfinite(lift):
        _, solution, failed = lapack.dposv(matrix + lift * np.eye(len(matrix)), right)
        if not failed:
            return solution
        lift = max(100 * lift, 1e-100)
    return np.full(right.shape, np.nan)
