"""The record of a fit: its estimates, their covariance and its summary figures."""

from dataclasses import replace
from typing import Any

import numpy as np
from scipy.special import gammaln, xlogy

from ogive import engine
from ogive.engine import Loss, Penalty, Settings
from ogive.engine.designs.cuts import Cuts
from ogive.engine.inference import against_baseline
from ogive.engine.set_loss import SetLoss
from ogive.model.data.observations import Observations
from ogive.model.data.preparation import Prepared
from ogive.model.estimation.fitted import Fitted
from ogive.model.inference.covariance import covariance
from ogive.model.inference.proportional_odds import quick_test
from ogive.model.options import PENALISED, Options
from ogive.model.record import Account, Estimates, Record, Roles, Sets, Statistics, Verdict


def record_of(fitted: Fitted, prepared: Prepared, roles: Roles, options: Options, threshold: float) -> Record:
    account = _account(fitted, options)
    with engine.own_threads():
        estimates = _estimates(fitted, account)
        statistics = _statistics(fitted)
    outcome = fitted.observations.outcome
    return Record(
        prepared.formula,
        fitted.schema if outcome.is_plain else replace(fitted.schema, has_intercept=False),
        outcome,
        roles,
        prepared.intake,
        prepared.conventions,
        account,
        statistics,
        estimates,
        threshold,
    )


def _account(fitted: Fitted, options: Options) -> Account:
    clusters = fitted.observations.n_clusters if fitted.observations.outcome.is_plain else None
    is_penalised = fitted.method in PENALISED
    cov: Any = None if is_penalised else options.cov if clusters is None else "cluster"
    method: Any = fitted.method
    return Account(
        method=method,
        asked=options.method,
        converged=bool(fitted.result.converged),
        verdict=_verdict(fitted),
        refusal=fitted.refusal,
        cov=cov,
        n_clusters=clusters,
        flic=options.flic and fitted.method == "firth",
        C=fitted.C,
        l1_ratio=(options.l1_ratio or 0.0) if is_penalised else None,
        search=fitted.search,
        bounded=tuple(options.bounds or ()),
    )


def _verdict(fitted: Fitted) -> Verdict | None:
    separation = fitted.separation
    if separation is None:
        return None
    if not separation.separated:
        return Verdict("none", (), 0, ())
    rows = fitted.separation_rows[separation.columns + 1]
    pairs = [] if fitted.observations.outcome.is_binary else np.argwhere(np.triu(separation.pairs)).tolist()
    terms = tuple(fitted.schema.names[row] for row in rows)
    kind: Any = separation.kind
    return Verdict(kind, terms, len(separation.rows), tuple((a, b) for a, b in pairs))


def _estimates(fitted: Fitted, account: Account) -> Estimates:
    status = np.full(fitted.coef.shape, "redundant", dtype="U12")
    status[fitted.rows] = "finite"
    if not fitted.loss.design.has_intercept:
        status[0] = "redundant"
    if account.is_penalised:
        spread = np.append(0.0, engine.column_spread(fitted.matrix.design, fitted.observations.totals))
        return Estimates(fitted.coef, fitted.coef, status, None, fitted.matrix.to_schema(spread))
    if fitted.method == "firth" or not fitted.result.separation.separated:
        shown = fitted.in_schema_order(against_baseline(fitted.result.coef))
    else:
        shown = fitted.in_schema_order(fitted.result.estimates())
        for name, test in (("+inf", np.isposinf), ("-inf", np.isneginf), ("undetermined", np.isnan)):
            status[test(shown) & (status == "finite")] = name
    finite, kept = np.where(status == "finite", shown, 0.0), fitted.flat_rows()
    matrix = np.zeros((finite.size, finite.size))
    matrix[np.ix_(kept, kept)] = covariance(fitted, account)
    has_none = status.ravel() != "finite"
    matrix[has_none] = matrix[:, has_none] = 0.0
    # Exactly symmetric, so that half of it restores the whole.
    return Estimates(fitted.coef, finite, status, (matrix + matrix.T) / 2, None)


def _statistics(fitted: Fitted) -> Statistics:
    observations, loss = fitted.observations, fitted.loss
    if fitted.method in PENALISED:
        value, count = loss.evaluate(loss.design.from_raw(fitted.result.coef)).loss, None
    else:
        value = fitted.information.point.loss
        count = (len(fitted.rows) - (not loss.design.has_intercept)) * fitted.coef.shape[1]
    null, is_grouped = _null_loss(loss, observations), observations.outcome.form != "classes"
    saturated = observations.total(_saturated_loss) if is_grouped else 0.0
    arrangements = observations.total(_log_arrangements) if is_grouped else 0.0
    return Statistics(
        n_obs=float(observations.weights.sum()),
        class_totals=tuple(observations.class_totals().tolist()),
        n_parameters=count,
        loglik=float(arrangements - value),
        deviance=float(max(0.0, 2 * (value - saturated))),
        null_deviance=float(max(0.0, 2 * (null - saturated))),
        mcfadden_r2=float(1 - value / null) if null > 0 else 0.0,
        sets=_sets(fitted),
        proportional_odds=quick_test(fitted) if observations.outcome.is_ordered else None,
    )


def _sets(fitted: Fitted) -> Sets | None:
    loss, sets = fitted.loss, fitted.observations.clusters
    if not isinstance(loss, SetLoss) or sets is None:
        return None
    dropped = np.setdiff1d(np.arange(fitted.schema.size), fitted.rows)
    columns = np.sort(fitted.matrix.places[dropped]) - 1
    if len(columns):
        columns = columns[
            SetLoss.of(fitted.matrix.design.select(columns), loss.likelihood).design.reach[1:] == 0
        ]
    constant = tuple(fitted.schema.names[row] for row in np.sort(fitted.matrix.rows[columns + 1]))
    most_events = int(np.bincount(sets, fitted.observations.y).max())
    return Sets(int(sets.max()) + 1, len(loss.likelihood.sizes), loss.design.n_rows, most_events, constant)


def _null_loss(loss: Loss, observations: Observations) -> float:
    """With the offset, and with an intercept or thresholds only if the model has them."""
    design = loss.design
    has_constants = design.has_intercept or isinstance(design, Cuts)
    if has_constants and loss.offset is None:
        totals = observations.class_totals()
        return -xlogy(totals, totals / totals.sum()).sum()
    first = design.first if isinstance(design, Cuts) else design.n_columns
    null = loss.on_design(design.select(np.arange(first, design.n_columns)))
    if not has_constants:
        return null.evaluate(np.zeros(null.shape)).loss
    return null.evaluate(engine.fit(null, Penalty.none(null.shape[0] - 1), Settings(tol=1e-7)).coef).loss


def _saturated_loss(observations: Observations) -> float:
    y = observations.y
    return -observations.totals @ (xlogy(y, y) + xlogy(1 - y, 1 - y))


def _log_arrangements(observations: Observations) -> float:
    """The binomial coefficients, which no parameter affects."""
    if (trials := observations.trials) is None:
        return 0.0
    events = trials * observations.y
    return observations.weights @ (gammaln(trials + 1) - gammaln(events + 1) - gammaln(trials - events + 1))
