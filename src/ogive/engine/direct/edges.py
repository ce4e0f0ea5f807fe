"""Steps under an L1 penalty or bounds, which stop each coefficient at its edge: zero, or a bound."""

import numpy as np

from ogive.engine.compilation import Array, helper
from ogive.engine.direct.face import Face, leave
from ogive.engine.direct.room import Vectors
from ogive.engine.direct.secants import Secants, solve
from ogive.engine.penalty import L1, L2, LOWER, UPPER
from ogive.engine.pointers import Pointer, pointer

_TIE = 1e-11  # of the L1 penalty: a pull that only rounding makes larger than it
# Where more coefficients want to enter than this, plus a quarter of the free ones, only the keenest do.
_CROWD, _KEEN = 12, 0.2


@helper
def find_edges(
    terms: Array, strength: float, n_outputs: int, v: Vectors, edges: Array
) -> tuple[float, float]:
    """Add the L1 penalty to each `pull`, on the side to which the coefficient can move, and fill `edges`.

    `keenness` comes in as infinite, and stays so for a free coefficient. For others it becomes the least
    gain from entering. Returns the keenness that it takes, and the gain below which no step draws others in.
    """
    coef, stiffness, pull, keenness = v.coef, v.stiffness, v.pull, v.keenness
    n_free, n_waiting, keenest, margin = 0, 0, 0.0, np.inf
    low, high = pointer(edges, 0), pointer(edges, 1)
    for j in range(terms.shape[1]):
        l1, l2, lower, upper = (
            strength * terms[L1, j],
            strength * terms[L2, j],
            terms[LOWER, j],
            terms[UPPER, j],
        )
        inside, entry = 0, l1 * (1 + _TIE)
        for at in range(j * n_outputs, (j + 1) * n_outputs):
            inside += (coef[at] != 0) & (lower < coef[at]) & (coef[at] < upper)
        # A softmax's last class has the sum of the others' pulls: it is at a tie, or a whole penalty past it.
        doubt = l1 / 2 * ((inside == n_outputs - 1) & (inside > 0) & (l2 == 0))
        for at in range(j * n_outputs, (j + 1) * n_outputs):
            x = coef[at]
            side = x if x != 0 else 1.0 if lower == 0 else -1.0 if upper == 0 else pull[at]
            pull[at] -= (l1 if x != 0 else entry) * (1.0 if side > 0 else -1.0)
            low[at] = max(lower, 0.0) if (l1 > 0) & (side > 0) else lower
            high[at] = min(upper, 0.0) if (l1 > 0) & (side <= 0) else upper
            if (keenness[at] == 0) | (low[at] >= high[at]):
                keenness[at] = 0.0
            elif low[at] < x < high[at]:
                n_free += 1
            else:
                inward = (pull[at] if x == low[at] else -pull[at]) - doubt * (x == 0)
                gain = inward * inward / (2 * (stiffness[j] + l2))
                keenness[at] = gain if inward > 0 else 0.0
                keenest, n_waiting = max(keenest, keenness[at]), n_waiting + (inward > 0)
                margin = margin if inward > 0 else min(margin, gain)
    return (_KEEN * keenest, 0.0) if n_waiting > _CROWD + n_free // 4 else (0.0, margin)


@helper
def step_to_edges(
    face: Face,
    size: int,
    secants: Secants,
    newest: int,
    pull: Pointer,
    edges: Array,
    vector: Array,
    x: Pointer,
) -> tuple[int, float]:
    """Move `x` along the step in `vector`. A member that meets an edge leaves, and the others go on.

    Returns the face's new size, and the gain.
    """
    left, gain = 1.0, 0.0
    while True:
        length, whole = 1.0, 0.0
        for at in range(size):
            member = face.members[at]
            whole += 0.5 * left * pull[member] * vector[at]
            room = edges[np.intp(vector[at] > 0), member] - x[member]
            if abs(room) < length * abs(vector[at]):
                length = abs(room / vector[at])
        gain, before = gain + whole * length * (2 - length), size
        for at in range(size - 1, -1, -1):
            member = face.members[at]
            edge = edges[np.intp(vector[at] > 0), member]
            if vector[at] != 0 and abs(edge - x[member]) <= length * abs(vector[at]) * (1 + 1e-12):
                x[member] = edge
                size = leave(face, size, at)
            else:
                x[member] += length * vector[at]
        if size == before:
            return size, gain
        left *= 1 - length
        for at in range(size):
            vector[at] = left * pull[face.members[at]]
        solve(face, size, secants, newest, vector)
