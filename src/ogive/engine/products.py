"""Products of matrices, read where they lie.

BLAS first copies both factors into its own layout. Where one of them has only a few columns, as the
classes do, that copy takes longer than the arithmetic.
"""

from functools import cache
from typing import Any

import numba
import numpy as np
from numba.core.codegen import get_host_cpu_features

from ogive.engine.compilation import Array, Kernel, helper, roomless_kernel
from ogive.engine.lanes import add_scaled, load_bytes, prefetch, store
from ogive.engine.pointers import pointer

_FEATURES = get_host_cpu_features().split(",")
_HAS_MASKS = "+avx2" in _FEATURES
_FAR = 8192  # bytes between rows
# The bytes of one register, of two, and of as many as leave room for six lines of sums.
_ONE, _TWO, _MOST = (64, 128, 256) if "+avx512f" in _FEATURES else (32, 64, 64)


def add_product(
    left: Array, right: Array, out: Array, base: Array | None = None, upper: bool = False
) -> None:
    """`out += left @ right`, or `out = base + left @ right` for a `base` of one row.

    All have one floating type. With `upper`, some entries below the diagonal are left out.
    """
    assert left.dtype == right.dtype == out.dtype and out.shape == (len(left), right.shape[1])
    base = out if base is None else base
    if _HAS_MASKS and right.size and right.strides[1] == base.strides[1] == out.strides[1] == out.itemsize:
        _compiled(out.dtype)(left, right, base, out, upper)
    else:
        np.add(base, left @ right, out=out)


def add_transposed_product(X: Array, residual: Array, out: Array) -> None:
    """`out += X.T @ residual`, turned so that the result's lines are contiguous."""
    if out.strides[1] == out.itemsize:
        add_product(X.T, residual, out)
    else:
        add_product(residual.T, X, out.T)


@cache
def _compiled(dtype: Any) -> Kernel:
    """One compilation serves every layout."""
    given = numba.types.Array(numba.from_dtype(dtype), 2, "A", readonly=True)
    return _multiply.compile((given, given, given, given.copy(readonly=False), numba.boolean))  # type: ignore[attr-defined]


@helper
def _tile(
    left: Array,
    right: Array,
    base: Array,
    out: Array,
    i: int,
    j: int,
    k: int,
    depth: int,
    count: int,
    size: int,
) -> None:
    """Six rows and `count` columns of the result, whose sums stay in registers."""
    last, across, down = len(left) - 1, left.strides[1] // left.itemsize, right.strides[0] // right.itemsize
    i1, i2, i3, i4, i5 = (
        min(i + 1, last),
        min(i + 2, last),
        min(i + 3, last),
        min(i + 4, last),
        min(i + 5, last),
    )
    a0, a1, a2 = pointer(left, i, k), pointer(left, i1, k), pointer(left, i2, k)
    a3, a4, a5 = pointer(left, i3, k), pointer(left, i4, k), pointer(left, i5, k)
    b, c, line = pointer(right, k, j), pointer(base, 0, j), base.strides[0] // base.itemsize * (len(base) > 1)
    s0, s1 = load_bytes(c, i * line, count, size), load_bytes(c, i1 * line, count, size)
    s2, s3 = load_bytes(c, i2 * line, count, size), load_bytes(c, i3 * line, count, size)
    s4, s5 = load_bytes(c, i4 * line, count, size), load_bytes(c, i5 * line, count, size)
    # What the next visit will read: further along long rows, or further down.
    ahead = 2 * count if right.strides[0] > _FAR else depth * down
    for step in range(depth):
        if size == _MOST:
            prefetch(b, step * down + ahead, size)
        lanes, at = load_bytes(b, step * down, count, size), step * across
        s0, s1, s2 = (
            add_scaled(s0, a0[at], lanes),
            add_scaled(s1, a1[at], lanes),
            add_scaled(s2, a2[at], lanes),
        )
        s3, s4, s5 = (
            add_scaled(s3, a3[at], lanes),
            add_scaled(s4, a4[at], lanes),
            add_scaled(s5, a5[at], lanes),
        )
    c, line = pointer(out, 0, j), out.strides[0] // out.itemsize
    store(c, i * line, count, s0)
    store(c, i1 * line, count, s1)
    store(c, i2 * line, count, s2)
    store(c, i3 * line, count, s3)
    store(c, i4 * line, count, s4)
    store(c, i5 * line, count, s5)


@roomless_kernel
def _multiply(left: Array, right: Array, base: Array, out: Array, upper: bool) -> None:
    # Many streams that lie far apart would defeat the prefetcher.
    width = _MOST // out.itemsize
    is_streamed = max(abs(left.strides[1]), right.strides[0]) > _FAR and min(out.shape) < 100
    most = 32 if is_streamed else 128 if out.shape[1] >= width else 256
    for k in range(0, len(right), most):
        depth, start = min(most, len(right) - k), base if k == 0 else out
        for first in range(0, len(left), 96):
            j = first // width * width if upper else 0
            while j < right.shape[1]:
                rest = right.shape[1] - j
                count = width if rest >= width else min(rest, _TWO // out.itemsize)
                for i in range(first, min(first + 96, len(left), j + count if upper else len(left)), 6):
                    if count == width:
                        _tile(left, right, start, out, i, j, k, depth, width, _MOST)
                    elif count * out.itemsize > _ONE:
                        _tile(left, right, start, out, i, j, k, depth, count, _TWO)
                    else:
                        _tile(left, right, start, out, i, j, k, depth, count, _ONE)
                j += count
