"""Coordinate descent on the columns of a design.

A row's Hessian is diag(own) - coupling coupling'. The sweeps keep `pushes`, which is own times the
change in the row's scores, and `shared`, which is the coupling's inner product with that change.
Arrays with an entry for each row and class are stored class by class.
"""

from typing import NamedTuple

import numpy as np

from ogive.engine.compilation import Array, inlined, kernel
from ogive.engine.lanes import prefetch
from ogive.engine.pointers import pointer
from ogive.engine.solvers.coordinate_descent import coordinate_minimum

# A zero coefficient whose gradient is within this share of its L1 penalty may enter during the step.
_NEARLY_ACTIVE = 0.1
# Between two sweeps of all live coefficients, this many cover only those that are not zero.
_SHORT_SWEEPS = 4
# Going past each minimum (over-relaxation) saves about a third of the sweeps.
_OVERSHOOT = 1.35


class Columns(NamedTuple):
    """Z by columns. Mostly full ones are whole `lines`, less their `shifts`; the others are compressed."""

    lines: Array
    line_of: Array  # -1 for a compressed column
    shifts: Array
    starts: Array
    rows: Array
    values: Array


class Live(NamedTuple):
    """The coefficients that may move: their row and class, and the model along each."""

    row: Array
    output: Array
    slope: Array
    curvature: Array
    mean: Array  # the intercept moves by -mean with it, without touching the rows; 0 with several classes


@kernel
def find_live(terms: Array, coef: Array, gradient: Array, live: Live) -> int:
    """List the rows and classes at the start of `live`, the intercepts first."""
    count = 0
    for j in range(len(coef)):
        threshold = (1 - _NEARLY_ACTIVE) * terms[0, j]
        for k in range(coef.shape[1]):
            slope = gradient[j, k]
            is_pulled = (-slope >= threshold and terms[3, j] > 0) or (slope >= threshold and terms[2, j] < 0)
            if is_pulled or coef[j, k] != 0 or j == 0:
                live.row[count], live.output[count] = j, k
                count += 1
    return count


@kernel
def measure_live(
    columns: Columns, gradient: Array, weights: Array, total: float, live: Live, task: int, n_tasks: int
) -> None:
    """Fill one task's share of `live`. `weights`, which sum to `total`, are the rows' curvatures."""
    lines, line_of, shifts, starts, rows, values = columns
    is_centred = gradient.shape[1] == 1 and lines[0, 0] != 0 and total > 0
    for at in range(task, len(live.row), n_tasks):
        j, k, first, second = live.row[at], live.output[at], 0.0, 0.0
        line, weight = line_of[j], weights[k]
        for i in range(lines.shape[1] if line >= 0 else 0):
            first += lines[line, i] * weight[i]
            second += lines[line, i] * weight[i] * lines[line, i]
        for entry in range(starts[j], starts[j + 1]):
            first += values[entry] * weight[rows[entry]]
            second += values[entry] * weight[rows[entry]] * values[entry]
        mean = live.mean[at] = first / total if j > 0 and is_centred else 0.0
        live.slope[at] = gradient[j, k] - (shifts[j] + mean) * gradient[0, k]
        live.curvature[at] = max(second - mean * first, 1e-12 * second)


@inlined
def _shuffle(order: Array, state: int) -> int:
    """A fixed order is slow on correlated columns. This one is scrambled, but the same in every run."""
    for at in range(len(order) - 1, 0, -1):
        state = (state * 1664525 + 1013904223) & 0xFFFFFFFF
        other = state * (at + 1) >> 32
        order[at], order[other] = order[other], order[at]
    return state


@kernel
def sweep(
    columns: Columns,
    terms: Array,
    live: Live,
    own: Array,
    coupling: Array | None,
    pushes: Array,
    shared: Array,
    sums: Array,
    x: Array,
    limits: tuple[int, float, float],
) -> tuple[float, bool]:
    """`sums` holds the sum of `pushes`, and how far the intercept has moved without them."""
    lines, line_of, shifts, starts, rows, values = columns
    budget, accuracy, floor = limits
    order, state, until_full, total = np.arange(len(live.row)), 1, 0, 0.0
    pushed, lag, real = sums[0], sums[1], pushes.dtype.type
    for _ in range(budget):
        state, last = _shuffle(order, state), 0.0
        for place, at in enumerate(order):
            # In a scrambled order, each short column would start with a wait for memory.
            upcoming = live.row[order[min(place + 2, len(order) - 1)]]
            prefetch(pointer(rows), starts[upcoming], 512)
            prefetch(pointer(values), starts[upcoming], 512)
            j, k, mean = live.row[at], live.output[at], live.mean[at]
            if until_full > 0 and x[j, k] == 0:
                continue
            line, slope = line_of[j], live.slope[at] - mean * pushed
            length, felt = lines.shape[1] if line >= 0 else 0, real(0)
            for i in range(length):
                push = pushes[k, i] if coupling is None else pushes[k, i] - coupling[k, i] * shared[i]
                felt += lines[line, i] * push
            for entry in range(starts[j], starts[j + 1]):
                r = rows[entry]
                push = pushes[k, r] if coupling is None else pushes[k, r] - coupling[k, r] * shared[r]
                felt += values[entry] * push
            slope += felt + (lag * live.curvature[at] if j == 0 else 0.0)
            l1, l2, lower, upper = terms[0, j], terms[1, j], terms[2, j], terms[3, j]
            best, gain = coordinate_minimum(x[j, k], slope, live.curvature[at], l1, l2, lower, upper)
            further = x[j, k] + _OVERSHOOT * (best - x[j, k])
            if j > 0 and best * x[j, k] > 0 and best * further > 0 and lower <= further <= upper:
                best, gain = further, gain * _OVERSHOOT * (2 - _OVERSHOOT)
            change = best - x[j, k]
            if change == 0:
                continue
            x[j, k] = best
            x[0, k] -= (shifts[j] + mean) * change
            lag -= mean * change
            pushed += change * live.curvature[0] * (mean if j > 0 else 1.0)
            last += gain
            step = real(change)
            for i in range(length):
                pushes[k, i] += step * lines[line, i] * own[k, i]
                if coupling is not None:
                    shared[i] += step * lines[line, i] * coupling[k, i]
            for entry in range(starts[j], starts[j + 1]):
                r = rows[entry]
                pushes[k, r] += step * values[entry] * own[k, r]
                if coupling is not None:
                    shared[r] += step * values[entry] * coupling[k, r]
        total += last
        sums[0], sums[1] = pushed, lag
        is_small = not last > accuracy * total + floor
        if is_small and until_full == 0:
            return total, True
        until_full = 0 if is_small else _SHORT_SWEEPS if until_full == 0 else until_full - 1
    return total, False
