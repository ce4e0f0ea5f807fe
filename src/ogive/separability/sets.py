"""Separation in matched sets: a direction that ranks no event below a non-event of its own set.

That is ordinary separation of the differences within all such pairs. A few of the pairs nearly always rule
it out, and otherwise tell which columns could take part.
"""

import numpy as np

from ogive.engine import Array, Binomial, Design, Loss, Settings, own_threads
from ogive.engine.inference.rows import dense_rows
from ogive.engine.likelihoods.conditional import Conditional
from ogive.engine.set_loss import SetLoss, differences
from ogive.separability.errors import SeparationUndecidedError
from ogive.separability.result import Separation
from ogive.separability.search import plain_fit
from ogive.separability.status import FINITE
from ogive.separability.unpenalised import CERTAIN, UnpenalisedFit, fit_overlapping
from ogive.separability.verdict import find_separation

_MOST_ENTRIES = 200_000_000  # of the pairs' differences, and of what the search keeps for each pair


def fit_within_sets(loss: SetLoss, settings: Settings, start: Array | None = None) -> UnpenalisedFit:
    """`fit_unpenalised` for a conditional likelihood."""
    likelihood = loss.likelihood
    with own_threads(), np.errstate(all="ignore"):
        found = _verdict(loss.design, *_chained_pairs(likelihood))
        if len(columns := np.flatnonzero(found.status[1:] != FINITE)):
            found = _on_all_pairs(loss, columns)
        if not found.separated:
            return fit_overlapping(loss, found, settings, start)
        tied = np.setdiff1d(np.arange(loss.design.n_rows), found.rows)
        remaining = SetLoss.of(loss.design, Conditional.of(likelihood.y, likelihood.sets, tied), loss.offset)
        finite, n_iter, converged = np.zeros(loss.shape), 0, True
        if len(tied):
            rest = plain_fit(remaining, settings)
            finite, n_iter, converged = rest.coef, rest.n_iter, rest.converged
        # The direction's least margin is 1.
        coef = finite + (CERTAIN + np.ptp(loss.evaluate(finite).scores)) * found.direction[:, None]
    return UnpenalisedFit(coef, finite, loss, remaining, found, n_iter, converged)


def _verdict(design: Design, events: Array, others: Array) -> Separation:
    return find_separation(Loss(differences(design, events, others), Binomial(np.ones(len(events)))), True)


def _partners(y: Array, sets: Array) -> tuple[Array, Array, Array, Array]:
    """The events and the non-events, and for each set where its non-events begin and how many they are."""
    events, others = np.flatnonzero(y), np.flatnonzero(y == 0)
    counts = np.bincount(sets[others])
    return events, others, np.cumsum(counts) - counts, counts


def _chained_pairs(likelihood: Conditional) -> tuple[Array, Array]:
    """About one pair for each row, which link up the rows of each set."""
    sets, n_events = likelihood.sets, likelihood.events
    events, others, first_other, n_others = _partners(likelihood.y, sets)
    first_event = np.cumsum(n_events) - n_events
    own = sets[others]
    for_others = events[first_event[own] + (np.arange(len(others)) - first_other[own]) % n_events[own]]
    places = np.flatnonzero(n_events[sets[events]] > 1)
    own = sets[events[places]]
    for_events = others[first_other[own] + (places - first_event[own] + 1) % n_others[own]]
    return np.append(for_others, events[places]), np.append(others, for_events)


def _on_all_pairs(loss: SetLoss, columns: Array) -> Separation:
    """Rows of a set that agree in these columns and in the outcome are paired only once."""
    design, y, sets = loss.design.select(columns), loss.likelihood.y, loss.likelihood.sets
    keys = np.column_stack((sets, y, dense_rows(design, np.arange(len(y)))))
    _, distinct, kinds = np.unique(keys, axis=0, return_index=True, return_inverse=True)
    events, others, first_other, n_others = _partners(y[distinct], sets[distinct])
    own = sets[distinct[events]]
    counts = n_others[own]
    if counts.sum() * (2 * len(columns) + 12) > _MOST_ENTRIES:
        raise SeparationUndecidedError(
            f"the sets look separated, and their {counts.sum():,} pairs of rows are too many to compare"
        )
    places = np.arange(counts.sum()) + np.repeat(first_other[own] - np.cumsum(counts) + counts, counts)
    events, others = np.repeat(events, counts), others[places]
    found = _verdict(design, distinct[events], distinct[others])
    is_tied = np.zeros(len(distinct), dtype=bool)
    is_tied[np.delete(events, found.rows)] = is_tied[np.delete(others, found.rows)] = True
    found = found.among(np.append(0, columns + 1), loss.shape[0])
    found.rows = np.flatnonzero(~is_tied[kinds])
    return found
