"""One ridge fit, on dense, categorical and sparse data. Every tool returns (coef, intercept)."""

import numpy as np
import pandas as pd
import scipy.sparse

from benchmarks import datasets
from benchmarks.objective import objective
from benchmarks.workloads import Workload


def fitted(model, X, y):
    def call():
        model.fit(X, y)
        return model.coef_, model.intercept_

    return call


def ogive_tool(data, tol, **settings):
    import ogive

    X, y, C = data
    return fitted(ogive.LogisticRegression(C=C, **settings, **({"tol": tol} if tol else {})), X, y)


def scikit_learn(solver, module="sklearn", scale=0.1):
    """`scale` moves the ladder of tolerances to where the solver's own begin to matter."""

    def tool(data, tol):
        X, y, C = data
        model = __import__(f"{module}.linear_model").linear_model.LogisticRegression
        return fitted(model(C=C, solver=solver, tol=tol * scale, max_iter=2000), datasets.one_hot(X), y)

    return tool


def glum(data, tol):
    from glum import GeneralizedLinearRegressor

    X, y, C = data
    if isinstance(X, pd.DataFrame):
        X = X.apply(lambda column: column.astype("float64" if column.dtype.kind in "biuf" else "category"))
    else:
        X = np.asfortranarray(X)
    model = GeneralizedLinearRegressor(
        family="binomial", alpha=1 / (C * len(y)), l1_ratio=0, gradient_tol=tol
    )
    return fitted(model, X, y)


def liblinear(data, tol, solver=0):
    from liblinear import liblinearutil

    X, y, C = data
    X, y = scipy.sparse.csr_matrix(datasets.one_hot(X)), y.astype(np.float64)

    def call():
        model = liblinearutil.train(y, X, f"-s {solver} -c {C} -e {tol} -B 1 -R -q")
        weights = np.ctypeslib.as_array(model.w, (X.shape[1] + 1,)) * (
            1 if model.get_labels()[0] == 1 else -1
        )
        return weights[:-1], weights[-1]

    return call


PEERS = {
    **{solver: scikit_learn(solver) for solver in ("lbfgs", "newton-cholesky", "newton-cg")},
    "intelex lbfgs": scikit_learn("lbfgs", "sklearnex", scale=1e3),
    "intelex newton-cg": scikit_learn("newton-cg", "sklearnex"),
    "glum": glum,
    "liblinear": liblinear,
}


def ridge(name, target, load, peers, C=1.0):
    """The likeliest winner goes first among the peers, since its time limits the others' search."""
    return Workload(
        name,
        target,
        lambda: (*load(), C),
        {"ogive": ogive_tool} | {peer: PEERS[peer] for peer in peers.split(", ")},
        lambda data, result: objective(datasets.one_hot(data[0]), data[1], *result, C),
    )


def mnist():
    X, y = datasets.matrix("mnist_5k")
    return X / 255, y


gaussian = datasets.gaussian
WORKLOADS = [
    ridge("dense: 500 x 10", 3, lambda: gaussian(500, 10), "newton-cholesky, lbfgs, liblinear"),
    ridge("dense: 1M x 100, independent", 5, lambda: gaussian(10**6, 100), "lbfgs, intelex lbfgs"),
    ridge(
        "dense: 1M x 100, correlated", 15, lambda: gaussian(10**6, 100, 0.9), "newton-cholesky, intelex lbfgs"
    ),
    ridge("dense: 1M x 40, raw units", 5, datasets.raw_units, "glum, newton-cholesky"),
    ridge("dense: flights_numeric", 10, lambda: datasets.matrix("flights_numeric"), "newton-cholesky, glum"),
    ridge(
        "dense: 200k x 50, 10 classes",
        5,
        lambda: gaussian(200_000, 50, 0.9, 10),
        "newton-cg, intelex newton-cg",
    ),
    ridge("dense: letter", 5, lambda: datasets.matrix("letter"), "newton-cholesky, intelex newton-cg"),
    ridge("dense: 58k x 9, 7 unequal classes", 5, datasets.unequal_classes, "newton-cholesky"),
    ridge("dense: mnist_5k / 255", 2, mnist, "intelex newton-cg, newton-cg"),
    ridge("categories: adult", 4, lambda: datasets.table("adult"), "glum, newton-cholesky"),
    ridge("categories: flights", 5, lambda: datasets.table("flights"), "liblinear"),
    ridge("sparse: text, 25k x 45k, C=10", 2.5, datasets.binary_text, "liblinear, newton-cg", C=10.0),
    ridge("sparse: newsgroups, C=10", 5, datasets.newsgroups, "newton-cg", C=10.0),
]
