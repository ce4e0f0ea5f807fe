"""A two-class loss at many coefficients at once, one in each column, by matrix products."""

from collections.abc import Callable
from typing import Any

import numpy as np

from ogive.engine.compilation import Array, kernel
from ogive.engine.designs import Dense
from ogive.engine.designs.dense_kernels import pair_products
from ogive.engine.likelihoods import Binomial
from ogive.engine.likelihoods.binomial import evaluate
from ogive.engine.loss import Loss
from ogive.engine.threads import run_tasks, split_rows
from ogive.engine.vector_math import exp_negative

# The products of pairs of columns that are held at once.
_PAIR_ENTRIES = 1 << 17


def is_two_class(loss: Loss) -> bool:
    """Whether the functions here apply: ordered classes and matched sets have likelihoods of their own."""
    return type(loss.likelihood) is Binomial


def losses_and_gradients(loss: Loss, coefs: Array) -> tuple[Array, Array]:
    likelihood, count = loss.likelihood, coefs.shape[1]
    assert isinstance(likelihood, Binomial)

    def visit(rows: slice, out: Array) -> None:
        block, scores = loss.design.block(rows), np.empty((rows.stop - rows.start, count))
        block.scores(coefs, scores)
        if loss.offset is not None:
            scores += loss.offset[rows]
        _to_residuals(scores, likelihood.y[rows], likelihood.weights[rows], out[-1])
        block.add_transposed(scores, out[:-1])

    sums = loss.design.for_blocks(visit, count, (len(coefs) + 1, count))
    sums[0] *= loss.design.has_intercept
    return sums[-1], sums[:-1]


def firth_penalties(loss: Loss, coefs: Array) -> tuple[Array, Array]:
    """Minus half the log-determinant of each information, and its gradient. For columns with no intercept."""
    design, likelihood, count = loss.design, loss.likelihood, coefs.shape[1]
    assert isinstance(design, Dense)
    size = design.n_columns
    first, second = np.triu_indices(size)
    height = max(64, _PAIR_ENTRIES // len(first))

    def summed(share: Callable[[Array, Array, Array, Array], Array]) -> Array:
        def task(part: slice) -> Array:
            total: Any = 0.0
            for start in range(part.start, part.stop, height):
                rows = slice(start, min(start + height, part.stop))
                lines = np.ascontiguousarray(design.X[rows].T)
                pairs, scores = np.empty((len(first), lines.shape[1])), coefs[1:].T @ lines
                pair_products(lines, pairs)
                if loss.offset is not None:
                    scores += loss.offset[rows, 0]
                curvatures = _to_skews(scores, likelihood.weights[rows])
                total += share(lines, pairs, curvatures, scores)
            return total

        work = design.n_rows * len(first) * count / 16
        return np.sum(run_tasks(task, split_rows(design.n_rows, work, len(first) * count)), axis=0)

    matrices = np.empty((count, size, size))
    matrices[:, first, second] = matrices[:, second, first] = summed(
        lambda lines, pairs, curvatures, skews: curvatures @ pairs.T
    )
    signs, logarithms = np.linalg.slogdet(matrices)
    matrices[~(signs > 0)] = np.eye(size)
    halves = np.linalg.inv(matrices)[:, first, second] * np.where(first == second, 0.5, 1.0)
    gradients = summed(lambda lines, pairs, curvatures, skews: lines @ (skews * (halves @ pairs)).T)
    return np.where(signs > 0, -0.5 * logarithms, np.nan), gradients


@kernel
def _to_residuals(scores: Array, y: Array, weights: Array, losses: Array) -> None:
    """In place, adding each column's loss."""
    column, residual = np.empty(len(y)), np.empty(len(y))
    for j in range(len(losses)):
        for i in range(len(y)):
            column[i] = scores[i, j]
        losses[j] += evaluate(len(y), column, y, weights, residual)
        for i in range(len(y)):
            scores[i, j] = residual[i]


@kernel
def _to_skews(scores: Array, weights: Array) -> Array:
    """Returns the curvatures of each line of scores, and leaves minus their derivatives in its place."""
    curvatures = np.empty(scores.shape)
    for j in range(len(scores)):
        line, out = scores[j], curvatures[j]
        for i in range(len(weights)):
            odds = exp_negative(-abs(line[i]))
            likelier = 1.0 / (1.0 + odds)
            out[i] = weights[i] * odds * likelier * likelier
            line[i] = out[i] * (1.0 - odds) * (likelier if line[i] > 0 else -likelier)
    return curvatures
