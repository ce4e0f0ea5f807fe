"""The shapes, penalties and storage that lie between the main workloads."""

import numpy as np
import pandas as pd

from benchmarks.datasets import gaussian
from benchmarks.workloads.lasso import adelie, glmnet, lasso, liblinear
from benchmarks.workloads.ridge import ridge

LBFGS = "lbfgs, intelex lbfgs"
NEWTON = "newton-cholesky, " + LBFGS


def stored(convert):
    X, y = gaussian(200_000, 60, 0.5, seed=1)
    return convert(X), y


def nearly_separable():
    """The true scores have a standard deviation of 40."""
    random = np.random.default_rng(2)
    X = random.standard_normal((50_000, 40))
    scores = X @ random.standard_normal(40)
    return X, (40 * scores / scores.std() + random.logistic(size=len(X)) > 0).astype(np.int64)


def single(name, n, p, share, peers=(adelie, glmnet, liblinear)):
    return lasso(
        f"between: {name}", 2, lambda: gaussian(n, p, 0.5, informative=p // 10, seed=3), peers, [share]
    )


def between(name, load, peers, C=1.0):
    return ridge(f"between: {name}", 2, load, peers, C)


WORKLOADS = [
    between("150 x 4, 3 classes", lambda: gaussian(150, 4, 0.8, 3, seed=1), "newton-cholesky, lbfgs"),
    between("5k x 50", lambda: gaussian(5000, 50, 0.5, seed=1), NEWTON + ", liblinear"),
    between("5k x 50, 5 classes", lambda: gaussian(5000, 50, 0.5, 5, seed=1), LBFGS + ", newton-cg"),
    between("20k x 2,000", lambda: gaussian(20_000, 2000, 0.5, seed=1), LBFGS + ", intelex newton-cg"),
    between("200 x 10,000", lambda: gaussian(200, 10_000, 0.5, seed=1), LBFGS + ", newton-cg"),
    between("30k x 60, 100 classes", lambda: gaussian(30_000, 60, 0.5, 100, seed=1), LBFGS + ", newton-cg"),
    between("20k x 300, C=0.001", lambda: gaussian(20_000, 300, 0.5, seed=1), LBFGS, 1e-3),
    between("20k x 300, C=10,000", lambda: gaussian(20_000, 300, 0.5, seed=1), NEWTON, 1e4),
    between("nearly separable, 50k x 40, C=100", nearly_separable, NEWTON, 100.0),
    between("200k x 60, float32", lambda: stored(lambda X: X.astype(np.float32)), NEWTON),
    between("200k x 60, column-major", lambda: stored(np.asfortranarray), NEWTON),
    between("200k x 60, frame", lambda: stored(pd.DataFrame), NEWTON),
    single("lasso, 1,000 x 20", 1000, 20, 0.02),
    single("strong lasso, 20k x 500", 20_000, 500, 0.2),
    single("weak lasso, 20k x 500", 20_000, 500, 0.002),
    single("lasso, 1,000 x 5,000", 1000, 5000, 0.05),
    lasso(
        "between: path, 2,000 x 30",
        2,
        lambda: gaussian(2000, 30, 0.5, informative=10, seed=3),
        (glmnet, adelie),
    ),
    lasso(
        "between: path, 5k x 1,000",
        2,
        lambda: gaussian(5000, 1000, 0.5, informative=50, seed=3),
        (adelie, glmnet),
    ),
]
