"""scikit-learn's objective in plain NumPy, so that no tool marks its own work."""

import numpy as np
from scipy.special import logsumexp


def objective(X, y, coef, intercept, C, l1_ratio=0.0):
    coef = np.atleast_2d(np.asarray(coef, dtype=np.float64))
    scores = (X.to_numpy() if hasattr(X, "to_numpy") else X) @ coef.T + np.ravel(intercept)
    if len(coef) == 1:
        loss = np.logaddexp(0, np.where(y == 1, -scores[:, 0], scores[:, 0])).sum()
    else:
        loss = (logsumexp(scores, axis=1) - scores[np.arange(len(y)), y]).sum()
    return C * loss + l1_ratio * np.abs(coef).sum() + (1 - l1_ratio) / 2 * np.square(coef).sum()
