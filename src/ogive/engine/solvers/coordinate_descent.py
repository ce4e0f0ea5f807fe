"""Minimises a quadratic model plus an L1 penalty within bounds.

Coordinate descent finds which coefficients are zero or at a bound. It crawls on correlated columns, so
a linear solve on the others, the face, finishes the job.
"""

from abc import ABC, abstractmethod

import numpy as np

from ogive.engine.compilation import Array, inlined, ordered_kernel
from ogive.engine.penalty import Penalty


@inlined
def coordinate_minimum(
    x: float, slope: float, curvature: float, l1: float, l2: float, lower: float, upper: float
) -> tuple[float, float]:
    """The best value of one coefficient, and the gain. `slope` and `curvature` are the loss's."""
    slope, curvature = slope + l2 * x, curvature + l2
    pull = curvature * x - slope
    best = 0.0
    if abs(pull) > l1:
        best = x - (slope + (l1 if pull > 0 else -l1)) / curvature if curvature > 0 else x
    best = min(max(best, lower), upper)
    change = best - x
    return best, -(slope + 0.5 * curvature * change) * change - l1 * (abs(best) - abs(x))


class QuadraticModel(ABC):
    """The model around some coefficients, with its current minimiser `x`. All arrays are flat."""

    def __init__(self, coef: Array, penalty: Penalty) -> None:
        self.x, self.terms, self.n_outputs = coef.flatten(), penalty.terms, coef.shape[1]
        self.gain = 0.0

    @abstractmethod
    def sweep(self, accuracy: float, floor: float) -> tuple[float, bool]:
        """Run some sweeps. Their gain, and whether the last one met the test that `minimise` describes."""

    @abstractmethod
    def slopes(self) -> Array:
        """The gradient of the loss's model at `x`."""

    @abstractmethod
    def product(self, vector: Array) -> Array:
        """The loss's Hessian times a vector."""

    @abstractmethod
    def solve_face(self, free: Array, l2: Array, rhs: Array) -> Array:
        """Solve with the Hessian of the `free` coefficients plus their ridge."""

    @abstractmethod
    def moved(self, change: Array) -> None:
        """Take in that `x` was changed from outside."""

    def minimise(self, accuracy: float, floor: float, rounds: int) -> bool:
        """Go on until a sweep adds no more than `floor`, or that share of the gain. False if none did."""
        on_face = False
        for turn in range(rounds):
            # Straight after a solve on the right face, any further gain is rounding.
            gained, settled = self.sweep(max(accuracy, 1e-4) if on_face else accuracy, floor)
            if self.n_outputs > 1:
                gained += _shift_classes(self.terms, self.x.reshape(-1, self.n_outputs))
            self.gain += gained
            if settled and not (on_face and gained > max(accuracy, 1e-4) * self.gain + floor):
                return True
            # A sweep may only free again the coefficient that met its edge, so later turns cross several.
            on_face = not settled and self._cross_faces(1 + turn**2)
        return False

    def _cross_faces(self, most: int) -> bool:
        for _ in range(most):
            before = self.gain
            if self._cross_face():
                return True
            if self.gain == before:
                break
        return False

    def _cross_face(self) -> bool:
        """Move toward the minimum with the present zeros and signs. True if it was reached."""
        l1, l2, lower, upper = self.terms.repeat(self.n_outputs, axis=1)
        free = np.flatnonzero(((self.x != 0) | (l1 == 0)) & (self.x > lower) & (self.x < upper))
        x = self.x[free]
        pull = l1[free] * np.sign(x)
        rhs = -(self.slopes()[free] + l2[free] * x + pull)
        direction = self.solve_face(free, l2[free], rhs)
        low = np.where(pull > 0, np.maximum(lower[free], 0.0), lower[free])
        high = np.where(pull < 0, np.minimum(upper[free], 0.0), upper[free])
        edge = np.where(direction < 0, low, high)
        room = np.where(direction == 0, np.inf, (edge - x) / direction)
        safe = min(1.0, room.min(initial=np.inf))
        gain = float(rhs @ direction) * safe * (1 - safe / 2)
        if not gain > 0:
            return safe == 1.0
        reached = np.where(room <= safe, edge, x + safe * direction)
        change = np.zeros(len(self.x))
        # Going past the first edge, and stopping each coefficient at its own, often gains more.
        for length in (1.0, 0.25):
            if length > 2 * safe:
                clipped = np.clip(x + length * direction, low, high)
                change[free] = clipped - x
                more = float(rhs @ change[free] - 0.5 * change @ (self.product(change) + l2 * change))
                if more > gain:
                    reached, gain = clipped, more
                    break
        change[free], self.x[free] = reached - x, reached
        self.moved(change)
        self.gain += gain
        return safe == 1.0


@ordered_kernel
def _shift_classes(terms: Array, x: Array) -> float:
    """Shift each row to its least penalty, and return the gain.

    A softmax cannot feel a shift of all classes, so one coordinate at a time would take for ever to find it.
    """
    n_outputs, total = x.shape[1], 0.0
    for j in range(1, len(x)):
        l1, l2 = terms[0, j], terms[1, j]
        mean, low, high, zeros = 0.0, np.inf, -np.inf, 0
        for k in range(n_outputs):
            mean, low, high = mean + x[j, k] / n_outputs, min(low, x[j, k]), max(high, x[j, k])
            zeros += x[j, k] == 0
        if zeros == n_outputs or (l1 == 0 and l2 == 0):
            continue
        # The best shift is at a kink, or where the ridge balances the L1 slope between two kinks.
        # Of equally good ones the nearest kink is taken, since an exact zero makes the face regular.
        best, best_gain = 0.0, 0.0 if zeros or l2 > 0 else -np.inf
        for at in range(2 * n_outputs + 1 if l2 > 0 else n_outputs):
            shift = x[j, at] if at < n_outputs else mean + l1 / l2 * (2 * at / n_outputs - 3)
            shift = min(max(shift, high - terms[3, j]), low - terms[2, j])
            gain = l2 * n_outputs * shift * (mean - shift / 2) - 1e-11 * l1 * abs(shift)
            for k in range(n_outputs):
                gain += l1 * (abs(x[j, k]) - abs(x[j, k] - shift))
            if gain > best_gain:
                best, best_gain = shift, gain
        for k in range(n_outputs):
            x[j, k] = min(max(x[j, k] - best, terms[2, j]), terms[3, j])
        total += max(best_gain, 0.0)
    return total
