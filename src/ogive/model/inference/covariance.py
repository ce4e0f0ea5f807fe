"""The covariance of the estimates, from the model or from the residuals, and each row's influence."""

from typing import Any

import numpy as np
import pandas as pd
from scipy.special import expit, xlogy

from ogive.engine.inference import Information
from ogive.model.data.observations import Observations
from ogive.model.errors import ModelError
from ogive.model.estimation.fitted import Fitted
from ogive.model.record import Account
from ogive.model.variables import Array

_INFLUENCE = pd.Index(
    [
        "probability",
        "leverage",
        "cooks_distance",
        "deviance_residual",
        "pearson_residual",
        "response_residual",
    ]
)


def covariance(fitted: Fitted, account: Account) -> Array:
    """Of the fitted coefficients, in the order of `fitted.rows`. It means nothing for an infinite one."""
    information = fitted.information
    if not account.is_robust:
        return information.covariance()
    robust = _sandwich(fitted, account, information)
    if fitted.method == "firth" and fitted.separation is not None and fitted.separation.separated:
        # Separated rows have residuals near zero however few they are, which a sandwich takes for precision.
        shortfall = information.covariance().diagonal() - robust.diagonal()
        robust += np.diag(np.maximum(shortfall, 0.0) * (fitted.separation.status != "finite"))
    return robust


def influence(fitted: Fitted, n_parameters: int) -> pd.DataFrame:
    """A weighted or grouped row is judged as a whole."""
    observations = fitted.observations
    y, totals, scores = observations.y, observations.totals, _scores(fitted)
    leverage = fitted.information.leverages()
    with np.errstate(all="ignore"):
        root = np.exp(scores / 2)  # of the odds
        chance, against = 1 / (1 + root**-2), 1 / (1 + root**2)
        residual = y * against - (1 - y) * chance
        pearson = np.where(residual == 0, 0.0, np.sqrt(totals) * (y / root - (1 - y) * root))
        loss = np.log1p(np.minimum(root, 1 / root) ** 2) + np.abs(scores) * np.where(scores > 0, 1 - y, y)
        if observations.outcome.form != "classes":
            loss = np.maximum(loss + xlogy(y, y) + xlogy(1 - y, 1 - y), 0.0)
        cooks = np.where(leverage < 1 - 1e-10, (pearson / (1 - leverage)) ** 2 * leverage, np.nan)
        deviance = np.copysign(np.sqrt(2 * totals * loss), residual)
    columns = np.array((chance, leverage, cooks / n_parameters, deviance, pearson, residual))
    return pd.DataFrame(columns.T, observations.index, _INFLUENCE.view(), copy=False)


def _scores(fitted: Fitted) -> Array:
    loss = fitted.loss
    if fitted.information.loss is loss:
        return fitted.information.point.scores[:, 0]
    return loss.evaluate(loss.design.from_raw(fitted.result.coef)).scores[:, 0]


def _residuals(y: Array, scores: Array) -> Array:
    return y * expit(-scores) - (1 - y) * expit(scores)


def _sandwich(fitted: Fitted, account: Account, information: Information) -> Array:
    observations: Any = fitted.observations
    factor, cov = _correction(fitted, account), str(account.cov)
    if fitted.loss.stand_in is not None:
        return factor * observations.sandwich(information, cov)
    residual = robust_residuals(observations, _scores(fitted), information, cov)
    return factor * information.sandwich(residual, observations.clusters)


def robust_residuals(observations: Observations, scores: Array, information: Information, cov: str) -> Array:
    """A row of weight w counts as w rows, and a row of many trials as one."""
    weights = observations.weights
    residual = observations.totals * _residuals(observations.y, scores)
    if cov == "cluster":
        return residual
    residual /= np.sqrt(weights)
    if cov == "HC3":
        room = 1 - information.leverages() / weights
        if (room < 1e-10).any():
            raise ModelError(
                "A row has a leverage of 1, so HC3 errors do not exist. Use HC1, or fewer terms."
            )
        residual /= room
    return residual


def _correction(fitted: Fitted, account: Account) -> float:
    if account.cov == "cluster":
        count = int(account.n_clusters or 0)
        if count < 2:
            raise ModelError("All rows are in one cluster. Cluster-robust errors need at least two.")
        return count / (count - 1)
    if account.cov != "HC1":
        return 1.0
    n_obs, rank = fitted.observations.weights.sum(), len(fitted.rows) - (not fitted.schema.has_intercept)
    if n_obs <= rank:
        raise ModelError("HC1 errors need more observations than coefficients. Use fewer terms.")
    return n_obs / (n_obs - rank)
