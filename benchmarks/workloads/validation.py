"""`model.validate()` against the bootstrap that users write with statsmodels.

The workloads with "all checks" charge ogive for calibration and linearity too, which the loop leaves out.
"""

from functools import partial
from operator import attrgetter

import numpy as np
import pandas as pd

from benchmarks.datasets import BENCH
from benchmarks.workloads import Workload
from benchmarks.workloads.models import mixed_frame

RESAMPLES = 200


def three_classes(n, numbers, levels):
    frame = mixed_frame(n, numbers, levels)
    noise = np.random.default_rng(1).logistic(size=n)
    return frame.assign(y=frame["y"] * (1 + (frame["x0"] / frame["x0"].std() > noise)))


def birthwt():
    return pd.read_csv(BENCH.parent / "reference" / "data" / "birthwt.csv").rename(columns={"low": "y"})


def ogive_validate(checks, frame, _):
    import ogive

    model = ogive.fit("y ~ .", frame)
    return lambda: attrgetter(*checks)(model.validate(RESAMPLES))


def statsmodels_loop(threads, frame, _):
    """With a ready matrix, warm starts and an AUC from ranks, which is faster than scikit-learn's."""
    from scipy.stats import rankdata
    from statsmodels.api import Logit, MNLogit
    from threadpoolctl import threadpool_limits

    y = frame["y"].to_numpy()
    X = pd.get_dummies(frame.drop(columns="y"), drop_first=True).assign(one=1).to_numpy(float)
    model, truth = (Logit, y[:, None] == 1) if y.max() == 1 else (MNLogit, y[:, None] == np.unique(y))
    start = model(y, X).fit(disp=0).params.ravel(order="F")

    def measures(chances, truth):
        events = truth.sum(axis=0)
        ranks = (rankdata(chances, axis=0) * truth).sum(axis=0)
        auc = (ranks - events * (events + 1) / 2) / (events * (len(truth) - events))
        return np.array([auc.mean(), np.mean((chances - truth) ** 2) * truth.shape[1]])

    @threadpool_limits.wrap(threads)
    def call():
        random, gaps = np.random.default_rng(0), []
        for _ in range(RESAMPLES):
            rows = random.integers(len(y), size=len(y))
            chances = model(y[rows], X[rows]).fit(start, disp=0).predict(X).reshape(truth.shape)
            gaps.append(measures(chances[rows], truth[rows]) - measures(chances, truth))
        return np.mean(gaps, axis=0)

    return call


PEERS = {
    "statsmodels, one thread": partial(statsmodels_loop, 1),
    "statsmodels": partial(statsmodels_loop, None),
}
DATA = {
    "birthwt": birthwt,
    "300 rows, 9 coefficients": partial(mixed_frame, 300, 5, 4),
    "2,000 rows, 14 coefficients": partial(mixed_frame, 2000, 10, 4),
    "10,000 rows, 24 coefficients": partial(mixed_frame, 10_000, 20, 4),
    "2,000 rows, 3 classes": partial(three_classes, 2000, 10, 4),
}
CHECKS = {"resamples": ["auc"], "all checks": ["auc", "calibration", "linearity"]}
WORKLOADS = [
    Workload(f"validate, {name}, {scope}", 10, load, {"ogive": partial(ogive_validate, checks)} | PEERS)
    for name, load in DATA.items()
    for scope, checks in CHECKS.items()
]
