"""Between probability, odds and log-odds. Each function takes a number, an array or a pandas column."""

from typing import Any

import numpy as np
from numpy.typing import ArrayLike


def sigmoid(z: ArrayLike) -> Any:
    """The probability that has the log-odds `z`: 1 / (1 + exp(-z))."""
    z = _floats(z)
    with np.errstate(under="ignore"):
        return np.exp(np.minimum(z, 0.0)) / (1 + np.exp(-np.abs(z)))


def logit(p: ArrayLike) -> Any:
    """The log-odds of the probability `p`: log(p / (1 - p)). It is infinite at 0 and 1."""
    from scipy.special import logit as log_odds

    return log_odds(_probabilities(p))


def odds(p: ArrayLike) -> Any:
    """The odds of the probability `p`: p / (1 - p). They are infinite at 1."""
    chance = _probabilities(p)
    with np.errstate(divide="ignore"):
        return chance / (1 - chance)


def probability(odds: ArrayLike) -> Any:
    """The probability that has these odds: odds / (1 + odds)."""
    ratio = _floats(odds)
    if (np.asarray(ratio) < 0).any():
        raise ValueError("Odds cannot be negative. For log-odds, use ogive.sigmoid.")
    ratio = np.minimum(ratio, 1e300)  # infinite odds are certainty
    return ratio / (1 + ratio)


def _floats(values: ArrayLike) -> Any:
    # A ufunc keeps a pandas index and turns a scalar into a scalar.
    return np.multiply(values, np.float64(1.0))


def _probabilities(p: ArrayLike) -> Any:
    chance = _floats(p)
    plain = np.asarray(chance)
    if ((plain < 0) | (plain > 1)).any():
        raise ValueError("A probability lies between 0 and 1. Divide a percentage by 100.")
    return chance
