"""Maximum likelihood for many resamples at once, each a column of weights on one design.

The engine's likelihood sees a row for each pair of a row and a resample, and its design multiplies all
resamples in one product. Every fit starts from the fit to all rows, a few Newton steps away.
"""

import numpy as np

from ogive.engine import Array, Likelihood, Loss
from ogive.engine.compilation import kernel
from ogive.engine.inference import Information
from ogive.engine.inference.baseline import hessian_in_table

_MOST_STEPS = 10
# In log-odds. On separated data Newton's steps stay near 1, so a fit that settles has a maximum.
_SETTLED = 1e-3
# After a smaller move than this, the last Hessian will do for the next step.
_LARGE_MOVE = 0.5
# Once only this share of a batch still moves, it goes on alone.
_STRAGGLERS = 0.2
# A resample with less than this share of the data's information in some direction has lost a column.
_LEAST_INFORMATION = 1e-6


class Batch:
    """`coef` is the raw maximum of `loss`. Steps are taken in units that make its Hessian the identity."""

    def __init__(self, loss: Loss, coef: Array) -> None:
        self.loss, self.design, self.width = loss, loss.design, loss.shape[1]
        self.root = Information(loss, coef).centred_root
        self.start = loss.evaluate(loss.design.from_raw(coef)).scores

    def fit(self, weights: Array) -> tuple[Array, Array]:
        """For weights shaped (resample, row): scores shaped (row, resample, output), and which are final.

        The others are separated, short of a column or just far away, and need a fit of their own.
        """
        scores = np.repeat(self.start[:, None], len(weights), axis=1)
        return scores, self._descend(weights, scores, first=0)

    def _descend(self, weights: Array, scores: Array, first: int) -> Array:
        """Move `scores` in place, from step number `first`, and tell which have settled."""
        count, n_rows = weights.shape
        likelihood = self.loss.likelihood.take(np.repeat(np.arange(n_rows), count), weights.T.ravel())
        flat, inverses, is_sound = scores.reshape(-1, self.width), None, np.ones(count, dtype=bool)
        moves = np.full(count, np.inf if first else 0.0)
        for number in range(first, _MOST_STEPS):
            if moves[is_sound].max() > _LARGE_MOVE or number == _MOST_STEPS // 2:
                inverses = self._inverse_hessians(likelihood, flat, count)
                is_sound &= np.abs(inverses).max(axis=(1, 2)) < 1 / _LEAST_INFORMATION
            steps = self._gradients(likelihood, flat, count)
            if inverses is not None:
                steps = (inverses @ steps[:, :, None])[:, :, 0]
            is_sound &= np.isfinite(steps).all(axis=1)
            change = self._scores_of(np.where(is_sound[:, None], steps, 0.0))
            moves = _subtract(scores.reshape(change.shape), change).reshape(count, -1).max(axis=1)
            left = np.flatnonzero(is_sound & (moves > _SETTLED))
            if len(left) <= _STRAGGLERS * count:
                if len(left):
                    own = np.ascontiguousarray(scores[:, left])
                    is_sound[left] = self._descend(weights[left], own, number + 1)
                    scores[:, left] = own
                return is_sound
        return is_sound & (moves <= _SETTLED)

    def _gradients(self, likelihood: Likelihood, scores: Array, count: int) -> Array:
        residual = likelihood.evaluate(slice(None), scores)[1].reshape(self.design.n_rows, -1)
        sums = self.design.transposed(residual).reshape(-1, count, self.width)
        return sums[:, :, self.width > 1 :].swapaxes(0, 1).reshape(count, -1) @ self.root

    def _inverse_hessians(self, likelihood: Likelihood, scores: Array, count: int) -> Array:
        curvature = likelihood.curvature(scores)
        weights = curvature.gram_weights(slice(0, len(scores))).reshape(self.design.n_rows, -1)
        grams = self.design.grams(lambda rows: weights[rows], weights.shape[1])
        own = np.moveaxis(grams.reshape(*grams.shape[:2], count, -1), 2, 0)
        if self.width == 1:
            hessians = own[..., 0]
        else:
            hessians = np.array([hessian_in_table(curvature.assemble(each), self.width) for each in own])
        floor = _LEAST_INFORMATION / 1000 * np.eye(self.root.shape[1])
        return np.linalg.inv(self.root.T @ hessians @ self.root + floor)

    def _scores_of(self, steps: Array) -> Array:
        size, count = self.loss.shape[0], len(steps)
        coef = np.zeros((size, count, self.width))
        coef[:, :, self.width > 1 :] = (steps @ self.root.T).reshape(count, size, -1).swapaxes(0, 1)
        return self.design.scores(coef.reshape(size, -1))


@kernel
def _subtract(scores: Array, change: Array) -> Array:
    """In place. Returns the largest move in each column."""
    largest = np.zeros(scores.shape[1])
    for row in range(len(scores)):
        for column in range(len(largest)):
            scores[row, column] -= change[row, column]
            largest[column] = max(largest[column], abs(change[row, column]))
    return largest
