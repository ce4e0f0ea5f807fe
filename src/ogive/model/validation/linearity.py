"""For each numeric term, a score test of a straight line in the log-odds against a natural spline.

The spline's score is cleared of all that the model's own columns explain (Neyman's C(alpha)). At a
maximum-likelihood fit this is Rao's test. It needs no new fit, and holds at Firth's estimates too.
"""

import numpy as np
import pandas as pd
from scipy.special import chdtrc

from ogive.engine import Dense, Loss, own_threads
from ogive.engine.inference import Information
from ogive.engine.inference.baseline import gradient_in_table
from ogive.model.estimation.fitted import Fitted
from ogive.model.formula.curves import ns
from ogive.model.formula.expressions import Column, evaluate
from ogive.model.formula.parsing import backticked
from ogive.model.formula.schema import Factor
from ogive.model.progress import steps
from ogive.model.record import Record
from ogive.model.variables import Array

_TESTED_DF, _SUGGESTED_DFS = 4, (3, 4, 5)
_LEVEL = 0.05
# A penalised fit may have too many coefficients to allow for, in all or for its rows.
_MOST_COEFFICIENTS, _ROWS_FOR_EACH = 2000, 5
# A column of the spline with less than this share of its information left adds nothing to the model.
_SPANNED = 1e-9


def numeric_terms(record: Record) -> list[Factor]:
    """The main effects that are one column of numbers."""
    schema = record.schema
    factors = [schema.factors[term.factors[0]] for term in schema.terms if len(term.factors) == 1]
    return [factor for factor in factors if factor.basis is None]


def check_linearity(record: Record, fitted: Fitted) -> pd.DataFrame:
    """A term with two values is straight whatever they are, so it has no row.

    `p_adjusted` is Holm's, over the terms. Where it is below 0.05, `suggestion` is the term to write instead.
    """
    with own_threads():
        tester, tests = _Tester(record, fitted), {}
        for factor in steps("Testing linearity", numeric_terms(record)):
            x = tester.values(factor)
            if ((x > x.min()) & (x < x.max())).any():
                tests[factor] = tester.test(x, _TESTED_DF)
        statistic, df = np.reshape(list(tests.values()), (-1, 2)).T
        p_value = np.where(df > 0, chdtrc(df, statistic), np.nan)
        adjusted = _holm(p_value)
        suggestions = [
            _suggestion(tester, factor) if p < _LEVEL else ""
            for factor, p in zip(tests, adjusted, strict=True)
        ]
    columns = {"term": [factor.name for factor in tests], "df": df.astype(int), "statistic": statistic}
    return pd.DataFrame(columns | {"p_value": p_value, "p_adjusted": adjusted, "suggestion": suggestions})


class _Tester:
    def __init__(self, record: Record, fitted: Fitted) -> None:
        self.loss, self.observations = fitted.loss, fitted.observations
        self.is_robust = record.account.is_robust
        self.point = self.loss.evaluate(self.loss.design.from_raw(fitted.result.coef))
        self.curvature, self.residual = self.loss.curvature(self.point), self.loss.residual(self.point)
        most = min(_MOST_COEFFICIENTS, self.observations.totals.sum() / _ROWS_FOR_EACH)
        is_wide = record.account.is_penalised and fitted.coef.size > most
        self.root = None if is_wide else _at_estimates(fitted).centred_root

    def values(self, factor: Factor) -> Array:
        return evaluate(factor.expression, self.observations.values)

    def test(self, x: Array, df: int) -> tuple[float, int]:
        """The statistic, and the degrees of freedom that the spline really adds."""
        # With the line, all but one column span the spline.
        columns = ns(x, self.observations.totals, df).columns(x, reduced=False)[:-1]
        if not columns:  # most rows share one value, so every knot fell on a bound
            distinct = np.unique(x)
            columns = ns(distinct, np.ones(len(distinct)), 2).columns(x, reduced=False)[:-1]
        spline, (design, root) = np.array(columns), self._allowed_for(x)
        own, shared = self._information(spline, design)
        explained = root.T @ shared
        gradient = self.point.gradient if design is self.loss.design else design.transposed(self.residual)
        score = gradient_in_table(spline @ self.residual) - gradient_in_table(gradient) @ root @ explained
        variance = own - explained.T @ explained
        if self.is_robust:
            variance = self._sandwich(spline.T - design.scores(root @ explained))
        scale = np.sqrt(np.maximum(own.diagonal(), 1e-12))
        sizes, directions = np.linalg.eigh(variance / np.outer(scale, scale))
        is_new = sizes > _SPANNED
        return float(np.sum((score / scale @ directions[:, is_new]) ** 2 / sizes[is_new])), int(is_new.sum())

    def _allowed_for(self, x: Array) -> tuple[Dense, Array]:
        """The columns whose coefficients count as estimated, and a root of their covariance."""
        if self.root is not None:
            return self.loss.design, self.root  # type: ignore[return-value]
        line = Loss(Dense(x[:, None]), self.loss.likelihood, self.point.scores)
        return line.design, Information(line, np.zeros(line.shape)).centred_root  # type: ignore[return-value]

    def _information(self, spline: Array, design: Dense) -> tuple[Array, Array]:
        """That of the spline's coefficients, and that which they share with the design's."""
        width, own, shared = self.loss.shape[1], [], []
        for column in spline:
            for unit in np.eye(width)[width > 1 :]:
                pull = self.curvature.apply(slice(0, len(column)), column[:, None] * unit)
                own.append(gradient_in_table(spline @ pull))
                shared.append(gradient_in_table(design.transposed(pull)))
        return np.array(own), np.array(shared).T

    def _sandwich(self, cleared: Array) -> Array:
        shares, clusters = cleared * self.residual, self.observations.clusters
        if clusters is None:
            return shares.T @ (shares / self.observations.weights[:, None])
        sums = np.array([np.bincount(clusters, column) for column in shares.T])
        return sums @ sums.T


def _at_estimates(fitted: Fitted) -> Information:
    is_limit = fitted.information.loss is not fitted.loss
    return Information(fitted.loss, fitted.result.coef) if is_limit else fitted.information


def _suggestion(tester: _Tester, factor: Factor) -> str:
    """The spline that gains most by AIC, as the score statistic estimates it."""
    x = tester.values(factor)
    gains = {df: np.dot(tester.test(x, df), (1, -2)) for df in _SUGGESTED_DFS}
    name = backticked(factor.columns[0]) if isinstance(factor.expression, Column) else factor.name
    distinct, df = np.unique(x), max(gains, key=gains.__getitem__)
    if len(distinct) <= max(_SUGGESTED_DFS):
        return f"C({name})"
    if len(ns(x, tester.observations.totals, df).labels) == 1:
        return f"ns({name}, knots=[{np.median(distinct):.6g}])"
    return f"ns({name}, df={df})"


def _holm(p_values: Array) -> Array:
    order, adjusted = np.argsort(p_values), np.empty(len(p_values))
    remaining = np.count_nonzero(~np.isnan(p_values)) - np.arange(len(order))
    adjusted[order] = np.minimum(np.maximum.accumulate(p_values[order] * remaining), 1.0)
    return adjusted
