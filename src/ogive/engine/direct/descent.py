"""Newton's method along a path of penalties, compiled as a whole.

`fractions` or `classes` is None, and so are `edges` for a smooth penalty and `is_path` for a single fit.
Numba then leaves their code out. It also optimises a callee again for each level of callers above it, so
`descend` calls every costly part itself: both keep the first compilation short.
"""

from math import exp, log10
from typing import Any

import numpy as np

from ogive.engine.compilation import Array, helper, roomless_kernel
from ogive.engine.direct.edges import find_edges, step_to_edges
from ogive.engine.direct.face import Face, clear, enlist, fill_column, join, leave, solve_lower
from ogive.engine.direct.passes import evaluate, extend_grams, measure, spread_first_gram
from ogive.engine.direct.room import Vectors, lay_out
from ogive.engine.direct.secants import MEMORY, remember, solve
from ogive.engine.likelihoods import binomial, multinomial
from ogive.engine.penalty import L2, penalty_value
from ogive.engine.pointers import Pointer, copy, fill, pointer
from ogive.engine.solvers.extrapolation import extrapolate
from ogive.engine.solvers.stopping import ROUNDING_GAP, has_finished

_MOST_HALVINGS = 6
_NOTHING_LEFT = 1e-20  # of the objective
_UNINTERRUPTED = 5e9  # entries read, after which the caller gets a chance to see Ctrl-C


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
    is_path: bool | None,
    first: int,
    coefs: Array,
    n_iters: Array,
    points: Array,
) -> int:
    """Fill `coefs` and `n_iters` from `first` on, and say where that ended. `coefs[first]` is the start.

    Unless it is empty, a line of `points` gets the loss, coefficients and scores that were evaluated last.
    """
    (tol, max_iter, is_rough), (_, n_lines, n_outputs) = limits, coefs.shape
    v, rows, face, secants = lay_out(room, weights, offset)
    vector, listed, grams, spare, scaled = room[0][0], pointer(room[1], 2), room[3], room[8], room[9]
    n_rows, n_coef, scores = len(weights), n_lines * n_outputs, pointer(rows.scores)
    if not measure(lines, rows, v.stiffness, v.reach):
        return first
    floor = 1e-10 if lines.itemsize == 8 else 1e-6  # how little of a pivot a Gram matrix can resolve
    size = n_known = newest = np.intp(0)
    loss = work = waste = drift = 0.0
    is_stale, is_near = True, False
    copy(pointer(coefs, first), v.trial, n_coef)
    copy(v.trial, v.coef, n_coef)
    is_flat = (len(offset) == 0) & _has_no_slopes(v.coef, n_outputs, n_coef)
    for index in range(first, len(strengths)):
        strength, has_moved = strengths[index], index == first
        if is_path is not None:
            has_moved |= extrapolate(strengths, coefs, index, terms, v.trial)
        if _set_ridge(terms, strength, n_outputs, secants.ridge):  # the factor holds the last one
            size = clear(face)
        value = gain = last_move = move = np.inf
        iteration, is_done = 0, False
        while not is_done:
            iteration, halvings = iteration + 1, 0
            if iteration > max_iter:
                return index

            # Go to the trial point, or part of the way.
            while has_moved:
                given = v.trial, v.trial_gradient, listed, pointer(vector), spare
                loss, change = evaluate(lines, fractions, classes, weights, rows, *given)
                drift, work = drift + change * min(n_outputs, 2), work + n_rows * n_coef
                if loss + strength * penalty_value(terms, v.trial, n_outputs) <= value * (1 + 1e-13):
                    last_move, move = move, change if iteration > 1 else np.inf
                    newest = remember(secants, newest, v.coef, v.gradient, v.trial, v.trial_gradient)
                    break
                halvings, is_stale = halvings + 1, True
                if halvings > _MOST_HALVINGS:
                    return index
                for at in range(n_coef):
                    v.trial[at] = (v.trial[at] + v.coef[at]) / 2
            value, has_moved = loss + strength * penalty_value(terms, v.coef, n_outputs), True

            # Take the curvature afresh, if that pays.
            is_stale |= _is_stale((n_rows, n_coef, len(grams)), n_known, size, drift, waste, is_near)
            if is_stale:
                if fractions is not None:
                    binomial.curvature(n_rows, scores, pointer(fractions), rows.weights, pointer(rows.frozen))
                if classes is not None:
                    multinomial.coupling(
                        rows.scores, classes, weights, rows.frozen, rows.fresh, rows.residual, spare
                    )
                size = n_known = clear(face)
                fill(face.slot, n_lines, np.intp(-1))
                fill(secants.sizes, np.intp(MEMORY), np.intp(0))
                is_flat, waste, drift = is_flat & (index == first) & (iteration == 1), 0.0, 0.0

            # Bring the face and its factor up to date.
            threshold, margin = 0.0, np.inf
            _find_pulls(v, secants.ridge, n_lines, n_outputs)
            if edges is not None:
                threshold, margin = find_edges(terms, strength, n_outputs, v, edges)
                for at in range(size - 1, -1, -1):
                    if not v.keenness[face.members[at]] > threshold:
                        size = leave(face, size, at)
            n_members, n_wanted = enlist(face, size, n_known, v.keenness, threshold, n_outputs)
            if n_wanted > n_known:
                extend_grams(
                    lines, rows, face.known, n_known, n_wanted, 1 if is_flat else len(grams), grams, scaled
                )
                if classes is not None and is_flat:
                    spread_first_gram(rows.frozen, n_known, n_wanted, grams)
                work, n_known = work + n_rows * n_wanted * (n_wanted - n_known) * len(grams) / 8, n_wanted
            for place in range(size, n_members):
                fill_column(face, place, grams, classes, terms, v.stiffness, vector)
                vector[place] += secants.ridge[face.members[place]]
                join(face, place, vector, floor)

            # Step.
            size, last_gain = n_members, gain
            for at in range(size):
                vector[at] = v.pull[face.members[at]]
            solve(face, size, secants, newest, vector)
            copy(v.coef, v.trial, n_coef)
            gain = unbounded = _advance(face, size, v, vector, edges is None)
            if edges is not None:
                size, gain = step_to_edges(face, size, secants, newest, v.pull, edges, vector, v.trial)

            # Judge the step.
            bound, gap = _move_bound(face, size, v, n_outputs, 100 * floor, vector), np.inf
            if not bound >= 0:
                return index
            is_right_face = ((size == n_members) & (gain <= margin)) | (unbounded <= _NOTHING_LEFT * value)
            if is_right_face & (gain <= max(tol * tol, ROUNDING_GAP) * value):
                gap = solve_lower(face.factor, size, vector) / 2 * exp(drift)
            moves = last_move, move
            is_done = has_finished(gain, gap, is_stale, last_gain, value, moves, bound, len(strengths), tol)
            is_done |= is_rough & (gain <= tol * tol * value) & (threshold == 0)
            if (iteration > 1) & (not is_stale):  # a step that cuts the gain 10,000 times wastes nothing
                waste += min(1.0, max(0.0, 1 + log10(gain / last_gain + 1e-9) / 4))
            is_stale, is_near = False, gain < 0.01 * value

        copy(v.trial, pointer(coefs, index), n_coef)
        n_iters[index] = iteration
        if len(points):
            points[index - first, 0] = loss
            copy(v.coef, pointer(points, index - first, 1), n_coef)
            copy(scores, pointer(points, index - first, 1 + n_coef), n_rows * n_outputs)
        if work > _UNINTERRUPTED:
            return index + 1
    return len(strengths)


