"""The memory that the compiled loop works in. It is allocated outside, where that compiles to nothing."""

from typing import Any, NamedTuple

import numpy as np

from ogive.engine.compilation import Array, aligned, helper
from ogive.engine.direct.face import Face
from ogive.engine.direct.passes import CHUNK, Rows
from ogive.engine.direct.secants import MEMORY, Secants
from ogive.engine.pointers import Pointer, pointer


class Vectors(NamedTuple):
    """Each has an entry for each coefficient, except the last two, which have one for each line."""

    coef: Pointer  # evaluated last
    gradient: Pointer
    trial: Pointer  # to be evaluated next
    trial_gradient: Pointer
    pull: Pointer  # minus the slope of the objective
    keenness: Pointer  # to be on the face: infinite for a free coefficient, and 0 for one that stays put
    stiffness: Pointer  # the greatest curvature
    reach: Pointer  # the largest magnitude


def make_room(lines: Array, n_rows: int, n_outputs: int) -> tuple[Array, ...]:
    n_coef, side = len(lines) * n_outputs, (len(lines) + 11) // 8 * 8
    chunks = aligned((2 * n_outputs + 8, min(CHUNK, lines.shape[1]) | 16), np.float64, np.zeros)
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
def lay_out(room: Any, weights: Array, offset: Array) -> tuple[Vectors, Rows, Face, Secants]:
    """Name the parts of the room. The first line of floats, and the third of integers, are left spare."""
    f, whole, past, _, factor, by_row, fresh, residual, _, _ = room
    points = pointer(f, 1), pointer(f, 2), pointer(f, 3), pointer(f, 4)
    return (
        Vectors(*points, pointer(f, 5), pointer(f, 6), pointer(f, 7), pointer(f, 8)),
        Rows(len(weights), pointer(weights), offset, by_row[0], by_row[1], fresh, residual),
        Face(
            factor, pointer(whole, 3), pointer(whole, 4), pointer(f, 9), pointer(whole, 0), pointer(whole, 1)
        ),
        Secants(past, pointer(whole, 5), pointer(f, 10), pointer(f, 11)),
    )
