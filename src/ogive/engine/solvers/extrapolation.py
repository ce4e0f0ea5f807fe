"""Guesses the next solution of a path from the last few."""

from math import log
from typing import NamedTuple

from ogive.engine.compilation import Array, roomless_kernel
from ogive.engine.penalty import L1, LOWER, UPPER
from ogive.engine.pointers import pointer

MOST_KNOTS = 4
# Beyond this step in the logarithm of the strength, a Newton step predicts better than a polynomial.
_LONGEST_STRIDE = 0.5


class Knot(NamedTuple):
    strength: float
    coef: Array


@roomless_kernel
def extrapolate(strengths: Array, coefs: Array, index: int, terms: Array, guess: Array) -> bool:
    """Fill the flat `guess` from a polynomial through the solutions before `index`, if that is safe."""
    if index < 2:
        return False
    stride, before = (
        log(strengths[index - 1] / strengths[index]),
        log(strengths[index - 2] / strengths[index - 1]),
    )
    if not 0 < stride <= min(_LONGEST_STRIDE, 2 * before):
        return False
    last, n_outputs, first = pointer(coefs, index - 1), coefs.shape[2], index - 2
    size = coefs.shape[1] * n_outputs
    # It goes back as far as the path has no kink.
    for knot in range(index - 2, max(index - MOST_KNOTS, 0) - 1, -1):
        earlier, is_broken = pointer(coefs, knot), not log(strengths[knot] / strengths[knot + 1]) > stride / 2
        for at in range(size):
            is_broken |= (earlier[at] == 0) != (last[at] == 0)
        if is_broken:
            break
        first = knot
    for knot in range(first, index):
        earlier, share = pointer(coefs, knot), 1.0
        for other in range(first, index):
            if other != knot:
                share *= log(strengths[other] / strengths[index]) / log(strengths[other] / strengths[knot])
        for at in range(size):
            guess[at] = share * earlier[at] + (guess[at] if knot > first else 0.0)
    for j in range(coefs.shape[1]):
        for at in range(j * n_outputs, (j + 1) * n_outputs):
            has_crossed = (guess[at] * last[at] <= 0) & (terms[L1, j] > 0)
            guess[at] = min(max(0.0 if has_crossed else guess[at], terms[LOWER, j]), terms[UPPER, j])
    return True
