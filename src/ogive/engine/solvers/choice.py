"""Which kind of step suits a problem. The choice follows from the data's shape, never from the user."""

from ogive.engine.loss import Loss
from ogive.engine.solvers.cholesky import CholeskySteps
from ogive.engine.solvers.column_descent import ColumnSteps
from ogive.engine.solvers.conjugate_gradient import ConjugateGradientSteps
from ogive.engine.solvers.gram_descent import GramSteps
from ogive.engine.solvers.newton import Stepper
from ogive.engine.solvers.quasi_newton import first_sample_size, hessian_row_cost, pass_cost

# No square matrix with more rows than this is ever built.
LARGEST_HESSIAN = 3000


def choose_stepper(loss: Loss, is_smooth: bool, is_unpenalised: bool = False) -> Stepper:
    size = loss.shape[0] * loss.shape[1]
    if size > LARGEST_HESSIAN:
        return ConjugateGradientSteps(loss) if is_smooth else ColumnSteps(loss)
    building = first_sample_size(loss) * hessian_row_cost(loss)
    if not is_smooth:
        # About half of a working set is live.
        return GramSteps(loss) if building / 3 + size**3 / 150 < 40 * pass_cost(loss) else ColumnSteps(loss)
    # Without a ridge, only a factorisation can tell an ill-conditioned problem from a solved one.
    if is_unpenalised or building + size**3 / 20 < 60 * pass_cost(loss):
        return CholeskySteps(loss)
    return ConjugateGradientSteps(loss)
