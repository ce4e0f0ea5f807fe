"""Separation where bounds let some coefficients grow in one direction only."""

import numpy as np
import scipy.sparse

from ogive.engine import Array, Binomial, Dense, Loss, Stacked
from ogive.engine.inference.rows import is_sparse, sparse_rows
from ogive.separability.inequalities import Inequalities, inequalities_of
from ogive.separability.search import Finding, search


def search_with_signs(system: Inequalities, signs: Array | None) -> Finding:
    """`signs` is +1 for a coefficient that may only rise, -1 for one that may only fall, and otherwise 0."""
    finding = search(system)
    # Among several classes, a bound on one side restricts no difference between them.
    if signs is None or system.shape[1] > 1 or finding.direction is None:
        return finding
    return _with_rows_for(system, signs) if (signs * finding.direction < 0).any() else finding


def _with_rows_for(system: Inequalities, signs: Array) -> Finding:
    """Each sign is one more inequality: that of an event whose row sets this column alone."""
    likelihood, n_rows = system.loss.likelihood, system.design.n_rows
    assert isinstance(likelihood, Binomial)
    extra = scipy.sparse.diags_array(signs * system.scale, format="csr")[np.flatnonzero(signs)]
    matrix, ones = scipy.sparse.vstack((sparse_rows(system.design), extra), "csr"), np.ones(extra.shape[0])
    # The intercept is an ordinary column here, since the added rows lack it.
    if is_sparse(system.design):
        design: Dense | Stacked = Stacked.from_sparse(matrix, False)
    else:
        design = Dense(matrix.toarray(), False)
    events = Binomial(np.append(likelihood.y, ones), np.append(likelihood.weights > 0, ones))
    found = search(inequalities_of(Loss(design, events)))
    if found.strict is None or found.direction is None or not found.strict[:n_rows].any():
        return Finding(system)
    direction = found.unscaled(found.direction)[1:, 0]
    direction[0] *= system.design.has_intercept
    return Finding(system, found.strict[:n_rows], direction)
