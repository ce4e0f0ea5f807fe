"""Which kind of step suits a problem. The choice follows from the data's shape, never from the user."""

from collections.abc import Callable

from ogive.engine.loss import Loss, Point
from ogive.engine.penalty import Penalty
from ogive.engine.solvers.cholesky import CholeskySteps
from ogive.engine.solvers.column_descent import ColumnSteps
from ogive.engine.solvers.conjugate_gradient import ConjugateGradientSteps
from ogive.engine.solvers.gram_descent import GramSteps
from ogive.engine.solvers.newton import Step, Stepper
from ogive.engine.solvers.quasi_newton import first_sample_size, hessian_row_cost, pass_cost

# The solvers build no square matrix with more rows than this.
LARGEST_HESSIAN = 3000
_PATIENCE = 25


def choose_stepper(loss: Loss, penalty: Penalty, n_fits: int = 1) -> Stepper:
    size = loss.shape[0] * loss.shape[1]
    if loss.stand_in is not None:  # a product with the Hessian, or a sweep, would be a pass over partitions
        return CholeskySteps(loss, n_fits) if penalty.is_smooth else GramSteps(loss, n_fits)
    if size > LARGEST_HESSIAN:
        return ConjugateGradientSteps(loss) if penalty.is_smooth else ColumnSteps(loss)
    passes = (first_sample_size(loss) * hessian_row_cost(loss) + size**3 / 20) / pass_cost(loss)
    if not penalty.is_smooth:
        # A small problem comes here only if it is hard, and then an exact solve is worth its cost.
        if (loss.design.n_rows > 2 * size or size < 250) and passes < 60:
            return GramSteps(loss, n_fits)
        return _CheapThenExact(ColumnSteps(loss), GramSteps(loss, n_fits), lambda: True)
    # Conjugate gradients precondition one class as well as a factor would, but several only roughly.
    # Without a ridge, only a factorisation can tell an ill-conditioned problem from a solved one.
    if passes < (20 if loss.shape[1] == 1 else 60) or not penalty.l2.any():
        return CholeskySteps(loss, n_fits)
    products = ConjugateGradientSteps(loss)
    return _CheapThenExact(
        products, CholeskySteps(loss, n_fits), lambda: products.n_products < 5 * passes * n_fits
    )


class _CheapThenExact:
    """Steps without a Hessian, until they stop paying or one fit has taken too many."""

    def __init__(self, cheap: Stepper, exact: Stepper, is_paying: Callable[[], bool]) -> None:
        self._stepper, self._exact, self._is_paying = cheap, exact, is_paying
        self._penalty: Penalty | None = None
        self._steps = 0

    def step(self, point: Point, penalty: Penalty, enough: float) -> Step:
        self._steps, self._penalty = self._steps + 1 if penalty is self._penalty else 1, penalty
        if self._steps >= _PATIENCE or not self._is_paying():
            self._stepper = self._exact
        return self._stepper.step(point, penalty, enough)
