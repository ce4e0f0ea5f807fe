"""The elastic-net penalty and the bounds on the coefficients."""

from dataclasses import dataclass

import numpy as np

from ogive.engine.compilation import Array, kernel, roomless_kernel

L1, L2, LOWER, UPPER = range(4)


@dataclass
class Penalty:
    """sum_j l1_j |b_j| + l2_j b_j^2 / 2, with lower_j <= b_j <= upper_j.

    `terms` has those four rows, and a column for each row of the coefficients: the intercept comes
    first, and all classes share one.
    """

    terms: Array
    is_bounded: bool
    is_smooth: bool

    @classmethod
    def none(cls, n_columns: int) -> "Penalty":
        return cls.on_columns(np.zeros(n_columns), np.zeros(n_columns))

    @classmethod
    def on_columns(cls, l1: Array, l2: Array, bounds: tuple[Array, Array] | None = None) -> "Penalty":
        """From one value for each column of X. The intercept is left free."""
        terms = np.empty((4, len(l1) + 1))
        terms[:, 0] = 0.0, 0.0, -np.inf, np.inf
        terms[L1, 1:], terms[L2, 1:] = l1, l2
        terms[LOWER, 1:], terms[UPPER, 1:] = bounds or (-np.inf, np.inf)
        return cls(terms, bounds is not None, bounds is None and not np.count_nonzero(l1))

    @property
    def l1(self) -> Array:
        return self.terms[L1, :, None]

    @property
    def l2(self) -> Array:
        return self.terms[L2, :, None]

    def times(self, strength: float) -> "Penalty":
        terms = self.terms.copy()
        terms[:LOWER] *= strength
        return Penalty(terms, self.is_bounded, self.is_smooth or (strength == 0 and not self.is_bounded))

    def on_rows(self, rows: Array) -> "Penalty":
        return Penalty(self.terms.take(rows, axis=1), self.is_bounded, self.is_smooth)

    def for_divided(self, scale: Array) -> "Penalty":
        """The same penalty for columns that were divided by `scale`."""
        terms = self.terms.copy()
        terms[:LOWER, 1:] /= scale
        terms[L2, 1:] /= scale
        terms[LOWER:, 1:] *= scale
        return Penalty(terms, self.is_bounded, self.is_smooth)

    def value(self, coef: Array) -> float:
        return penalty_value(self.terms, coef.ravel(), coef.shape[1])

    def slope(self, coef: Array, gradient: Array, direction: Array, side: float) -> float:
        """The derivative of loss plus penalty along `direction`, just after (+1) or before (-1) `coef`."""
        return _slope(self.terms, coef, gradient, direction, side)

    def clip(self, coef: Array) -> Array:
        if not self.is_bounded:
            return coef
        return np.clip(coef, self.terms[LOWER, :, None], self.terms[UPPER, :, None])

    def entry_strengths(self, gradient: Array, n_outputs: int) -> Array:
        """The multiple of this penalty below which a row of zero coefficients would move.

        `gradient` may hold several gradients side by side; the result has a row for each.
        """
        out = np.zeros((gradient.shape[1] // n_outputs, len(gradient)))
        _entry_strengths(self.terms, np.ascontiguousarray(gradient.T), out)
        return out


@roomless_kernel
def penalty_value(terms: Array, coef: Array, n_outputs: int) -> float:
    total = 0.0
    for j in range(terms.shape[1]):
        for at in range(j * n_outputs, (j + 1) * n_outputs):
            total += abs(coef[at]) * (terms[L1, j] + 0.5 * terms[L2, j] * abs(coef[at]))
    return total


@kernel
def _slope(terms: Array, coef: Array, gradient: Array, direction: Array, side: float) -> float:
    total = 0.0
    for j in range(len(coef)):
        for k in range(coef.shape[1]):
            x, along = coef[j, k], direction[j, k]
            l1 = terms[L1, j] if (side * along if x == 0 else x) > 0 else -terms[L1, j]
            total += (gradient[j, k] + terms[L2, j] * x + l1) * along
    return total


@kernel
def _entry_strengths(terms: Array, gradients: Array, out: Array) -> None:
    n_outputs = len(gradients) // len(out)
    for index in range(len(out)):
        for line in range(index * n_outputs, (index + 1) * n_outputs):
            for j in range(out.shape[1]):
                slope, before = gradients[line, j], out[index, j]
                pull = max(-slope * (terms[UPPER, j] > 0), slope * (terms[LOWER, j] < 0))
                out[index, j] = max(before, pull / terms[L1, j] if pull > 0 else 0.0)
