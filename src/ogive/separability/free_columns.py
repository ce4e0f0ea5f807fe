"""Separation under a penalty or bounds that leave some coefficients free to grow.

The objective has no minimum exactly if a direction separates that moves only unpenalised coefficients, and
none of them towards a bound. Its limit is the penalised fit to what that direction does not settle.
"""

from collections.abc import Sequence
from dataclasses import dataclass, replace

import numpy as np

from ogive.engine import Array, Fit, Loss, Penalty, Settings, fit_path, own_threads
from ogive.engine.extremes import EXTREME
from ogive.engine.partitions import PartitionedLoss
from ogive.engine.penalty import L1, L2, LOWER, UPPER
from ogive.separability.inequalities import has_beaten_rivals, inequalities_of
from ogive.separability.result import Separation
from ogive.separability.signs import search_with_signs
from ogive.separability.unpenalised import far_along
from ogive.separability.verdict import describe, find_separation, require_finite_design


@dataclass(frozen=True)
class FreeSeparation:
    """`strict` marks the inequalities that the direction wins. Rows in partitions have no such marks."""

    separation: Separation
    loss: Loss
    penalty: Penalty
    strict: Array | None

    def fit_path(self, Cs: Array | Sequence[float], settings: Settings) -> list[Fit]:
        """For the penalty divided by each C, finite coefficients that predict as the limit does."""
        assert self.strict is not None
        system, order = inequalities_of(self.loss), np.argsort(Cs, kind="stable")
        remaining, zeros = system.loss_without(self.strict), self.penalty.clip(np.zeros(self.loss.shape))
        fits = [Fit(zeros, 1, True)] * len(order)
        if remaining.likelihood.weights.any():
            start = zeros if has_beaten_rivals(remaining) else None
            fits = fit_path(
                remaining, self._anchored(remaining, max(Cs)), [1 / Cs[at] for at in order], settings, start
            )
        with own_threads(), np.errstate(all="ignore"):
            direction = self._within_bounds(system.as_coef(np.atleast_2d(self.separation.direction).T))
            fits = [replace(each, coef=far_along(system, self.strict, each.coef, direction)) for each in fits]
        return [fits[place] for place in np.argsort(order)]

    def _anchored(self, remaining: Loss, C: float) -> Penalty:
        """With a ridge on the separating columns that no remaining row sets. It only makes the fit unique."""
        columns, weights = np.sort(self.separation.columns), remaining.likelihood.weights
        part = remaining.design.select(columns)
        low, high = part.take(np.flatnonzero(weights)).column_range()
        terms = self.penalty.terms.copy()
        ridge = C * weights.sum() * np.minimum(part.reach[1:], EXTREME) ** 2
        terms[L2, columns + 1] = np.where((low == 0) & (high == 0), ridge, 0.0)
        return replace(self.penalty, terms=terms)

    def _within_bounds(self, direction: Array) -> Array:
        signs = _allowed_signs(self.penalty)[:, None]
        if direction.shape[1] == 1:
            return direction * (signs * direction >= 0)  # rounding may have left a trace
        # Moving every class alike changes no probability.
        least = signs * (signs * direction).min(axis=1, keepdims=True)
        return direction - np.where(signs, least, direction.mean(axis=1, keepdims=True))


def find_free_separation(loss: Loss, penalty: Penalty) -> FreeSeparation | None:
    """None if the penalised objective has a minimum, but for the intercept of a class without weight."""
    terms = penalty.terms
    is_free = (terms[L1] == 0) & (terms[L2] == 0) & (np.isinf(terms[LOWER]) | np.isinf(terms[UPPER]))
    if len(places := np.flatnonzero(is_free)) == 1:
        return None
    free = loss if is_free.all() else loss.on_design(loss.design.select(places[1:] - 1))
    signs, strict = _allowed_signs(penalty)[places], None
    if isinstance(free, PartitionedLoss):
        found = find_separation(free, signs=signs)
    else:
        require_finite_design(loss.design)
        with own_threads(), np.errstate(all="ignore"):
            finding = search_with_signs(inequalities_of(Loss(free.design, free.likelihood)), signs)
            found, strict = describe(finding), finding.strict
    if not found.separated:
        return None
    # The engine itself rules out a class without weight, as a fold may have one.
    is_present = loss.likelihood.class_weights() > 0
    if strict is not None and loss.design.has_intercept and not strict[:, is_present].any():
        return None
    return FreeSeparation(found.among(places, loss.shape[0]), loss, penalty, strict)


def _allowed_signs(penalty: Penalty) -> Array:
    return np.isfinite(penalty.terms[LOWER]).astype(float) - np.isfinite(penalty.terms[UPPER])
