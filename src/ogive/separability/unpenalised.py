"""The one way in which an unpenalised fit is made: to its maximum if there is one, and else to its limit."""

from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any

import numpy as np

from ogive.engine import Array, Fit, Loss, Settings, own_threads
from ogive.engine.inference import Information, Profile, against_baseline
from ogive.separability.errors import SeparationUndecidedError
from ogive.separability.inequalities import Inequalities, inequalities_of
from ogive.separability.iterative import ridge_fit
from ogive.separability.limit_profile import LimitProfile
from ogive.separability.result import UNDECIDED, Separation
from ogive.separability.search import Finding, multiple_for, plain_fit, search
from ogive.separability.status import FALLING, FINITE, RISING, UNDETERMINED
from ogive.separability.verdict import describe

_DEFAULTS = Settings()
# A class that trails by this much has a probability that is lost in rounding.
CERTAIN = 40.0


@dataclass(frozen=True)
class UnpenalisedFit:
    """`coef` is for prediction. On separated data it is `finite` plus a large multiple of the direction.

    `finite` maximises `remaining`, the likelihood of what the direction does not predict perfectly.
    """

    coef: Array
    finite: Array
    loss: Loss
    remaining: Loss
    separation: Separation
    n_iter: int
    converged: bool

    @cached_property
    def information(self) -> Information:
        """That of `remaining`, at its maximum."""
        return Information(self.remaining, self.finite)

    def estimates(self) -> Array:
        """The table of coefficients, with infinities, and NaN where even the sign is undetermined."""
        status = self._status()
        choices: list[Any] = [against_baseline(self.finite), np.inf, -np.inf]
        return np.select([status == FINITE, status == RISING, status == FALLING], choices, np.nan)

    def covariance(self) -> Array:
        covariance = self.information.covariance()
        is_lost = self._status().ravel() != FINITE
        covariance[is_lost] = covariance[:, is_lost] = np.nan
        return covariance

    def profile(self) -> Profile:
        if (self._status() == FINITE).all():
            return Profile.of(self.information)
        return LimitProfile(self.loss, self.remaining, self.finite, self.coef, self._status().ravel())

    def _status(self) -> Array:
        return np.atleast_2d(self.separation.status).T


def fit_unpenalised(loss: Loss, settings: Settings = _DEFAULTS, start: Array | None = None) -> UnpenalisedFit:
    """Where separation cannot be decided, the result says so and is marked as not converged."""
    system = inequalities_of(loss)
    with own_threads(), np.errstate(all="ignore"):
        try:
            finding = search(system, settings, start, to_predict=True)
            separation = describe(finding)
        except SeparationUndecidedError:
            return _undecided(system, settings)
        if finding.strict is None or finding.direction is None:
            return fit_overlapping(loss, separation, settings, start, finding.trial)
        remaining = system.loss_without(finding.strict)
        rest = _fit_remaining(remaining, settings)
        coef = far_along(system, finding.strict, rest.coef, finding.raw(finding.direction))
    if coef.shape[1] > 1:
        coef -= coef.mean(axis=1, keepdims=True)
    n_iter = min(rest.n_iter + (finding.trial.n_iter if finding.trial else 1), settings.max_iter)
    return UnpenalisedFit(coef, rest.coef, loss, remaining, separation, n_iter, rest.converged)


def fit_overlapping(
    loss: Loss,
    separation: Separation,
    settings: Settings,
    start: Array | None = None,
    trial: Fit | None = None,
) -> UnpenalisedFit:
    """The maximum of the likelihood, for data that are known not to be separated. It goes on from `trial`."""
    plain = _finish(loss, settings, start, trial)
    return UnpenalisedFit(plain.coef, plain.coef, loss, loss, separation, plain.n_iter, plain.converged)


def far_along(system: Inequalities, strict: Array, coef: Array, direction: Array) -> Array:
    """Raw coefficients, moved along a raw direction until the `strict` inequalities are certain."""
    design = system.design
    leads = system.leads(system.loss.evaluate(design.from_raw(coef)).scores)
    margins = system.leads(design.scores(design.from_raw(direction)))
    return coef + multiple_for(leads, margins, strict, CERTAIN) * direction


def _undecided(system: Inequalities, settings: Settings) -> UnpenalisedFit:
    """A fit under a faint ridge, which is near the maximum or the limit, whichever there is."""
    coef = ridge_fit(system, 1e-4)
    separation = describe(Finding(system, is_full_rank=True))
    separation.kind, separation.status[...] = UNDECIDED, UNDETERMINED
    return UnpenalisedFit(coef, coef, system.loss, system.loss, separation, settings.max_iter, False)


def _finish(loss: Loss, settings: Settings, start: Array | None, trial: Fit | None) -> Fit:
    if trial is None:
        return plain_fit(loss, settings, start)
    if trial.converged or trial.n_iter >= settings.max_iter:
        return trial
    rest = plain_fit(loss, replace(settings, max_iter=settings.max_iter - trial.n_iter), trial.coef)
    return replace(rest, n_iter=trial.n_iter + rest.n_iter)


def _fit_remaining(remaining: Loss, settings: Settings) -> Fit:
    """Fit on a copy of the rows and columns that still count, unless that is nearly all of a large design."""
    design, coef = remaining.design, np.zeros(remaining.shape)
    weights = remaining.likelihood.weights
    rows = np.flatnonzero(weights)
    if not len(rows):
        return Fit(coef, 0, True)
    columns = np.arange(design.n_columns)
    if 2 * len(rows) < design.n_rows:
        part = inequalities_of(remaining).on_rows(rows).loss
        columns = np.flatnonzero(part.design.reach[1:])
        remaining = part.on_design(part.design.select(columns))
    rest = plain_fit(remaining, settings)
    coef[np.append(0, columns + 1)] = rest.coef
    return replace(rest, coef=coef)
