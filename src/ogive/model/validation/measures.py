"""The AUC and Brier score of a batch of fits, as `Evaluation` defines them, from one sort of each."""

import numpy as np

from ogive.engine.compilation import Array, kernel, read_only
from ogive.engine.inference.information import class_chances
from ogive.engine.vector_math import exp_negative

# A matrix product may round equal rows differently.
_TIED = 1 + 1e-13


def measure_batch(scores: Array, y: Array, drawn: Array, original: Array) -> Array:
    """Shaped (resample, weights, measure): under the `drawn` and the `original` weights, AUC and Brier score.

    `scores` is shaped (row, resample, output), and `drawn` (resample, row).
    """
    width = scores.shape[2]
    if width == 1:
        chances, shares = np.ascontiguousarray(scores.T), [y]
        _to_chances(chances.ravel())
    else:
        chances = np.ascontiguousarray(class_chances(scores.reshape(-1, width)).reshape(scores.shape).T)
        shares = [y == k for k in range(width)]
    out = np.zeros((len(drawn), 2, 2))
    for own, share in zip(chances, shares, strict=True):
        _add_class(own, np.argsort(own), share.astype(np.float64), drawn, read_only(original), out)
    out[:, :, 0] /= width
    return out


@kernel
def _to_chances(scores: Array) -> None:
    for at in range(len(scores)):
        odds = exp_negative(-abs(scores[at]))
        scores[at] = (1.0 if scores[at] > 0 else odds) / (1.0 + odds)


@kernel
def _add_class(chances: Array, order: Array, y: Array, drawn: Array, original: Array, out: Array) -> None:
    ranked = np.empty((len(y), 4))
    for fit in range(len(chances)):
        # Gathered first, in a loop without branches, so that the reads from memory overlap.
        for at in range(len(y)):
            row = np.uint64(order[fit, at])
            ranked[at, 0], ranked[at, 1] = drawn[fit, row], original[row]
            ranked[at, 2], ranked[at, 3] = chances[fit, row], y[row]
        for side in range(2):
            pairs = errors = events = below = tied_events = tied_others = last = 0.0
            for at in range(len(y)):
                weight, p, share = ranked[at, side], ranked[at, 2], ranked[at, 3]
                if p > last * _TIED:
                    pairs += tied_events * (below + tied_others / 2)
                    below += tied_others
                    tied_events, tied_others, last = 0.0, 0.0, p
                event, other = weight * share, weight * (1 - share)
                tied_events += event
                tied_others += other
                events += event
                errors += event * (1 - p) ** 2 + other * p**2
            pairs += tied_events * (below + tied_others / 2)
            others = below + tied_others
            out[fit, side, 0] += pairs / (events * others)
            out[fit, side, 1] += errors / (events + others)
