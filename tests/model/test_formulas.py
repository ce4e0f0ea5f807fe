import formulaic
import numpy as np
import pandas as pd
import pytest
import statsmodels.api as sm
from model_data import people, repeated
from numpy.testing import assert_allclose

import ogive
from ogive import ModelError, UnscoredRowsWarning

RIGHT_SIDES = [
    "1",
    "age + sex + smoker",
    "sex * site + age:site",
    "sex:site",
    "sex:site - 1",
    "0 + age + site + sex",
    "site / age",
    "C(smoker) + C(age > 50, Treatment(True))",
    "(age + sex + site) ** 2",
    "sex * site * C(grade)",
    "C(site, contr.treatment('west')) + C(sex, Treatment(reference='male'))",
    "C(site, levels=['west', 'east', 'north']) * age",
    "C(site, contr.sum) * C(grade, contr.poly)",
    "C(site, contr.helmert) + C(grade, contr.diff) + C(sex, contr.SAS)",
    "np.log(dose) + I(age ** 2) + {age * dose} + I(age > 50) + np.tanh(dose)",
    "center(age) + scale(dose) + I(center(age) ** 2) + standardize(np.log(dose))",
    "poly(age, 3) + poly(dose, 2, raw=True)",
    "bs(age, df=5) * sex",
    "bs(age, knots=[40, 60], degree=2) + bs(dose, df=3, degree=1)",
    "bs(age, df=5, include_intercept=True)",
    "0 + cr(age, df=4)",
    "cr(age, df=3, constraints='center') + cc(dose, df=3, constraints='center')",
]


@pytest.mark.parametrize("right", RIGHT_SIDES)
@pytest.mark.parametrize("n", [600, 30_000])
def test_names_and_estimates_are_those_of_formulaic_and_statsmodels(right, n):
    data = people(n)
    y, X = formulaic.model_matrix(f"y ~ {right}", data)
    expected = sm.Logit(np.asarray(y), np.asarray(X, dtype=float)).fit(disp=0, tol=1e-12)
    model = ogive.fit(f"y ~ {right}", data)
    table = model.coefficients()
    assert table["term"].tolist() == list(X.columns)
    assert_allclose(table["estimate"], expected.params, rtol=1e-6, atol=1e-9)
    assert_allclose(table["std_error"], expected.bse, rtol=1e-6)
    assert_allclose(model.predict_proba(data)[1], expected.predict(), rtol=1e-6)


@pytest.mark.parametrize("seed", range(3))
def test_a_cyclic_spline_does_not_depend_on_how_its_knots_round(seed):
    random = np.random.default_rng(seed)
    data = pd.DataFrame({"x": random.normal(size=400)})
    data["y"] = (data["x"] + random.logistic(size=400) > 0).astype(int)
    y, X = formulaic.model_matrix("y ~ 0 + cc(x, df=5)", data)
    expected = sm.Logit(np.asarray(y), np.asarray(X)).fit(disp=0, tol=1e-12)
    assert_allclose(ogive.fit("y ~ 0 + cc(x, df=5)", data).loglik, expected.llf, rtol=1e-9)


def test_large_categories_give_the_fit_of_their_dummies():
    data = people(6000)
    data["shop"] = np.random.default_rng(1).integers(40, size=len(data)).astype(str)
    y, X = formulaic.model_matrix("y ~ shop * age + dose", data)
    expected = sm.Logit(np.asarray(y), np.asarray(X, dtype=float)).fit(disp=0)
    model = ogive.fit("y ~ shop * age + dose", data)
    assert type(model.training("").fitted.matrix.design).__name__ == "Stacked"
    assert model.coefficients()["term"].tolist() == list(X.columns)
    assert_allclose(model.coefficients()["estimate"], expected.params, rtol=1e-6)
    assert_allclose(model.covariance(), expected.cov_params(), rtol=1e-5, atol=1e-10)
    errors = np.sqrt(np.einsum("ij,jk,ik->i", X, expected.cov_params(), X))
    assert_allclose(model.predict_interval(data)["link_se"], errors, rtol=1e-6)
    data["size"] = data["shop"].astype(int) % 7
    assert ogive.fit("y ~ shop + size", data).redundant == ["size"]


NAMES = [
    "1",
    "0",
    "Intercept",
    "a b",
    "a`b",
    "class",
    "np",
    "C",
    "x:y",
    ".",
    "__import__('os')",
    "ﬁ",
    "_column0_",
]


