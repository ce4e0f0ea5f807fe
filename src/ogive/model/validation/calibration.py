"""Whether predicted probabilities come true."""

from dataclasses import dataclass
from typing import Any

import numpy as np
import pandas as pd

from ogive import engine
from ogive.engine import Binomial, Dense, Loss, Penalty
from ogive.model.inference.wald import critical_value
from ogive.model.prediction.evaluation import Evaluation
from ogive.model.variables import Array
from ogive.separability import fit_unpenalised

_MOST_GROUPS, _LEAST_GROUPS, _LEAST_IN_A_GROUP = 10, 3, 20
# Nearer to 0 or 1 than this, a probability no longer tells its log-odds.
_CERTAIN = 1e-15


@dataclass(frozen=True)
class Calibration:
    """For the event or, with more than two classes, for each class against the rest.

    Attributes:
        curve: Groups of like predictions: `outcome`, `n`, the mean `predicted` probability, and the
            `observed` rate with Wilson's 95% limits, `lower` and `upper`.
        table: For each outcome, the `intercept`, the `slope` and the slope's `slope_se`.
        how: Where the predictions came from, as a phrase.
    """

    curve: pd.DataFrame
    table: pd.DataFrame
    how: str

    @property
    def intercept(self) -> Any:
        """What must be added to the log-odds to match the overall rate. A Series for several classes."""
        return self.table["intercept"].squeeze()

    @property
    def slope(self) -> Any:
        """Of the outcome on the predicted log-odds. Below 1, the predictions are too extreme."""
        return self.table["slope"].squeeze()


def calibrate(evaluation: Evaluation) -> Calibration:
    cases, curves, lines = evaluation.cases, [], {}
    for k in judged_classes(evaluation):
        chances, y = cases.probabilities[:, k], (cases.y == k).astype(np.float64)
        curves.append(pd.DataFrame({"outcome": evaluation.classes[k]} | _groups(chances, y, cases.weights)))
        lines[evaluation.classes[k]] = _line(chances, Binomial(y, cases.weights))
    table = pd.DataFrame(list(lines.values()), list(lines), ["intercept", "slope", "slope_se"])
    return Calibration(pd.concat(curves, ignore_index=True), table.rename_axis("outcome"), evaluation.how)


def judged_classes(evaluation: Evaluation) -> range:
    """Of two classes, the first only mirrors the event."""
    return range(len(evaluation.classes) == 2, len(evaluation.classes))


def _groups(chances: Array, y: Array, weights: Array) -> dict[str, Array]:
    """About equally many individuals in each. Equal predictions stay together."""
    count = int(np.clip(weights.sum() // _LEAST_IN_A_GROUP, _LEAST_GROUPS, _MOST_GROUPS))
    cuts = np.quantile(chances, np.arange(1, count) / count, weights=weights, method="inverted_cdf")
    group = np.searchsorted(cuts, chances)
    sums = np.array([np.bincount(group, weights * each) for each in (1.0, chances, y)])
    n, expected, events = sums[:, sums[0] > 0]
    rate, z = np.minimum(events / n, 1.0), critical_value(0.95, None)
    middle, margin = events + z**2 / 2, z * np.sqrt(events * (1 - rate) + z**2 / 4)
    lower, upper = np.clip([(middle - margin) / (n + z**2), (middle + margin) / (n + z**2)], 0.0, 1.0)
    return {"n": n, "predicted": expected / n, "observed": rate, "lower": lower, "upper": upper}


def _line(chances: Array, likelihood: Binomial) -> tuple[float, float, float]:
    """The slope is infinite where the predictions order the classes without error."""
    if not (likelihood.class_weights() > 0).all():
        return np.nan, np.nan, np.nan
    within = np.clip(chances, _CERTAIN, 1 - _CERTAIN)[:, None]
    log_odds = np.log(within / (1 - within))
    shift = engine.fit(Loss(Dense(log_odds[:, :0]), likelihood, log_odds), Penalty.none(0)).coef[0, 0]
    if np.ptp(log_odds) < 1e-9:
        return shift, np.nan, np.nan
    line = fit_unpenalised(Loss(Dense(log_odds), likelihood))
    return shift, line.estimates()[1, 0], np.sqrt(line.covariance()[1, 1])
