"""Steps for a smooth penalty and many coefficients, from products with the Hessian alone."""

from collections.abc import Callable
from functools import cached_property, partial
from math import inf

import numpy as np

from ogive.engine.compilation import Array, kernel
from ogive.engine.designs import Dense
from ogive.engine.designs.coarse import Coarse
from ogive.engine.likelihoods import Binomial, Curvature
from ogive.engine.loss import Loss, Point
from ogive.engine.penalty import Penalty
from ogive.engine.solvers.newton import Step
from ogive.engine.solvers.preconditioner import Preconditioner

_MOST_PRODUCTS = 1000
# With no ridge to bound the gap, the system is solved until this much of its residual is left.
_CERTIFYING_RESIDUAL = 1e-3
_LEAST_FOR_COARSE, _MOST_FOR_SINGLE = 2_000_000, 250_000_000  # entries of X
# A problem that takes more products than this is too ill-conditioned for them to be coarse.
_MOST_COARSE_PRODUCTS, _MOST_SLACK = 200, 100.0


class ConjugateGradients:
    """Solves (H + diag(l2)) x = rhs, and can be asked to go on to a higher accuracy."""

    def __init__(
        self, product: Callable[[Array], Array], l2: Array, precondition: Callable[[Array], Array], rhs: Array
    ) -> None:
        self._product, self._precondition, self._l2 = product, precondition, l2.ravel()
        self.solution, self.residual = np.zeros_like(rhs), rhs.copy()
        self._search = precondition(rhs)
        self.size = self.first_size = float(np.vdot(rhs, self._search))
        self.gain = 0.0
        self.n_products = 0

    def run(self, fraction: float) -> bool:
        """Shrink the preconditioned residual to this fraction of its first norm. False if that failed."""
        while self.size > fraction**2 * self.first_size:
            if self.n_products == _MOST_PRODUCTS:
                return False
            self.n_products += 1
            image = self._product(self._search)
            length = _advance(self._search, image, self._l2, self.size, self.solution, self.residual)
            if not length > 0:
                break
            self.gain += 0.5 * length * self.size
            preconditioned = self._precondition(self.residual)
            self.size = _turn(self.residual, preconditioned, self.size, self._search)
        return True


class ConjugateGradientSteps:
    """Products read a rounded copy of a large dense X, where the ridge hides the rounding."""

    def __init__(self, loss: Loss) -> None:
        self.loss = loss
        self._preconditioner = Preconditioner(loss)
        self.n_products = 0
        design = loss.design
        self._dense = design if type(loss) is Loss and type(design) is Dense else None
        self._coarse = None
        if self._dense and self._dense.X.size > _LEAST_FOR_COARSE and type(loss.likelihood) is Binomial:
            self._coarse = Coarse(self._dense)

    @cached_property
    def _single(self) -> Loss:
        is_small = self._dense and self._dense.X.size < _MOST_FOR_SINGLE
        return (
            self.loss.on_design(self._dense.in_single_precision()) if self._dense and is_small else self.loss
        )

    def step(self, point: Point, penalty: Penalty, enough: float) -> Step:
        curvature, slack = self.loss.curvature(point), 1.0
        if self._coarse is not None:
            # The true Hessian is at least the coarse one divided by this.
            slack = 2 + 2 * (self._coarse.noise(curvature.diagonal[:, 0]) / penalty.l2[1:, 0]).max()
            if slack < np.inf and self.n_products < _MOST_COARSE_PRODUCTS:
                step = self._step(point, penalty, enough, curvature)
                if step.gain > enough or slack < _MOST_SLACK:
                    return step._replace(gap=step.gap * slack)
            self._coarse, self._preconditioner = None, Preconditioner(self.loss)
        return self._step(point, penalty, enough, curvature)

    def _step(self, point: Point, penalty: Penalty, enough: float, curvature: Curvature) -> Step:
        self._preconditioner.update(point, curvature, penalty, self._coarse)
        if self._coarse is not None:
            product = partial(self._coarse.product, curvature.diagonal[:, 0])
        else:
            loss = self._single if self._preconditioner.precision == np.float32 else self.loss
            product = partial(loss.hessian_product, curvature)
        system = ConjugateGradients(
            product,
            penalty.l2,
            self._preconditioner.apply,
            (-(point.gradient + penalty.l2 * point.coef)).astype(self._preconditioner.precision, copy=False),
        )
        if not np.isfinite(system.size):
            return Step(system.solution, inf)
        system.run(0.3)
        # Near the optimum the quadratic model is worth solving more exactly.
        system.run(max(0.03, min(0.3, (system.gain / (point.loss + 1e-300)) ** 0.25)))
        gap = inf
        if system.gain <= enough:
            gap = system.gain + self._preconditioner.ridge_bound(system.residual)
            if not gap <= enough and system.run(_CERTIFYING_RESIDUAL):
                gap = system.gain + system.size
        self.n_products += system.n_products
        direction = system.solution.astype(np.float64, copy=False)
        if (
            direction.shape[1] > 1
        ):  # single precision leaves a shift of all classes, which no later step undoes
            direction -= direction.mean(axis=1, keepdims=True)
        return Step(direction, system.gain, gap)


@kernel
def _advance(search: Array, image: Array, l2: Array, size: float, solution: Array, residual: Array) -> float:
    """Add the ridge to the image, and go to the minimum along the search direction."""
    curvature = 0.0
    if search.shape[1] == 1:
        along, product = search.ravel(), image.ravel()
        for j in range(len(l2)):
            product[j] += l2[j] * along[j]
            curvature += product[j] * along[j]
    else:
        for j in range(len(l2)):
            for k in range(search.shape[1]):
                image[j, k] += l2[j] * search[j, k]
                curvature += image[j, k] * search[j, k]
    if not curvature > 0:
        return 0.0
    length = size / curvature
    along, product, x, r = search.ravel(), image.ravel(), solution.ravel(), residual.ravel()
    for at in range(len(x)):
        x[at] += length * along[at]
        r[at] -= length * product[at]
    return length


@kernel
def _turn(residual: Array, preconditioned: Array, last_size: float, search: Array) -> float:
    r, z, along = residual.ravel(), preconditioned.ravel(), search.ravel()
    size = 0.0
    for at in range(len(r)):
        size += r[at] * z[at]
    for at in range(len(r)):
        along[at] = z[at] + size / last_size * along[at]
    return size
