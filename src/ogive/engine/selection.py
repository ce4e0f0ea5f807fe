"""Judges fits on rows that they have not seen."""

from collections.abc import Sequence

import numpy as np

from ogive.engine.compilation import Array
from ogive.engine.fitting import Fit
from ogive.engine.loss import Loss
from ogive.engine.sampling import Sample

_MOST_SCORES = 1 << 22


def held_out_losses(loss: Loss, fits: Sequence[Fit], rows: Array, weights: Array) -> Array:
    """The mean log loss of each fit on `rows`, under their `weights`. NaN if those are all zero."""
    if not weights.any():
        return np.full(len(fits), np.nan)
    held_out = loss.on_sample(Sample(rows, np.ones(len(rows)))).reweighted(weights / weights.sum())
    design, batch = held_out.design, max(1, _MOST_SCORES // (max(len(rows), loss.shape[0]) * loss.shape[1]))
    losses = []
    for first in range(0, len(fits), batch):
        coefs = [design.from_raw(each.coef) for each in fits[first : first + batch]]
        for scores in np.hsplit(design.scores(np.hstack(coefs)), len(coefs)):
            scores = np.ascontiguousarray(scores if held_out.offset is None else scores + held_out.offset)
            losses.append(held_out.likelihood.evaluate(slice(None), scores)[0])
    return np.array(losses)
