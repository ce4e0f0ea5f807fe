import numpy as np
import pandas as pd
import pytest
import statsmodels.api as sm
from model_data import people, repeated
from scipy.special import logit
from statsmodels.stats.proportion import proportion_confint

import ogive
from ogive.model.validation.calibration import calibrate


@pytest.mark.parametrize("outcome", ["y", "kind"])
def test_intercept_and_slope_are_those_of_held_out_predictions(outcome):
    model = ogive.fit(f"{outcome} ~ age + dose + site", people())
    found, cases = model.validate(1, seed=4).calibration, model.cross_validate(seed=4).cases
    y, z = 1.0 * (cases.y == cases.y.max()), logit(cases.probabilities[:, -1])
    line = sm.Logit(y, sm.add_constant(z)).fit(disp=0)
    shift = sm.GLM(y, np.ones(len(y)), sm.families.Binomial(), offset=z).fit()
    np.testing.assert_allclose(
        found.table.iloc[-1], [shift.params[0], line.params[1], line.bse[1]], atol=1e-6
    )
    assert np.ravel(found.slope)[-1] == found.table["slope"].iloc[-1]
    assert len(found.table) == (1 if outcome == "y" else 3)


def test_curve_groups_rows_by_prediction():
    model, new = ogive.fit("y ~ age + dose", people()), people(1000, seed=1)
    chances = model.predict_proba(new)[1]
    groups = new.assign(p=chances).groupby(pd.qcut(chances, 10), observed=True)
    curve = calibrate(model.evaluate(new)).curve
    np.testing.assert_allclose(curve[["predicted", "observed"]], groups[["p", "y"]].mean())
    limits = proportion_confint(groups["y"].sum(), groups.size(), method="wilson")
    np.testing.assert_allclose(curve[["lower", "upper"]].T, limits)


def test_weights_equal_repeated_rows():
    data = people()
    model = ogive.fit("y ~ age + sex", data, weights="grade")
    weighted = calibrate(model.evaluate(data))
    plain = calibrate(model.evaluate(repeated(data, "grade").assign(grade=1)))
    pd.testing.assert_frame_equal(weighted.curve, plain.curve)
    pd.testing.assert_frame_equal(weighted.table, plain.table, atol=1e-6)


def test_slopes_that_do_not_exist():
    data = pd.DataFrame({"x": np.arange(40.0), "y": np.arange(40) >= 20})
    assert calibrate(ogive.fit("y ~ x", data).evaluate(data)).slope == np.inf
    assert np.isnan(calibrate(ogive.fit("y ~ 1", data).evaluate(data)).slope)
