import numpy as np
import pandas as pd
import pytest
import statsmodels.api as sm
from hypothesis import given
from hypothesis import strategies as st
from model_data import people, repeated
from scipy.special import expit, softmax
from statsmodels.stats.multitest import multipletests

import ogive
from ogive.model.validation.linearity import check_linearity


def linearity(formula, data, **options):
    model = ogive.fit(formula, data, **options)
    return check_linearity(model.record, model.training("").fitted).set_index("term")


def curved_columns(x):
    """The truncated-power basis of a natural spline with knots at the quartiles, less the line."""
    knots = np.quantile(x, np.linspace(0, 1, 5))
    cubes = np.maximum(x[:, None] - knots, 0) ** 3
    parts = (cubes[:, :-1] - cubes[:, -1:]) / (knots[-1] - knots[:-1])
    return (parts[:, :-1] - parts[:, -1:]) / np.ptp(x) ** 2


def bent(n=1500, seed=0):
    rng = np.random.default_rng(seed)
    data = pd.DataFrame({"body mass": rng.uniform(-2, 2, n), "z": rng.normal(size=n)})
    return data.assign(y=1 * (rng.random(n) < expit(data["body mass"] ** 2 - 1 + data["z"])))


def test_is_raos_score_test():
    data = people()
    found = linearity("y ~ age + log(dose) + sex + smoker", data)
    X = np.column_stack([np.ones(400), data.age, np.log(data.dose), data.sex == "male", data.smoker])
    peer = sm.GLM(data.y.to_numpy(), X, sm.families.Binomial()).fit()
    tests = [peer.score_test(exog_extra=curved_columns(X[:, at])) for at in (1, 2)]
    statistics, p_values = (np.ravel([test[part] for test in tests]) for part in (0, 1))
    assert found["df"].to_dict() == {"age": 3, "log(dose)": 3}
    np.testing.assert_allclose(found["statistic"], statistics, rtol=1e-6)
    np.testing.assert_allclose(found["p_adjusted"], multipletests(p_values, method="holm")[1], rtol=1e-6)


def test_multinomial_score_test():
    data = people()
    y, X = pd.factorize(data.kind, sort=True)[0], sm.add_constant(data[["age", "dose"]].to_numpy())
    start = np.vstack((sm.MNLogit(y, X).fit(disp=0).params, np.zeros((3, 2)))).ravel(order="F")
    larger = sm.MNLogit(y, np.column_stack((X, curved_columns(X[:, 1]))))
    expected = larger.score(start) @ np.linalg.solve(-larger.hessian(start), larger.score(start))
    found = linearity("kind ~ age + dose", data).loc["age"]
    assert (found["df"], found["statistic"]) == (6, pytest.approx(expected, rel=1e-6))


@pytest.mark.parametrize("options", [{}, {"method": "firth"}, {"method": "lasso"}, {"cov": "HC1"}])
def test_the_suggested_spline_fits_the_curve(options):
    data = bent()
    found = linearity("y ~ `body mass` + z", data, **options)["suggestion"]
    assert found["z"] == "" and found["body mass"].startswith("ns(`body mass`, df=")
    assert ogive.fit(f"y ~ {found['body mass']} + z", data).aic < ogive.fit("y ~ .", data).aic - 100


def test_a_curve_that_the_model_has_is_no_finding():
    found = linearity("y ~ `body mass` + I(`body mass` ** 2) + z", bent())
    assert not any(found["suggestion"])
    assert linearity("y ~ bs(z, df=4)", bent()).empty


def test_columns_with_few_values_or_mostly_one():
    rng = np.random.default_rng(0)
    data = pd.DataFrame({"few": rng.integers(3, size=3000), "most": rng.uniform(0, 4, 3000)})
    data["most"] *= rng.random(3000) < 0.2
    data["y"] = 1 * (rng.random(3000) < expit(1.0 * (data.few == 1) + data.most * (4 - data.most) - 2))
    found = linearity("y ~ few + most", data)["suggestion"]
    assert found["few"] == "C(few)"
    assert ogive.fit(f"y ~ few + {found['most']}", data).aic < ogive.fit("y ~ few + most", data).aic - 50


def test_more_columns_than_rows():
    rng = np.random.default_rng(0)
    data = pd.DataFrame(rng.uniform(-2, 2, (150, 160))).add_prefix("x")
    data["y"] = [rng.choice(2, p=p) for p in softmax(np.outer(3 * (data.x0**2 - 1), [0, 1]), axis=1)]
    found = linearity("y ~ .", data, method="lasso")
    assert found.index[found["suggestion"] != ""].tolist() == ["x0"]


@pytest.mark.parametrize("cov", ["model", "HC0"])
def test_weights_and_units_do_not_matter(cov):
    data = people()
    weighted = linearity("y ~ age + dose", data, weights="grade", cov=cov)
    plain = linearity("y ~ age + dose", repeated(data, "grade").eval("age = 1e9 + 1e6 * age"), cov=cov)
    pd.testing.assert_frame_equal(weighted, plain, rtol=1e-5)


@given(seed=st.integers(0, 1000), scale=st.floats(1e-6, 1e6), sign=st.sampled_from([-1, 1]))
def test_row_order_and_direction_do_not_matter(seed, scale, sign):
    data = people(150, seed)
    changed = data.sample(frac=1, random_state=seed).assign(dose=sign * scale * data["dose"])
    expected = linearity("y ~ age + dose", data)["statistic"]
    np.testing.assert_allclose(linearity("y ~ age + dose", changed)["statistic"], expected, rtol=1e-5)


def test_copies_in_a_cluster_are_no_new_evidence():
    data = people().assign(person=np.arange(400), copies=5)
    clustered = linearity("y ~ age", repeated(data, "copies"), cluster="person")
    # The knots of the copies differ a little.
    assert clustered["statistic"].item() == pytest.approx(
        linearity("y ~ age", data, cov="HC0")["statistic"].item(), rel=0.01
    )
