"""From what a user asks for (C, l1_ratio, factors, bounds, standardising) to fits along a path."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from ogive.engine.compilation import Array
from ogive.engine.designs import Design
from ogive.engine.fitting import Fit, fit, fit_path, require_finite
from ogive.engine.loss import Loss
from ogive.engine.penalty import Penalty
from ogive.engine.solvers.newton import Settings
from ogive.engine.threads import own_threads

# A ridge never reaches zero, so its grid starts where this much lasso would.
_LEAST_L1_RATIO = 1e-3


@dataclass(frozen=True)
class ElasticNet:
    """The penalty sum_j f_j (r |s_j b_j| + (1 - r) (s_j b_j)^2 / 2), to be divided by C.

    s_j is the column's weighted standard deviation if `standardize`, and otherwise 1. `factors` (f)
    and the two arrays of `bounds` have an entry for each column of the design.
    """

    l1_ratio: float = 0.0
    standardize: bool = False
    factors: Array | None = None
    bounds: tuple[Array, Array] | None = None

    def penalty(self, loss: Loss, C: float = 1.0) -> Penalty:
        l1 = l2 = np.ones(loss.design.n_columns) if self.factors is None else self.factors
        if self.standardize and np.isfinite(C):
            spread = column_spread(loss.design, loss.likelihood.weights)
            spread[spread == 0] = 1.0
            l1, l2 = l1 * spread, l2 * spread**2
        return Penalty.on_columns(l1 * (self.l1_ratio / C), l2 * ((1 - self.l1_ratio) / C), self.bounds)

    def fit_path(
        self, loss: Loss, Cs: Sequence[float] | Array, settings: Settings, start: Array | None = None
    ) -> list[Fit]:
        """One fit for each C, in the order given. `start` is for the smallest."""
        order = np.argsort(Cs, kind="stable")
        fits = fit_path(loss, self.penalty(loss), [1 / float(Cs[index]) for index in order], settings, start)
        return [fits[place] for place in np.argsort(order)]

    def grid(self, loss: Loss, count: int, span: float | None = None) -> Array:
        """Cs evenly spaced in logarithm, from the largest at which no penalised column is in the model.

        The last is `span` times the first: by default 100 with more columns than rows and otherwise
        10,000, and further for a penalty that is nearly all ridge.
        """
        lasso = ElasticNet(1.0, self.standardize, self.factors, self.bounds).penalty(loss)
        with own_threads(), np.errstate(all="ignore"):
            point = loss.evaluate(_without_penalised_columns(loss, lasso))
            if not np.isfinite(point.gradient).all():
                require_finite(*loss.design.column_range())
            entry = lasso.entry_strengths(point.gradient, loss.shape[1])
            steepest = entry.max(where=(lasso.l1.ravel() > 0) & ~point.coef.any(axis=1), initial=0.0)
        if span is None:
            span = 100.0 if loss.design.n_columns > loss.design.n_rows else 1e4
            span *= max(1.0, 0.1 / max(self.l1_ratio, _LEAST_L1_RATIO))
        # Just past the threshold, so that rounding cannot let a column in.
        first = max(self.l1_ratio, _LEAST_L1_RATIO) / steepest * (1 - 1e-9) if steepest > 0 else 1.0
        return np.geomspace(first, first * span, count)


def _without_penalised_columns(loss: Loss, penalty: Penalty) -> Array:
    coef = penalty.clip(loss.null_coef())
    rows = np.flatnonzero((penalty.l1.ravel() == 0) | coef.any(axis=1))
    if len(rows) > 1 or loss.offset is not None:
        part = loss.on_design(loss.design.select(rows[1:] - 1))
        coef[rows] = part.design.from_raw(fit(part, penalty.on_rows(rows).times(0.0)).coef)
    return coef


def column_spread(design: Design, weights: Array) -> Array:
    """The weighted standard deviation of each column, with the total weight as divisor."""
    with own_threads(), np.errstate(all="ignore"):
        return np.sqrt(design.variances(weights / weights.sum()))
