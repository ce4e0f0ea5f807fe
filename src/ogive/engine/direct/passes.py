"""Passes over a copy of Z that has a padded line for each column. Scores are stored class by class."""

from typing import NamedTuple

import numpy as np

from ogive.engine.compilation import Array, helper, inlined
from ogive.engine.likelihoods import binomial, multinomial
from ogive.engine.pointers import Pointer, pointer
from ogive.engine.tiles import Four, add_tile

# Rows that are still in cache when their lines are read for the second time.
CHUNK = 1024


class Rows(NamedTuple):
    """Each of the arrays has a line for each class."""

    n_rows: int
    weights: Pointer
    offset: Array  # or no line
    scores: Array  # at the point that was evaluated last
    frozen: Array  # where the Hessian is taken: the curvature or, for a softmax, its coupling
    fresh: Array  # a chunk's scores
    residual: Array  # and its residuals


@inlined
def _four(lines: Array, listed: Pointer, at: int, count: int, start: int) -> Four:
    """Four of the listed lines from `start` on. The last stands in for any past the end."""
    return (
        pointer(lines, listed[at], start),
        pointer(lines, listed[min(at + 1, count - 1)], start),
        pointer(lines, listed[min(at + 2, count - 1)], start),
        pointer(lines, listed[min(at + 3, count - 1)], start),
    )


@helper
def measure(lines: Array, rows: Rows, stiffness: Pointer, reach: Pointer) -> bool:
    """Each line's greatest possible curvature and its largest magnitude. False if any is extreme or NaN."""
    is_tame, weights = True, rows.weights
    for j in range(len(lines)):
        line, total, largest = pointer(lines, j), 0.0, np.int64(0)
        for i in range(rows.n_rows):
            value = np.float64(line[i])
            total += weights[i] * value * value
            largest = max(largest, np.float64(abs(value)).view(np.int64))
        stiffness[j], reach[j] = total / 4, np.int64(largest).view(np.float64)
        is_tame &= (total < 1e150) & ((largest == 0) | (reach[j] > 1e-75))
    return is_tame


@helper
def evaluate(
    lines: Array,
    fractions: Array | None,
    classes: Array | None,
    weights: Array,
    rows: Rows,
    coef: Pointer,
    gradient: Pointer,
    listed: Pointer,
    factors: Pointer,
    spare: Array,
) -> tuple[float, float]:
    """Fill `gradient` and the scores. The loss, and the largest change in a score."""
    n_lines, n_outputs, loss, move = len(lines), len(rows.scores), 0.0, np.int64(0)
    for at in range(n_lines * n_outputs):
        gradient[at] = 0.0
    for start in range(0, rows.n_rows, CHUNK):
        height, padded = min(CHUNK, rows.n_rows - start), min(CHUNK, lines.shape[1] - start)
        for k in range(n_outputs):
            fresh, kept, count = pointer(rows.fresh, k), pointer(rows.scores, k, start), np.intp(0)
            for i in range(padded):
                fresh[i] = 0.0
            for j in range(n_lines):
                listed[count], factors[count] = j, coef[j * n_outputs + k]
                count += factors[count] != 0
            factors[count] = factors[count + 1] = factors[count + 2] = 0.0
            for at in range(0, count, 4):
                x0, x1, x2, x3 = _four(lines, listed, at, count, start)
                b0, b1, b2, b3 = factors[at], factors[at + 1], factors[at + 2], factors[at + 3]
                for i in range(padded):
                    fresh[i] += x0[i] * b0 + x1[i] * b1 + x2[i] * b2 + x3[i] * b3
            offset = pointer(rows.offset, k, start)
            for i in range(height if len(rows.offset) else 0):
                fresh[i] += offset[i]
            for i in range(height):
                move = max(move, np.float64(abs(fresh[i] - kept[i])).view(np.int64))
                kept[i] = fresh[i]
        if fractions is not None:
            given = pointer(rows.fresh), pointer(fractions, start), pointer(weights, start)
            loss += binomial.evaluate(height, *given, pointer(rows.residual))
        if classes is not None:
            labels = pointer(classes, start), pointer(weights, start)
            loss += multinomial.evaluate(height, rows.fresh, *labels, rows.residual, spare)
        for j in range(n_lines):
            listed[j] = j
        for j in range(0, n_lines, 4):
            x0, x1, x2, x3 = _four(lines, listed, j, n_lines, start)
            for k in range(n_outputs):
                # Past the last row, what an earlier chunk left in the residuals meets the lines' zeros.
                residual, s0, s1, s2, s3 = pointer(rows.residual, k), 0.0, 0.0, 0.0, 0.0
                for i in range(padded):
                    r = residual[i]
                    s0, s1, s2, s3 = s0 + x0[i] * r, s1 + x1[i] * r, s2 + x2[i] * r, s3 + x3[i] * r
                for at in range(min(4, n_lines - j)):
                    gradient[(j + at) * n_outputs + k] += (s0, s1, s2, s3)[at]
    return loss, np.int64(move).view(np.float64)


@helper
def extend_grams(
    lines: Array,
    rows: Rows,
    known: Pointer,
    first: int,
    count: int,
    n_pairs: int,
    grams: Array,
    scaled: Array,
) -> None:
    """Fill rows `first:count` of the known lines' lower Gram triangle, for the first pairs of classes.

    `scaled` is room for five lines of a chunk.
    """
    k, other, factor = min(1, len(rows.frozen) - 1), 0, pointer(scaled, 4)
    for pair in range(n_pairs):
        gram = grams[pair]
        entries = pointer(gram, first)
        for at in range((count + 3 - first) * gram.shape[1]):
            entries[at] = 0.0
        for start in range(0, rows.n_rows, CHUNK):
            height, padded = min(CHUNK, rows.n_rows - start), min(CHUNK, lines.shape[1] - start)
            own, theirs = pointer(rows.frozen, k, start), pointer(rows.frozen, other, start)
            for i in range(height):
                factor[i] = own[i] * theirs[i] if k else own[i]
            for a in range(first, count, 4):
                for at in range(4):
                    line, out = pointer(lines, known[min(a + at, count - 1)], start), pointer(scaled, at)
                    for i in range(padded):
                        out[i] = line[i] * factor[i]
                for b in range(0, min(a + 4, count), 4):
                    add_tile(scaled, _four(lines, known, b, count, start), padded, gram, a, b)
        k, other = (k + 1, 0) if other + 1 == k else (k, other + 1)


@helper
def spread_first_gram(frozen: Array, first: int, count: int, grams: Array) -> None:
    """Where all rows have the same probabilities, the pairs of classes differ by a factor only."""
    row, pair = 0, 0
    while frozen[0, row] == 0 and row < frozen.shape[1] - 1:
        row += 1
    for k in range(len(frozen)):
        for other in range(k):
            ratio = frozen[k, row] / frozen[1, row] * (frozen[other, row] / frozen[0, row])
            source, target = pointer(grams, 0, first), pointer(grams, pair, first)
            for at in range((count - first) * grams.shape[2]):
                target[at] = ratio * source[at]
            pair += 1
