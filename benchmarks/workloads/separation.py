"""The check for separation and Firth's method, with firthmodels at its default tolerances."""

import numpy as np

from benchmarks.datasets import gaussian
from benchmarks.workloads import Workload


def separated(kind, n=100_000, p=20):
    X, y = gaussian(n, p, 0.5)
    random = np.random.default_rng(1)
    if kind == "complete":
        y = (X @ random.normal(size=p) > 0.5).astype(int)
    elif kind == "quasi-complete":  # a rare flag that only events have
        X[:, -1] = (y == 1) & (random.random(n) < 0.002)
    return X, y


def ogive_check(data, _):
    import ogive

    return lambda: ogive.separation(*data).status


def firthmodels_check(data, _):
    from firthmodels import detect_separation

    return lambda: detect_separation(*data)


def ogive_limit(data, _):
    import ogive

    return lambda: ogive.LogisticRegression(C=np.inf).fit(*data)


def lbfgs_limit(data, _):
    """At its default tolerance it stops with some rows still on the wrong side."""
    from sklearn.linear_model import LogisticRegression

    return lambda: LogisticRegression(C=np.inf, tol=1e-6, max_iter=1000).fit(*data)


def ogive_firth(data, _):
    import pandas as pd

    import ogive

    frame = pd.DataFrame(data[0]).add_prefix("x").assign(y=data[1])
    return lambda: ogive.fit("y ~ .", frame, method="firth").coefficients()


def firthmodels_firth(data, _):
    from firthmodels import FirthLogisticRegression

    return lambda: FirthLogisticRegression().fit(*data).conf_int(method="pl")


WORKLOADS = [
    *(
        Workload(
            f"separation: {kind}, 100k x 20",
            10,
            lambda kind=kind: separated(kind),
            {"ogive": ogive_check, "firthmodels": firthmodels_check},
        )
        for kind in ("none", "quasi-complete", "complete")
    ),
    Workload(
        "separation: fit of the limit, 100k x 300",
        2,
        lambda: separated("complete", p=300),
        {"ogive": ogive_limit, "lbfgs": lbfgs_limit},
    ),
    Workload(
        "firth: profile intervals, 20k x 30",
        2,
        lambda: gaussian(20_000, 30, 0.5),
        {"ogive": ogive_firth, "firthmodels": firthmodels_firth},
    ),
]
