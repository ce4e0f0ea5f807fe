"""Any number of classes, with one score for each class and probabilities from the softmax."""

from functools import cached_property
from math import sqrt

import numpy as np

from ogive.engine.compilation import Array, helper, kernel, ordered_kernel, read_only
from ogive.engine.designs.base import Rows
from ogive.engine.likelihoods.base import LEAST_CURVATURE
from ogive.engine.pointers import Pointer, pointer
from ogive.engine.threads import run_tasks, split_rows
from ogive.engine.vector_math import exp_negative, log1p_positive


class Multinomial:
    """`y` holds class numbers from 0. Adding a constant to all of a row's scores changes nothing."""

    def __init__(self, y: Array, n_classes: int, weights: Array | None = None) -> None:
        self.y = read_only(np.ascontiguousarray(y, dtype=np.int32))
        self.n_outputs = n_classes
        self.weights = read_only(np.ones(len(y)) if weights is None else np.ascontiguousarray(weights, float))

    def evaluate(self, rows: slice, scores: Array) -> tuple[float, Array]:
        residual = np.empty(scores.shape)
        return _evaluate_rows(scores, self.y[rows], self.weights[rows], residual), residual

    def curvature(self, scores: Array) -> "MultinomialCurvature":
        chances = np.empty(scores.shape)

        def fill(rows: slice) -> None:
            probabilities(scores[rows], chances[rows])
            _keep_own_class_possible(self.y[rows], chances[rows])

        run_tasks(fill, split_rows(len(scores), 8 * scores.size))
        return MultinomialCurvature(chances, self.weights)

    def class_weights(self) -> Array:
        return np.bincount(self.y, self.weights, self.n_outputs)

    def null_scores(self) -> Array:
        scores = np.log(self.class_weights())
        return scores - scores.mean()

    def rarity(self) -> Array:
        return self.weights / self.class_weights()[self.y]

    def take(self, rows: Rows, weights: Array) -> "Multinomial":
        return Multinomial(self.y[rows], self.n_outputs, weights)


class MultinomialCurvature:
    """w (diag(p) - p p') for each row.

    That is the sum over pairs of classes of w p_k p_l (e_k - e_l)(e_k - e_l)', a form in which nothing
    cancels when one probability is close to 1.
    """

    def __init__(self, chances: Array, weights: Array) -> None:
        self.chances, self.weights = chances, weights
        self.n_grams = chances.shape[1] * (chances.shape[1] - 1) // 2

    @cached_property
    def diagonal(self) -> Array:
        out = np.empty(self.chances.shape)
        _diagonal(self.chances, self.weights, out)
        return out

    @cached_property
    def coupling(self) -> Array:
        return self.chances * np.sqrt(self.weights)[:, None]

    @cached_property
    def _likeliest(self) -> Array:
        return self.chances.argmax(axis=1)

    def apply(self, rows: slice, moves: Array) -> Array:
        _apply(self.chances[rows], self._likeliest[rows], self.weights[rows], moves)
        return moves

    def gram_weights(self, rows: Rows) -> Array:
        chances = self.chances[rows]
        out = np.empty((len(chances), self.n_grams))
        _pair_weights(chances, read_only(self.weights[rows]), out)
        return out

    def assemble(self, grams: Array) -> Array:
        size, n_classes = len(grams), self.chances.shape[1]
        hessian = np.zeros((size, n_classes, size, n_classes))
        _spread_pairs(grams, hessian)
        return hessian.reshape(size * n_classes, -1)


@kernel
def _odds_against_likeliest(scores: Array, out: Array, likeliest: Array) -> None:
    for i in range(len(scores)):
        best, top = 0, scores[i, 0]
        for k in range(1, scores.shape[1]):
            best, top = (k, scores[i, k]) if scores[i, k] > top else (best, top)
        likeliest[i] = best
        for k in range(scores.shape[1]):
            out[i, k] = scores[i, k] - top
    # One long loop vectorises where one for each row would not.
    flat = out.ravel()
    for at in range(len(flat)):
        flat[at] = exp_negative(flat[at])


@kernel
def probabilities(scores: Array, out: Array) -> None:
    """Fill `out` with the softmax of each row."""
    _odds_against_likeliest(scores, out, np.empty(len(scores), np.uint32))
    for i in range(len(out)):
        total = 0.0
        for k in range(out.shape[1]):
            total += out[i, k]
        inverse = 1.0 / total
        for k in range(out.shape[1]):
            out[i, k] *= inverse


