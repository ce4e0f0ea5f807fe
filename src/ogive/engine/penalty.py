"""The elastic-net penalty and the bounds on the coefficients."""

from dataclasses import dataclass, field

import numpy as np

from ogive.engine.compilation import Array


@dataclass
class Penalty:
    """sum_j l1_j |b_j| + l2_j b_j^2 / 2, with lower_j <= b_j <= upper_j.

    Each array has the shape (1 + n_columns, 1): the intercept comes first, and all classes share a row.
    """

    l1: Array
    l2: Array
    bounds: tuple[Array, Array] | None = None
    is_smooth: bool = field(init=False)

    def __post_init__(self) -> None:
        self.is_smooth = self.bounds is None and not self.l1.any()

    @classmethod
    def none(cls, n_columns: int) -> "Penalty":
        zeros = np.zeros((n_columns + 1, 1))
        return cls(zeros, zeros)

    @classmethod
    def on_columns(cls, l1: Array, l2: Array, bounds: tuple[Array, Array] | None = None) -> "Penalty":
        """From one value for each column of X. The intercept is left free."""
        if bounds is not None:
            bounds = (_below(-np.inf, bounds[0]), _below(np.inf, bounds[1]))
        return cls(_below(0.0, l1), _below(0.0, l2), bounds)

    def times(self, strength: float) -> "Penalty":
        return Penalty(self.l1 * strength, self.l2 * strength, self.bounds)

    def on_rows(self, rows: Array) -> "Penalty":
        bounds = self.bounds and (self.bounds[0][rows], self.bounds[1][rows])
        return Penalty(self.l1[rows], self.l2[rows], bounds)

    def for_divided(self, scale: Array) -> "Penalty":
        """The same penalty for columns that were divided by `scale`."""
        scale = _below(1.0, scale)
        bounds = self.bounds and (self.bounds[0] * scale, self.bounds[1] * scale)
        return Penalty(self.l1 / scale, self.l2 / scale / scale, bounds)

    def value(self, coef: Array) -> float:
        ridge = 0.5 * np.vdot(self.l2 * coef, coef)
        return float(ridge if self.is_smooth else ridge + (self.l1 * np.abs(coef)).sum())

    def clip(self, coef: Array) -> Array:
        return coef if self.bounds is None else np.clip(coef, *self.bounds)

    def violation(self, coef: Array, gradient: Array) -> Array:
        """How steeply the objective falls along each coefficient; negative where it is held in place."""
        gradient = gradient + self.l2 * coef
        up = -gradient - np.where(coef < 0, -self.l1, self.l1)
        down = gradient + np.where(coef > 0, self.l1, -self.l1)
        if self.bounds is not None:
            up[coef >= self.bounds[1]] = -np.inf
            down[coef <= self.bounds[0]] = -np.inf
        return np.maximum(up, down)


def _below(first: float, values: Array) -> Array:
    out = np.empty((len(values) + 1, 1))
    out[0] = first
    out[1:, 0] = values
    return out
