"""Minimises a quadratic model plus an L1 penalty within bounds.

Coordinate descent finds which coefficients are zero or at a bound. It crawls on correlated columns, so
a linear solve on the others, the face, finishes the job.
"""

from abc import ABC, abstractmethod

import numpy as np

from ogive.engine.compilation import Array, inlined
from ogive.engine.penalty import Penalty

_MOST_ROUNDS = 60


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

    def minimise(self, accuracy: float, floor: float) -> bool:
        """Go on until a sweep adds no more than `floor`, or that share of the gain. False if none did."""
        on_face = False
        for _ in range(_MOST_ROUNDS):
            # Straight after a solve on the right face, any further gain is rounding.
            gained, settled = self.sweep(max(accuracy, 1e-4) if on_face else accuracy, floor)
            self.gain += gained
            if settled and not (on_face and gained > max(accuracy, 1e-4) * self.gain + floor):
                return True
            on_face = not settled and self._cross_face()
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
