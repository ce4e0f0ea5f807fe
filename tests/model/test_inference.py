import numpy as np
import pandas as pd
import pytest
import statsmodels.formula.api as smf
from model_data import people, repeated
from numpy.testing import assert_allclose
from scipy import stats

import ogive
from ogive import ModelError


def changed_means(model, data, name, first, second):
    return (
        model.predict_proba(data.assign(**{name: second})) - model.predict_proba(data.assign(**{name: first}))
    ).mean()


def effects_by_brute_force(model, data):
    effects = []
    for name in model.record.schema.predictors:
        if data[name].dtype.kind == "f":
            effects.append(changed_means(model, data, name, data[name] - 1e-6, data[name] + 1e-6) / 2e-6)
        else:
            first, *others = sorted(data[name].unique())
            effects += [changed_means(model, data, name, first, level) for level in others]
    return np.array(effects)[:, len(model.classes) == 2 :].ravel()


@pytest.mark.parametrize("outcome", ["y", "kind"])
@pytest.mark.parametrize(
    "right",
    ["bs(age, df=4) + np.log(dose) * sex + C(grade)", "site * smoker + I(age * dose) + np.tanh(dose)"],
)
def test_marginal_effects_and_their_errors_match_brute_force(outcome, right):
    data = people(300)
    model = ogive.fit(f"{outcome} ~ {right}", data)
    table, coef = model.marginal_effects(), model.record.estimates.coef
    assert_allclose(table["estimate"], effects_by_brute_force(model, data), rtol=1e-5, atol=1e-8)
    values, vectors = np.linalg.eigh(model.record.estimates.covariance)
    centre, changes = coef.copy(), []
    for direction in (vectors * np.sqrt(values)).T:
        ends = []
        for step in (1e-4, -1e-4):
            coef[:] = centre + step * direction.reshape(coef.shape)
            ends.append(model.marginal_effects()["estimate"])
        changes.append((ends[0] - ends[1]) / 2e-4)
    assert_allclose(table["std_error"], np.linalg.norm(changes, axis=0), rtol=1e-5)


def test_marginal_effects_of_many_levels_are_interpolated_exactly():
    data = people(8000)
    data["shop"] = np.random.default_rng(1).integers(60, size=len(data)).astype(str)
    model = ogive.fit("y ~ shop + age", data)
    table = model.marginal_effects(variables=["shop"])
    assert_allclose(table["estimate"], effects_by_brute_force(model, data)[:-1], atol=1e-11)
    expected = smf.logit("y ~ shop + age", data).fit(disp=0)
    X = expected.model.exog.copy()
    gradients = []
    for level in (0, 7):
        X[:, 1:60] = np.arange(1, 60) == level
        chance = expected.model.predict(expected.params, X)
        gradients.append(chance * (1 - chance) @ X / len(X))
    gradient = gradients[1] - gradients[0]
    assert table["std_error"][6] == pytest.approx(
        np.sqrt(gradient @ expected.cov_params() @ gradient), rel=1e-7
    )


@pytest.mark.parametrize("outcome", ["y", "kind"])
def test_term_tests_are_differences_of_deviance(outcome):
    data = people().assign(kind=lambda d: pd.factorize(d["kind"], sort=True)[0])
    full, *reduced = (
        smf.mnlogit(f"{outcome} ~ {right}", data).fit(disp=0).llf for right in ("age + site", "site", "age")
    )
    tests = ogive.fit(f"{outcome} ~ age + site", data).term_tests()
    assert_allclose(tests["statistic"], 2 * (full - np.array(reduced)))


def test_a_step_has_no_slope():
    assert ogive.fit("y ~ I(age > 50)", people()).marginal_effects()["estimate"].isna().all()


def test_cluster_robust_intervals_and_tests_use_t_and_f():
    data = people().assign(group=lambda d: d.index % 9)
    model = ogive.fit("y ~ age + site", data, cluster="group")
    options = {"groups": data["group"], "use_correction": False}
    expected = smf.logit("y ~ age + site", data).fit(disp=0, cov_type="cluster", cov_kwds=options)
    table = model.coefficients().set_index("term").loc[expected.params.index]
    errors = expected.bse * np.sqrt(9 / 8)
    assert_allclose(table["upper"], expected.params + stats.t.ppf(0.975, 8) * errors)
    assert_allclose(table["p_value"], 2 * stats.t.sf(abs(expected.params / errors), 8))
    assert model.term_tests()["p_value"][0] == pytest.approx(table["p_value"]["age"])
    with pytest.raises(ModelError, match="not robust"):
        model.coefficients(interval="profile")


@pytest.mark.parametrize("cov", ["HC0", "HC1", "HC3"])
def test_robust_errors_count_a_weight_as_that_many_rows(cov):
    data = people(100)
    weighted = ogive.fit("y ~ age", data, weights="grade", cov=cov).coefficients()
    pd.testing.assert_frame_equal(
        weighted, ogive.fit("y ~ age", repeated(data, "grade"), cov=cov).coefficients()
    )


def test_nested_models_are_compared_by_what_they_span():
    data = people()
    small, large = ogive.fit("y ~ age", data), ogive.fit("y ~ bs(age, df=4) + sex", data)
    statistic = 2 * (
        smf.logit("y ~ bs(age, df=4) + sex", data).fit(disp=0).llf
        - smf.logit("y ~ age", data).fit(disp=0).llf
    )
    for result in (small.compare(large), large.compare(small)):
        assert_allclose(result.iloc[:3].astype(float), [4, statistic, stats.chi2.sf(statistic, 4)])
    with pytest.raises(ModelError, match="nested"):
        ogive.fit("y ~ dose", data).compare(large)
    with pytest.raises(ModelError, match="different rows"):
        ogive.fit("y ~ age", data.iloc[1:]).compare(large)


def test_firth_models_are_compared_under_one_penalty():
    small, large = (ogive.fit(f"y ~ {right}", people(80), method="firth") for right in ("age", "age + sex"))
    assert small.compare(large)["p_value"] == pytest.approx(large.coefficients()["p_value"][2])


def test_multinomial_prediction_intervals_of_a_saturated_model_are_closed_form():
    data = people()
    table = ogive.fit("kind ~ sex", data).predict_interval({"sex": ["male"]}, level=0.9)
    counts = data.query("sex == 'male'")["kind"].value_counts().sort_index().to_numpy()
    error = np.sqrt(1 / counts + 1 / (counts.sum() - counts))
    assert table["outcome"].tolist() == ["a", "b", "c"]
    assert_allclose(table["link_se"], error)
    assert_allclose(
        ogive.logit(table["upper"]), ogive.logit(counts / counts.sum()) + stats.norm.ppf(0.95) * error
    )


def test_fit_statistics_and_residuals_match_statsmodels():
    data = people()
    model, expected = ogive.fit("y ~ age + sex", data), smf.logit("y ~ age + sex", data).fit(disp=0)
    assert_allclose(
        [model.mcfadden_r2, model.aic, model.bic], [expected.prsquared, expected.aic, expected.bic], 1e-6
    )
    assert_allclose(model.influence()["pearson_residual"], expected.resid_pearson)
    assert model.odds_ratios().set_index("term")["odds_ratio"]["age"] == pytest.approx(
        np.exp(expected.params["age"])
    )


def test_a_penalised_fit_refuses_inference():
    model = ogive.fit("y ~ age", people(), C=1)
    for ask in (
        model.term_tests,
        model.influence,
        model.covariance,
        lambda: model.coefficients(interval="wald"),
    ):
        with pytest.raises(ModelError, match="shrunk"):
            ask()
