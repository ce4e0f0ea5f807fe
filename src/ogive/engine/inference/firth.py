"""Firth's method: maximum likelihood with half the log-determinant of the information added."""

from dataclasses import dataclass, field
from math import inf

import numpy as np
from scipy.linalg import block_diag, lapack

from ogive.engine.compilation import Array
from ogive.engine.designs import Dense, Design, Stacked
from ogive.engine.fitting import fit, require_finite
from ogive.engine.inference.baseline import from_baseline, gradient_in_table, hessian_in_table, table_shape
from ogive.engine.inference.information import class_chances, quadratic_forms, score_variances
from ogive.engine.inference.many_points import firth_penalties, is_two_class, losses_and_gradients
from ogive.engine.inference.profile import Profile
from ogive.engine.inference.redundancy import redundant_columns
from ogive.engine.inference.rows import gross_outliers, is_sparse, sparse_rows
from ogive.engine.inference.surface import MOST_ITERATIONS, Objective, Spot, Surface, held_minimum
from ogive.engine.inference.whitening import Whitening, whiten_columns
from ogive.engine.loss import Loss
from ogive.engine.penalty import Penalty
from ogive.engine.solvers.newton import Settings
from ogive.engine.threads import own_threads

MOST_COEFFICIENTS = 1000
MOST_VALUES = 250_000_000  # rows x columns, of which a dense copy is made
MOST_WORK = 50_000_000_000  # rows x coefficients squared, the cost of one iteration

_CLEARLY_HIGHER = 2.0  # by which one summit lies outside the other's confidence intervals
_FEW_COLUMNS = 64  # up to which many Hessians come faster from the products of pairs of columns
_TALL = 20  # rows for each coefficient
_DEFAULTS = Settings(max_iter=MOST_ITERATIONS)


class FirthSurface(Surface):
    """The penalised loss on a well-conditioned copy of the columns, where the determinant is accurate."""

    def __init__(self, loss: Loss, row_weights: Array | None = None) -> None:
        """The copy is conditioned under `row_weights`, which are the likelihood's unless they are given."""
        design, self.original = loss.design, loss
        self.row_weights = loss.likelihood.weights if row_weights is None else row_weights
        whitening = whiten_columns(design, self.row_weights)
        if not np.isfinite(whitening.lengths).all():
            require_finite(*design.column_range())
        if whitening.basis.shape[1] < design.n_columns + design.has_intercept:
            raise ValueError("Firth's method needs linearly independent columns. Drop the redundant ones.")
        shape = table_shape(loss)
        basis, copy = _well_conditioned_copy(design, whitening, self.row_weights)
        self._rows = sparse_rows(copy) if isinstance(copy, Stacked) and shape[1] == 1 else None
        to_raw = np.kron(design.to_raw(basis), np.eye(shape[1]))
        super().__init__(loss.on_design(copy), shape, np.zeros(len(to_raw)), to_raw)
        # What the change of coordinates adds to the penalty.
        self.shift = shape[1] * np.linalg.slogdet(basis[-basis.shape[1] :])[1]
        # The copy has no intercept, so the first row of its table is not a coordinate.
        self._skip = shape[1]

    def evaluate(self, coordinates: Array) -> Spot:
        loss, skip = self.loss, self._skip
        point = loss.evaluate(from_baseline(np.append(np.zeros(skip), coordinates), loss.shape[1]))
        curvature = loss.curvature(point)
        information = hessian_in_table(loss.hessian(curvature), loss.shape[1])[skip:, skip:]
        upper, failed = lapack.dpotrf(information)
        if failed:
            return Spot(coordinates, inf, np.full(coordinates.shape, np.nan), point.scores)
        root = np.vstack((np.zeros((skip, self.size)), lapack.dtrtri(upper)[0]))
        if loss.shape[1] == 1:
            if self._rows is None:
                variances = score_variances(loss.design, root)
            else:
                variances = quadratic_forms(self._rows, root @ root.T)
            slopes = curvature.diagonal * variances * np.tanh(0.5 * point.scores)
        else:
            chances = class_chances(point.scores)
            spreads = score_variances(loss.design, root, chances)
            slopes = np.einsum("ik,ik->i", chances, spreads)[:, None] - spreads
            slopes *= chances * loss.likelihood.weights[:, None]
        penalty_gradient = 0.5 * gradient_in_table(loss.design.transposed(slopes))[skip:, None]
        gradient = gradient_in_table(point.gradient)[skip:, None] + penalty_gradient
        value = point.loss - float(np.log(upper.diagonal()).sum())
        return Spot(coordinates, value, gradient, point.scores, information, penalty_gradient)

    def evaluate_many(self, points: Array) -> tuple[Array, Array]:
        if not (
            is_two_class(self.loss) and isinstance(self.loss.design, Dense) and self.size <= _FEW_COLUMNS
        ):
            return super().evaluate_many(points)
        values, gradients = self._unpenalised(points)
        penalties, slopes = firth_penalties(self.loss, _as_coefs(points))
        return values + penalties, gradients + slopes.T

    def likeness(self, top: Spot) -> Objective | None:
        """With the penalty as its tangent, from which it bends by about columns over rows."""
        if self.is_small or not is_two_class(self.loss) or self.loss.design.n_rows < _TALL * self.size:
            return None
        assert top.penalty_gradient is not None
        centre, slope = top.coef.T, top.penalty_gradient[:, 0]
        level = top.loss - self._unpenalised(centre)[0][0]

        def objective(points: Array) -> tuple[Array, Array]:
            values, gradients = self._unpenalised(points)
            return values + level + (points - centre) @ slope, gradients + slope

        return objective

    def _unpenalised(self, points: Array) -> tuple[Array, Array]:
        values, gradients = losses_and_gradients(self.loss, _as_coefs(points))
        return values, gradients[1:].T

    def information(self, spot: Spot) -> Array:
        assert spot.information is not None
        return spot.information


