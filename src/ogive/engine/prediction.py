"""Scores and class probabilities for new rows."""

import numpy as np
import scipy.special

from ogive.engine.compilation import Array, kernel
from ogive.engine.designs import Design
from ogive.engine.fitting import require_finite
from ogive.engine.likelihoods import binomial, multinomial


def predict(
    design: Design, coef: Array, offset: Array | None = None, as_probabilities: bool = False
) -> Array:
    """The scores, or a column of probabilities for each class. NaN or infinity in X is an error."""
    n_outputs = coef.shape[1]
    out = np.empty((design.n_rows, max(n_outputs, 2) if as_probabilities else n_outputs))
    link = binomial.probabilities if n_outputs == 1 else multinomial.probabilities

    def visit(rows: slice, _: Array) -> None:
        scores = np.empty((rows.stop - rows.start, n_outputs)) if as_probabilities else out[rows]
        design.block(rows).scores(coef, scores)
        if offset is not None:
            scores += offset[rows]
        # A bad value spoils its row's score even under a zero coefficient, so X needs no check of its own.
        if not _all_finite(scores):
            require_finite(*design.column_range())
            raise ValueError("X has values so large that the scores overflow. Check its units.")
        if as_probabilities:
            link(scores, out[rows])

    with np.errstate(all="ignore"):
        design.for_blocks(visit, n_outputs)
    return out


def log_probabilities(scores: Array) -> Array:
    """Finite however extreme the scores are."""
    if scores.shape[1] == 1:
        return scipy.special.log_expit(np.hstack((-scores, scores)))
    return scipy.special.log_softmax(scores, axis=1)


@kernel
def _all_finite(scores: Array) -> bool:
    flat = scores.ravel()
    finite = True
    for at in range(len(flat)):
        finite &= abs(flat[at]) < np.inf
    return finite
