"""Tables of estimates with their errors, tests and intervals. None of this needs the training rows."""

from dataclasses import dataclass
from typing import Any

import numpy as np
import pandas as pd

from ogive.model.options import check_level
from ogive.model.record import Record
from ogive.model.variables import Array


@dataclass(frozen=True)
class Profiled:
    """Profile limits, shaped like the estimates, and for Firth their likelihood-ratio statistics."""

    lower: Array
    upper: Array
    statistic: Array | None


def critical_value(level: float, df: int | None) -> float:
    from scipy.special import ndtri, stdtrit

    check_level(level)
    return -float(ndtri((1 - level) / 2) if df is None else stdtrit(df, (1 - level) / 2))


def wald_columns(estimate: Array, error: Array, level: float, df: int | None) -> dict[str, Array]:
    from scipy.special import ndtr, stdtr

    with np.errstate(all="ignore"):
        statistic = estimate / error
    margin = critical_value(level, df) * error
    return {
        "estimate": estimate,
        "std_error": error,
        "statistic": statistic,
        "p_value": 2 * (ndtr(-np.abs(statistic)) if df is None else stdtr(df, -np.abs(statistic))),
        "lower": estimate - margin,
        "upper": estimate + margin,
    }


def coefficient_table(record: Record, level: float, profiled: Profiled | None = None) -> pd.DataFrame:
    """One outcome's rows follow another's."""
    return _table(record, _figures(record, level, profiled), record.names)


def odds_ratio_table(record: Record, level: float, profiled: Profiled | None = None) -> pd.DataFrame:
    """Without thresholds, which are no ratios."""
    figures = _figures(record, level, profiled)
    with np.errstate(over="ignore"):
        ratio, lower, upper = (np.exp(figures[name]) for name in ("estimate", "lower", "upper"))
    columns = {"odds_ratio": ratio, "lower": lower, "upper": upper, "p_value": figures["p_value"]}
    return _table(record, columns, record.schema.names)


def _figures(record: Record, level: float, profiled: Profiled | None) -> dict[str, Array]:
    from scipy.special import chdtrc

    figures = wald_columns(record.estimates.shown, record.estimates.errors, level, record.account.df)
    if profiled is not None:
        figures |= {"lower": profiled.lower, "upper": profiled.upper}
        if profiled.statistic is not None:
            figures |= {
                "statistic": profiled.statistic,
                "p_value": chdtrc(1, np.maximum(profiled.statistic, 0)),
            }
    return figures


def _table(record: Record, columns: dict[str, Array], names: list[str]) -> pd.DataFrame:
    rows, outcomes = slice(not record.schema.has_intercept, len(names)), record.outcomes
    keys: dict[str, Any] = {"term": names[rows] * len(outcomes)}
    if record.outcome.kind == "multinomial":
        keys = {"outcome": [outcome for outcome in outcomes for _ in names[rows]]} | keys
    return pd.DataFrame(keys | {name: column[rows].T.ravel() for name, column in columns.items()})


def covariance_table(record: Record) -> pd.DataFrame:
    """NaN wherever a coefficient has no standard error."""
    estimates, table = record.estimates, coefficient_table(record, 0.95)
    assert estimates.covariance is not None
    places = np.arange(estimates.coef.size).reshape(estimates.coef.shape)
    order = places[not record.schema.has_intercept :].T.ravel()
    blank = np.where(table["std_error"].isna(), np.nan, 1.0)
    index = table.set_index([name for name in ("outcome", "term") if name in table]).index
    return pd.DataFrame(estimates.covariance[np.ix_(order, order)] * blank * blank[:, None], index, index)


def delta_errors(record: Record, gradients: Array) -> Array:
    """The errors of quantities with these gradients, one to a row, in the flattened coefficients."""
    estimates = record.estimates
    if estimates.covariance is None:
        return np.full(len(gradients), np.nan)
    variance = np.einsum("ij,ij->i", gradients @ estimates.covariance, gradients)
    is_unbounded = np.abs(gradients[:, estimates.is_unbounded]).max(axis=1, initial=0.0) > 1e-9
    return np.where(is_unbounded, np.nan, np.sqrt(np.maximum(variance, 0.0)))