@helper
def evaluate(count: int, scores: Array, y: Pointer, weights: Pointer, out: Array, spare: Array) -> float:
    """The loss, with its derivatives in `out`. The scores have a line for each class, and `spare` three."""
    top, likeliest, rest, total = pointer(spare, 0), pointer(spare, 1), pointer(spare, 2), 0.0
    for k in range(len(scores)):
        line = pointer(scores, k)
        for i in range(count):
            score, best, leader = line[i], top[i], likeliest[i]
            is_top = (k == 0) | (score > best)
            top[i], likeliest[i], rest[i] = score if is_top else best, k if is_top else leader, 0.0
    # Leaving the likeliest class's 1 out of the sum keeps tiny losses and residuals accurate.
    for k in range(len(scores)):
        line, odds = pointer(scores, k), pointer(out, k)
        for i in range(count):
            lag, weight, is_top, is_own = top[i] - line[i], weights[i], likeliest[i] == k, y[i] == k
            value = exp_negative(-lag)
            odds[i], rest[i] = value, rest[i] + (0.0 if is_top else value)
            total += weight * lag if is_own else 0.0
    for i in range(count):
        total += weights[i] * log1p_positive(rest[i])
        top[i] = weights[i] / (1.0 + rest[i])
    for k in range(len(scores)):
        odds = pointer(out, k)
        for i in range(count):
            share, others, weight, is_top = odds[i] * top[i], rest[i] * top[i], weights[i], likeliest[i] == k
            odds[i] = (-others if is_top else share - weight) if y[i] == k else share
    return total


@kernel
def _evaluate_rows(scores: Array, y: Array, weights: Array, residual: Array) -> float:
    """Loops over classes are too short to vectorise, so a few rows at a time are turned on their side."""
    n_classes, total = scores.shape[1], 0.0
    room = np.empty((2 * n_classes + 3, 104 if n_classes < 30 else 40))
    lines, out, spare, height = room[:n_classes], room[n_classes:-3], room[-3:], room.shape[1] - 8
    for start in range(0, len(y), height):
        given, result = scores[start : start + height], residual[start : start + height]
        for i in range(len(given)):
            for k in range(n_classes):
                lines[k, i] = given[i, k]
        total += evaluate(len(given), lines, pointer(y, start), pointer(weights, start), out, spare)
        for i in range(len(given)):
            for k in range(n_classes):
                result[i, k] = out[k, i]
    return total


@helper
def coupling(
    scores: Array, y: Array, weights: Array, out: Array, part: Array, residual: Array, spare: Array
) -> None:
    """Probability times the root of the weight, laid out as for `evaluate`. The last three are room."""
    for start in range(0, len(y), part.shape[1]):
        count, own, weight = min(part.shape[1], len(y) - start), pointer(y, start), pointer(weights, start)
        for k in range(len(scores)):
            source, line = pointer(scores, k, start), pointer(part, k)
            for i in range(count):
                line[i] = source[i]
        evaluate(count, part, own, weight, residual, spare)
        for k in range(len(scores)):
            excess, line = pointer(residual, k), pointer(out, k, start)
            for i in range(count):
                share = max(excess[i] + weight[i], LEAST_CURVATURE * weight[i]) if own[i] == k else excess[i]
                line[i] = share / sqrt(weight[i]) if weight[i] > 0 else 0.0


@kernel
def _keep_own_class_possible(y: Array, chances: Array) -> None:
    for i in range(len(y)):
        chances[i, y[i]] = max(chances[i, y[i]], LEAST_CURVATURE)


@ordered_kernel
def _diagonal(chances: Array, weights: Array, out: Array) -> None:
    n_classes = chances.shape[1]
    for i in range(len(chances)):
        # The other classes' chances, summed from both ends, in place of 1 - p.
        before = after = 0.0
        for k in range(n_classes):
            out[i, k] = before
            before += chances[i, k]
        for k in range(n_classes - 1, -1, -1):
            out[i, k] = weights[i] * chances[i, k] * (out[i, k] + after)
            after += chances[i, k]


@kernel
def _apply(chances: Array, likeliest: Array, weights: Array, moves: Array) -> None:
    for i in range(len(chances)):
        # Measured from the likeliest class, a move that all probable classes share cancels exactly.
        base, mean = moves[i, likeliest[i]], 0.0
        for k in range(chances.shape[1]):
            moves[i, k] -= base
            mean += chances[i, k] * moves[i, k]
        weight = weights[i]
        for k in range(chances.shape[1]):
            moves[i, k] = weight * chances[i, k] * (moves[i, k] - mean)


@kernel
def _pair_weights(chances: Array, weights: Array, out: Array) -> None:
    for i in range(len(chances)):
        at = 0
        for k in range(1, chances.shape[1]):
            factor, pairs = weights[i] * chances[i, k], out[i, at:]
            for other in range(k):
                pairs[other] = factor * chances[i, other]
            at += k


@kernel
def _spread_pairs(grams: Array, hessian: Array) -> None:
    for a in range(len(grams)):
        for b in range(len(grams)):
            at = 0
            for k in range(1, hessian.shape[1]):
                for other in range(k):
                    value = grams[a, b, at]
                    hessian[a, k, b, other] = hessian[a, other, b, k] = -value
                    hessian[a, k, b, k] += value
                    hessian[a, other, b, other] += value
                    at += 1
