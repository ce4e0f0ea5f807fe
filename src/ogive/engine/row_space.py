"""A ridge fit with far more columns than rows is a fit with one column for each row.

The optimal slopes are a combination of the rows. With Z D^-1 Z' = L L' for the ridge D, a unit ridge on L
gives the same scores and the same objective.
"""

import numpy as np
from scipy.linalg import lapack, solve_triangular

from ogive.engine.compilation import Array
from ogive.engine.designs import Dense
from ogive.engine.loss import Loss
from ogive.engine.penalty import Penalty
from ogive.engine.threads import run_tasks, split_rows

_COLUMNS_AT_ONCE = 1024
# Rows that are closer to dependent than this have lost too many digits in their products.
_LEAST_PIVOT = 1e-6


def suits_row_space(loss: Loss, penalty: Penalty, n_fits: int) -> bool:
    design = loss.design
    return (
        type(loss) is Loss
        and type(design) is Dense
        and penalty.is_smooth
        and design.n_columns > max(3 * design.n_rows, 200)
        and design.n_rows < min(2500, 800 * (n_fits * loss.shape[1]) ** 0.5)
        and penalty.l2[1:].min() > 0
    )


def row_products(design: Dense, ridge: Array) -> Array:
    """Z D^-1 Z' without the intercept, plus a constant wherever the intercept makes that irrelevant."""
    is_even = ridge.min() == ridge.max()

    def visit(part: slice) -> Array:
        total = np.zeros((design.n_rows, design.n_rows))
        for start in range(part.start, part.stop, _COLUMNS_AT_ONCE):
            columns = slice(start, min(start + _COLUMNS_AT_ONCE, part.stop))
            block = design.X[:, columns]
            if design.is_shifted or not is_even or block.dtype != np.float64:
                block = (block - design.centre[columns]) * np.sqrt(ridge[0] / ridge[columns])
            total += block @ block.T
        return total

    parts = split_rows(design.n_columns, design.X.size * design.n_rows / 16, design.n_rows**2)
    products = sum(run_tasks(visit, parts)) / ridge[0]
    # Without it, centred columns would make the rows dependent.
    return products + design.has_intercept * products.diagonal().mean() / design.n_rows


class RowSpace:
    """`narrow` and `unit` stand in for the loss and its ridge, if `is_exact`."""

    def __init__(self, loss: Loss, penalty: Penalty) -> None:
        assert isinstance(loss.design, Dense)
        self._design, self._ridge, size = loss.design, penalty.l2[1:], loss.design.n_rows
        products = row_products(loss.design, self._ridge[:, 0])
        self._factor, failed = lapack.dpotrf(products, lower=True)
        least = max(_LEAST_PIVOT * products.diagonal().max(), 1e-200)
        self.is_exact = not failed and bool(self._factor.diagonal().min() ** 2 > least)
        self.narrow = loss.on_design(Dense(self._factor, loss.design.has_intercept, centre=np.zeros(size)))
        self.unit = Penalty.on_columns(np.zeros(size), np.ones(size))

    def narrowed(self, raw: Array) -> Array:
        """Coefficients of the narrow problem with the same scores."""
        coef = self._design.from_raw(raw)
        scores = self._design.scores(np.vstack((np.zeros_like(coef[:1]), coef[1:])))
        return np.vstack((coef[:1], solve_triangular(self._factor, scores, lower=True, check_finite=False)))

    def widened(self, coefs: list[Array]) -> list[Array]:
        """Raw coefficients for all columns, from those of the narrow fits."""
        narrow = np.hstack(coefs)
        shares = solve_triangular(self._factor, narrow[1:], lower=True, trans="T", check_finite=False)
        wide = self._design.transposed(np.asfortranarray(shares))
        wide[1:] /= self._ridge
        # The added constant's share goes back to the intercept.
        constant = np.square(self._factor).sum() / len(shares) / (len(shares) + 1)
        wide[0] = narrow[0] + constant * wide[0]
        return np.hsplit(self._design.to_raw(wide), len(coefs))