@helper
def _has_no_slopes(coef: Pointer, n_outputs: int, n_coef: int) -> bool:
    for at in range(n_outputs, n_coef):  # noqa: SIM110  (Numba has no generator expressions)
        if coef[at] != 0:
            return False
    return True


@helper
def _set_ridge(terms: Array, strength: float, n_outputs: int, ridge: Pointer) -> bool:
    """Whether there is any."""
    is_any = False
    for at in range(terms.shape[1] * n_outputs):
        ridge[at] = strength * terms[L2, at // n_outputs]
        is_any |= ridge[at] > 0
    return is_any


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


@helper
def _find_pulls(v: Vectors, ridge: Pointer, n_lines: int, n_outputs: int) -> None:
    """As for a smooth penalty, under which only the coefficients of an empty line stay put."""
    for at in range(n_lines * n_outputs):
        v.pull[at] = -(v.gradient[at] + ridge[at] * v.coef[at])
        v.keenness[at] = 0.0 if (v.coef[at] == 0) & (v.reach[at // n_outputs] == 0) else np.inf


@helper
def _advance(face: Face, size: int, v: Vectors, step: Array, is_taken: bool) -> float:
    """The gain of the whole step, which moves the trial point if it `is_taken`."""
    gain = 0.0
    for at in range(size):
        gain += 0.5 * v.pull[face.members[at]] * step[at]
        v.trial[face.members[at]] += step[at] if is_taken else 0.0
    return gain


@helper
def _move_bound(face: Face, size: int, v: Vectors, n_outputs: int, least_pivot: float, pulls: Array) -> float:
    """How far the step can move a score, or -1 if the factor is too weak to trust. Fills `pulls` too."""
    bound = 0.0
    for at in range(size):
        member, pivot = face.members[at], pointer(face.factor, at)[at]
        if not pivot * pivot > least_pivot * max(face.diagonal[member], 1e-200):
            return -1.0
        pulls[at] = v.pull[member]
        bound += v.reach[member // n_outputs] * abs(v.trial[member] - v.coef[member])
    return bound
