import numpy as np
import pytest
from numpy.testing import assert_allclose
from oracle import log_loss, residuals, simulate

from ogive.engine import Binomial, Dense, Loss, Multinomial


@pytest.mark.parametrize("score", [0.0, 1e-9, 0.3, 0.88, 0.89, 5.0, 36.0, 200.0, 700.0, 1e6])
@pytest.mark.parametrize("event", [0, 1])
def test_losses_are_accurate_at_every_size(score, event):
    y, binary = np.array([event]), np.array([[score]])
    expected = (log_loss(binary, y), residuals(binary, y)[0, 0])
    loss, residual = Binomial(y).evaluate(slice(None), binary)
    assert_allclose((loss, residual[0, 0]), expected, rtol=2e-15)
    loss, residual = Multinomial(y, 2).evaluate(slice(None), np.array([[0.0, score]]))
    assert_allclose((loss, residual[0, 1]), expected, rtol=2e-15)


@pytest.mark.parametrize("classes", [2, 3, 6])
def test_hessians_are_the_derivatives_of_the_gradient(classes):
    X, y = simulate(80, 3, classes)
    random = np.random.default_rng(0)
    weights = random.random(80)
    likelihood = Binomial(y, weights) if classes == 2 else Multinomial(y, classes, weights)
    loss = Loss(Dense(X), likelihood, random.standard_normal((80, likelihood.n_outputs)))
    coef, direction = random.standard_normal((2, *loss.shape))
    ahead, behind = (loss.evaluate(coef + side * 1e-5 * direction) for side in (1, -1))
    point = loss.evaluate(coef)
    curvature, expected = loss.curvature(point), (ahead.gradient - behind.gradient) / 2e-5
    hessian = loss.hessian(curvature)
    assert np.vdot(point.gradient, direction) == pytest.approx((ahead.loss - behind.loss) / 2e-5, rel=1e-7)
    assert_allclose(loss.hessian_product(curvature, direction), expected, atol=1e-7)
    assert_allclose(hessian @ direction.ravel(), expected.ravel(), atol=1e-7)
    assert_allclose(loss.design.squares(curvature.diagonal).ravel(), hessian.diagonal())
