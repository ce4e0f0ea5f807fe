"""From a frame to estimates with standard errors, for ordered outcomes and for matched sets."""

from functools import partial

import numpy as np
import pandas as pd
from scipy.special import expit

from benchmarks.workloads import Workload


def predictors(n, p):
    random = np.random.default_rng(0)
    X = random.normal(size=(n, p))
    latent = X @ random.normal(size=p) / np.sqrt(p) + random.logistic(size=n)
    return pd.DataFrame(X).add_prefix("x"), latent


def graded(n, p, n_classes):
    frame, latent = predictors(n, p)
    return frame.assign(y=np.searchsorted(np.linspace(-2, 2, n_classes - 1), latent))


def matched(n, p, size, events):
    frame, latent = predictors(n, p)
    ranks = np.argsort(np.argsort(-latent.reshape(-1, size)))
    return frame.assign(y=(ranks < events).ravel().astype(int), set=np.arange(n) // size)


def ogive_fit(frame, _):
    import ogive

    options = {"strata": "set"} if "set" in frame else {"order": range(frame["y"].max() + 1)}
    return lambda: ogive.fit("y ~ .", frame, **options).coefficients()["estimate"].to_numpy()


def ordered_model(method, frame, tolerance):
    from statsmodels.miscmodels.ordinal_model import OrderedModel

    X, y = frame.filter(like="x").to_numpy(), frame["y"].to_numpy()
    stop = {"gtol" if method == "bfgs" else "pgtol": tolerance}

    def call():
        model = OrderedModel(y, X, distr="logit")
        found = model.fit(method=method, maxiter=1000, disp=False, **stop).params
        return np.append(found[: X.shape[1]], model.transform_threshold_params(found)[1:-1])

    return call


def conditional_logit(frame, _):
    from statsmodels.discrete.conditional_models import ConditionalLogit

    X, y, sets = (part.to_numpy() for part in (frame.filter(like="x"), frame["y"], frame["set"]))
    return lambda: ConditionalLogit(y, X, groups=sets).fit(disp=False).params


def ordinal_loss(frame, estimates):
    X = frame.filter(like="x").to_numpy()
    slopes, thresholds = np.split(estimates, [X.shape[1]])
    chances = np.diff(expit(thresholds - (X @ slopes)[:, None]), prepend=0, append=1)
    return -np.log(chances[np.arange(len(X)), frame["y"]]).sum()


def conditional_loss(frame, slopes):
    """For sets of one size, with one number of events."""
    n_sets, scores = frame["set"].max() + 1, frame.filter(like="x").to_numpy() @ slopes
    sums = np.full((n_sets, frame["y"].sum() // n_sets + 1), -np.inf)
    sums[:, 0] = 0.0
    for column in scores.reshape(n_sets, -1).T:
        sums[:, 1:] = np.logaddexp(sums[:, 1:], sums[:, :-1] + column[:, None])
    return sums[:, -1].sum() - scores @ frame["y"]


def ordinal(name, *shape):
    peers = {f"statsmodels {method}": partial(ordered_model, method) for method in ("bfgs", "lbfgs")}
    tools = {"ogive": ogive_fit} | peers
    return Workload(f"ordinal, {name}", 10, partial(graded, *shape), tools, ordinal_loss)


def conditional(name, *shape):
    tools = {"ogive": ogive_fit, "statsmodels": conditional_logit}
    return Workload(f"conditional, {name}", 10, partial(matched, *shape), tools, conditional_loss)


WORKLOADS = [
    ordinal("100k x 10, 5 classes", 100_000, 10, 5),
    ordinal("1,000 x 5, 4 classes", 1000, 5, 4),
    conditional("100k x 10, sets of 5 with 1 event", 100_000, 10, 5, 1),
    conditional("1,000 x 5, sets of 20 with 5 events", 1000, 5, 20, 5),
]