def _as_coefs(points: Array) -> Array:
    return np.vstack((np.zeros(len(points)), np.ascontiguousarray(points.T)))


def _well_conditioned_copy(design: Design, whitening: Whitening, weights: Array) -> tuple[Array, Design]:
    """A basis and the design in it. It is orthonormal, but sparse columns are only scaled if that will do."""
    if isinstance(design, Stacked) and is_sparse(design):
        border, head = design.dense.n_columns + 1, whiten_columns(design.dense, weights).basis
        dense = Dense(design.dense.scores(head), has_intercept=False)
        copy = Stacked(dense, design.divided(whitening.lengths[1:]).sparse)
        check = whiten_columns(copy, weights)
        if check.basis.shape[1] == whitening.basis.shape[1] and check.is_well_conditioned:
            return block_diag(head, np.diag(1 / whitening.lengths[border:])), copy
        if design.n_rows > _most_rows(whitening.basis.shape[1], 1):
            raise ValueError("Firth's method cannot take so many rows where levels are nearly redundant.")
    return whitening.basis, Dense(design.scores(whitening.basis), has_intercept=False)


@dataclass(frozen=True)
class FirthFit:
    coef: Array
    penalised_loglik: float
    n_iter: int
    converged: bool
    _loss: Loss = field(repr=False)
    _row_weights: Array = field(repr=False)
    _coordinates: Array = field(repr=False)

    def profile(self) -> Profile:
        """The profile of the penalised likelihood. The penalty stays that of the full model."""
        with own_threads():
            return Profile(FirthSurface(self._loss, self._row_weights), self._coordinates)


