"""Every combination that the estimators and the path can express reaches its optimum or is refused."""

import warnings
from dataclasses import dataclass

import numpy as np
import pytest
from crossing.conditions import MOST_GAIN, Net, all_scores, softmax_gain, spreads
from crossing.problems import ARRAYS, AXES, FRAMES, PARTITIONS, Problem, drawn, seeds
from scipy.special import softmax
from sklearn.exceptions import ConvergenceWarning

import ogive

PROBLEMS = AXES | {"kind": ("binary", "multinomial"), "storage": ARRAYS + FRAMES}
REQUESTS = {
    "door": ("estimator", "path", "cross-validated"),
    "l1_ratio": (0.0, 1.0, 0.5),
    "C": (1.0, 0.02, 30.0, np.inf),
    "standardize": (False, True),
    "factors": (None, "uneven", "one free"),
    "bounds": (None, "signs", "box"),
    "fit_intercept": (True, True, False),
    "class_weight": (None, None, "balanced"),
}


@dataclass(frozen=True)
class Request:
    door: str
    l1_ratio: float
    C: float
    standardize: bool
    factors: str | None
    bounds: str | None
    fit_intercept: bool
    class_weight: str | None

    def factors_for(self, count):
        return self.factors and np.append(self.factors == "uneven", np.resize([0.2, 1.0, 3.0], count - 1))

    def bounds_for(self, count):
        pairs = {"signs": [(0, np.inf), (-np.inf, np.inf), (-np.inf, 0)], "box": [(-0.1, 0.2), (0.0, 1.5)]}
        return self.bounds and np.resize(pairs[self.bounds], (count, 2))


def refusal(problem, request):
    """The words of the error, if this combination is meant to be refused."""
    if request.door == "cross-validated" and problem.storage in PARTITIONS:
        return "Dask|partitions"
    return "Cs must be finite" if request.door != "estimator" and np.inf == request.C else None


def is_far_from_its_bounds(problem, request):
    """Beside values of 1e5, a bound of 1 stops a separating coefficient only after very many steps."""
    is_free = request.factors == "one free" or np.inf == request.C
    return is_free and request.bounds == "box" and problem.units == "mixed"


def offset_of(problem):
    shift = problem.frame["shift"].to_numpy()
    return shift[:, None] * (1.0 if problem.n_classes == 2 else np.linspace(-1, 1, problem.n_classes))


def fits(problem, request):
    """Each fit that the front door returns, as its C, slopes and intercepts; and the names of the slopes."""
    X, y, count = problem.stored(problem.predictors, None), problem.aligned("y"), len(problem.predictors)
    rows = {
        "sample_weight": problem.weighting and problem.aligned("w"),
        "offset": problem.aligned(offset_of(problem).squeeze()) if problem.has_offset else None,
    }
    shared = {name: getattr(request, name) for name in ("standardize", "fit_intercept", "class_weight")}
    shared |= {"penalty_factor": request.factors_for(count), "bounds": request.bounds_for(count)}
    Cs = request.C * np.array([0.3, 1.0, 0.01, 0.1])
    if request.door == "path":
        Cs = 5 if request.C == 1 else Cs
        path = ogive.regularization_path(X, y, Cs, request.l1_ratio, **rows, **shared)
        assert path.converged.all()
        return list(zip(path.Cs, path.coef, path.intercept, strict=True)), path.coef_names
    if request.door == "estimator":
        model = ogive.LogisticRegression(C=request.C, l1_ratio=request.l1_ratio, **shared)
    else:
        model = ogive.LogisticRegressionCV(Cs=Cs, l1_ratios=[request.l1_ratio], cv=2, **shared)
    model.fit(X, y, **rows)
    names = problem.numbers + list(model.coef_names_[len(problem.numbers) :])
    scores = all_scores(problem.design(names), model.coef_, model.intercept_, offset_of(problem))
    found = model.predict_proba(X, offset=rows["offset"])
    np.testing.assert_allclose(np.asarray(found), softmax(scores, axis=1), atol=1e-6)
    return [(np.ravel(getattr(model, "C_", request.C))[0], model.coef_, model.intercept_)], names


def net_of(problem, request, C, X, weights):
    count = len(problem.predictors)
    owners = np.minimum(np.arange(X.shape[1]), count - 1)  # a category's entry covers all its levels
    factors = request.factors_for(count)[owners] if request.factors else 1.0
    scale = spreads(X, weights) if request.standardize else 1.0
    limits = request.bounds_for(count)[owners].T if request.bounds else ()
    return Net(
        factors * request.l1_ratio * scale / C, factors * (1 - request.l1_ratio) * scale**2 / C, *limits
    )


def check(problem, request):
    if words := refusal(problem, request):
        with pytest.raises(ValueError, match=words):
            fits(problem, request)
        return
    with warnings.catch_warnings():
        warnings.simplefilter("ignore", ogive.SeparationWarning)
        try:
            found, names = fits(problem, request)
        except ValueError as error:
            if problem.storage in PARTITIONS and "limit cannot be fitted over partitions" in str(error):
                return
            raise
        except ConvergenceWarning:
            if is_far_from_its_bounds(problem, request):
                pytest.xfail("The fit says that it stopped short.")
            raise
    X, counts = problem.design(problem.numbers + list(names[len(problem.numbers) :])), problem.counts
    if request.class_weight:
        counts = counts * counts.sum() / (problem.n_classes * counts.sum(axis=0))
    for C, slopes, intercepts in found:
        assert request.fit_intercept or not intercepts.any()
        scores = all_scores(X, slopes, intercepts, offset_of(problem))
        net = net_of(problem, request, C, X, counts.sum(axis=1))
        assert softmax_gain(X, counts, slopes, scores, net, request.fit_intercept) < MOST_GAIN, C


@pytest.mark.parametrize("seed", [*seeds(120), 2352, 1016, 1078, 1147, 1393, 1433, 1784, 1853])
def test_any_combination(seed):
    check(drawn(Problem, PROBLEMS, seed), drawn(Request, REQUESTS, seed))


@pytest.mark.parametrize("door", REQUESTS["door"])
@pytest.mark.parametrize(
    ("problem", "words"),
    [(Problem(storage="csv"), "read|frame|array"), (Problem(kind="trials"), "continuous")],
)
def test_what_only_a_formula_can_express_is_refused(door, problem, words, tmp_path):
    X, y = problem.stored(problem.numbers, tmp_path), problem.frame["y"] / problem.frame["tries"]
    estimator = ogive.LogisticRegression() if door == "estimator" else ogive.LogisticRegressionCV()
    with pytest.raises(ValueError, match=words):
        (ogive.regularization_path if door == "path" else estimator.fit)(X, y)


def test_the_conditions_notice_a_slope_that_is_slightly_off():
    problem = Problem(kind="multinomial", storage="C")
    X = problem.design(problem.numbers)
    model = ogive.LogisticRegression(l1_ratio=1.0).fit(X, problem.frame["y"])
    slopes = model.coef_ + 1e-3 * np.eye(*model.coef_.shape)
    scores = all_scores(X, slopes, model.intercept_, 0.0)
    assert softmax_gain(X, problem.counts, slopes, scores, Net(l1=1.0)) > MOST_GAIN
