"""Tables of estimates with their errors, tests and intervals. None of this needs the training rows."""

from dataclasses import dataclass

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
    from scipy.special import chdtrc

    columns = wald_columns(record.estimates.shown, record.estimates.errors, level, record.account.df)
    if profiled is not None:
        columns |= {"lower": profiled.lower, "upper": profiled.upper}
        if profiled.statistic is not None:
            columns |= {
                "statistic": profiled.statistic,
                "p_value": chdtrc(1, np.maximum(profiled.statistic, 0)),
            }
    first = 0 if record.schema.has_intercept else 1
    names, outcomes = record.names[first:], record.outcomes
    table = pd.DataFrame(
        {"term": names * len(outcomes)} | {name: column[first:].T.ravel() for name, column in columns.items()}
    )
    if record.outcome.kind == "multinomial":
        table.insert(0, "outcome", np.repeat(np.array(outcomes, dtype=object), len(names)).tolist())
    return table


def odds_ratio_table(coefficients: pd.DataFrame) -> pd.DataFrame:
    table = coefficients.drop(columns=["std_error", "statistic"])
    with np.errstate(over="ignore"):
        table[["estimate", "lower", "upper"]] = np.exp(table[["estimate", "lower", "upper"]])
    order = [name for name in ("outcome", "term", "estimate", "lower", "upper", "p_value") if name in table]
    return table[order].rename(columns={"estimate": "odds_ratio"})


def delta_errors(record: Record, gradients: Array) -> Array:
    """The errors of quantities with these gradients, one to a row, in the flattened coefficients."""
    estimates = record.estimates
    if estimates.covariance is None:
        return np.full(len(gradients), np.nan)
    variance = np.einsum("ij,ij->i", gradients @ estimates.covariance, gradients)
    is_unbounded = np.abs(gradients[:, estimates.is_unbounded]).max(axis=1, initial=0.0) > 1e-9
    return np.where(is_unbounded, np.nan, np.sqrt(np.maximum(variance, 0.0)))
