"""Products of four lines with four lines, whose sixteen sums stay in registers."""

from typing import Any

from ogive.engine.compilation import Array, helper, inlined_sums
from ogive.engine.pointers import pointer

Four = tuple[Any, Any, Any, Any]


@inlined_sums
def _add_scaled(sums: Four, factor: Any, values: Four) -> Four:
    return (
        sums[0] + factor * values[0],
        sums[1] + factor * values[1],
        sums[2] + factor * values[2],
        sums[3] + factor * values[3],
    )


@helper
def add_tile(left: Array, right: Four, length: int, out: Array, a: int, b: int) -> None:
    """Add the inner products of the first four lines of `left` to `out[a : a + 4, b : b + 4]`."""
    zero = left.dtype.type(0)
    s0 = s1 = s2 = s3 = (zero, zero, zero, zero)
    l0, l1, l2, l3 = pointer(left, 0), pointer(left, 1), pointer(left, 2), pointer(left, 3)
    r0, r1, r2, r3 = right
    for i in range(length):
        values = (r0[i], r1[i], r2[i], r3[i])
        s0, s1 = _add_scaled(s0, l0[i], values), _add_scaled(s1, l1[i], values)
        s2, s3 = _add_scaled(s2, l2[i], values), _add_scaled(s3, l3[i], values)
    sums = (s0, s1, s2, s3)
    for at in range(16):
        pointer(out, a + (at >> 2), b)[at & 3] += sums[at >> 2][at & 3]
