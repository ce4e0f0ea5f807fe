"""Every combination that `ogive.fit` and the command can express reaches its optimum or is refused."""

import json
import re
import warnings
from dataclasses import dataclass, replace
from pathlib import Path
from tempfile import TemporaryDirectory

import numpy as np
import pytest
from crossing import conditions
from crossing.conditions import MOST_GAIN, Net
from crossing.problems import AXES, FILES, FRAMES, PARTITIONS, SET_SIZE, Problem, drawn, seeds
from scipy.special import softmax
from typer.testing import CliRunner

import ogive
from ogive.cli import app

L1_RATIOS = {"ridge": 0.0, "lasso": 1.0, "elasticnet": 0.5}
BOUNDS = {"x0": (None, 0.2), "g": (0.0, None)}
PROBLEMS = AXES | {
    "kind": ("binary", "trials", "multinomial", "ordinal", "conditional"),
    "shape": ("tiny", "small", "small", "tall", "wide"),
    "storage": FRAMES + FILES,
}
REQUESTS = {
    "method": ("auto", "auto", "mle", "mle", "firth", *L1_RATIOS),
    "C": (None, 0.05, 10.0),
    "is_bounded": (False, False, False, True),
    "has_intercept": (True, True, True, False),
    "by_command": (False, True),
}


@dataclass(frozen=True)
class Request:
    method: str
    C: float | None
    is_bounded: bool
    has_intercept: bool
    by_command: bool


def refusals(problem, request):
    """The words of each error that this combination is meant to get. Any one of them may come first."""
    is_special, is_penalised = problem.kind in ("ordinal", "conditional"), request.method in L1_RATIOS
    rules = {
        "needs a penalised method": request.is_bounded and not is_penalised,
        "take no weights": problem.kind == "conditional" and problem.weighting,
        "Penalties and Firth": is_special and request.method not in ("auto", "mle"),
        "partitions|in memory": problem.storage in PARTITIONS and (is_special or request.method == "firth"),
        "fewer columns": problem.shape == "wide" and request.method == "firth",
    }
    return [words for words, applies in rules.items() if applies]


def arguments_of(problem, request):
    arguments = {
        "method": request.method,
        "C": request.C if request.method in L1_RATIOS else None,
        "bounds": BOUNDS if request.is_bounded else None,
        "weights": problem.weighting and "w",
        "trials": "tries" if problem.kind == "trials" else None,
        "offset": "shift" if problem.has_offset else None,
        "strata": "set" if problem.kind == "conditional" else None,
        "order": list(range(problem.n_classes)) if problem.kind == "ordinal" else None,
        "memory_limit": 8 * problem.n_rows * len(problem.numbers) if problem.storage == "batches" else None,
    }
    return {name: value for name, value in arguments.items() if value is not None}


def flags_of(arguments):
    for name, value in arguments.items():
        if name == "bounds":
            yield from (
                f"--bounds={term}={low}:{high}".replace("None", "") for term, (low, high) in value.items()
            )
        else:
            yield f"--{name.replace('_', '-')}={','.join(map(str, value)) if name == 'order' else value}"


def saved_fit(problem, request, folder):
    """The path of the saved model, from either front door."""
    formula = "y ~ " + " + ".join(problem.predictors) + ("" if request.has_intercept else " - 1")
    data, path = problem.stored(list(problem.frame), folder), folder / "model.json"
    arguments = arguments_of(problem, request)
    if request.by_command and problem.storage in FILES:
        line = ["fit", data, "--formula", formula, "--no-evaluation", "--json", "--out", str(path)]
        result = CliRunner().invoke(app, [*line, *flags_of(arguments)], catch_exceptions=False)
        if result.exit_code:
            assert result.exit_code == 1
            raise ogive.ModelError(" ".join(result.stderr.split()))
    else:
        ogive.fit(formula, data, **arguments).save(path)
    return path


