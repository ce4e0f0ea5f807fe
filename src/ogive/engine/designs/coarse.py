"""A dense design rounded to a byte an entry. It only shapes steps, and is read eight times as fast."""

from typing import Any

import numpy as np

from ogive.engine.compilation import Array, kernel
from ogive.engine.designs.dense import Dense, spread_rows
from ogive.engine.threads import run_tasks, split_rows

_ROWS_AT_ONCE = 256


class Coarse:
    """Z[i, 1 + j] is about `means[j] + units[j] * steps[i] * codes[i, j]`. Each row has its own step."""

    def __init__(self, design: Dense) -> None:
        X, self._has_intercept = design.X, design.has_intercept
        probe = X[spread_rows(len(X), 64)].astype(np.float64)
        middle = probe.mean(axis=0) * design.has_intercept
        units = np.abs(probe - middle).max(axis=0)
        self._means, self._units = middle - design.centre, np.where(units > 0, units, units.mean())
        self._codes, self._steps = np.empty(X.shape, np.int8), np.empty(len(X))
        self._parts = split_rows(len(X), X.size / 4, X.shape[1])

        def visit(part: slice) -> None:
            for start in range(part.start, part.stop, _ROWS_AT_ONCE):
                rows = slice(start, min(start + _ROWS_AT_ONCE, part.stop))
                _round(
                    np.ascontiguousarray(X[rows]),
                    middle,
                    1 / self._units,
                    self._codes[rows],
                    self._steps[rows],
                )

        run_tasks(visit, self._parts)

    def noise(self, weights: Array) -> Array:
        """The curvature that rounding adds to each column."""
        return (weights @ self._steps**2 / 12) * self._units**2

    def moments(self, weights: Array) -> tuple[Array, Array]:
        """Z' w and (Z * Z)' w."""
        total, steps, codes = weights.sum(), self._steps, self._codes
        parts = run_tasks(lambda rows: _moments(codes[rows], steps[rows], weights[rows] / total), self._parts)
        first, second = np.array(parts, np.float64).sum(axis=0) * np.array([self._units, self._units**2])
        second += self._means * (2 * first + self._means)
        sums, squares = (
            total * np.append(self._has_intercept, each) for each in (first + self._means, second)
        )
        return sums[:, None], squares[:, None]

    def product(self, weights: Array, direction: Array) -> Array:
        """Z' diag(w) Z direction."""
        slopes, steps, codes = direction[1:, 0] * self._units, self._steps, self._codes
        level = direction[0, 0] + self._means @ direction[1:, 0]
        # Single precision has little range, so both factors are brought near 1.
        size, heaviest = max(np.abs(slopes).max(), abs(level), 1e-300), weights.max()
        given = level / size, (slopes / size).astype(np.float32), 1 / heaviest
        out: Any = sum(
            run_tasks(lambda rows: _product(codes[rows], steps[rows], weights[rows], *given), self._parts)
        )
        out[1:] = out[1:] * self._units + out[0] * self._means
        out[0] *= self._has_intercept
        return (out * (size * heaviest))[:, None]


@kernel
def _round(X: Array, middle: Array, scale: Array, codes: Array, steps: Array) -> None:
    for i in range(len(X)):
        largest = np.int64(0)
        for j in range(len(scale)):
            largest = max(largest, np.float64(abs((X[i, j] - middle[j]) * scale[j])).view(np.int64))
        steps[i] = np.int64(largest).view(np.float64) / 127 + 1e-30
        inverse = 1 / steps[i]
        for j in range(len(scale)):
            codes[i, j] = np.int32(np.rint((X[i, j] - middle[j]) * scale[j] * inverse))


@kernel
def _moments(codes: Array, steps: Array, shares: Array) -> Array:
    out = np.zeros((2, codes.shape[1]), np.float32)
    for i in range(len(codes)):
        once, twice = np.float32(shares[i] * steps[i]), np.float32(shares[i] * steps[i] * steps[i])
        for j in range(codes.shape[1]):
            code = np.float32(codes[i, j])
            out[0, j] += once * code
            out[1, j] += twice * code * code
    return out


@kernel
def _product(codes: Array, steps: Array, weights: Array, level: float, slopes: Array, scale: float) -> Array:
    real, last = np.float32, len(codes) - 1
    sums, out = np.zeros(len(slopes), real), np.zeros(len(slopes) + 1)
    for i0 in range(0, last + 1, 4):
        i1, i2, i3 = min(i0 + 1, last), min(i0 + 2, last), min(i0 + 3, last)
        x0, x1, x2, x3 = codes[i0], codes[i1], codes[i2], codes[i3]
        s0 = s1 = s2 = s3 = real(0)
        for j in range(len(slopes)):
            b = slopes[j]
            s0, s1, s2, s3 = (
                s0 + real(x0[j]) * b,
                s1 + real(x1[j]) * b,
                s2 + real(x2[j]) * b,
                s3 + real(x3[j]) * b,
            )
        r0 = scale * weights[i0] * (level + steps[i0] * s0)
        r1 = scale * weights[i1] * (level + steps[i1] * s1) * (i1 > i0)
        r2 = scale * weights[i2] * (level + steps[i2] * s2) * (i2 > i1)
        r3 = scale * weights[i3] * (level + steps[i3] * s3) * (i3 > i2)
        out[0] += r0 + r1 + r2 + r3
        s0, s1, s2, s3 = (
            real(r0 * steps[i0]),
            real(r1 * steps[i1]),
            real(r2 * steps[i2]),
            real(r3 * steps[i3]),
        )
        for j in range(len(slopes)):
            sums[j] += real(x0[j]) * s0 + real(x1[j]) * s1 + real(x2[j]) * s2 + real(x3[j]) * s3
    for j in range(len(slopes)):
        out[j + 1] = sums[j]
    return out
