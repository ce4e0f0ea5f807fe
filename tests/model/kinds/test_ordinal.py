import numpy as np
import pandas as pd
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from kinds_oracle import (
    assert_is_maximum,
    class_chances,
    graded,
    held_maximum,
    jacobian,
    ordinal_loglik,
    statuses,
)
from model_data import repeated
from numpy.testing import assert_allclose
from scipy.special import expit, logit
from scipy.stats import chi2
from shared_data import case_names, needs_shared, reference_case

import ogive
from ogive.model.estimation import matrix

FORMULA, ORDER = "y ~ x + z + g", range(4)


def design(data):
    return np.column_stack((data["x"], data["z"], data["g"] == "b", data["g"] == "c"))


def figures(model):
    return model.coefficients()[["estimate", "std_error"]].to_numpy()


@pytest.fixture(scope="module")
def fitted():
    data = graded()
    return ogive.fit(FORMULA, data, order=ORDER, weights="w", offset="o"), data


def loglik_of(data):
    X, y, weights, offset = design(data), *(data[name].to_numpy() for name in "ywo")
    return lambda parameters: ordinal_loglik(parameters, X, y, weights, offset)


@needs_shared
@pytest.mark.parametrize("name", case_names("ordinal_*"))
def test_matches_r(name):
    case, data = reference_case(name)
    model, want = (
        ogive.fit(case["formula"], data, order=case["classes"], weights=case["weights"]),
        case["results"],
    )
    table, tests = model.coefficients(), model.term_tests()
    assert_allclose(table["estimate"], want["coef"] + want["thresholds"], rtol=1e-8)
    assert_allclose(table["std_error"], want["se"] + want["thresholds_se"], rtol=1e-8)
    assert_allclose(model.odds_ratios()[["lower", "upper"]], np.exp(want["wald_ci"]), rtol=1e-7)
    for key in ("n_obs", "loglik", "deviance", "null_deviance", "aic", "bic"):
        assert_allclose(getattr(model, key), want[key], rtol=1e-10)
    assert_allclose(tests[["df", "statistic"]], [(t["df"], t["statistic"]) for t in want["lr_tests"]], 1e-7)
    assert_allclose(model.predict_proba(data.head(10)), want["predictions"]["probability"], rtol=1e-7)


def test_maximises_the_likelihood(fitted):
    model, data = fitted
    assert_is_maximum(model, loglik_of(data))
    assert model.coefficients()["term"].tolist()[-3:] == ["0|1", "1|2", "2|3"]
    null = ogive.fit("y ~ 1", data, order=ORDER, weights="w", offset="o")
    assert_is_maximum(null, lambda thresholds: loglik_of(data)(np.append(np.zeros(4), thresholds)))
    assert_allclose(model.compare(null)["statistic"], model.null_deviance - model.deviance)


def test_profile_limits_lie_on_the_critical_contour(fitted):
    model, data = fitted
    table = model.coefficients(interval="profile")
    for index, side in ((0, "lower"), (2, "upper"), (5, "lower")):
        best = held_maximum(loglik_of(data), table["estimate"].to_numpy(), index, table[side][index])
        assert_allclose(2 * (model.loglik - best), chi2.ppf(0.95, 1), rtol=1e-5)


def test_probabilities_and_their_intervals(fitted):
    model, data = fitted
    rows, at = data.head(5), figures(model)[:, 0]

    def links(parameters):
        return logit(class_chances(parameters, design(rows), rows["o"].to_numpy())).ravel()

    table, slopes = model.predict_interval(rows), jacobian(links, at)
    assert_allclose(model.predict_proba(rows).to_numpy().ravel(), expit(links(at)))
    assert_allclose(table["link"], links(at))
    assert_allclose(table["link_se"] ** 2, np.diag(slopes.T @ model.covariance().to_numpy() @ slopes), 1e-6)


def test_marginal_effects(fitted):
    model, data = fitted

    def effects(parameters):
        def mean(**changes):
            chances = class_chances(parameters, design(data.assign(**changes)), data["o"].to_numpy())
            return np.average(chances, axis=0, weights=data["w"])

        slope = (mean(x=data["x"] + 1e-4) - mean(x=data["x"] - 1e-4)) / 2e-4
        return np.concatenate((slope, mean(g="b") - mean(g="a"), mean(g="c") - mean(g="a")))

    table, at = model.marginal_effects(variables=["x", "g"]), figures(model)[:, 0]
    slopes = jacobian(effects, at, 1e-4)
    assert_allclose(table["estimate"], effects(at), rtol=1e-6)
    assert_allclose(table["std_error"] ** 2, np.diag(slopes.T @ model.covariance().to_numpy() @ slopes), 1e-5)


def test_proportional_odds_test_is_the_score_test_of_free_slopes(fitted):
    model, data = fitted
    X, weights, at = design(data), data["w"].to_numpy(), figures(model)[:, 0]

    def statistic(columns):
        def chances(parameters):
            own = X[:, columns] @ np.pad(parameters[7:].reshape(-1, 2), ((0, 0), (0, 1)))
            scores = (X @ parameters[:4] + data["o"].to_numpy())[:, None] + own
            return np.diff(expit(parameters[4:7] - scores), prepend=0, append=1)

        point = np.append(at, np.zeros(2 * len(columns)))
        slopes = jacobian(chances, point)
        score = (slopes / chances(point))[:, np.arange(len(X)), data["y"]] @ weights
        information = np.einsum("aik,bik,i->ab", slopes / chances(point), slopes, weights)
        return score @ np.linalg.solve(information, score)

    table = model.proportional_odds_test()
    assert table["df"].tolist() == [8, 2, 2, 4]
    assert_allclose(table["statistic"], list(map(statistic, ([0, 1, 2, 3], [0], [1], [2, 3]))), rtol=1e-6)
    assert_allclose(model.to_dict()["proportional_odds"]["p_value"], table["p_value"][0])