def firth_refusal(loss: Loss, most_work: int = MOST_WORK) -> str | None:
    """Why Firth's method cannot be used, if it cannot."""
    design, n_outputs = loss.design, table_shape(loss)[1]
    n_columns = design.n_columns + design.has_intercept
    size = n_columns * n_outputs
    n_rows = np.count_nonzero(loss.likelihood.weights)
    if n_columns > n_rows:
        return f"there are more coefficients ({n_columns:,}) than rows ({n_rows:,})"
    if size > MOST_COEFFICIENTS:
        return f"it is limited to {MOST_COEFFICIENTS:,} coefficients, and this model has {size:,}"
    width = int(3 * design.row_cost) if n_outputs == 1 and is_sparse(design) else n_columns
    if design.n_rows > (most_rows := _most_rows(width, n_outputs, most_work)):
        return (
            f"with {size:,} coefficients it is limited to {most_rows:,} rows, and there are {design.n_rows:,}"
        )
    return None


def _most_rows(width: int, n_outputs: int, most_work: int = MOST_WORK) -> int:
    return min(MOST_VALUES // max(width, 1), most_work // max(width * n_outputs, 1) ** 2)


def fit_firth(loss: Loss, settings: Settings = _DEFAULTS) -> FirthFit:
    """Climb from zero to a maximum of the penalised likelihood, which can have several.

    The climb is linear in its last steps, so it goes on to nine digits even where `settings.tol` is looser.
    """
    if (reason := firth_refusal(loss)) is not None:
        raise ValueError(f"Firth's method cannot be used: {reason}. Use a ridge penalty instead.")
    with own_threads(), np.errstate(all="ignore"):
        surface = FirthSurface(loss)
        start = surface.evaluate(np.zeros((surface.size, 1)))
        if start.information is None:
            raise ValueError(
                "Firth's method cannot start: the offset alone predicts the rows with certainty."
            )
        return _past_outliers(_climb(surface, start, settings), settings)


def _climb(surface: FirthSurface, start: Spot, settings: Settings) -> FirthFit:
    loss, nothing = surface.original, np.empty(0, np.intp)
    accuracy = max(min(settings.tol, 1e-9), 1e-11) ** 2 * start.loss
    top = held_minimum(surface, start, nothing, accuracy, None, settings.max_iter, settings.watch)
    coef = from_baseline(surface.raw(top.coordinates), loss.shape[1])
    converged, height = top.gain <= 1e-14 * start.loss, -top.value - surface.shift
    return FirthFit(coef, height, top.n_iter, converged, loss, surface.row_weights, top.coordinates)


def _past_outliers(first: FirthFit, settings: Settings) -> FirthFit:
    """The penalty rewards the curvature of a gross outlier, which makes a false summit at a slope of zero.

    So the fit without such rows is tried as a start too.
    """
    loss = first._loss
    outliers = gross_outliers(loss.design, loss.likelihood.weights)
    if not len(outliers):
        return first
    weights = loss.likelihood.weights.copy()
    weights[outliers] = 0.0
    if len(redundant_columns(loss.design, weights)):
        return first
    without = FirthSurface(loss.reweighted(weights))
    guide = _climb(without, without.evaluate(np.zeros((without.size, 1))), settings)
    surface = FirthSurface(loss, weights)
    start = surface.evaluate(guide._coordinates)
    is_higher = -start.loss - surface.shift > first.penalised_loglik + _CLEARLY_HIGHER
    return _climb(surface, start, settings) if is_higher else first


def flic(loss: Loss, coef: Array) -> Array:
    """`coef` with its intercepts refitted by maximum likelihood, so that predictions average to the rates."""
    design = loss.design
    if not design.has_intercept:
        raise ValueError("The FLIC correction refits the intercept, and this model has none.")
    scores = loss.evaluate(design.from_raw(coef)).scores
    intercepts = Loss(Dense(np.empty((design.n_rows, 0))), loss.likelihood, scores)
    shift = fit(intercepts, Penalty.none(0), Settings(tol=1e-8), np.zeros(intercepts.shape)).coef[0]
    corrected = coef.copy()
    corrected[0] += shift - shift[0] * (len(shift) > 1)
    return corrected
