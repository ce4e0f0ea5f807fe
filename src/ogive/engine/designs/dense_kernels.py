"""Loops over a dense matrix, one set for each memory order.

Each reads rows `start:stop` of X in its own type, subtracts the centre on the fly and works in
float64. Taking four lines at once keeps four streams from memory busy.
"""

from typing import NamedTuple

from ogive.engine.compilation import Array, Kernel, kernel


@kernel
def _scores_by_row(X: Array, start: int, stop: int, centre: Array, coef: Array, out: Array) -> None:
    last = stop - start - 1
    gap = last // 4 + 1
    slopes = coef[1:]
    for i0 in range(gap):
        i1, i2, i3 = min(i0 + gap, last), min(i0 + 2 * gap, last), min(i0 + 3 * gap, last)
        x0, x1, x2, x3 = X[start + i0], X[start + i1], X[start + i2], X[start + i3]
        s0 = s1 = s2 = s3 = coef[0]
        for j in range(len(centre)):
            s0 += (x0[j] - centre[j]) * slopes[j]
            s1 += (x1[j] - centre[j]) * slopes[j]
            s2 += (x2[j] - centre[j]) * slopes[j]
            s3 += (x3[j] - centre[j]) * slopes[j]
        out[i0], out[i1], out[i2], out[i3] = s0, s1, s2, s3


@kernel
def _transposed_by_row(X: Array, start: int, stop: int, centre: Array, residual: Array, out: Array) -> None:
    last = stop - start - 1
    sums = out[1:]
    for i in range(0, last + 1, 4):
        r0, x0 = residual[i], X[start + i]
        r1, x1 = residual[i + 1] if i + 1 <= last else 0.0, X[start + min(i + 1, last)]
        r2, x2 = residual[i + 2] if i + 2 <= last else 0.0, X[start + min(i + 2, last)]
        r3, x3 = residual[i + 3] if i + 3 <= last else 0.0, X[start + min(i + 3, last)]
        out[0] += r0 + r1 + r2 + r3
        for j in range(len(centre)):
            c = centre[j]
            sums[j] += (x0[j] - c) * r0 + (x1[j] - c) * r1 + (x2[j] - c) * r2 + (x3[j] - c) * r3


@kernel
def _load_by_row(X: Array, start: int, stop: int, centre: Array, factor: Array, out: Array) -> None:
    for i in range(stop - start):
        x, z, f = X[start + i], out[i, 1:], factor[i]
        out[i, 0] = f
        for j in range(len(centre)):
            z[j] = (x[j] - centre[j]) * f


@kernel
def _scores_by_column(XT: Array, start: int, stop: int, centre: Array, coef: Array, out: Array) -> None:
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
def _transposed_by_column(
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


BY_ROW = Kernels(_scores_by_row, _transposed_by_row, _load_by_row)
BY_COLUMN = Kernels(_scores_by_column, _transposed_by_column, _load_by_column)


@kernel
def pair_products(lines: Array, out: Array) -> None:
    """The product of each pair a <= b of lines, in the order of `numpy.triu_indices`."""
    at = 0
    for a in range(len(lines)):
        for b in range(a, len(lines)):
            for i in range(lines.shape[1]):
                out[at, i] = lines[a, i] * lines[b, i]
            at += 1
