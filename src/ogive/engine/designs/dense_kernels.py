"""Loops over a dense matrix, one set for contiguous rows and one for any other layout.

Each reads rows `start:stop` of X in its own type, subtracts the centre on the fly and works in
float64. Taking four lines at once keeps four streams from memory busy.
"""

from typing import NamedTuple

import numpy as np

from ogive.engine.compilation import Array, Kernel, inlined, kernel, ordered_kernel, roomless_kernel
from ogive.engine.lanes import add_scaled, add_up, less, load, prefetch, store
from ogive.engine.pointers import Pointer, pointer
from ogive.engine.tiles import Four


@inlined
def _add_products(sums: Four, rows: Four, j: int, count: int, centre: Pointer, slopes: Pointer) -> Four:
    c, b = load(centre, j, count, 8), load(slopes, j, count, 8)
    return (
        add_scaled(sums[0], b, less(load(rows[0], j, count, 8), c)),
        add_scaled(sums[1], b, less(load(rows[1], j, count, 8), c)),
        add_scaled(sums[2], b, less(load(rows[2], j, count, 8), c)),
        add_scaled(sums[3], b, less(load(rows[3], j, count, 8), c)),
    )


@roomless_kernel
def scores_by_row(X: Array, start: int, stop: int, centre: Array, coef: Array, out: Array) -> None:
    last, whole = stop - start - 1, len(centre) // 8 * 8
    gap, shift, slopes, scores = last // 4 + 1, pointer(centre), pointer(coef, 1), pointer(out)
    level, zero = coef[0], load(slopes, 0, 0, 8)
    for i0 in range(gap):
        i1, i2, i3 = min(i0 + gap, last), min(i0 + 2 * gap, last), min(i0 + 3 * gap, last)
        rows = pointer(X, start + i0), pointer(X, start + i1), pointer(X, start + i2), pointer(X, start + i3)
        sums = zero, zero, zero, zero
        for j in range(0, whole, 8):
            sums = _add_products(sums, rows, j, np.intp(8), shift, slopes)
        sums = _add_products(sums, rows, whole, len(centre) - whole, shift, slopes)
        scores[i0], scores[i1] = add_up(level, sums[0]), add_up(level, sums[1])
        scores[i2], scores[i3] = add_up(level, sums[2]), add_up(level, sums[3])


@inlined
def _add_rows(
    X: Array, start: int, height: int, j: int, count: int, centre: Pointer, residual: Pointer, out: Pointer
) -> None:
    c, sums = load(centre, j, count, 32), load(out, j, count, 32)
    for i in range(height):
        sums = add_scaled(sums, residual[i], less(load(pointer(X, start + i), j, count, 32), c))
    store(out, j, count, sums)


@roomless_kernel
def transposed_by_row(X: Array, start: int, stop: int, centre: Array, residual: Array, out: Array) -> None:
    whole, shift, sums, total = len(centre) // 32 * 32, pointer(centre), pointer(out, 1), 0.0
    step = 8 if len(centre) > 128 else 32
    for i in range(stop - start):
        total += residual[i]
    out[0] += total
    for i in range(0, stop - start, step):
        height, factors = min(step, stop - start - i), pointer(residual, i)
        for j in range(0, whole, 32):
            _add_rows(X, start + i, height, j, np.intp(32), shift, factors, sums)
        if whole < len(centre):
            _add_rows(X, start + i, height, whole, len(centre) - whole, shift, factors, sums)


@kernel
def _load_by_row(X: Array, start: int, stop: int, centre: Array, factor: Array, out: Array) -> None:
    for i in range(stop - start):
        x, z, f = X[start + i], out[i, 1:], factor[i]
        out[i, 0] = f
        for j in range(len(centre)):
            z[j] = (x[j] - centre[j]) * f


@kernel
def scores_by_column(XT: Array, start: int, stop: int, centre: Array, coef: Array, out: Array) -> None:
    last = len(centre) - 1
    for i in range(stop - start):
        out[i] = coef[0]
    for j0 in range(0, last + 1, 4):
        j1, j2, j3 = min(j0 + 1, last), min(j0 + 2, last), min(j0 + 3, last)
        b0, c0, x0 = coef[j0 + 1], centre[j0], XT[j0, start:stop]
        b1, c1, x1 = coef[j1 + 1] if j1 > j0 else 0.0, centre[j1], XT[j1, start:stop]
        b2, c2, x2 = coef[j2 + 1] if j2 > j1 else 0.0, centre[j2], XT[j2, start:stop]
        b3, c3, x3 = coef[j3 + 1] if j3 > j2 else 0.0, centre[j3], XT[j3, start:stop]
        for i in range(stop - start):
            out[i] += (x0[i] - c0) * b0 + (x1[i] - c1) * b1 + (x2[i] - c2) * b2 + (x3[i] - c3) * b3