@pytest.mark.parametrize("formula", ["y ~ .", "y ~ . + age:dose - age:dose"])
def test_any_column_name_works_under_a_dot(formula):
    data = people()[["y", "age", "dose"]]
    extra = pd.DataFrame(np.random.default_rng(0).normal(size=(len(data), len(NAMES))), columns=NAMES)
    model = ogive.fit(formula, pd.concat([data, extra], axis=1))
    expected = sm.Logit(data["y"], np.column_stack((np.ones(len(data)), data[["age", "dose"]], extra))).fit(
        disp=0
    )
    assert model.coefficients()["term"].is_unique
    assert_allclose(model.coefficients()["estimate"], expected.params, rtol=1e-6)


def test_backticks_work_inside_transforms():
    data = people().rename(columns={"dose": "dose (mg)", "y": "got well"})
    model = ogive.fit("`got well` ~ np.log(`dose (mg)`) + `dose (mg)`", data)
    assert model.coefficients()["term"].tolist() == ["Intercept", "np.log(`dose (mg)`)", "dose (mg)"]


def test_a_dot_leaves_out_other_roles_removed_columns_and_text_ids():
    data = people().assign(w=2.0, name=lambda d: [f"p{i}" for i in d.index])
    model = ogive.fit("y ~ . - KIND - site", data, weights="w")
    assert model.record.schema.predictors == ["age", "dose", "sex", "grade", "smoker"]
    assert "name (an ID)" in model.summary()


def test_a_reference_level_can_be_named():
    table = ogive.fit("y ~ C(site, reference='north')", people()).coefficients()
    odds = people().groupby("site")["y"].mean().map(ogive.logit)
    assert_allclose(
        table["estimate"], [odds["north"], odds["east"] - odds["north"], odds["west"] - odds["north"]]
    )


@pytest.mark.parametrize(
    "term", ["bs(age, df=6)", "ns(age, df=4)", "cr(age, df=4)", "poly(age, 3)", "scale(age)"]
)
def test_what_a_transform_learns_respects_weights(term):
    data = people().assign(w=lambda d: np.where(d["age"] > 60, 5, d["grade"] - 1))
    weighted, plain = (
        ogive.fit(f"y ~ {term}", data, weights="w"),
        ogive.fit(f"y ~ {term}", repeated(data, "w")),
    )
    pd.testing.assert_frame_equal(weighted.coefficients(), plain.coefficients(), rtol=1e-6)


@pytest.mark.parametrize("term", ["bs(age, df=5)", "ns(age, df=3)", "cr(age, df=4)"])
def test_splines_go_on_straight_outside_the_training_range(term):
    data = people()
    model = ogive.fit(f"y ~ {term}", data)
    for edge, step in ((data["age"].min(), -1), (data["age"].max(), 1)):
        link = model.predict_interval({"age": edge + step * np.array([-1e-5, 0, 10, 20])})["link"].to_numpy()
        assert_allclose(np.diff(link) / [1e-5, 10, 10], (link[3] - link[1]) / 20, rtol=1e-3)


def test_a_spline_can_extend_its_polynomials_or_refuse():
    data, beyond = people(), pd.DataFrame({"age": [5.0, 50.0, 95.0]})
    formula = "y ~ bs(age, df=5, extrapolation='extend')"
    X = formulaic.model_matrix(formula, data).rhs.model_spec.get_model_matrix(beyond)
    model = ogive.fit(formula, data)
    assert_allclose(model.predict_interval(beyond)["link"], np.asarray(X) @ model.coefficients()["estimate"])
    with pytest.warns(UnscoredRowsWarning):
        chances = ogive.fit("y ~ bs(age, df=5, extrapolation='na')", data).predict_proba(beyond)
    assert chances[1].isna().tolist() == [True, False, True]


def test_the_callers_functions_and_constants_are_in_scope():
    def squash(x):
        return x / (1 + x)

    cut, knots = 50, [40, 60]  # noqa: F841
    data = people()
    model = ogive.fit("y ~ squash(dose) + I(age > cut) + bs(age, knots=knots)", data)
    plain = ogive.fit(
        "y ~ s + old + bs(age, knots=[40, 60])", data.assign(s=squash(data["dose"]), old=data["age"] > 50)
    )
    assert_allclose(
        model.predict_proba(data),
        plain.predict_proba(data.assign(s=squash(data["dose"]), old=data["age"] > 50)),
    )