def test_proportional_odds_test_on_powers_of_a_year():
    data, formula = graded(), "y ~ z + x + I(x ** 2) + I(x ** 3) + I(x ** 4)"
    plain, years = (
        ogive.fit(formula, each, order=ORDER).proportional_odds_test()["statistic"][:3]
        for each in (data, data.assign(x=2000 + 10 * data["x"]))
    )
    assert_allclose(years, plain, rtol=1e-4)


def test_two_classes_are_the_binary_model():
    data = graded(n_classes=2)
    ordinal, binary = figures(ogive.fit(FORMULA, data, order=[0, 1])), figures(ogive.fit(FORMULA, data))
    assert_allclose(ordinal, np.vstack((binary[1:], binary[0] * [-1, 1])), rtol=1e-8)


@settings(max_examples=8, deadline=None, derandomize=True)
@given(st.integers(0, 1000), st.sampled_from([1e-8, 1.0, 1e120]), st.sampled_from([0.0, 1e7]))
def test_units_row_order_and_repeats_change_nothing(seed, scale, shift):
    data = graded(150, seed=seed)
    want = figures(ogive.fit(FORMULA, data, order=ORDER, weights="w"))
    other = repeated(data, "w").sample(frac=1, random_state=seed)
    got = figures(ogive.fit(FORMULA, other.assign(x=other["x"] * scale, z=other["z"] + shift), order=ORDER))
    assert_allclose(got[:4] * [[scale], [1], [1], [1]], want[:4], rtol=1e-6, atol=1e-8)
    assert_allclose(got[4:, 0] - shift * got[1, 0], want[4:, 0], atol=1e-6)


def test_storage_sampling_and_a_rare_class(monkeypatch):
    data = graded(40_000).assign(site=np.arange(40_000) % 30)
    data.loc[(data["y"] == 1) & (data.index > 20), "y"] = 2
    model = ogive.fit("y ~ x + C(site) + z", data, order=ORDER)
    X = np.column_stack((data["x"], data["site"].to_numpy()[:, None] == np.arange(1, 30), data["z"]))
    assert_allclose(model.loglik, ordinal_loglik(figures(model)[:, 0], X, data["y"]), rtol=1e-12)
    monkeypatch.setattr(matrix, "_SMALL", np.inf)
    dense = ogive.fit("y ~ x + C(site) + z", data, order=ORDER)
    assert_allclose(figures(model), figures(dense), atol=1e-7)
    assert_allclose(*(each.proportional_odds_test()["statistic"] for each in (model, dense)), rtol=1e-5)


def test_an_ordered_categorical_is_ordinal():
    data = graded()
    want = figures(ogive.fit(FORMULA, data, order=ORDER))
    data["y"] = pd.Categorical.from_codes(data["y"], ["none", "low", "mid", "high", "unused"], ordered=True)
    assert_allclose(figures(ogive.fit(FORMULA, data)), want)
    assert_allclose(figures(ogive.fit(f"{FORMULA} - 1", data)), want)
    assert ogive.fit("C(y) ~ x", data).kind == "multinomial"
    assert ogive.fit("y ~ x", data, event="high").kind == "binary"


@pytest.mark.parametrize("seed", range(40))
def test_separation_agrees_with_linear_programs(seed):
    rng = np.random.default_rng(seed)
    X = rng.integers(0, [4, 3, 2], (12, 3)) + np.array([100 * (seed % 2), 0, 0])
    y = np.argsort(np.argsort(X @ rng.normal(size=3) + 0.1 * (seed % 5) * rng.logistic(size=12))) // 4
    model = ogive.fit("y ~ .", pd.DataFrame(X).add_prefix("x").assign(y=y), order=range(3))
    cuts = np.eye(2)
    sides = np.vstack((np.hstack((X, -cuts[y - 1]))[y > 0], np.hstack((-X, cuts[y % 2]))[y < 2]))
    want, estimates = statuses(sides), figures(model)[:, 0]
    assert (model.method, model.converged, model.separation.status[1:].tolist()) == ("mle", True, want)
    assert np.isinf(estimates).tolist() == ["inf" in status for status in want]
    own = model.predict_proba(pd.DataFrame(X).add_prefix("x")).to_numpy()[np.arange(12), y]
    assert_allclose(np.log(own).sum(), model.loglik, atol=1e-9)
    assert model.separation.rows.tolist() == np.flatnonzero(own > 1 - 1e-12).tolist()


def test_the_limit_of_a_separated_fit():
    data = graded()
    data.loc[data["g"] == "c", "y"] = 3
    model = ogive.fit(FORMULA, data, order=ORDER)
    rest = ogive.fit(FORMULA, data[data["g"] != "c"], order=ORDER)
    assert_allclose(np.delete(figures(model), 3, axis=0), figures(rest), rtol=1e-7)
    row, X, y = model.coefficients(interval="profile").iloc[3], design(data), data["y"].to_numpy()
    best = held_maximum(lambda at: ordinal_loglik(at, X, y), figures(model)[:, 0], 3, row["lower"])
    assert (row["estimate"], row["upper"], model.record.account.verdict.terms) == (
        np.inf,
        np.inf,
        ("g[T.c]",),
    )
    assert_allclose(2 * (model.loglik - best), chi2.ppf(0.95, 1), rtol=1e-4)
    without = ogive.fit("y ~ x + z", data, order=ORDER)
    assert_allclose(model.term_tests()["statistic"][2], without.deviance - model.deviance)