@kernel
def transposed_by_column(
    XT: Array, start: int, stop: int, centre: Array, residual: Array, out: Array
) -> None:
    total = 0.0
    for i in range(stop - start):
        total += residual[i]
    out[0] += total
    last = len(centre) - 1
    for j0 in range(0, last + 1, 2):
        j1 = min(j0 + 1, last)
        c0, x0, c1, x1 = centre[j0], XT[j0, start:stop], centre[j1], XT[j1, start:stop]
        s0 = s1 = 0.0
        for i in range(stop - start):
            s0 += (x0[i] - c0) * residual[i]
            s1 += (x1[i] - c1) * residual[i]
        out[j0 + 1] += s0
        out[j1 + 1] += s1 if j1 > j0 else 0.0


@kernel
def _load_by_column(XT: Array, start: int, stop: int, centre: Array, factor: Array, out: Array) -> None:
    for i in range(stop - start):
        out[0, i] = factor[i]
    for j in range(len(centre)):
        x, z, c = XT[j, start:stop], out[j + 1], centre[j]
        for i in range(stop - start):
            z[i] = (x[i] - c) * factor[i]


class Kernels(NamedTuple):
    scores: Kernel
    transposed: Kernel
    load: Kernel


BY_ROW = Kernels(scores_by_row, transposed_by_row, _load_by_row)
BY_COLUMN = Kernels(scores_by_column, transposed_by_column, _load_by_column)


@roomless_kernel
def find_centre(X: Array, rows: Array, out: Array) -> None:
    for j in range(len(out)):
        low, high = np.inf, -np.inf
        for at in range(len(rows)):
            value = np.float64(X[np.uint64(rows[at]), j])
            low, high = value if value < low else low, value if value > high else high
        nearest = low if low > 0 else high if high < 0 else 0.0
        out[j] = nearest if 4 * (high - low) < abs(nearest) < np.inf else 0.0


@ordered_kernel
def sum_where_set(X: Array, columns: Array, centre: Array, amounts: Array, out: Array) -> None:
    """For each row, the sum of the amounts of those columns in which it differs from the centre."""
    for i in range(len(X)):
        total = 0.0
        for at in range(len(columns)):
            j = np.uint64(columns[at])
            if X[i, j] != centre[j]:
                total += amounts[at]
        out[i] = total


@kernel
def gather(X: Array, start: int, stop: int, height: int, columns: Array, centre: Array, out: Array) -> None:
    """Copy some columns to lines, `height` rows at a time."""
    # Reading down the columns hides from the prefetcher that the next rows will be needed nearly whole.
    is_thick = X.strides[1] == X.itemsize and len(columns) * 64 > X.strides[0] > 0
    share = height * X.strides[0] // (64 * len(columns)) + 1 if is_thick else 0
    for first in range(start, stop, height):
        block = X[first : min(first + height, stop)]
        for at in range(len(columns)):
            for ahead in range(at * share, (at + 1) * share):
                prefetch(pointer(X, first + height), ahead * 64 // X.itemsize, 64)
            j, line = np.uint64(columns[at]), out[at, first:]
            c = centre[j]
            for i in range(len(block)):
                line[i] = block[i, j] - c


@kernel
def add_upper_half(gram: Array, index: int, out: Array) -> None:
    for a in range(len(gram)):
        out[a, a, index] += 0.5 * gram[a, a]
        for b in range(np.uint64(a + 1), np.uint64(len(gram))):
            out[a, b, index] += gram[a, b]


@kernel
def pair_products(lines: Array, out: Array) -> None:
    """The product of each pair a <= b of lines, in the order of `numpy.triu_indices`."""
    at = 0
    for a in range(len(lines)):
        for b in range(a, len(lines)):
            for i in range(lines.shape[1]):
                out[at, i] = lines[a, i] * lines[b, i]
            at += 1
