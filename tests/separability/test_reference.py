"""Separation and the limit of the fit, against R and the hard inputs."""

import numpy as np
import pytest
from reference_designs import assert_matches, hard_loss, reference_loss
from shared_data import case_names, needs_shared

from ogive.engine import Settings
from ogive.separability import find_separation, fit_unpenalised

pytestmark = needs_shared


@pytest.mark.parametrize("name", case_names("*separation_*"))
def test_verdict_and_status(name):
    want, loss, _ = reference_loss(name)
    for found in (find_separation(loss), fit_unpenalised(loss).separation):
        assert found.kind == want["type"]
        assert found.status.tolist() == want["status"]


@pytest.mark.parametrize("name", case_names("separation_*"))
def test_limit(name):
    want, loss, _ = reference_loss(name)
    fit = fit_unpenalised(loss)
    assert fit.converged
    assert fit.separation.rows.tolist() == want["perfectly_predicted_rows"]
    assert_matches(fit.estimates(), want["limit_coef"], 1e-6)
    assert_matches(np.sqrt(fit.covariance().diagonal())[:, None], want["limit_se"], 1e-6)
    assert -fit.information.point.loss == pytest.approx(want["limit_loglik"], rel=1e-9)
    assert -loss.evaluate(loss.design.from_raw(fit.coef)).loss == pytest.approx(
        want["limit_loglik"], rel=1e-9
    )


def test_quasi_separation():
    want, loss = hard_loss("quasi_separation")
    np.testing.assert_allclose(fit_unpenalised(loss).estimates().ravel(), np.array(want["beta"], float), 1e-6)


def test_a_difference_of_columns_separates():
    want, loss = hard_loss("combination_quasi")
    found = fit_unpenalised(loss).separation
    assert found.status.tolist() == want["status"]
    assert sorted(found.columns) == [3, 4]
    assert len(found.rows) == 10


def test_one_class_of_three_is_apart():
    found = fit_unpenalised(hard_loss("multinomial_separation")[1]).separation
    assert found.kind == "quasi-complete"
    assert found.pairs.tolist() == [[False, False, True], [False, False, True], [True, True, False]]


@pytest.mark.parametrize(
    "name", ["rare_dummy", "large_weights", "huge_outlier", "unix_timestamps", "scales_1e_8_to_1e8", "hc3"]
)
def test_awkward_data_are_not_separated(name):
    want, loss = hard_loss(name)
    fit = fit_unpenalised(loss, Settings(tol=1e-7))
    assert fit.converged
    assert fit.separation.kind == find_separation(loss).kind == "none"
    np.testing.assert_allclose(fit.estimates().ravel(), want["beta"], rtol=1e-6)
