"""The AUC and Brier score of a batch of fits, as `Evaluation` defines them, from one sort of each."""

import numpy as np
from scipy.special import expit

from ogive.engine.compilation import Array, kernel
from ogive.engine.inference.information import class_chances

# A matrix product may round equal rows differently.
_TIED = 1 + 1e-13


def measure_batch(scores: Array, y: Array, drawn: Array, original: Array) -> Array:
    """Shaped (resample, weights, measure): under the `drawn` and the `original` weights, AUC and Brier score.

    `scores` is shaped (row, resample, output), and `drawn` (resample, row).
    """
    width = scores.shape[2]
    if width == 1:
        chances, shares = expit(scores), [y]
    else:
        chances = class_chances(scores.reshape(-1, width)).reshape(scores.shape)
        shares = [y == k for k in range(width)]
    out = np.zeros((len(drawn), 2, 2))
    for own, share in zip(chances.T, shares, strict=True):
        own = np.ascontiguousarray(own)
        _add_class(own, np.argsort(own), share.astype(np.float64), drawn, original.copy(), out)
    out[:, :, 0] /= width
    return out


@kernel
def _add_class(chances: Array, order: Array, y: Array, drawn: Array, original: Array, out: Array) -> None:
    for fit in range(len(chances)):
        for side in range(2):
            weights = original if side else drawn[fit]
            pairs = errors = events = below = tied_events = tied_others = last = 0.0
            for row in order[fit]:
                p = chances[fit, row]
                if p > last * _TIED:
                    pairs += tied_events * (below + tied_others / 2)
                    below += tied_others
                    tied_events, tied_others, last = 0.0, 0.0, p
                event, other = weights[row] * y[row], weights[row] * (1 - y[row])
                tied_events += event
                tied_others += other
                events += event
                errors += event * (1 - p) ** 2 + other * p**2
            pairs += tied_events * (below + tied_others / 2)
            others = below + tied_others
            out[fit, side, 0] += pairs / (events * others)
            out[fit, side, 1] += errors / (events + others)