def test_code_in_a_formula_sees_dates_as_dates():
    data = people().assign(day=lambda d: pd.Timestamp("2024-01-01") + pd.to_timedelta(d.index, "D"))
    got = ogive.fit("y ~ C(day.dt.quarter)", data).predict_proba(data)[1]
    assert_allclose(got, data.groupby(data["day"].dt.quarter)["y"].transform("mean"))


def test_a_mean_in_a_formula_is_that_of_the_training_rows():
    data = people()
    model = ogive.fit("y ~ I((age - age.mean()) ** 2)", data)
    assert_allclose(model.predict_proba(data.head(3)), model.predict_proba(data).head(3))


@pytest.mark.parametrize(
    ("formula", "message"),
    [
        ("y ~ agee", "Did you mean 'age'"),
        ("y ~ age - nothing", "no column 'nothing'"),
        ("age + dose", "needs one '~'"),
        ("y ~ age +* (", "Cannot read the formula"),
        ("y + kind ~ age", "one outcome"),
        ("y ~ age | sex", "no '|'"),
        ("y ~ y + age", "both sides"),
        ("y ~ 0", "no terms"),
        ("y ~ 2:age", "is a number"),
        ("y ~ np.log(sex)", "mixing text and numbers"),
        ("y ~ bs(sex, df=4)", "needs numbers"),
        ("y ~ bs(age, df=2)", "at least 3"),
        ("y ~ bs(age, dof=4)", "dof"),
        ("y ~ np.log(grade - 1)", "undefined in .* rows, such as where 'grade' is 1"),
        ("y ~ C(site, reference='south')", "no level 'south'"),
        ("y ~ C(site, levels=['east'])", "also has 'north', 'west'"),
        ("y ~ age.rank()", "depends on the other rows"),
        ("y ~ I(grade ^ 2)", "Write a power"),
        ("y ~ I(age * 1e200)", "Rescale"),
        ("y ~ unknown(age)", "Cannot compute"),
        ("age ~ dose", "predicts classes"),
    ],
)
def test_a_mistake_in_a_formula_is_explained(formula, message):
    with pytest.raises(ValueError, match=message):
        ogive.fit(formula, people())


@pytest.mark.parametrize("formula", ["y ~ x", "y ~ ."])
def test_numbers_and_dates_held_as_text_never_silently_become_levels(formula):
    data = people()
    days = pd.Timestamp("2024-01-01") + pd.to_timedelta(data.index % 40, "D")
    whole = data["age"].astype(int).astype(str).mask(data.index == 7, "?")
    for x, message in (
        (whole, r"to_numeric.*"),
        (data["dose"].astype(str), "to_numeric"),
        (days.astype(str), "dates"),
    ):
        with pytest.raises(ModelError, match=message):
            ogive.fit(formula, data[["y"]].assign(x=x))
    assert ogive.fit("y ~ C(x)", data.assign(x=whole), C=1).record.schema.size == whole.nunique()


def test_empty_columns_and_single_levels_are_named():
    model = ogive.fit("y ~ .", people()[["y", "age"]].assign(blank=np.nan, country="NO"))
    assert model.redundant == ["country"] and "blank (empty)" in model.summary()


def test_a_column_of_mixed_values_is_refused():
    data = people().astype({"age": object})
    data.loc[3, "age"] = "old"
    with pytest.raises(ModelError, match="'age' mixes text"):
        ogive.fit("y ~ age", data)


@pytest.mark.parametrize("right", ["age + age^2", "sex + age ** 2", "np.log(dose)**2"])
def test_a_power_of_one_term_is_refused_rather_than_ignored(right):
    with pytest.raises(ModelError, match="Write a power as I"):
        ogive.fit(f"y ~ {right}", people())


@pytest.mark.parametrize("right", ["age+sex + age", "`a + b` + `it``s` + class", "Intercept +\n größe"])
def test_a_plain_sum_means_what_the_parser_makes_of_it(right):
    names = {"dose": "a + b", "site": "it`s", "grade": "class", "smoker": "Intercept", "kind": "größe"}
    data = people().rename(columns=names)
    plain, parsed = (ogive.fit(f"y ~ {start}{right}", data).coefficients() for start in ("", "1 + "))
    pd.testing.assert_frame_equal(plain, parsed)
