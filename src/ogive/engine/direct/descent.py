"""Newton's method along a path of penalties, compiled as a whole.

`fractions` or `classes` is None, and so is `edges` for a smooth penalty. Numba then leaves their code out.
"""

from math import exp, log10
from typing import Any

import numpy as np

from ogive.engine.compilation import Array, aligned, helper, roomless_kernel
from ogive.engine.direct.edges import find_edges, step_to_edges
from ogive.engine.direct.face import Face, join, leave, softmax_column, solve_lower
from ogive.engine.direct.passes import CHUNK, Rows, evaluate, extend_grams, measure, spread_first_gram
from ogive.engine.direct.secants import MEMORY, Secants, solve
from ogive.engine.likelihoods import binomial, multinomial
from ogive.engine.penalty import L1, L2, LOWER, UPPER, penalty_value
from ogive.engine.pointers import Pointer, pointer
from ogive.engine.solvers.extrapolation import extrapolate
from ogive.engine.solvers.stopping import ROUNDING_GAP, has_finished

_MOST_HALVINGS = 6
_NOTHING_LEFT = 1e-20  # of the objective
_UNINTERRUPTED = 5e9  # entries read, after which the caller gets a chance to see Ctrl-C


def make_room(lines: Array, n_rows: int, n_outputs: int) -> tuple[Array, ...]:
    """All the memory that `descend` works in."""
    n_coef, side = len(lines) * n_outputs, (len(lines) + 11) // 8 * 8
    chunks = aligned((2 * n_outputs + 8, CHUNK + 16), np.float64, np.zeros)
    return (
        np.empty((12, n_coef + 2 * MEMORY)),
        np.empty((6, n_coef + MEMORY), np.intp),
        np.empty((4 * MEMORY + 1, n_coef)),
        np.empty((max(1, n_outputs * (n_outputs - 1) // 2), side, side)),
        np.empty((n_coef, n_coef | 8)),
        np.zeros((2, n_outputs, n_rows)),
        chunks[:n_outputs],
        chunks[n_outputs:-8],
        chunks[-8:-5],
        chunks[-5:].view(lines.dtype),
    )


@helper
def _copy(source: Pointer, target: Pointer, count: int) -> None:
    for at in range(count):
        target[at] = source[at]


@helper
def _fill(target: Pointer, count: int, value: int) -> None:
    for at in range(count):
        target[at] = value


@helper
def _is_stale(
    shape: tuple[int, int, int], n_known: int, size: int, drift: float, waste: float, is_near: bool
) -> bool:
    """A new Hessian is bought once the steps have wasted as many passes as it costs."""
    n_rows, n_coef, n_pairs = shape
    cost = n_rows * (n_known * (n_known + 16) * n_pairs / 8 + 6) + size * size * size / 3
    price = cost / (n_rows * (n_coef + 10) + 6 * size * size + 5000)
    # Near the optimum, a new one would last to the end, and an old one is slow to certify it.
    foreseen = min(drift, 1.0) + (3 * drift - 3) * (is_near & (drift > 1))
    return (drift > 0.05) & (waste + foreseen > price)


@roomless_kernel
def descend(
    lines: Array,
    fractions: Array | None,
    classes: Array | None,
    weights: Array,
    offset: Array,
    terms: Array,
    edges: Array | None,
    limits: tuple[float, int, bool],
    room: Any,
    strengths: Array,
    first: int,
    coefs: Array,
    n_iters: Array,
    points: Array,
) -> int:
    """Fill `coefs` and `n_iters` from `first` on, and say where that ended. `coefs[first]` is the start.

    Unless it is empty, a line of `points` gets the loss, coefficients and scores that were evaluated last.
    """
    tol, max_iter, is_rough = limits
    floats, whole, past, grams, factor, by_row, fresh, residual, spare, scaled = room
    _, n_lines, n_outputs = coefs.shape
    n_rows, n_coef, vector = len(weights), n_lines * n_outputs, floats[0]
    x, slopes, trial, trial_slopes = (
        pointer(floats, 1),
        pointer(floats, 2),
        pointer(floats, 3),
        pointer(floats, 4),
    )
    stiffness, reach, pull, keenness = (
        pointer(floats, 5),
        pointer(floats, 6),
        pointer(floats, 7),
        pointer(floats, 8),
    )
    known, slot, listed = pointer(whole, 0), pointer(whole, 1), pointer(whole, 2)
    face = Face(factor, pointer(whole, 3), pointer(whole, 4), pointer(floats, 9))
    secants = Secants(past, pointer(whole, 5), pointer(floats, 10), pointer(floats, 11))
    rows = Rows(n_rows, pointer(weights), offset, by_row[0], by_row[1], fresh, residual)
    if not measure(lines, rows, stiffness, reach):
        return first
    floor = 1e-10 if lines.itemsize == 8 else 1e-6  # how little of a pivot a Gram matrix can resolve
    size = n_known = newest = np.intp(0)
    loss = work = waste = drift = 0.0
    is_stale, is_near, is_flat = True, False, len(offset) == 0
    _copy(pointer(coefs, first), trial, n_coef)
    _copy(trial, x, n_coef)
    for index in range(first, len(strengths)):
        strength = strengths[index]
        has_moved = extrapolate(strengths, coefs, index, terms, trial) | (index == first)
        for at in range(n_coef):
            secants.ridge[at] = strength * terms[L2, at // n_outputs]
            is_flat &= (at < n_outputs) | (trial[at] == 0)
            if secants.ridge[at] > 0 and size:  # the factor holds the last ridge
                _fill(face.place, n_coef, np.intp(-1))
                size = np.intp(0)
        value = gain = last_move = move = np.inf
        iteration, is_done = 0, False
        while not is_done:
            iteration += 1
            if iteration > max_iter:
                return index

            halvings = 0
            while has_moved:
                loss, change = evaluate(
                    lines,
                    fractions,
                    classes,
                    weights,
                    rows,
                    trial,
                    trial_slopes,
                    listed,
                    pointer(vector),
                    spare,
                )
                drift, work = drift + change * min(n_outputs, 2), work + n_rows * n_coef
                if loss + strength * penalty_value(terms, trial, n_outputs) <= value * (1 + 1e-13):
                    last_move, move = move, change if iteration > 1 else np.inf
                    newest, changed = (newest + 1) & (MEMORY - 1), 0
                    changes, responses = pointer(past, 4 * newest), pointer(past, 4 * newest + 1)
                    for at in range(n_coef):
                        changes[at], responses[at] = trial[at] - x[at], trial_slopes[at] - slopes[at]
                        x[at], slopes[at], changed = trial[at], trial_slopes[at], changed + (changes[at] != 0)
                    secants.sizes[newest] = changed
                    break
                halvings, is_stale = halvings + 1, True
                if halvings > _MOST_HALVINGS:
                    return index
                for at in range(n_coef):
                    trial[at] = (trial[at] + x[at]) / 2
            value, has_moved = loss + strength * penalty_value(terms, x, n_outputs), True

            is_stale |= _is_stale((n_rows, n_coef, len(grams)), n_known, size, drift, waste, is_near)
            if is_stale:
                if fractions is not None:
                    binomial.curvature(
                        n_rows, pointer(by_row), pointer(fractions), rows.weights, pointer(by_row, 1)
                    )
                if classes is not None:
                    multinomial.coupling(rows.scores, classes, weights, rows.frozen, fresh, residual, spare)
                _fill(face.place, n_coef, np.intp(-1))
                _fill(slot, n_lines, np.intp(-1))
                _fill(secants.sizes, np.intp(MEMORY), np.intp(0))
                is_flat &= (index == first) & (iteration == 1)
                size, n_known, waste, drift = np.intp(0), np.intp(0), 0.0, 0.0

            threshold, margin, n_before = 0.0, np.inf, n_known
            for at in range(n_coef):
                pull[at] = -(slopes[at] + secants.ridge[at] * x[at])
                keenness[at] = 0.0 if (x[at] == 0) & (reach[at // n_outputs] == 0) else np.inf
            if edges is not None:
                threshold, margin = find_edges(
                    terms, strength, n_outputs, x, stiffness, pull, keenness, edges
                )
                for at in range(size - 1, -1, -1):
                    if not keenness[face.members[at]] > threshold:
                        leave(face, size, at)
                        size -= 1
            n_members = size
            for turn in range(2 * n_coef):  # those that may have to leave again go last, where that is cheap
                at = turn - n_coef if turn >= n_coef else turn
                if (
                    (keenness[at] > threshold)
                    & (face.place[at] < 0)
                    & ((keenness[at] == np.inf) == (turn == at))
                ):
                    face.members[n_members], n_members, j = at, n_members + 1, at // n_outputs
                    if slot[j] < 0:
                        known[n_known], slot[j], n_known = j, n_known, n_known + 1
            if n_known > n_before:
                extend_grams(
                    lines, rows, known, n_before, n_known, 1 if is_flat else len(grams), grams, scaled
                )
                work += n_rows * n_known * (n_known - n_before) * len(grams) / 8
                if classes is not None and is_flat:
                    spread_first_gram(rows.frozen, n_before, n_known, grams)
            for place in range(size, n_members):
                j = face.members[place] // n_outputs
                if classes is not None:
                    is_loose = terms[L1, j] == 0 and terms[UPPER, j] == np.inf == -terms[LOWER, j]
                    brace = 0.1 * stiffness[j] / n_outputs * is_loose
                    softmax_column(face.members, place + 1, grams, slot, n_outputs, brace, vector)
                else:
                    for at in range(place + 1):
                        other = slot[face.members[at]]
                        vector[at] = pointer(grams, 0, max(slot[j], other))[min(slot[j], other)]
                vector[place] += secants.ridge[face.members[place]]
                join(face, place, vector, floor)

            size, last_gain, gain = n_members, gain, 0.0
            for at in range(size):
                vector[at] = pull[face.members[at]]
            solve(face, size, secants, newest, vector)
            _copy(x, trial, n_coef)
            for at in range(size):
                gain += 0.5 * pull[face.members[at]] * vector[at]
                if edges is None:
                    trial[face.members[at]] += vector[at]
            unbounded = gain
            if edges is not None:
                size, gain = step_to_edges(face, size, secants, newest, pull, edges, vector, trial)

            bound, gap = 0.0, np.inf
            for at in range(size):
                member, pivot = face.members[at], pointer(factor, at)[at]
                if not pivot * pivot > 100 * floor * max(face.diagonal[member], 1e-200):
                    return index
                vector[at] = pull[member]
                bound += reach[member // n_outputs] * abs(trial[member] - x[member])
            is_right_face = ((size == n_members) & (gain <= margin)) | (unbounded <= _NOTHING_LEFT * value)
            if is_right_face & (gain <= max(tol * tol, ROUNDING_GAP) * value):
                gap = solve_lower(factor, size, vector) / 2 * exp(drift)
            is_done = has_finished(
                gain, gap, is_stale, last_gain, value, (last_move, move), bound, len(strengths), tol
            )
            is_done |= is_rough & (gain <= tol * tol * value) & (threshold == 0)
            if (iteration > 1) & (not is_stale):
                waste += min(1.0, max(0.0, 1 + log10(gain / last_gain + 1e-9) / 4))
            is_stale, is_near = False, gain < 0.01 * value

        _copy(trial, pointer(coefs, index), n_coef)
        n_iters[index] = iteration
        if len(points):
            points[index - first, 0] = loss
            _copy(x, pointer(points, index - first, 1), n_coef)
            _copy(pointer(by_row), pointer(points, index - first, 1 + n_coef), n_rows * n_outputs)
        if work > _UNINTERRUPTED:
            return index + 1
    return len(strengths)
