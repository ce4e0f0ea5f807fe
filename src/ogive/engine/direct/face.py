"""The Cholesky factor of the Hessian on a face: the coefficients that are neither zero nor at a bound.

Coefficients are numbered as in `coef.ravel()`. One joins or leaves for the square of the face's size.
"""

from math import inf, sqrt
from typing import NamedTuple

from ogive.engine.compilation import Array, helper
from ogive.engine.penalty import L1, LOWER, UPPER
from ogive.engine.pointers import Pointer, pointer


class Face(NamedTuple):
    factor: Array  # upper triangular
    members: Pointer
    place: Pointer  # of each coefficient among the members, or -1
    diagonal: Pointer  # the Hessian's, for each coefficient that has joined
    known: Pointer  # the lines that the Gram matrices cover
    slot: Pointer  # of each line among those, or -1


@helper
def solve_lower(factor: Array, size: int, vector: Array) -> float:
    """Solve with the transpose of the factor, in place. The result's sum of squares."""
    total, x = 0.0, pointer(vector)
    for a in range(size):
        line = pointer(factor, a)
        value = x[a] = x[a] / line[a]
        total += value * value
        for b in range(a + 1, size):
            x[b] -= value * line[b]
    return total


@helper
def solve_upper(factor: Array, size: int, x: Pointer) -> None:
    for a in range(size - 1, -1, -1):
        line, total = pointer(factor, a), 0.0
        for b in range(a + 1, size):
            total += line[b] * x[b]
        x[a] = (x[a] - total) / line[a]


@helper
def clear(face: Face) -> int:
    """Empty the face, and return its size."""
    for at in range(len(face.factor)):
        face.place[at] = -1
    return 0


@helper
def enlist(
    face: Face, size: int, n_known: int, keenness: Pointer, threshold: float, n_outputs: int
) -> tuple[int, int]:
    """List those that are to join after the members, and their lines after the known ones. The new counts."""
    for is_free in (True, False):  # those that may have to leave again go last, where that is cheap
        for at in range(len(face.factor)):
            if (keenness[at] > threshold) & (face.place[at] < 0) & ((keenness[at] == inf) == is_free):
                face.members[size], size, j = at, size + 1, at // n_outputs
                if face.slot[j] < 0:
                    face.known[n_known], face.slot[j], n_known = j, n_known, n_known + 1
    return size, n_known


@helper
def fill_column(
    face: Face,
    last: int,
    grams: Array,
    classes: Array | None,
    terms: Array,
    stiffness: Pointer,
    column: Array,
) -> None:
    """The loss's Hessian between the members up to `last` and that one."""
    members, slot, n_outputs = face.members, face.slot, len(face.factor) // terms.shape[1]
    if classes is None:
        for at in range(last + 1):
            a, b = slot[members[last]], slot[members[at]]
            column[at] = pointer(grams, 0, max(a, b))[min(a, b)]
        return
    # Where no edge holds the shift of all classes, it gets a curvature of its own. No step has a part in it.
    j, k = divmod(members[last], n_outputs)
    brace = (
        0.1 * stiffness[j] / n_outputs * (terms[L1, j] == 0 and terms[UPPER, j] == inf == -terms[LOWER, j])
    )
    for at in range(last + 1):
        row, other = divmod(members[at], n_outputs)
        a, b, entry = max(slot[j], slot[row]), min(slot[j], slot[row]), brace * (row == j)
        # Each pair of classes adds to the blocks of both, and takes from the block between them.
        for partner in range(0 if other == k else other, n_outputs if other == k else other + 1):
            high, low = max(k, partner), min(k, partner)
            if partner != k:
                entry += grams[high * (high - 1) // 2 + low, a, b] * (1.0 if other == k else -1.0)
        column[at] = entry


@helper
def join(face: Face, size: int, column: Array, floor: float) -> None:
    """Extend the factor to `members[size]`, given its column of the Hessian.

    A pivot is at least `floor` of its diagonal, so that on a singular face the step runs to an edge.
    """
    face.place[face.members[size]] = size
    diagonal = face.diagonal[face.members[size]] = column[size]
    column[size] = sqrt(max(diagonal - solve_lower(face.factor, size, column), floor * diagonal))
    for at in range(size + 1):
        pointer(face.factor, at)[size] = column[at]


@helper
def leave(face: Face, size: int, at: int) -> int:
    """Remove a member, and rotate the factor back into a triangle. The new size."""
    face.place[face.members[at]] = -1
    for a in range(size):
        line = pointer(face.factor, a)
        for b in range(max(at, a - 1), size - 1):
            line[b] = line[b + 1]
    for a in range(at, size - 1):
        face.members[a] = face.members[a + 1]
        face.place[face.members[a]] = a
        top, bottom = pointer(face.factor, a), pointer(face.factor, a + 1)
        length = sqrt(top[a] * top[a] + bottom[a] * bottom[a])
        cosine, sine = top[a] / length, bottom[a] / length
        for b in range(a, size - 1):
            top[b], bottom[b] = cosine * top[b] + sine * bottom[b], cosine * bottom[b] - sine * top[b]
    return size - 1
