"""Two classes, with one score for each row: the log-odds of the event."""

import numpy as np

from ogive.engine.compilation import Array, kernel, read_only, roomless_kernel
from ogive.engine.designs.base import Rows
from ogive.engine.likelihoods.base import LEAST_CURVATURE
from ogive.engine.threads import run_tasks, split_rows
from ogive.engine.vector_math import exp_negative, log1p_unit


class Binomial:
    """`y` is each row's fraction of events, from 0 to 1."""

    n_outputs = 1

    def __init__(self, y: Array, weights: Array | None = None) -> None:
        self.y = read_only(np.ascontiguousarray(y, dtype=np.float64))
        self.weights = read_only(np.ones(len(y)) if weights is None else np.ascontiguousarray(weights, float))

    def evaluate(self, rows: slice, scores: Array) -> tuple[float, Array]:
        residual = np.empty(scores.shape)
        return evaluate(
            len(scores), scores.ravel(), self.y[rows], self.weights[rows], residual.ravel()
        ), residual

    def curvature(self, scores: Array) -> "BinomialCurvature":
        z, out = scores.ravel(), np.empty(len(scores))
        parts = split_rows(len(out), 4 * len(out))
        run_tasks(
            lambda rows: curvature(len(z[rows]), z[rows], self.y[rows], self.weights[rows], out[rows]), parts
        )
        return BinomialCurvature(out[:, None])

    def class_weights(self) -> Array:
        return np.array(_class_weights(self.y, self.weights))

    def null_scores(self) -> Array:
        others, events = np.log(self.class_weights())
        return np.array([events - others])

    def rarity(self) -> Array:
        others, events = self.class_weights()
        share = self.y * (1 / events - 1 / others)
        share += 1 / others
        share *= self.weights
        return share

    def take(self, rows: Rows, weights: Array) -> "Binomial":
        return Binomial(self.y[rows], weights)


class BinomialCurvature:
    n_grams = 1
    coupling = None

    def __init__(self, diagonal: Array) -> None:
        self.diagonal = diagonal

    def apply(self, rows: slice, moves: Array) -> Array:
        moves *= self.diagonal[rows]
        return moves

    def gram_weights(self, rows: Rows) -> Array:
        return self.diagonal[rows]

    def assemble(self, grams: Array) -> Array:
        return grams[:, :, 0]


@roomless_kernel
def evaluate(count: int, z: Array, y: Array, weights: Array, out: Array) -> float:
    """The loss at the scores `z`, with its derivatives in `out`."""
    total = 0.0
    for i in range(count):
        # Working from the less likely side keeps tiny losses and residuals accurate.
        odds = exp_negative(-abs(z[i]))
        against = 1.0 - y[i] if z[i] > 0 else y[i]
        total += weights[i] * (log1p_unit(odds) + against * abs(z[i]))
        excess = weights[i] * (odds / (1.0 + odds) - against)
        out[i] = -excess if z[i] > 0 else excess
    return total


@roomless_kernel
def curvature(count: int, z: Array, y: Array, weights: Array, out: Array) -> None:
    for i in range(count):
        odds = exp_negative(-abs(z[i]))
        against = 1.0 - y[i] if z[i] > 0 else y[i]
        out[i] = weights[i] * max(odds / ((1.0 + odds) * (1.0 + odds)), LEAST_CURVATURE * against)


@kernel
def _class_weights(y: Array, weights: Array) -> tuple[float, float]:
    others = events = 0.0
    for i in range(len(y)):
        others += weights[i] if y[i] == 0 else weights[i] * (1.0 - y[i])
        events += weights[i] * y[i]
    return others, events


@kernel
def probabilities(scores: Array, out: Array) -> None:
    """Fill `out` with the probabilities of the other class and of the event."""
    z, flat = scores.ravel(), out.ravel()
    for i in range(len(z)):
        odds = exp_negative(-abs(z[i]))
        likelier = 1.0 / (1.0 + odds)
        flat[2 * i] = odds * likelier if z[i] > 0 else likelier
        flat[2 * i + 1] = likelier if z[i] > 0 else odds * likelier