def check(problem, request):
    expected = refusals(problem, request)
    with TemporaryDirectory() as folder, warnings.catch_warnings():
        warnings.filterwarnings("ignore", "These are Wald figures|The fit did not reach")
        try:
            path = saved_fit(problem, request, Path(folder))
        except ogive.ModelError as error:
            if problem.storage in PARTITIONS and request.method == "mle":
                expected.append("separation.*partitions")
            assert any(re.search(words, str(error)) for words in expected), error
            return
        assert not expected
        check_optimum(problem, request, ogive.load(path), json.loads(path.read_text()))


def check_optimum(problem, request, model, content):
    assert model.converged
    assert request.method in ("auto", model.method)
    terms = list(dict.fromkeys(model.coefficients(interval=None)["term"]))
    names = [term for term in terms if term != "Intercept" and "|" not in term]
    coef, X, frame = np.array(content["coefficients"]), problem.design(names), problem.frame
    slopes, y, shift = coef[1 : 1 + len(names)].T, frame["y"].to_numpy(), frame["shift"].to_numpy()
    if problem.kind == "conditional":
        scores = X @ slopes[0] + shift
        gain = conditions.conditional_gain(X, y, scores, SET_SIZE)
        chances = softmax(scores.reshape(-1, SET_SIZE), axis=1).reshape(-1, 1)
    elif problem.kind == "ordinal":
        scores, thresholds = X @ slopes[0] + shift, coef[1 + len(names) :, 0]
        gain = conditions.ordinal_gain(X, y, frame["w"].to_numpy(), scores, thresholds)
        chances = conditions.ordinal_chances(scores, thresholds)
    else:
        scores = X @ slopes.T + coef[0]
        scores = np.pad(scores, ((0, 0), (problem.n_classes - len(slopes), 0)))
        scores[:, 1:] += shift[:, None]
        gain, chances = softmax_gain(problem, request, model, names, slopes, scores), softmax(scores, axis=1)
    assert gain < MOST_GAIN
    found = model.predict_proba(frame).to_numpy()
    np.testing.assert_allclose(found[:, -chances.shape[1] :], chances, atol=1e-6)


def softmax_gain(problem, request, model, names, slopes, scores):
    X, counts, net = problem.design(names), problem.counts, Net()
    if model.method in L1_RATIOS:
        assert request.method == "auto" or request.C in (None, model.C)
        ratio, scale = L1_RATIOS[model.method], conditions.spreads(X, counts.sum(axis=1))
        pairs = [
            BOUNDS.get(name.split("[")[0], (None, None)) if request.is_bounded else (None, None)
            for name in names
        ]
        pairs = np.array(pairs, float)
        limits = np.where(np.isnan(pairs), (-np.inf, np.inf), pairs).T
        net = Net(ratio * scale / model.C, (1 - ratio) * scale**2 / model.C, *limits)
        if 1 < len(slopes) < problem.n_classes:
            slopes = net.own_slopes(slopes)
    elif model.method == "firth":
        is_kept = ~np.isin(names, model.redundant)
        X, slopes = X[:, is_kept], slopes[:, is_kept]
    is_firth = model.method == "firth"
    return conditions.softmax_gain(X, counts, slopes, scores, net, request.has_intercept, is_firth)


@pytest.mark.parametrize("seed", seeds(100))
def test_any_combination(seed):
    problem, request = drawn(Problem, PROBLEMS, seed), drawn(Request, REQUESTS, seed)
    # A search for C over many rows takes seconds, and crosses nothing more.
    check(problem, replace(request, C=1.0) if problem.shape == "tall" else request)


@pytest.mark.parametrize("storage", ["C", "float32", "csr", "dask array"])
def test_columns_without_names_are_refused(storage):
    with pytest.raises(ogive.ModelError, match="frame"):
        ogive.fit("y ~ x0", Problem(storage=storage).stored(["x0", "y"], None))
