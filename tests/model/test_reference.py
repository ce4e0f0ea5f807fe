"""The answers of R, through the public interface and at default settings."""

import re

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose
from shared_data import case_names, hard_input, needs_shared, reference_case

import ogive

pytestmark = needs_shared


def fitted(name, **options):
    case, data = reference_case(name)
    roles = {key: case[key] for key in ("event", "weights", "trials", "offset")}
    return ogive.fit(case["formula"], data, **roles, **options), case, data


def close(got, want, rtol=1e-6, atol=1e-10):
    assert_allclose(np.asarray(got, dtype=float).ravel(), np.array(want, dtype=float).ravel(), rtol, atol)


def in_r_order(table, case):
    """R writes race[other] for race[T.other], and may order an interaction's columns differently."""
    names = [re.sub(r"\[T\.", "[", name).replace("Intercept", "(Intercept)") for name in table["term"]]
    assert names == case["terms"] * (len(names) // len(case["terms"]))
    return table


def check_tests(model, results):
    tests = model.term_tests()
    assert tests[["term", "df"]].values.tolist() == [
        [each["term"], each["df"]] for each in results["lr_tests"]
    ]
    close(tests["statistic"], [each["statistic"] for each in results["lr_tests"]], atol=1e-8)
    close(tests["p_value"], [each["p"] for each in results["lr_tests"]], rtol=1e-5, atol=0)


def check_wald(model, case):
    table, results = in_r_order(model.coefficients(), case), case["results"]
    for column, key in (("estimate", "coef"), ("std_error", "se"), ("statistic", "z")):
        close(table[column], results[key], atol=0)
    close(table["p_value"], results["p"], rtol=1e-5, atol=0)
    for key in ("n_obs", "loglik", "deviance", "null_deviance", "aic", "bic"):
        close(getattr(model, key), results[key], rtol=1e-9)


@pytest.mark.parametrize("name", case_names("mle_*"))
def test_maximum_likelihood(name):
    model, case, data = fitted(name)
    results = case["results"]
    assert (model.method, model.redundant, model.df_residual) == (
        "mle",
        results["aliased"],
        results["df_residual"],
    )
    check_wald(model, case)
    check_tests(model, results)
    close(model.coefficients()[["lower", "upper"]], results["wald_ci"])
    close(model.coefficients(interval="profile")[["lower", "upper"]], results["profile_ci"], rtol=1e-5)
    influence = model.influence().head(10)
    close(influence["leverage"], results["hat"])
    close(influence["cooks_distance"], results["cooks_distance"])
    close(influence["deviance_residual"], results["deviance_residuals"])
    predictions = model.predict_interval(data.head(10))
    for key, values in results["predictions"].items():
        close(predictions[key], values)
    evaluation = model.evaluate(data)
    close([evaluation.auc, evaluation.auc_se], [results["auc"]["estimate"], results["auc"]["se"]])
    close(evaluation.auc_interval, results["auc"]["ci"])
    effects = model.marginal_effects()
    for each in results.get("marginal_effects") or ():
        is_level = effects["level"].isna() if each["level"] is None else effects["level"] == each["level"]
        row = effects[(effects["variable"] == each["variable"]) & is_level]
        close(row[["estimate", "std_error"]], [each["estimate"], each["se"]], atol=0)


@pytest.mark.parametrize("name", case_names("mle_*"))
def test_robust_errors(name):
    case, _ = reference_case(name)
    for cov, errors in case["results"]["robust_se"].items():
        close(fitted(name, cov=cov)[0].coefficients()["std_error"], errors, atol=0)
    if case["cluster"]:
        table = fitted(name, cluster=case["cluster"])[0].coefficients()
        close(table["std_error"], case["results"]["cluster_se"]["adjusted"], atol=0)


@pytest.mark.parametrize("name", case_names("separation_*") + case_names("multinomial_separation_*"))
def test_separation(name):
    model, case, _ = fitted(name, method="mle")
    results = case["results"]
    assert model.separation.kind == results["type"]
    assert model.separation.status.tolist() == results["status"]
    assert fitted(name)[0].method == ("firth" if results["separated"] else "mle")
    table, status = model.coefficients(), np.ravel(results["status"])
    assert (np.isposinf(table["estimate"]) == (status == "+inf")).all()
    assert (np.isneginf(table["estimate"]) == (status == "-inf")).all()
    assert (table["p_value"].isna() == (status != "finite")).all()
    if results.get("limit_coef"):
        assert model.separation.rows.tolist() == (results["perfectly_predicted_rows"] or [])
        close(table["estimate"].where(status == "finite"), results["limit_coef"])
        close(table["std_error"], results["limit_se"])
        close(model.loglik, results["limit_loglik"])


@pytest.mark.parametrize("name", case_names("firth_*") + case_names("multinomial_firth_*"))
def test_firth(name):
    model, case, data = fitted(name, method="firth")
    results = case["results"]
    if results.get("local_maxima"):
        assert model.converged and np.isfinite(model.coefficients(interval="wald")["std_error"]).all()
        return
    table = in_r_order(model.coefficients(), case)
    close(table["estimate"], results["coef"])
    close(table["std_error"], results["se"])
    close(model.loglik, results["loglik"])
    chances = model.predict_proba(data.head(10))
    close(chances.iloc[:, 1] if model.event is not None else chances, results["predictions"]["probability"])
    if results.get("profile_ci"):
        close(table[["lower", "upper"]], results["profile_ci"], rtol=1e-5)
        close(table["statistic"], results["profile_statistic"], rtol=1e-5, atol=1e-8)
        close(table["p_value"], results["profile_p"], rtol=1e-5, atol=1e-14)
    if results.get("flic_coef"):
        close(fitted(name, method="firth", flic=True)[0].record.estimates.coef, results["flic_coef"])


@pytest.mark.parametrize("name", ["multinomial_alligators", "multinomial_beps"])
def test_multinomial(name):
    model, case, data = fitted(name)
    assert list(model.classes) == case["classes"]
    check_wald(model, case)
    check_tests(model, case["results"])
    close(model.predict_proba(data.head(10)), case["results"]["predictions"]["probability"])


@pytest.mark.parametrize("name", [*case_names("*penalized_*_standardized"), "penalized_sonar_nonnegative"])
def test_penalised(name):
    case, data = reference_case(name)
    settings = case["settings"]
    bounds = dict.fromkeys(case["terms"][1:], (0, None)) if "nonnegative" in name else None
    for at, strength in enumerate(settings["lambda"]):
        C = 1 / (strength * len(data))
        model = ogive.fit(
            case["formula"], data, event=case["event"], C=C, l1_ratio=settings["alpha"], bounds=bounds
        )
        want = np.array(case["results"]["coef"][at])
        close(model.coefficients()["estimate"], want if want.ndim == 1 else want[1:] - want[0], 1e-5, 1e-6)


def hard(name, **options):
    case, data = hard_input(name)
    roles = {"weights": "sample_weight", "offset": "offset"}
    roles = {role: column for role, column in roles.items() if column in data}
    return ogive.fit("y ~ .", data, **roles, **options), case["expected"]


@pytest.mark.parametrize(
    "name",
    [
        *("rare_dummy", "float32_year", "large_weights", "boolean_label", "hc3", "offset_margins"),
        *("huge_outlier", "unix_timestamps", "scales_1e_8_to_1e8"),
    ],
)
def test_hard_inputs_with_a_finite_optimum(name):
    model, expected = hard(name)
    assert model.method == "mle"
    close(model.coefficients()["estimate"], expected["beta"], atol=0)
    if "ame" in expected:
        close(model.marginal_effects()["estimate"], expected["ame"])
    for cov in {"hc0", "hc3"} & set(expected):
        close(hard(name, cov=cov)[0].coefficients()["std_error"], expected[cov])


def test_hard_inputs_that_are_separated():
    model, expected = hard("quasi_separation")
    close(model.coefficients()["estimate"], expected["firth"])
    close(hard("quasi_separation", method="mle")[0].coefficients()["estimate"], expected["beta"])
    model, expected = hard("combination_quasi")
    assert model.separation.status.tolist() == expected["status"]
    assert hard("multinomial_separation")[0].method == "firth"
    model, expected = hard("firth_sparse_levels", method="firth")
    close(model.coefficients()["estimate"], expected["beta"])


def test_the_dummy_trap_is_named_and_the_rest_fitted():
    model, expected = hard("dummy_trap")
    assert model.redundant == ["x3"] and "x3" in model.summary()
    close(model.coefficients()["estimate"][:4], expected["beta"][:4])
    close(model.coefficients()["std_error"][:4], expected["se"])


def test_counts_are_split_by_individual():
    model, _, data = fitted("mle_titanic_weights")
    evaluation = model.cross_validate()
    assert evaluation.n == data["freq"].sum()
    assert evaluation.accuracy == pytest.approx(0.78, abs=0.01)
    assert isinstance(evaluation.report, pd.DataFrame)
