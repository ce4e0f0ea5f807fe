"""Tests of whole terms, and of one model against a larger one."""

from collections.abc import Callable
from functools import cache
from typing import Any

import numpy as np
import pandas as pd
from scipy.special import chdtrc, fdtrc

from ogive import engine
from ogive.engine import Penalty, Settings
from ogive.model.errors import ModelError
from ogive.model.estimation.recipe import Fitted
from ogive.model.progress import steps
from ogive.model.record import Record
from ogive.model.variables import Array


def term_tests(record: Record, drop: Callable[[Array], float], test: str) -> pd.DataFrame:
    """Type II: each term is tested in the model that lacks the terms that contain it.

    `drop` gives the statistic for holding some of the flattened coefficients at zero.
    """
    schema, status = record.schema, record.estimates.status
    places = np.arange(status.size).reshape(status.shape)
    own = {}
    for term in schema.terms:
        rows = schema.rows_of(term)
        own[term] = places[rows][status[rows] != "redundant"].tolist()
    statistic = cache(lambda held: drop(np.array(held)) if held else 0.0)
    lines = []
    for term in steps("Testing terms", [term for term in schema.terms if own[term]]):
        above = [at for other in schema.terms if set(term.factors) < set(other.factors) for at in own[other]]
        value = statistic(tuple(sorted(above + own[term]))) - statistic(tuple(sorted(above)))
        lines.append(_line(term.name, len(own[term]), value, test, record.account.df))
    return pd.DataFrame(lines, columns=["term", "df", "statistic", "p_value", "test"])


def wald_statistic(record: Record, held: Array) -> float:
    """NaN where a coefficient is infinite, or the covariance has too little rank, as with few clusters."""
    estimates = record.estimates
    assert estimates.covariance is not None
    errors = estimates.errors.ravel()[held]
    if not (errors > 0).all():
        return np.nan
    correlation = estimates.covariance[np.ix_(held, held)] / np.outer(errors, errors)
    values, vectors = np.linalg.eigh(correlation)
    if values[0] < 1e-12:
        return np.nan
    return float(np.sum((estimates.finite.ravel()[held] / errors @ vectors) ** 2 / values))


def in_fit_order(fitted: Fitted, held: Array) -> Array:
    return np.flatnonzero(np.isin(fitted.flat_rows(), held))


def refitted_statistic(fitted: Fitted, held: Array) -> float:
    """The likelihood-ratio statistic for whole columns, of a finite maximum-likelihood fit."""
    kept = np.setdiff1d(np.arange(1, len(fitted.rows)), held // fitted.coef.shape[1])
    loss = fitted.loss.on_design(fitted.loss.design.select(kept - 1))
    result = engine.fit(
        loss, Penalty.none(len(kept)), Settings(tol=1e-6), fitted.result.coef[np.append(0, kept)]
    )
    value = loss.evaluate(loss.design.from_raw(result.coef)).loss
    return 2 * (value - fitted.result.loss_value) if result.converged else np.nan


def compare(
    smaller: Record, larger: Record, small: Fitted, large: Fitted, drop: Callable[[Array], float], test: str
) -> pd.Series:
    """`drop` and `test` are those of the larger model."""
    _require_nested(small, large)
    df = int(larger.statistics.n_parameters or 0) - int(smaller.statistics.n_parameters or 0)
    if not df:
        raise ModelError("The two models span the same columns, so there is nothing to test.")
    if small.method == large.method == "mle" and not larger.account.is_robust:
        statistic = 2 * (larger.statistics.loglik - smaller.statistics.loglik)
    else:
        # Two Firth fits have different penalties, so the smaller is fitted within the larger.
        known = set(smaller.schema.names[not smaller.schema.has_intercept :])
        is_extra = np.array([name not in known for name in larger.schema.names])[:, None]
        held = np.flatnonzero(is_extra & (larger.estimates.status != "redundant"))
        if len(held) != df or smaller.schema.offset != larger.schema.offset:
            raise ModelError(f"A {test} test needs the larger formula to hold every term of the smaller.")
        statistic = drop(held)
    line = _line("", df, statistic, test, larger.account.df)
    return pd.Series(line[1:], index=["df", "statistic", "p_value", "test"], dtype=object)


def _require_nested(smaller: Fitted, larger: Fitted) -> None:
    """Whatever scores the smaller model can give, the larger must give too; names do not matter."""
    first, second = smaller.observations, larger.observations
    if not (first.index.equals(second.index) and np.array_equal(first.totals, second.totals)):
        raise ModelError(
            f"The models were fitted to different rows ({len(first):,} and {len(second):,}) or weights. "
            "Drop the rows with missing values first, and fit both to the same data."
        )
    if (first.outcome.kind, first.outcome.strata) != (second.outcome.kind, second.outcome.strata):
        raise ModelError("The models differ in `order` or `strata`, so no test applies. Give both the same.")
    if not np.array_equal(first.y, second.y):
        raise ModelError("The models have different outcomes, so neither is nested in the other.")
    scores = _typical_scores(smaller)
    for fitted, sign in ((smaller, 1), (larger, -1)):
        if fitted.loss.offset is not None:
            scores += sign * fitted.loss.offset[:, -1:]
    design = larger.loss.design
    gram = design.grams(lambda rows: np.ones((len(scores[rows]), 1)), 1)[:, :, 0]
    scale = np.sqrt(np.where(gram.diagonal() > 0, gram.diagonal(), 1.0))[:, None]
    inverse, residual = np.linalg.pinv(gram / scale / scale.T, rcond=1e-14, hermitian=True), scores
    for _ in range(2):
        residual = residual - design.scores(inverse @ (design.transposed(residual) / scale) / scale)
    if np.linalg.norm(residual) > 1e-6 * np.linalg.norm(scores):
        raise ModelError("Neither model is nested in the other, so no test applies. Compare their AIC.")


def _typical_scores(fitted: Fitted) -> Array:
    design = fitted.loss.design
    size = np.sqrt(design.squares(np.ones((design.n_rows, 1))) / design.n_rows)
    draws = np.random.default_rng(0).uniform(1, 2, size.shape)
    return design.scores(np.divide(draws, size, out=np.zeros(size.shape), where=size > 0))


def _line(name: str, df: int, statistic: float, test: str, denominator_df: int | None) -> tuple[Any, ...]:
    statistic = float(np.maximum(statistic, 0.0))
    if denominator_df is None:
        return name, df, statistic, float(chdtrc(df, statistic)), test
    return name, df, statistic / df, float(fdtrc(df, denominator_df, statistic / df)), f"{test} F"
