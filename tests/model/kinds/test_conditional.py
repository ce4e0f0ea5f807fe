from math import comb, log

import numpy as np
import pandas as pd
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from kinds_oracle import assert_is_maximum, conditional_loglik, held_maximum, jacobian, matched, statuses
from numpy.testing import assert_allclose
from scipy.special import softmax
from scipy.stats import chi2, nchypergeom_fisher
from scipy.stats.contingency import odds_ratio
from shared_data import case_names, needs_shared, reference_case

import ogive
from ogive.model.estimation import matrix


def fit(formula, data, **options):
    return ogive.fit(formula, data, strata="set", **options)


def figures(model):
    return model.coefficients()[["estimate", "std_error"]].to_numpy()


def loglik_of(data, offset=0.0):
    X, y, sets = data[["x", "z"]].to_numpy(), data["y"].to_numpy(), data["set"].to_numpy()
    return lambda slopes: conditional_loglik(X @ slopes + offset, y, sets)


@needs_shared
@pytest.mark.parametrize("name", case_names("conditional_*"))
def test_matches_r(name):
    case, data = reference_case(name)
    model, want = ogive.fit(case["formula"], data, strata=case["strata"]), case["results"]
    table, sets = model.coefficients(), model.sets
    assert_allclose(figures(model).T, [want["coef"], want["se"]], rtol=1e-8)
    assert_allclose(table[["lower", "upper"]], want["wald_ci"], rtol=1e-7)
    assert_allclose([model.loglik, -model.null_deviance / 2], [want["loglik"], want["null_loglik"]], 1e-10)
    assert_allclose(model.term_tests()["statistic"], [each["statistic"] for each in want["lr_tests"]], 1e-7)
    counts = [want[key] for key in ("n_strata", "n_informative_strata", "max_events_per_stratum")]
    assert [sets.n_sets, sets.n_informative, sets.most_events] == counts


def test_maximises_the_likelihood():
    data = matched()
    model, loglik = fit("y ~ x + z", data, offset="o"), loglik_of(data, data["o"].to_numpy())
    assert_is_maximum(model, loglik)
    assert_allclose(model.null_deviance, -2 * loglik(np.zeros(2)))
    table = model.coefficients(interval="profile")
    best = held_maximum(loglik, table["estimate"].to_numpy(), 0, table["upper"][0])
    assert_allclose(2 * (model.loglik - best), chi2.ppf(0.95, 1), rtol=1e-5)


@pytest.mark.parametrize("counts", [[[300, 150], [120, 330]], [[1400, 30], [900, 700]]])
def test_one_large_set_has_fishers_noncentral_distribution(counts):
    (a, b), (c, d) = counts
    data = pd.DataFrame({"y": [1, 1, 0, 0], "x": [1, 0, 1, 0], "set": 0}).loc[
        np.repeat(range(4), [a, b, c, d])
    ]
    ratio = odds_ratio(counts).statistic
    law, model = nchypergeom_fisher(len(data), a + b, a + c, ratio), fit("y ~ x", data)
    assert_allclose(figures(model)[0], [np.log(ratio), law.var() ** -0.5], rtol=1e-6)
    assert_allclose(model.loglik, law.logpmf(a) - log(comb(a + c, a) * comb(b + d, b)), rtol=1e-9)


def test_scores_beyond_the_range_of_exp():
    data = matched(15)
    data.loc[:20, "o"] = np.random.default_rng(0).choice([-2000.0, 2000.0], 21)
    data["z"] = data["z"].where(data.index < 10, 0) + data["x"] ** 2
    model, loglik = fit("y ~ x + z", data, offset="o"), loglik_of(data, data["o"].to_numpy())
    assert model.converged
    assert_allclose(model.loglik, loglik(figures(model)[:, 0]), rtol=1e-11)
    assert_allclose(jacobian(loglik, figures(model)[:, 0]), 0, atol=1e-4)


@settings(max_examples=8, deadline=None, derandomize=True)
@given(st.integers(0, 1000), st.sampled_from([1e-8, 1.0, 1e120]))
def test_units_row_order_and_what_a_set_shares_change_nothing(seed, scale):
    data = matched(seed=seed)
    other = data.assign(
        x=data["x"] * scale, z=data["z"] + 1e6 * data["shared"], set="s" + data["set"].astype(str)
    )
    got = figures(fit("y ~ x + z", other.sample(frac=1, random_state=seed)))
    assert_allclose(got * [[scale], [1]], figures(fit("y ~ x + z", data)), rtol=1e-6)


def test_nearly_collinear_columns():
    data = matched()
    close = fit("y ~ x + z", data.assign(z=data["x"] + 1e-6 * data["z"]))
    assert_allclose(figures(close)[1] * 1e-6, figures(fit("y ~ x + z", data))[1], rtol=1e-6)


def test_an_outlier_that_is_predicted_well_counts_for_nothing():
    data = matched().sort_values("y", ascending=False, ignore_index=True)
    first = data.index[data.groupby("set")["y"].transform("sum") == 3][0]
    model = fit("y ~ x + z", data.assign(x=data["x"].mask(data.index == first, 1e12)))
    assert_allclose(figures(model), figures(fit("y ~ x + z", data.drop(first))), rtol=1e-7)


