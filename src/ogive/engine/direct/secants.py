"""Limited-memory BFGS on a face, starting from its factor."""

from typing import NamedTuple

from ogive.engine.compilation import Array, helper
from ogive.engine.direct.face import Face, solve_lower, solve_upper
from ogive.engine.pointers import Pointer, pointer

MEMORY = 8


class Secants(NamedTuple):
    """The latest changes in the coefficients and in the loss's gradient, in a ring."""

    lines: Array  # for each: the change, the response, and room for both in the face's order; then a spare
    sizes: Pointer  # how many coefficients changed; 0 marks an empty place
    shares: Pointer
    ridge: Pointer  # of each coefficient


@helper
def remember(
    secants: Secants, newest: int, x: Pointer, slopes: Pointer, new_x: Pointer, new_slopes: Pointer
) -> int:
    """Move a point and its gradient on to new ones, and keep the change. Its place in the ring."""
    newest, changed = (newest + 1) & (MEMORY - 1), 0
    changes, responses = pointer(secants.lines, 4 * newest), pointer(secants.lines, 4 * newest + 1)
    for at in range(secants.lines.shape[1]):
        changes[at], responses[at] = new_x[at] - x[at], new_slopes[at] - slopes[at]
        x[at], slopes[at], changed = new_x[at], new_slopes[at], changed + (changes[at] != 0)
    secants.sizes[newest] = changed
    return newest


@helper
def solve(face: Face, size: int, secants: Secants, newest: int, vector: Array) -> None:
    """In place. Secants that leave the face are not used."""
    x, shares = pointer(vector), secants.shares
    for age in range(MEMORY):
        index = (newest - age) & (MEMORY - 1)
        changes, responses = pointer(secants.lines, 4 * index), pointer(secants.lines, 4 * index + 1)
        change, response = pointer(secants.lines, 4 * age + 2), pointer(secants.lines, 4 * age + 3)
        curvature, along, seen = 0.0, 0.0, 0
        for at in range(size if secants.sizes[index] else 0):
            member = face.members[at]
            step = change[at] = changes[member]
            turn = response[at] = responses[member] + secants.ridge[member] * step
            curvature, along, seen = curvature + step * turn, along + step * x[at], seen + (step != 0)
        shares[age], shares[MEMORY + age] = along, curvature * (seen == secants.sizes[index])
        for at in range(size if shares[MEMORY + age] > 0 else 0):
            x[at] -= along / curvature * response[at]
            if age == 0:
                secants.lines[4 * MEMORY, at] = response[at]
    # Curvature tends to fall in all directions alike as the scores spread.
    if shares[MEMORY] > 0:
        factor = min(max(shares[MEMORY] / solve_lower(face.factor, size, secants.lines[-1]), 1.0), 2.0)
        for at in range(size):
            x[at] *= factor
    solve_lower(face.factor, size, vector)
    solve_upper(face.factor, size, x)
    for age in range(MEMORY - 1, -1, -1):
        change, response = pointer(secants.lines, 4 * age + 2), pointer(secants.lines, 4 * age + 3)
        along, curvature = shares[age], shares[MEMORY + age]
        if curvature > 0:
            for at in range(size):
                along -= response[at] * x[at]
            for at in range(size):
                x[at] += along / curvature * change[at]
