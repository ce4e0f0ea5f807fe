"""`model.validate()` against the bootstrap that users write with statsmodels.

ogive's time includes its calibration and linearity checks, which the loop does not make.
"""

from functools import partial

import numpy as np
import pandas as pd

from benchmarks.workloads import Workload
from benchmarks.workloads.models import mixed_frame

RESAMPLES = 200


def three_classes(n, numbers, levels):
    frame = mixed_frame(n, numbers, levels)
    noise = np.random.default_rng(1).logistic(size=n)
    return frame.assign(y=frame["y"] * (1 + (frame["x0"] / frame["x0"].std() > noise)))


def ogive_validate(frame, _):
    import ogive

    return ogive.fit("y ~ .", frame).validate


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


TOOLS = {
    "ogive": ogive_validate,
    "statsmodels, one thread": partial(statsmodels_loop, 1),
    "statsmodels": partial(statsmodels_loop, None),
}
WORKLOADS = [
    *(
        Workload(f"validate, {n:,} rows, {p} numbers, 4 levels", 10, partial(mixed_frame, n, p, 4), TOOLS)
        for n, p in ((300, 5), (2000, 10), (20_000, 20))
    ),
    Workload("validate, 2,000 rows, 10 numbers, 3 classes", 10, partial(three_classes, 2000, 10, 4), TOOLS),
]