def test_a_term_that_varies_by_rounding_alone_is_constant():
    assert fit("y ~ x + I((shared + z) - z)", matched()).sets.constant == ("I(shared + z - z)",)


def test_storage_changes_nothing(monkeypatch):
    data = matched(3000, 8).assign(site=np.arange(24_000) % 20, block=lambda frame: frame["set"] % 9)
    model = fit("y ~ C(site) + C(block) + x + shared", data)
    monkeypatch.setattr(matrix, "_SMALL", np.inf)
    dense = fit("y ~ C(site) + C(block) + x + shared", data)
    assert_allclose(figures(model), figures(dense), atol=1e-7)
    assert model.sets == dense.sets and len(model.sets.constant) == 9


def test_idle_sets_are_counted_and_constant_terms_named():
    data = matched()
    model, is_mixed = fit("y ~ shared + x + I(2 * x) + z", data), data.groupby("set")["y"].nunique() == 2
    assert (model.sets.n_sets, model.sets.n_informative) == (40, is_mixed.sum()) and not is_mixed.all()
    assert (model.sets.constant, model.redundant) == (("shared",), ["shared", "I(2 * x)"])
    assert "shared: dropped, for being constant within every set" in str(model)
    assert_allclose(figures(model)[[1, 3]], figures(fit("y ~ x + z", data[is_mixed[data["set"]].to_numpy()])))


def test_predictions_share_one_event_among_a_sets_rows():
    data = matched()
    model, rows = fit("y ~ x + z", data), data.drop(columns="y").astype({"set": float})
    rows.loc[0, "x"] = rows.loc[1, "set"] = np.nan
    with pytest.warns(ogive.UnscoredRowsWarning):
        table = model.predictions(rows)
    whole = rows.dropna()
    want = (whole[["x", "z"]] @ figures(model)[:, 0]).groupby(whole["set"]).transform(softmax)
    assert_allclose(table["probability_1"], want.reindex(rows.index))
    assert [reason.split()[0].strip("'\"") for reason in table["reason"][:2]] == ["x", "set"]


def test_evaluation_is_given_each_sets_events():
    data = matched(12, 5)
    model, y, sets = fit("y ~ x + z", data), data["y"].to_numpy(), data["set"].to_numpy()
    scores = data[["x", "z"]].to_numpy() @ figures(model)[:, 0]
    errors = jacobian(lambda at: conditional_loglik(at, y, sets), scores)
    evaluation, count = model.evaluate(data), model.sets.n_informative_rows
    assert (evaluation.n, evaluation.n_unscored) == (count, len(data) - count)
    assert_allclose(evaluation.brier, errors @ errors / count, rtol=1e-7)


def test_cross_validation_keeps_sets_together():
    data = matched(12)
    model, losses = fit("y ~ x + z", data), []
    for name, rows in data.groupby("set"):
        if rows["y"].nunique() == 2:
            part = fit("y ~ x + z", data[data["set"] != name]).evaluate(rows)
            losses.append(part.log_loss)
    assert_allclose(model.cross_validate(folds=12).log_loss, np.mean(losses), rtol=1e-5)


@pytest.mark.parametrize("seed", range(40))
def test_separation_agrees_with_linear_programs(seed):
    rng = np.random.default_rng(seed)
    X, sets = rng.integers(0, [4, 3, 2], (18, 3)), np.arange(18) % 3
    latent = pd.Series(X @ rng.normal(size=3) + 0.2 * (seed % 5) * rng.logistic(size=18))
    y = (latent.groupby(sets).rank(method="first") <= 1 + sets).to_numpy()
    model = fit("y ~ .", pd.DataFrame(X).add_prefix("x").assign(y=y, set=sets))
    want = statuses((X[:, None] - X)[(sets[:, None] == sets) & (y[:, None] > y)])
    assert (model.method, model.converged, model.separation.status[1:].tolist()) == ("mle", True, want)
    assert np.isinf(figures(model)[:, 0]).tolist() == ["inf" in status for status in want]
    scores = X @ model.record.estimates.coef[1:, 0]
    assert_allclose(conditional_loglik(scores, y, sets), model.loglik, atol=1e-9)
    assert model.term_tests()["statistic"].notna().all()


def test_the_limit_of_a_separated_fit():
    data = matched().assign(z=lambda frame: 1.0 * ((frame["y"] == 1) & (frame.index < 30)))
    model = fit("y ~ x + z", data)
    assert_allclose(figures(model)[0], figures(fit("y ~ x", data[data["z"] == 0]))[0], rtol=1e-7)
    row = model.coefficients(interval="profile").iloc[1]
    assert (row["estimate"], row["upper"], model.separation.kind) == (np.inf, np.inf, "quasi-complete")
    best = held_maximum(loglik_of(data), np.ones(2), 1, row["lower"])
    assert_allclose(2 * (model.loglik - best), chi2.ppf(0.95, 1), rtol=1e-4)
