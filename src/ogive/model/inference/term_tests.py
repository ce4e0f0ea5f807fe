"""Tests of whole terms, and of one model against a larger one."""

from collections.abc import Callable, Sequence
from typing import Any

import numpy as np
import pandas as pd
from scipy.special import chdtrc, fdtrc

from ogive.model.errors import ModelError
from ogive.model.estimation.fitted import Fitted
from ogive.model.progress import steps
from ogive.model.record import Record
from ogive.model.variables import Array

# The statistic for holding each set of the flattened coefficients at zero.
Drop = Callable[[Sequence[Array]], Array]
# Sets of coefficients between two reports of progress.
_SETS_AT_ONCE = 64


def term_tests(record: Record, drop: Drop, test: str) -> pd.DataFrame:
    """Type II: each term is tested in the model that lacks the terms that contain it."""
    schema, status = record.schema, record.estimates.status
    places = np.arange(status.size).reshape(status.shape)
    own = {}
    for term in schema.terms:
        rows = schema.rows_of(term)
        own[term] = places[rows][status[rows] != "redundant"].tolist()
    tests, interactions = {}, [term for term in schema.terms if len(term.factors) > 1]
    for term in [term for term in schema.terms if own[term]]:
        above = [at for other in interactions if set(term.factors) < set(other.factors) for at in own[other]]
        tests[term] = tuple(sorted(above + own[term])), tuple(sorted(above))
    sets = list(dict.fromkeys(held for pair in tests.values() for held in pair if held))
    found: dict[tuple[int, ...], float] = {(): 0.0}
    for start in steps("Testing terms", range(0, len(sets), _SETS_AT_ONCE)):
        some = sets[start : start + _SETS_AT_ONCE]
        found.update(zip(some, drop([np.array(held) for held in some]), strict=True))
    lines = [
        _line(term.name, len(own[term]), found[without] - found[within], test, record.account.df)
        for term, (without, within) in tests.items()
    ]
    return pd.DataFrame(lines, columns=["term", "df", "statistic", "p_value", "test"])


def wald_statistics(record: Record, sets: Sequence[Array]) -> Array:
    return np.array([_wald_statistic(record, held) for held in sets])


def _wald_statistic(record: Record, held: Array) -> float:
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


def compare(
    smaller: Record, larger: Record, small: Fitted, large: Fitted, drop: Drop, test: str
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
        statistic = drop([held])[0]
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
