"""Lasso fits and paths. Every tool returns a (coef, intercept) for each penalty."""

import numpy as np
import scipy.sparse

from benchmarks import datasets
from benchmarks.objective import objective
from benchmarks.workloads import Workload, ridge


def with_penalties(X, y, shares):
    """The Cs whose penalties are these shares of the one that empties the model."""
    indicators = np.eye(y.max() + 1)[y]
    return X, y, 1 / (np.abs(X.T @ (indicators - indicators.mean(axis=0))).max() * np.asarray(shares))


def ogive_tool(data, tol):
    import ogive

    X, y, Cs = data
    if len(Cs) == 1:
        call = ridge.ogive_tool((X, y, Cs[0]), tol, l1_ratio=1.0)
        return lambda: [call()]

    def call():
        path = ogive.regularization_path(X, y, Cs, **({"tol": tol} if tol else {}))
        return list(zip(path.coef, path.intercept, strict=True))

    return call


def by_columns(X):
    return X.tocsc() if scipy.sparse.issparse(X) else np.asfortranarray(X)


def adelie(data, tol):
    """Two classes only: with more, adelie has just the grouped penalty."""
    import adelie as ad

    X, y, Cs = data
    X = by_columns(X)
    matrix = (ad.matrix.sparse if scipy.sparse.issparse(X) else ad.matrix.dense)(X, n_threads=2)
    family, lambdas = ad.glm.binomial(y.astype(np.float64)), 1 / (Cs * len(y))

    def call():
        state = ad.grpnet(
            matrix,
            family,
            lmda_path=lambdas,
            early_exit=False,
            progress_bar=False,
            n_threads=2,
            tol=tol / 100,
            irls_tol=tol / 100,
        )
        return zip(state.betas, state.intercepts, strict=True)

    return call


def glmnet(data, tol):
    from glmnet import LogNet, MultiClassNet
    from glmnet.paths.fastnet import FastNetControl

    X, y, Cs = data
    X = by_columns(X)
    control = FastNetControl(thresh=tol / 100, fdev=0, devmax=1, maxit=10**7, logging=False)
    kind = LogNet if y.max() == 1 else MultiClassNet

    def call():
        model = kind(lambda_values=1 / (Cs * len(y)), standardize=False, control=control).fit(X, y)
        return [(coef.T, intercept) for coef, intercept in zip(model.coefs_, model.intercepts_, strict=True)]

    return call


def liblinear(data, tol):
    X, y, Cs = data
    call = ridge.liblinear((X, y, Cs[0]), tol, solver=6)
    return lambda: [call()]


def objectives(data, result):
    X, y, Cs = data
    return [
        objective(X, y, coef.toarray() if scipy.sparse.issparse(coef) else coef, intercept, C, l1_ratio=1.0)
        for (coef, intercept), C in zip(result, Cs, strict=True)
    ]


def lasso(name, target, load, peers, shares=None):
    shares = shares or np.geomspace(1, 0.01, 100)
    tools = {"ogive": ogive_tool} | {peer.__name__: peer for peer in peers}
    return Workload(name, target, lambda: with_penalties(*load(), shares), tools, objectives)


def prostate():
    X, y = datasets.matrix("prostate_singh")
    return (X - X.mean(axis=0)) / X.std(axis=0), y


gaussian = datasets.gaussian
WORKLOADS = [
    lasso("lasso: text, one penalty", 2, datasets.binary_text, (adelie, liblinear), [0.005]),
    lasso(
        "lasso: path, 100k x 100", 5, lambda: gaussian(100_000, 100, 0.5, informative=30), (adelie, glmnet)
    ),
    lasso("lasso: path, 500 x 20,000", 2, lambda: gaussian(500, 20_000, informative=20), (adelie, glmnet)),
    lasso("lasso: path, prostate_singh", 2, prostate, (glmnet, adelie)),
    lasso("lasso: path, 10k x 100, 5 classes", 2, lambda: gaussian(10_000, 100, 0.5, 5, 30), (glmnet,)),
]
