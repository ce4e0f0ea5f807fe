"""Steps for a smooth penalty and few coefficients."""

from math import inf

import numpy as np

from ogive.engine.compilation import Array
from ogive.engine.designs import Dense
from ogive.engine.likelihoods import Curvature
from ogive.engine.loss import Loss, Point
from ogive.engine.penalty import Penalty
from ogive.engine.sampling import Sample
from ogive.engine.solvers.factor import Factor
from ogive.engine.solvers.newton import Step
from ogive.engine.solvers.quasi_newton import QuasiNewtonSteps

_MEMORY = 12
_LEAST_FOR_SINGLE = 1e-5


class HessianInverse:
    """Solves with the Hessian of the loss plus a ridge, for arrays shaped like the coefficients.

    A softmax cannot feel a shift of all classes, so one class is held at zero for the solve and the
    answer is shifted to sum to zero, which is where a ridge puts it.
    """

    def __init__(self, loss: Loss, hessian: Array, l2: Array, curvature: Curvature | None) -> None:
        size, n_outputs = self._shape = loss.shape
        self._free: Array | slice = slice(None)
        if n_outputs == 1:
            matrix = hessian.copy()
            matrix.flat[:: size + 1] += l2.ravel()
        else:
            baseline = hessian.diagonal().reshape(size, n_outputs)[0].argmax()
            self._free = np.flatnonzero(np.arange(size * n_outputs) % n_outputs != baseline)
            matrix = hessian[self._free][:, self._free]
            rows = np.arange(size)
            blocks = matrix.reshape(size, n_outputs - 1, size, n_outputs - 1)
            blocks[rows, :, rows] += l2[:, :, None] * (np.eye(n_outputs - 1) - 1 / n_outputs)
            matrix = blocks.reshape(matrix.shape)

        def product(vector: Array) -> Array:
            assert curvature is not None
            direction = self._expand(vector)
            return (loss.hessian_product(curvature, direction) + l2 * direction).ravel()[self._free]

        noise = None
        if curvature is not None and loss.design.is_shifted:
            # A stored value is only known to within rounding of its distance from zero.
            noise = np.outer(
                np.append(0.0, 4e-16 * loss.design.centre), np.sqrt(hessian.diagonal()[:n_outputs])
            )
            noise = noise.ravel()[self._free]
        self.factor = Factor(matrix, None if curvature is None else product, noise)

    def solve(self, gradient: Array) -> Array:
        return self._expand(self.factor.solve(gradient.ravel()[self._free]))

    def misses(self, gradient: Array) -> bool:
        """Whether the gradient has a part for which there is no curvature at all."""
        return bool(np.count_nonzero(gradient.ravel()[self._free][self.factor.empty]))

    def _expand(self, vector: Array) -> Array:
        if self._shape[1] == 1:
            return np.ascontiguousarray(vector).reshape(self._shape)
        full = np.zeros(self._shape)
        full.ravel()[self._free] = vector
        return full - full.mean(axis=1, keepdims=True)


class CholeskySteps(QuasiNewtonSteps):
    """The factored Hessian is the start of limited-memory BFGS."""

    def __init__(self, loss: Loss, n_fits: int) -> None:
        super().__init__(loss, n_fits)
        self._secants: list[tuple[Array, Array]] = []
        # A dear Hessian is summed in single precision, for as long as it proves well-conditioned.
        self.is_single = type(loss) is Loss and type(loss.design) is Dense and self.hessian_passes() > 1.5

    def _rebuild(self, point: Point, penalty: Penalty, curvature: Curvature, sample: Sample | None) -> bool:
        self._secants = []
        if self.is_single:
            self._hessian = self.loss.summed_hessian(curvature, sample, np.float32)
            diagonal = self._hessian.diagonal()[self.loss.shape[1] :] + penalty.l2[1:].repeat(
                self.loss.shape[1]
            )
            if ((diagonal > 1e-20) & (diagonal < 1e30)).all() and self._adopt(penalty):
                return not self._inverse.misses(point.gradient)
            self.is_single = False
        self._hessian = self.loss.hessian(curvature, sample)
        self._factorise(penalty, curvature if sample is None else None)
        return not (self._inverse.factor.is_weak or self._inverse.misses(point.gradient))

    def _factorise(self, penalty: Penalty, curvature: Curvature | None) -> None:
        self._inverse = HessianInverse(self.loss, self._hessian, penalty.l2, curvature)

    def _adopt(self, penalty: Penalty) -> bool:
        self._factorise(penalty, None)
        factor = self._inverse.factor
        return factor.least_curvature() > _LEAST_FOR_SINGLE if self.is_single else not factor.is_weak

    def _learn(self, change: Array, response: Array) -> None:
        self._secants = [*self._secants[1 - _MEMORY :], (change, response)]

    def _solve(self, point: Point, penalty: Penalty, corrected: bool) -> Step:
        gradient = point.gradient + penalty.l2 * point.coef
        direction, applied = -gradient, []
        for change, response in reversed(self._secants if corrected else []):
            response = response + penalty.l2 * change
            curvature = np.vdot(change, response)
            if curvature > 0:
                share = np.vdot(change, direction) / curvature
                direction -= share * response
                applied.append((change, response, curvature, share))
        direction = self._inverse.solve(direction)
        if applied:  # curvature tends to fall in all directions alike as the scores spread
            _, response, curvature, _ = applied[0]
            direction *= np.clip(curvature / np.vdot(response, self._inverse.solve(response)), 1.0, 2.0)
        for change, response, curvature, share in reversed(applied):
            direction += (share - np.vdot(response, direction) / curvature) * change
        gain = -0.5 * float(np.vdot(gradient, direction))
        return Step(direction, gain, inf if self._inverse.misses(gradient) else gain)
