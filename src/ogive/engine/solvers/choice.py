"""Which kind of step suits a problem. The choice follows from the data's shape, never from the user."""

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
        is_tall = loss.design.n_rows > 2 * size or size < 250
        return GramSteps(loss, n_fits) if is_tall and passes < 60 else ColumnSteps(loss)
    # Conjugate gradients precondition one class as well as a factor would, but several only roughly.
    # Without a ridge, only a factorisation can tell an ill-conditioned problem from a solved one.
    if passes < (20 if loss.shape[1] == 1 else 60) or not penalty.l2.any():
        return CholeskySteps(loss, n_fits)
    return _ProductsThenFactor(loss, n_fits, most_products=5 * passes * n_fits)


class _ProductsThenFactor:
    """Conjugate gradients, until they have cost as much as factoring would, or taken too many steps."""

    def __init__(self, loss: Loss, n_fits: int, most_products: float) -> None:
        self._products, self._factor = ConjugateGradientSteps(loss), CholeskySteps(loss, n_fits)
        self._most_products, self._steps_left = most_products, _PATIENCE * n_fits

    def step(self, point: Point, penalty: Penalty, enough: float) -> Step:
        self._steps_left -= 1
        is_paying = self._steps_left > 0 and self._products.n_products < self._most_products
        return (self._products if is_paying else self._factor).step(point, penalty, enough)
