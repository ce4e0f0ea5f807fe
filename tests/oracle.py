"""Independent mathematics for the tests: plain NumPy on dense matrices, sharing no code with ogive."""

import numpy as np
from scipy.special import expit, logsumexp, softmax


def simulate(n, p, classes=2, seed=0, signal=1.0, correlation=0.3):
    random = np.random.default_rng(seed)
    X = np.sqrt(1 - correlation) * random.standard_normal((n, p))
    X += np.sqrt(correlation) * random.standard_normal((n, 1))
    scores = signal * X @ random.standard_normal((p, classes)) / np.sqrt(p)
    y = (scores + random.gumbel(size=scores.shape)).argmax(axis=1)
    y[:classes] = np.arange(classes)
    return X, y


def scores_of(model, X, offset=None):
    scores = X @ model.coef_.T + model.intercept_
    return scores if offset is None else scores + np.reshape(offset, scores.shape)


def log_loss(scores, y, weights=None):
    if scores.shape[1] == 1:
        losses = np.logaddexp(0, np.where(y == 1, -scores[:, 0], scores[:, 0]))
    else:
        losses = logsumexp(scores, axis=1) - scores[np.arange(len(y)), y]
    return losses.sum() if weights is None else losses @ weights


def residuals(scores, y):
    if scores.shape[1] == 1:
        return np.where(y[:, None] == 1, -expit(-scores), expit(scores))
    return softmax(scores, axis=1) - np.eye(scores.shape[1])[y]


def optimality_error(model, X, y, l1, l2, weights=None, offset=None, bounds=(-np.inf, np.inf)):
    """The worst violation of the optimality conditions, relative to the size of the gradient's terms.

    `l1` and `l2` are the strengths for each column, in units of the summed loss.
    """
    weights = np.ones(len(y)) if weights is None else weights
    residual = weights[:, None] * residuals(scores_of(model, X, offset), y)
    coef = model.coef_
    gradient = residual.T @ X + l2 * coef
    size = np.abs(residual).T @ np.abs(X) + l1 + 1e-300
    rising = np.where(coef < bounds[1], -(gradient + np.where(coef < 0, -l1, l1)), 0)
    falling = np.where(coef > bounds[0], gradient + np.where(coef > 0, l1, -l1), 0)
    assert (coef >= bounds[0]).all() and (coef <= bounds[1]).all()
    error = (np.maximum(rising, falling) / size).max()
    if getattr(model, "fit_intercept", True):
        error = max(error, (np.abs(residual.sum(axis=0)) / np.abs(residual).sum(axis=0)).max())
    return error


def newton_probabilities(X, y, C=np.inf, weights=None):
    """Fitted event probabilities from damped Newton steps, each solved by least squares on scaled rows."""
    weights = np.ones(len(y)) if weights is None else weights
    centred = X - np.median(X, axis=0)
    Z = np.column_stack((np.ones(len(y)), centred))
    root_ridge = np.diag(np.append(0.0, np.full(X.shape[1], C**-0.5)))

    def objective(coef):
        return log_loss((Z @ coef)[:, None], y, weights) + 0.5 * np.sum((root_ridge @ coef) ** 2)

    coef = np.zeros(Z.shape[1])
    for _ in range(300):
        scores = Z @ coef
        root = np.sqrt(weights * expit(scores) * expit(-scores))
        pull = -weights * residuals(scores[:, None], y)[:, 0] / np.where(root > 0, root, 1)
        A = np.vstack((root[:, None] * Z, root_ridge))
        norms = np.linalg.norm(A, axis=0) + 1e-300
        step = np.linalg.lstsq(A / norms, np.append(pull, -root_ridge @ coef), rcond=1e-11)[0] / norms
        while objective(coef + step) > objective(coef) * (1 + 1e-13):
            step /= 2
        coef += step
        if np.abs(Z @ step)[np.abs(scores) < 700].max() < 1e-8:
            break
    return expit(Z @ coef)
