"""Deciding separation from fits and least squares alone, where no square matrix would fit in memory."""

import numpy as np

from ogive.engine import Array, Loss, Penalty, Settings, fit
from ogive.separability.errors import SeparationUndecidedError
from ogive.separability.inequalities import Inequalities
from ogive.separability.overlap import as_direction, proven_ties

# Ever weaker ridges lead towards the limit, and each of them has a minimum that a solver can reach.
_RIDGES = (1.0, 1e-2, 1e-4, 1e-6, 1e-8)
_MOST_WORK = 60e9  # multiply-adds for all the solves with one system, about a minute
_MOST_PRODUCTS = 50_000
# What a least-squares solve leaves of a margin that should be zero, with room to spare.
NOISE = 1e-6


class LeastSquares:
    """Solves with the weighted rows of a system by LSMR, within a budget of products."""

    def __init__(self, system: Inequalities) -> None:
        self.system = system
        cost = system.design.n_rows * (system.design.row_cost + 20) * system.loss.shape[1]
        self._budget = int(min(_MOST_PRODUCTS, _MOST_WORK / cost))
        self._random = np.random.default_rng(0)

    def solve(self, weights: Array, target: Array | float = 1.0, tolerance: float = 1e-9) -> Array:
        """The direction whose margins come closest to `target`."""
        from scipy.sparse.linalg import LinearOperator, lsmr

        system, roots = self.system, np.sqrt(weights)
        lengths = np.sqrt(system.squares(weights))
        scale = np.divide(1, lengths, out=np.zeros(system.size), where=lengths > 0)
        operator = LinearOperator(
            (roots.size, system.size),
            matvec=lambda direction: (roots * system.margins(scale * direction)).ravel(),
            rmatvec=lambda values: scale * system.transposed(roots * values.reshape(roots.shape)),
            dtype=np.float64,
        )
        right = (roots * target).ravel()
        solution, outcome, n_products, *_ = lsmr(
            operator, right, 0, tolerance, tolerance, 0, max(self._budget, 1)
        )
        self._budget -= n_products
        if outcome == 7:
            raise SeparationUndecidedError(
                f"{system.size:,} coefficients are too many for data so ill-conditioned"
            )
        return scale * solution

    def tied(self, direction: Array, ties: Array) -> Array:
        """The nearest direction on which all the `ties` have no margin."""
        return direction - self.solve(ties.astype(float), self.system.margins(direction), 1e-13)

    def random_tied(self, ties: Array) -> Array:
        """A random such direction, of about one usual unit in each coordinate that is free."""
        direction = self._random.normal(size=self.system.size) / self.system.scale
        if not self.system.design.has_intercept:
            direction[: self.system.shape[1]] = 0.0
        return self.tied(direction, ties)


def ridge_fit(
    system: Inequalities, strength: float, start: Array | None = None, whole: Loss | None = None
) -> Array:
    """A rough fit under a ridge on the columns in their usual units: to `whole`, if `system` samples it."""
    weights = system.loss.likelihood.weights
    ridge = strength * weights[weights > 0].mean() * system.scale.reshape(system.shape)[1:, 0] ** 2
    penalty = Penalty.on_columns(np.zeros(len(ridge)), ridge)
    settings = Settings(tol=0.02 * strength**0.25, max_iter=30, rough=True)
    return fit(whole or system.loss, penalty, settings, start).coef


def search_by_fitting(system: Inequalities) -> tuple[Array, Array, Array]:
    """The strict inequalities, a direction that shows it, and the coefficients of the last fit."""
    system = system.unweighted()
    solver, coef = LeastSquares(system), np.zeros(system.loss.shape)
    for strength in _RIDGES:
        coef = ridge_fit(system, strength, coef)
        direction = as_direction(system, coef)
        if (system.margins(direction)[system.live] > NOISE).all():
            return system.live, direction, coef
        if strength > 1e-3:
            continue
        ties = proven_ties(system, coef, solver.solve, least=1e-3) > 0
        strict = system.live & ~ties
        if strict.any():
            strict &= np.abs(system.margins(solver.random_tied(ties))) > NOISE
        if not strict.any():
            return strict, np.zeros(system.size), coef
        direction = solver.tied(direction, ties)
        margins = system.margins(direction)
        if margins[strict].min() > max(NOISE, np.abs(margins[system.live & ~strict]).max(initial=0) / NOISE):
            return strict, direction, coef
    raise SeparationUndecidedError(
        f"with {system.size:,} coefficients, the fit did not come close enough to its limit"
    )
