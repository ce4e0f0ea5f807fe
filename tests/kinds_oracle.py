"""The ordinal and conditional likelihoods straight from their definitions, and invented data for them."""

from itertools import combinations

import numpy as np
import pandas as pd
from scipy.optimize import linprog, minimize
from scipy.special import expit, logsumexp


def graded(n=300, n_classes=4, seed=0):
    rng = np.random.default_rng(seed)
    data = pd.DataFrame({"x": rng.normal(size=n), "z": rng.normal(size=n), "g": rng.choice(list("abc"), n)})
    latent = data["x"] - 0.5 * data["z"] + (data["g"] == "b") + rng.logistic(size=n)
    y = np.searchsorted(np.linspace(-1.5, 1.5, n_classes - 1), latent)
    return data.assign(y=y, w=rng.integers(1, 4, n), o=rng.normal(2, 0.5, n))


def matched(n_sets=40, size=6, seed=0):
    rng = np.random.default_rng(seed)
    data = graded(n_sets * size, seed=seed).assign(set=rng.permutation(n_sets * size) % n_sets)
    shared = rng.normal(size=n_sets)[data["set"]]
    latent = data["x"] - 0.5 * data["z"] + 1.5 * shared + rng.logistic(size=len(data))
    return data.assign(y=(latent > 0).astype(int), shared=shared)


def class_chances(parameters, X, offset=0.0):
    slopes, thresholds = np.split(parameters, [X.shape[1]])
    return np.diff(expit(thresholds - (X @ slopes + offset)[:, None]), prepend=0, append=1)


def ordinal_loglik(parameters, X, y, weights=1.0, offset=0.0):
    own = class_chances(parameters, X, offset)[np.arange(len(y)), y]
    return np.sum(weights * np.log(np.maximum(own, 1e-300)))


def conditional_loglik(scores, y, sets):
    """By listing every way to place each set's events."""
    total = 0.0
    for rows in (np.flatnonzero(sets == each) for each in np.unique(sets)):
        if count := int(y[rows].sum()):
            ways = np.array(list(combinations(rows, count)))
            total += scores[rows] @ y[rows] - logsumexp(scores[ways].sum(axis=1))
    return total


def jacobian(function, at, step=1e-5):
    return np.array([function(at + move) - function(at - move) for move in step * np.eye(len(at))]) / (
        2 * step
    )


def assert_is_maximum(model, loglik):
    at = model.coefficients()["estimate"].to_numpy()
    np.testing.assert_allclose(model.loglik, loglik(at), rtol=1e-11)
    np.testing.assert_allclose(jacobian(loglik, at), 0, atol=1e-6)
    hessian = jacobian(lambda point: jacobian(loglik, point, 1e-3), at, 1e-3)
    np.testing.assert_allclose(model.covariance(), np.linalg.inv(-hessian), rtol=1e-4, atol=1e-7)


def held_maximum(loglik, start, index, value):
    return -minimize(lambda rest: -loglik(np.insert(rest, index, value)), np.delete(start, index)).fun


def statuses(inequalities):
    """Each coefficient's range over the directions that keep all of `inequalities` at least zero."""

    def reaches(cost):
        return linprog(-cost, -inequalities, np.zeros(len(inequalities)), bounds=(-1, 1)).fun < -1e-7

    names = {(False, False): "finite", (True, False): "+inf", (False, True): "-inf"}
    return [names.get((reaches(own), reaches(-own)), "undetermined") for own in np.eye(inequalities.shape[1])]
