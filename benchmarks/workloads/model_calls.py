"""The calls around a fit, beside statsmodels and scikit-learn. The fit itself is not timed."""

from copy import copy
from functools import partial

import numpy as np
import pandas as pd

from benchmarks.workloads import Workload
from benchmarks.workloads.model_fits import dummies, formula, predictors, standardising, survey

_FITTED_ROWS = 20_000  # of a frame that is there to be scored


def ogive_call(call, frame, _):
    import ogive

    return partial(call, ogive.fit(formula(frame), frame))


def ogive_scoring(call, n_rows, frame, _):
    import ogive

    return partial(call, ogive.fit(formula(frame), frame[:_FITTED_ROWS]), frame[:n_rows])


def ogive_profile(frame, _):
    """With the fit, as for the peer, since a model remembers its profile."""
    import ogive

    return lambda: ogive.fit(formula(frame), frame).coefficients(interval="profile")


def statsmodels_call(call, frame, _):
    from statsmodels.api import Logit, MNLogit

    kind = Logit if frame["y"].max() == 1 else MNLogit
    found = kind(frame["y"].to_numpy(), dummies(frame)).fit(disp=0)

    def afresh():
        results = copy(found._results)
        results._cache = {}
        return call(results)

    return afresh


def refit_without_each_term(found):
    X, y = found.model.exog, found.model.endog
    is_level = np.isin(X[:100, :-1], (0, 1)).all(axis=0)
    terms = [*np.flatnonzero(~is_level), np.flatnonzero(is_level)]
    return [type(found.model)(y, np.delete(X, term, axis=1)).fit(disp=0).llf for term in terms]


def odds_ratio_table(found):
    limits = np.exp(found.conf_int())
    columns = {"odds_ratio": np.exp(found.params), "lower": limits[:, 0], "upper": limits[:, 1]}
    return pd.DataFrame(columns | {"p_value": found.pvalues}, found.model.exog_names)


def influence_table(found):
    influence = found.get_influence()
    return influence.hat_matrix_diag, influence.cooks_distance, found.resid_dev, found.resid_pearson


def statsmodels_profile(frame, _):
    """The secant method from each Wald limit, with the coefficient held as an offset."""
    from scipy.optimize import newton
    from statsmodels.api import Logit

    def call():
        X, y = dummies(frame), frame["y"].to_numpy()
        found = Logit(y, X).fit(disp=0)

        def excess(value, at):
            held = Logit(y, np.delete(X, at, axis=1), offset=value * X[:, at], check_rank=False)
            slope = found.cov_params()[at] / found.bse[at] ** 2
            start = np.delete(found.params + slope * (value - found.params[at]), at)
            return 2 * (found.llf - held.fit(start, disp=0).llf) - 3.841459

        return [
            newton(excess, limit, args=(at,), tol=1e-4 * found.bse[at])
            for at, limits in enumerate(found.conf_int())
            for limit in limits
        ]

    return call


def statsmodels_scoring(call, n_rows, frame, _):
    from statsmodels.formula.api import logit

    return partial(call, logit(formula(frame), frame[:_FITTED_ROWS]).fit(disp=0), frame[:n_rows])


def unpenalised_pipeline():
    from sklearn.linear_model import LogisticRegression

    return standardising(LogisticRegression(C=np.inf))


def pipeline_scoring(call, n_rows, frame, _):
    fitted = frame[:_FITTED_ROWS]
    return partial(call, unpenalised_pipeline().fit(fitted[predictors(frame)], fitted["y"]), frame[:n_rows])


def metrics(y, chances):
    from sklearn import metrics

    guesses, scores = chances.argmax(axis=1), chances[:, 1]
    figures = metrics.log_loss, metrics.brier_score_loss, metrics.roc_auc_score
    tables = metrics.confusion_matrix, metrics.precision_recall_fscore_support
    return [figure(y, scores) for figure in figures], [table(y, guesses) for table in tables]


def pipeline_folds(frame, _):
    from sklearn.model_selection import cross_val_predict

    X, y = frame[predictors(frame)], frame["y"].to_numpy()
    return lambda: metrics(y, cross_val_predict(unpenalised_pipeline(), X, y, method="predict_proba"))


def probabilities(model, rows):
    return model.predict_proba(rows)


SIZES = {"200 x 5": (200, 5), "5k x 50": (5000, 50), "200k x 20": (200_000, 20, 20)}
CALLS = {
    "summary": (lambda model: model.summary(), lambda found: str(found.summary())),
    "term_tests": (lambda model: model.term_tests(), refit_without_each_term),
    "marginal_effects": (
        lambda model: model.marginal_effects(),
        lambda found: found.get_margeff(dummy=True).summary_frame(),
    ),
    "influence": (lambda model: model.influence(), influence_table),
}
SCORING = {
    "predict_proba": {
        "ogive": partial(ogive_scoring, probabilities),
        "scikit-learn": partial(pipeline_scoring, probabilities),
        "statsmodels": partial(statsmodels_scoring, lambda found, rows: found.predict(rows)),
    },
    "predict": {
        "ogive": partial(ogive_scoring, lambda model, rows: model.predict(rows)),
        "scikit-learn": partial(pipeline_scoring, lambda model, rows: model.predict(rows)),
    },
    "predict_interval": {
        "ogive": partial(ogive_scoring, lambda model, rows: model.predict_interval(rows)),
        "statsmodels": partial(
            statsmodels_scoring, lambda found, rows: found.get_prediction(rows).conf_int()
        ),
    },
    "evaluate": {
        "ogive": partial(ogive_scoring, lambda model, rows: model.evaluate(rows).to_dict()),
        "scikit-learn": partial(
            pipeline_scoring, lambda model, rows: metrics(rows["y"], model.predict_proba(rows))
        ),
    },
}


def workload(name, size, ours, **peers):
    return Workload(f"call: {name}, {size}", 2, partial(survey, *SIZES[size]), {"ogive": ours} | peers)


def scoring(name, size, n_rows):
    tools = {tool: partial(call, n_rows) for tool, call in SCORING[name].items()}
    return Workload(f"call: {name}, {size}", 2, partial(survey, max(n_rows, _FITTED_ROWS), 20, 20), tools)


WORKLOADS = [
    *(
        workload(name, size, partial(ogive_call, ours), statsmodels=partial(statsmodels_call, theirs))
        for name, (ours, theirs) in CALLS.items()
        for size in SIZES
    ),
    workload(
        "odds_ratios",
        "200 x 5",
        partial(ogive_call, lambda model: model.odds_ratios()),
        statsmodels=partial(statsmodels_call, odds_ratio_table),
    ),
    workload("profile", "200 x 5", ogive_profile, statsmodels=statsmodels_profile),
    *(
        workload(
            "cross_validate",
            size,
            partial(ogive_call, lambda model: model.cross_validate(5).to_dict()),
            **{"scikit-learn": pipeline_folds},
        )
        for size in SIZES
    ),
    scoring("predict_proba", "1 row", 1),
    scoring("evaluate", "200 rows", 200),
    *(scoring(name, "1M rows", 1_000_000) for name in SCORING),
]
