"""From a formula to a table."""

from functools import partial

import numpy as np
import pandas as pd

from benchmarks.workloads import Workload


def mixed_frame(n, numbers, levels, seed=0):
    random = np.random.default_rng(seed)
    X, codes = random.normal(size=(n, numbers)), random.integers(levels, size=n)
    scores = X @ random.normal(size=numbers) / np.sqrt(numbers) + random.normal(scale=0.5, size=levels)[codes]
    frame = pd.DataFrame(X * random.uniform(1, 100, numbers)).add_prefix("x")
    frame["group"] = np.array([f"level {number}" for number in range(levels)])[codes]
    return frame.assign(y=(random.logistic(size=n) < scores).astype(int))


def right_side(frame):
    return " + ".join(frame.columns[:-1])


def ogive_table(frame, _):
    import ogive

    return lambda: ogive.fit(f"y ~ {right_side(frame)}", frame).coefficients()


def glum_table(frame, _):
    from glum import GeneralizedLinearRegressor

    # Categories are the layout that glum prefers.
    frame = frame.astype({"group": "category"})

    def call():
        model = GeneralizedLinearRegressor(
            family="binomial", alpha=0, drop_first=True, formula=f"y ~ {right_side(frame)}", robust=False
        )
        return model.fit(frame, store_covariance_matrix=True).coef_table()

    return call


def table(name, target, *shape):
    tools = {"ogive": ogive_table, "glum": glum_table}
    return Workload(f"formula to table, {name}", target, partial(mixed_frame, *shape), tools)


WORKLOADS = [
    table("500k rows, 20 numbers, 50 levels", 3, 500_000, 20, 50),
    table("5M rows, 20 numbers, 50 levels", 3, 5_000_000, 20, 50),
    table("2,000 rows, 5 numbers, 4 levels", 2, 2000, 5, 4),
    table("1M rows, 5 numbers, 2,000 levels", 2, 1_000_000, 5, 2000),
]
