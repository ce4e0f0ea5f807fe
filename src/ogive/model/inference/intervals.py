"""Intervals for predictions: Wald on each class's log-odds, then mapped to probabilities."""

from typing import Any

import numpy as np
import pandas as pd
import scipy.sparse
from scipy.special import expit, log_expit, logsumexp

from ogive.model.formula.encoding import Encoder
from ogive.model.inference.wald import critical_value
from ogive.model.prediction.scoring import Scored, batches
from ogive.model.record import Record
from ogive.model.variables import Array, Values


def prediction_intervals(record: Record, values: Values, scored: Scored, level: float) -> pd.DataFrame:
    """With more than two classes, each row of the data has a row for each class."""
    classes = record.outcome.classes[record.outcome.is_binary :]
    link, error = np.empty((2, len(scored.index), len(classes)))
    for rows, encoder in batches(record.schema, values, len(link)):
        with np.errstate(all="ignore"):
            link[rows], error[rows] = _log_odds(record, encoder)
    link[~scored.is_scored] = error[~scored.is_scored] = np.nan
    margin = critical_value(level, record.account.df) * error
    columns = {
        "probability": scored.probabilities[:, -len(classes) :],
        "lower": expit(link - margin),
        "upper": expit(link + margin),
        "link": link,
        "link_se": error,
    }
    table = pd.DataFrame(
        {name: each.ravel() for name, each in columns.items()}, scored.index.repeat(len(classes))
    )
    if not record.outcome.is_binary:
        table.insert(0, "outcome", list(classes) * len(link))
    return table


def _log_odds(record: Record, encoder: Encoder) -> tuple[Array, Array]:
    """Each class's log-odds against all the others, and their errors."""
    scores = encoder.scores(record.estimates.coef, len(record.outcome.classes))
    covariance = _score_covariances(record, encoder)
    if record.outcome.is_ordered:
        return _ordered_log_odds(record, encoder, scores, covariance[:, 0])
    if scores.shape[1] == 1:
        return scores, np.sqrt(np.maximum(covariance[:, 0], 0.0))
    scores = np.column_stack((np.zeros(len(scores)), scores))
    link, variance = np.empty((2, *scores.shape))
    for k in range(scores.shape[1]):
        others = np.where(np.arange(scores.shape[1]) == k, -np.inf, scores)
        total = logsumexp(others, axis=1, keepdims=True)
        gradient = -np.exp(others - total)
        gradient[:, k] = 1.0
        link[:, k] = scores[:, k] - total[:, 0]
        variance[:, k] = np.einsum("ij,ijk,ik->i", gradient[:, 1:], covariance, gradient[:, 1:])
    return link, np.sqrt(np.maximum(variance, 0.0))


def _ordered_log_odds(
    record: Record, encoder: Encoder, scores: Array, variance: Array
) -> tuple[Array, Array]:
    """Each class lies between two thresholds, of which the outermost are infinite and known exactly."""
    schema, estimates = record.schema, record.estimates
    assert estimates.covariance is not None
    with_cuts = estimates.covariance[:, schema.size :] * np.where(
        estimates.is_unbounded[schema.size :], np.nan, 1
    )
    shared, own = (
        np.pad(encoder.shares(with_cuts, schema.blocks), ((0, 0), (1, 1))),
        np.pad(with_cuts[schema.size :], 1),
    )
    cuts = np.concatenate(([-np.inf], record.thresholds, [np.inf]))
    above, below = log_expit(scores - cuts), log_expit(cuts - scores)
    inside = above[:, :-1] + below[:, 1:] + np.log(-np.expm1(-np.diff(cuts)))
    outside = np.logaddexp(below[:, :-1], above[:, 1:])
    lower, upper = (
        np.exp((above + below)[:, side] - inside - outside) for side in (slice(-1), slice(1, None))
    )
    at_cut = variance - 2 * shared + own.diagonal()
    between = variance - shared[:, :-1] - shared[:, 1:] + own.diagonal(1)
    total = lower**2 * at_cut[:, :-1] + upper**2 * at_cut[:, 1:] - 2 * lower * upper * between
    return inside - outside, np.sqrt(np.maximum(total, 0.0))


def _score_covariances(record: Record, encoder: Encoder) -> Array:
    """For each row, the covariance of its scores. NaN where they involve an infinite estimate."""
    estimates, n_rows = record.estimates, encoder.n_rows
    assert estimates.covariance is not None
    size, width = estimates.coef.shape
    entries = list(encoder.all_entries())
    places = np.column_stack([np.broadcast_to(entry.place, n_rows) for entry in entries])
    values = np.column_stack([np.broadcast_to(entry.value, n_rows) for entry in entries])
    is_fixed = np.array([isinstance(entry.place, int) for entry in entries])
    fixed, dense = places[0, is_fixed], values[:, is_fixed]
    coded, scales = places[:, ~is_fixed], values[:, ~is_fixed]
    starts = np.arange(n_rows + 1) * coded.shape[1]
    sparse = scipy.sparse.csr_array((scales.ravel(), coded.ravel(), starts), (n_rows, size))
    blocks = estimates.covariance.reshape(size, width, size, width)
    out = np.empty((n_rows, width, width))
    for a, b in zip(*np.triu_indices(width), strict=True):
        block = blocks[:, a, :, b]
        against_dense = dense @ block[np.ix_(fixed, fixed)] + sparse @ (block[:, fixed] + block[fixed].T)
        total = np.einsum("ij,ij->i", against_dense, dense)
        for place, scale in zip(coded.T, scales.T, strict=True):
            total += scale * np.einsum("ij,ij->i", block[place[:, None], coded], scales)
        out[:, a, b] = out[:, b, a] = total
    is_unbounded: Any = estimates.is_unbounded.reshape(size, width).any(axis=1)
    out[(is_unbounded[places] & (values != 0)).any(axis=1)] = np.nan
    return out
