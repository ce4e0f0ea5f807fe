"""The score test of proportional odds, against slopes that differ from one threshold to the next.

It needs no fit of that larger model, whose estimates are often infinite or give negative probabilities.
"""

from collections.abc import Callable

import numpy as np
import pandas as pd
from scipy.special import chdtrc, expit

from ogive.engine import Dense, Design, own_threads
from ogive.engine.designs.base import Rows
from ogive.engine.inference.rows import dense_rows
from ogive.model.errors import ModelError
from ogive.model.estimation.fitted import Fitted
from ogive.model.prediction.scoring import ordered_probabilities
from ogive.model.variables import Array

ALL_TERMS = "(all terms)"
# Columns x thresholds: the most that are tested at all, and the most that are tested with every fit.
MOST_SLOPES, _QUICK = 4000, 500
# Further than this beyond the thresholds a row's share no longer changes, but would underflow.
_FURTHEST = 100.0
_WEAK = 1e-6  # an eigenvalue of the columns' correlations that costs the statistic digits


def proportional_odds_table(fitted: Fitted) -> pd.DataFrame:
    if reason := _obstacle(fitted, MOST_SLOPES):
        raise ModelError(f"Proportional odds cannot be tested: {reason}.")
    schema, lines = fitted.schema, []
    with own_threads():
        test = _tester(fitted)
    groups = {ALL_TERMS: list(range(schema.size))} | {
        term.name: schema.rows_of(term) for term in schema.terms
    }
    for name, rows in groups.items():
        df, statistic = test(rows)
        lines += [(name, df, statistic, chdtrc(df, statistic), "score")] if df else []
    return pd.DataFrame(lines, columns=["term", "df", "statistic", "p_value", "test"])


def quick_test(fitted: Fitted) -> tuple[int, float] | None:
    """The degrees of freedom and the statistic for all terms, if they exist and come cheaply."""
    return None if _obstacle(fitted, _QUICK) else _tester(fitted)(list(range(fitted.schema.size)))


def _obstacle(fitted: Fitted, most: int) -> str | None:
    n_cuts = fitted.observations.outcome.n_thresholds
    if n_cuts < 2 or len(fitted.rows) == 1 + n_cuts:
        return "that needs at least three classes and one term"
    if fitted.result.separation.separated or not fitted.result.converged:
        return "the fit has no finite optimum. Remove the terms that separate, or merge classes"
    if fitted.schema.size * n_cuts > most:
        return f"columns times thresholds are limited to {most:,}. Use fewer terms, or merge classes"
    return None


def _tester(fitted: Fitted) -> Callable[[list[int]], tuple[int, float]]:
    """A function from rows of the schema to the test that frees their slopes."""
    design, spans = _well_conditioned(fitted)
    gradient, information = _free_slopes(fitted, design)
    size, n_cuts = gradient.shape
    # The first threshold's slopes become the common ones, and the others' the departures from them.
    gradient[:, 0] = gradient.sum(axis=1)
    information[:, 0] = information.sum(axis=1)
    information[..., 0] = information.sum(axis=3)
    matrix = information.reshape(size * n_cuts, -1)
    scale = 1 / np.sqrt(matrix.diagonal())
    matrix, scores = matrix * scale * scale[:, None], gradient.ravel() * scale
    is_free = np.outer(np.arange(size) > 0, np.arange(n_cuts) > 0).ravel()
    cross = matrix[np.ix_(~is_free, is_free)]
    explained = np.linalg.lstsq(matrix[np.ix_(~is_free, ~is_free)], cross)[0]
    variance = matrix[np.ix_(is_free, is_free)] - cross.T @ explained
    scores = scores[is_free] - scores[~is_free] @ explained

    def test(rows: list[int]) -> tuple[int, float]:
        freed = np.kron(spans[:, np.isin(fitted.rows[1:size], rows)], np.eye(n_cuts - 1))
        basis = np.linalg.qr(freed / scale[is_free, None])[0]
        own = scores @ basis
        return len(own), float(own @ np.linalg.lstsq(basis.T @ variance @ basis, own)[0])

    return test


def _well_conditioned(fitted: Fitted) -> tuple[Design, Array]:
    """The fitted columns or, if nearly collinear, orthogonal ones; and each of the former in these."""
    design = fitted.matrix.design
    kept = fitted.matrix.places[fitted.rows[1 : -fitted.observations.outcome.n_thresholds]] - 1
    design = design if len(kept) == design.n_columns else design.select(kept)
    gram = design.grams(lambda rows: fitted.observations.totals[rows, None], 1)[:, :, 0]
    lengths = np.sqrt(gram.diagonal())
    if np.linalg.eigvalsh(gram / lengths / lengths[:, None])[0] > _WEAK:
        return design, np.eye(len(kept))
    columns, spans = np.linalg.qr(dense_rows(design, np.arange(design.n_rows)))
    return Dense(np.ascontiguousarray(columns[:, 1:])), spans[1:, 1:]


def _free_slopes(fitted: Fitted, design: Design) -> tuple[Array, Array]:
    """The score and the expected information where each threshold has coefficients of its own."""
    observations, size = fitted.observations, design.n_columns + 1
    thresholds = fitted.coef[fitted.schema.size :, 0]
    scores = np.clip(fitted.scores(), thresholds[0] - _FURTHEST, thresholds[-1] + _FURTHEST)
    n_cuts, cuts = len(thresholds), np.arange(len(thresholds))

    def shares(rows: Rows) -> tuple[Array, Array, Array]:
        """The density at each threshold, and its ratio to the probability of the class below and above."""
        chances = np.maximum(ordered_probabilities(scores[rows], thresholds), 1e-300)
        density = expit(scores[rows] - thresholds) * expit(thresholds - scores[rows])
        return density * observations.totals[rows, None], density / chances[:, :-1], density / chances[:, 1:]

    def add_score(rows: slice, out: Array) -> None:
        (_, below, above), y = shares(rows), observations.y[rows, None]
        residual = observations.totals[rows, None] * ((y == cuts + 1) * above - (y == cuts) * below)
        design.block(rows).add_transposed(residual, out)

    def weigh(rows: Rows) -> Array:
        density, below, above = shares(rows)
        return np.hstack((density * (below + above), density[:, 1:] * above[:, :-1]))

    grams = design.grams(weigh, 2 * n_cuts - 1).transpose(2, 0, 1)
    information = np.zeros((size, n_cuts, size, n_cuts))
    information[:, cuts, :, cuts] = grams[:n_cuts]
    information[:, cuts[1:], :, cuts[:-1]] = information[:, cuts[:-1], :, cuts[1:]] = -grams[n_cuts:]
    return design.column_sums(add_score, n_cuts), information
