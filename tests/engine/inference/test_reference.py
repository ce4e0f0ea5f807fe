"""Errors, profiles and Firth fits, against R and the hard inputs."""

import numpy as np
import pytest
from reference_designs import assert_matches, hard_loss, reference_loss, standard_errors
from shared_data import case_names, needs_shared

from ogive.engine import Penalty, Settings, fit
from ogive.engine.inference import Information, Profile, against_baseline, fit_firth, flic, redundant_columns

pytestmark = needs_shared


def maximum(loss):
    return fit(loss, Penalty.none(loss.design.n_columns), Settings(tol=1e-7)).coef


@pytest.mark.parametrize("name", case_names("mle_*"))
def test_errors_leverages_and_profile_intervals(name):
    want, loss, X = reference_loss(name)
    redundant = redundant_columns(loss.design, loss.likelihood.weights)
    assert (redundant + 1).tolist() == [at for at, value in enumerate(want["coef"]) if value is None]
    columns = np.delete(np.arange(X.shape[1]), redundant)
    kept = np.append(0, columns + 1)
    loss = loss.on_design(loss.design.select(columns))
    coef = maximum(loss)
    information = Information(loss, coef)
    assert_matches(standard_errors(information), np.array(want["se"], float)[kept], 1e-6)
    np.testing.assert_allclose(information.leverages()[:10], want["hat"], rtol=1e-6)
    limits = [want["profile_ci"][at] for at in kept]
    assert_matches(Profile.of(information).intervals(), limits, 1e-6)


@pytest.mark.parametrize("name", ["multinomial_alligators", "multinomial_beps"])
def test_multinomial_errors(name):
    want, loss, _ = reference_loss(name)
    assert_matches(standard_errors(Information(loss, maximum(loss))), want["se"], 1e-6)


@pytest.mark.parametrize("name", case_names("*firth_*"))
def test_firth(name):
    want, loss, _ = reference_loss(name)
    firth = fit_firth(loss)
    assert firth.converged
    if want.get("local_maxima"):
        assert firth.penalised_loglik >= min(want["local_maxima"]["penalized_loglik"]) - 1e-6
        return
    assert_matches(against_baseline(firth.coef), want["coef"], 1e-6)
    assert_matches(standard_errors(Information(loss, firth.coef)), want["se"], 1e-6)
    assert -Information(loss, firth.coef).point.loss == pytest.approx(want["loglik"], rel=1e-6)
    assert firth.penalised_loglik == pytest.approx(want["penalized_loglik"], rel=1e-9)
    if want.get("flic_coef"):
        assert_matches(flic(loss, firth.coef), want["flic_coef"], 1e-6)
    if want.get("profile_ci"):
        assert_matches(firth.profile().intervals(), want["profile_ci"], 1e-6)
        assert_matches(firth.profile().statistics(), want["profile_statistic"], 1e-6)


@pytest.mark.parametrize(("name", "key"), [("quasi_separation", "firth"), ("firth_sparse_levels", "beta")])
def test_firth_on_hard_inputs(name, key):
    want, loss = hard_loss(name)
    assert_matches(fit_firth(loss).coef, want[key], 1e-7)


def test_the_last_dummy_is_the_redundant_one():
    _, loss = hard_loss("dummy_trap")
    assert redundant_columns(loss.design, loss.likelihood.weights).tolist() == [3]


def test_sandwiches():
    want, loss = hard_loss("hc3")
    coef = maximum(loss)
    information = Information(loss, coef)
    residual = loss.residual(loss.evaluate(loss.design.from_raw(coef))).ravel()
    for key, scaled in {"hc0": residual, "hc3": residual / (1 - information.leverages())}.items():
        np.testing.assert_allclose(np.sqrt(information.sandwich(scaled).diagonal()), want[key], rtol=1e-6)
