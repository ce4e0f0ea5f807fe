"""`ogive.fit` from a frame to its table, for each method and kind of error. Peers run at their defaults."""

from functools import partial

import numpy as np
import pandas as pd

from benchmarks.workloads import Workload


def survey(n, numbers, levels=4, classes=2, signal=1.0):
    """Correlated numbers in raw units, one column of text, and the outcome `y` last."""
    random = np.random.default_rng(7)
    X = random.normal(size=(n, numbers)) + 0.5 * random.normal(size=(n, 1))
    codes = random.integers(levels, size=n)
    scores = X @ random.normal(size=(numbers, classes)) * signal / np.sqrt(2 * numbers)
    scores += random.normal(scale=0.3, size=(levels, classes))[codes] + random.gumbel(size=(n, classes))
    frame = pd.DataFrame((X + 2) * random.uniform(1, 100, numbers)).add_prefix("x")
    labels = np.array([f"level {number}" for number in range(levels)])
    return frame.assign(group=labels[codes], y=scores.argmax(axis=1))


def in_float32(*shape):
    frame = survey(*shape)
    return frame.astype(dict.fromkeys(frame.filter(like="x"), np.float32))


def in_named_classes(*shape):
    return survey(*shape).astype({"y": "category"})


def with_empty_cell(*shape):
    frame = survey(*shape)
    return frame.assign(y=frame["y"].where(frame["group"] != "level 1", 0))


