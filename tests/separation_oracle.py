"""Separation straight from its definition, by a general solver on small, well-scaled data."""

import numpy as np
from scipy.optimize import linprog


def inequalities(X, y, n_classes, has_intercept=True):
    """One row for each observation and rival class, over coefficients in the order class, column."""
    Z = np.column_stack((np.ones(len(X)), X)) if has_intercept else X
    contrast = np.eye(n_classes)[:, 1:]
    pairs = [(i, rival) for i in range(len(X)) for rival in range(n_classes) if rival != y[i]]
    return np.array([np.kron(contrast[y[i]] - contrast[rival], Z[i]) for i, rival in pairs])


def by_definition(X, y, n_classes, has_intercept=True):
    """The kind, the perfectly predicted rows and the flat statuses."""
    A = inequalities(X, y, n_classes, has_intercept)
    count, size = A.shape
    most = linprog(
        np.append(np.zeros(size), -np.ones(count)),
        np.hstack((-A, np.eye(count))),
        np.zeros(count),
        bounds=[(None, None)] * size + [(0, 1)] * count,
    )
    strict = most.x[size:] > 0.5
    kind = "complete" if strict.all() else "quasi-complete" if strict.any() else "none"
    names = {
        (False, False): "finite",
        (True, False): "+inf",
        (False, True): "-inf",
        (True, True): "undetermined",
    }
    status = [
        names[
            tuple(
                bool(linprog(-sign * unit, -A, np.zeros(count), bounds=(-1, 1)).fun < -1e-7)
                for sign in (1, -1)
            )
        ]
        for unit in np.eye(size)
    ]
    return kind, np.flatnonzero(strict.reshape(len(X), -1).all(axis=1)).tolist(), status


def awkward_data(seed):
    """Few rows of small integers, flags and copies, so that ties and every kind of separation are common."""
    random = np.random.default_rng(seed)
    n_classes, n_rows, n_columns = random.choice([2, 2, 3, 4]), random.integers(5, 45), random.integers(1, 7)
    makers = [
        lambda: random.integers(-2, 3, n_rows),
        lambda: random.random(n_rows) < 0.15,
        lambda: random.normal(size=n_rows).round(1),
    ]
    X = np.column_stack([makers[random.integers(3)]() for _ in range(n_columns)]).astype(float)
    if n_columns > 2 and random.random() < 0.3:
        X[:, -1] = X[:, 0] - X[:, 1] + (random.random(n_rows) < 0.05)
    scores = X @ random.normal(size=(n_columns, n_classes)) * random.choice([0.3, 2, 10])
    y = (scores + random.gumbel(size=scores.shape)).argmax(axis=1)
    y[:n_classes] = np.arange(n_classes) if len(np.unique(y)) < n_classes else y[:n_classes]
    return X, y, n_classes