def in_clusters(*shape):
    frame = survey(*shape)
    return frame.assign(site=np.random.default_rng(8).integers(len(frame) // 50, size=len(frame)))


def predictors(frame):
    return [name for name in frame.columns if name not in ("y", "site")]


def formula(frame):
    return "y ~ " + " + ".join(predictors(frame))


def dummies(frame):
    """The matrix that users build by hand, which is quicker than statsmodels' formulas."""
    return pd.get_dummies(frame[predictors(frame)], drop_first=True).assign(one=1).to_numpy(float)


def ogive_table(frame, _, polars=False, **options):
    import ogive

    text = formula(frame) if frame.shape[1] < 100 else "y ~ ."
    if polars:
        import polars as pl

        frame = pl.from_pandas(frame)
    return lambda: ogive.fit(text, frame, **options).coefficients()


def statsmodels_table(frame, _, cov="nonrobust", cluster=None):
    from statsmodels.api import Logit, MNLogit

    kind = Logit if frame["y"].max() == 1 else MNLogit
    errors = {"cov_type": "cluster", "cov_kwds": {"groups": frame[cluster]}} if cluster else {"cov_type": cov}

    def call():
        found = kind(frame["y"].to_numpy(), dummies(frame)).fit(disp=0, **errors)
        return found.params, found.pvalues, found.conf_int()

    return call


def glum_table(frame, _, cov=None, cluster=None):
    from glum import GeneralizedLinearRegressor

    # Categories are the layout that glum prefers, and a frame is quicker for it than a formula.
    X = frame[predictors(frame)].astype({"group": "category"})
    clusters = frame[cluster].to_numpy() if cluster else None

    def call():
        model = GeneralizedLinearRegressor(
            family="binomial", alpha=0, drop_first=True, robust=bool(cov or cluster)
        )
        return model.fit(X, frame["y"], store_covariance_matrix=True, clusters=clusters).coef_table()

    return call


def standardising(estimator):
    from sklearn.compose import make_column_transformer
    from sklearn.pipeline import make_pipeline
    from sklearn.preprocessing import OneHotEncoder, StandardScaler

    levels = OneHotEncoder(drop="first", sparse_output=False)
    columns = make_column_transformer((levels, ["group"]), remainder="passthrough")
    return make_pipeline(columns, StandardScaler(), estimator)


def pipeline(solver, frame, _, method, C=None):
    from sklearn.linear_model import LogisticRegression, LogisticRegressionCV

    share = float(method == "lasso")
    if C is None:
        estimator = LogisticRegressionCV(l1_ratios=[share], solver=solver, scoring="neg_log_loss")
    else:
        estimator = LogisticRegression(C=C, l1_ratio=share, solver=solver, max_iter=1000)
    return partial(standardising(estimator).fit, frame[predictors(frame)], frame["y"])


def firthmodels_table(frame, _):
    from firthmodels import FirthLogisticRegression

    def call():
        found = FirthLogisticRegression(fit_intercept=False).fit(dummies(frame), frame["y"]).lrt()
        return found.conf_int(method="pl")

    return call


def firth(name, load):
    tools = {"ogive": partial(ogive_table, method="firth"), "firthmodels": firthmodels_table}
    return Workload(f"fit: Firth, {name}", 2, load, tools)


def plain(name, load, peers=("statsmodels", "glum"), polars=False, **options):
    known = {"statsmodels": statsmodels_table, "glum": glum_table}
    tools = {peer: partial(known[peer], **options) for peer in peers}
    return Workload(
        f"fit: {name}", 2, load, {"ogive": partial(ogive_table, polars=polars, **options)} | tools
    )


def penalised(name, load, solvers, **options):
    tools = {f"scikit-learn {solver}": partial(pipeline, solver, **options) for solver in solvers}
    return Workload(f"fit: {name}", 2, load, {"ogive": partial(ogive_table, **options)} | tools)


TINY, MIDDLE, TALL = partial(survey, 200, 5), partial(survey, 5000, 50), partial(survey, 200_000, 20, 20)
WIDE = partial(survey, 20_000, 2000)
SMOOTH = ("lbfgs", "newton-cholesky")
WORKLOADS = [
    plain("200 x 5", TINY),
    plain("5k x 50", MIDDLE),
    plain("20k x 2,000", WIDE, ["glum"]),
    plain("200k x 20", TALL),
    plain("200k x 20, float32", partial(in_float32, 200_000, 20, 20)),
    plain("200k x 20, Polars", TALL, polars=True),
    plain("200k x 20, HC1", TALL, cov="HC1"),
    plain("200k x 20, 4,000 clusters", partial(in_clusters, 200_000, 20, 20), cluster="site"),
    plain("200k x 5, 1,000 levels", partial(survey, 200_000, 5, 1000), ["glum"]),
    plain("20k x 20, nearly separable", partial(survey, 20_000, 20, signal=40)),
    plain("500 x 5, 3 classes", partial(survey, 500, 5, classes=3), ["statsmodels"]),
    plain("10k x 10, 20 classes", partial(survey, 10_000, 10, classes=20), ["statsmodels"]),
    firth("200 x 5", TINY),
    firth("200 x 5, separated", partial(with_empty_cell, 200, 5)),
    firth("5k x 50", MIDDLE),
    penalised("ridge, 200 x 5", TINY, SMOOTH, method="ridge", C=1),
    penalised("weak ridge, 5k x 50", MIDDLE, SMOOTH, method="ridge", C=100),
    penalised("strong ridge, 200k x 20", TALL, SMOOTH, method="ridge", C=1e-4),
    penalised("ridge, 20k x 2,000", WIDE, ["lbfgs"], method="ridge", C=0.01),
    penalised(
        "ridge, 20k x 20, 100 classes",
        partial(in_named_classes, 20_000, 20, 4, 100),
        ["lbfgs"],
        method="ridge",
        C=1,
    ),
    penalised("weak lasso, 5k x 50", MIDDLE, ["liblinear"], method="lasso", C=10),
    penalised("strong lasso, 20k x 2,000", WIDE, ["liblinear"], method="lasso", C=0.005),
    penalised("ridge choosing C, 200 x 5", TINY, SMOOTH, method="ridge"),
    penalised("ridge choosing C, 5k x 50", MIDDLE, SMOOTH, method="ridge"),
    penalised("lasso choosing C, 200 x 5", TINY, ["liblinear"], method="lasso"),
    penalised("lasso choosing C, 5k x 50", MIDDLE, ["liblinear"], method="lasso"),
]
