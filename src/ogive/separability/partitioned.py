"""Separation of rows in partitions, decided on a sample that grows until all rows agree with it.

A sample that spans the same space as all rows, and is not separated, proves the same of them. If it is
separated, one pass checks its direction on all rows, and those that contradict it join the sample.
"""

from typing import Any

import numpy as np

from ogive.engine import Array, Loss, own_threads
from ogive.engine.fitting import require_finite
from ogive.engine.inference.redundancy import COLLINEAR
from ogive.engine.inference.whitening import whiten_columns
from ogive.engine.partitions.loss import PartitionedLoss, joined
from ogive.engine.sampling import Sample
from ogive.separability.errors import SeparationUndecidedError
from ogive.separability.inequalities import inequalities_of, row_any
from ogive.separability.overlap import as_direction
from ogive.separability.result import COMPLETE, Separation
from ogive.separability.verdict import find_separation, pairs_apart

_MOST_ROUNDS = 30
_ROWS_FOR_ROUND = 5000
_ROUNDING = 1e-9


def spanning_sample(loss: PartitionedLoss) -> Loss:
    """Rows on which columns are dependent only if they are on all rows."""
    require_finite(*loss.design.column_range())
    sample, reach = loss.stand_in, loss.design.reach
    for _ in range(_MOST_ROUNDS):
        with own_threads(), np.errstate(all="ignore"):
            null = whiten_columns(sample.design, np.ones(sample.design.n_rows), COLLINEAR).null
        null = null[:, (reach @ np.abs(null) > 0) & (loss.design.has_intercept | (null[0] == 0))]
        if not null.size:
            return sample
        probe = (
            null @ (np.random.default_rng(0).uniform(1, 2, (null.shape[1], 1)).T / (reach @ np.abs(null))).T
        )
        if not (others := loss.reduce(_rows_off, probe, _quota(loss))):
            return sample
        sample = joined([sample, *others], loss.design.centre)
    raise SeparationUndecidedError("no sample of the rows spans them all")


def find_partitioned_separation(
    loss: PartitionedLoss, sample: Loss | None = None, signs: Array | None = None
) -> Separation:
    """`sample` is a spanning one. Rows have no numbers here, so each perfectly predicted one shows as -1."""
    sample = sample or spanning_sample(loss)
    for _ in range(_MOST_ROUNDS):
        found = find_separation(sample, is_finite=True, signs=signs)
        if not found.separated:
            return found
        table = np.atleast_2d(found.direction).T
        direction = as_direction(inequalities_of(sample), inequalities_of(sample).as_coef(table))
        # The sample's least strict margin is 1.
        rounding = _ROUNDING * np.abs(direction).reshape(table.shape).max(axis=1) @ loss.design.reach
        tie = float(np.clip(10 * rounding, 1e-6, 1e-2))
        least = tie if found.kind == COMPLETE else -tie
        others, n_perfect, n_tied = loss.reduce(_check_direction, direction, tie, least, _quota(loss))
        if not others:
            found.rows, found.pairs = np.broadcast_to(-1, n_perfect), n_tied == 0
            return found
        sample = joined([sample, *others], loss.design.centre)
    raise SeparationUndecidedError("no sample of the rows agrees with them all")


def _quota(loss: PartitionedLoss) -> int:
    return max(20, _ROWS_FOR_ROUND // len(loss.parts))


def _rows_off(loss: Loss, probe: Array, quota: int) -> list[Loss]:
    """Rows that a direction moves, each by a different amount."""
    moves = np.abs(loss.design.scores(probe)[:, 0])
    rows = np.flatnonzero((moves > _ROUNDING) & (loss.likelihood.weights > 0))
    rows = rows[np.unique(moves[rows], return_index=True)[1]]
    return _taken(loss, rows[:: len(rows) // quota + 1])


def _check_direction(loss: Loss, direction: Array, tie: float, least: float, quota: int) -> tuple[Any, ...]:
    """The rows that fall furthest below `least`, the count of perfect ones, and the classes that tie."""
    system = inequalities_of(Loss(loss.design, loss.likelihood))
    margins = np.where(system.live, system.margins(direction), np.inf)
    worst, ties = margins.min(axis=1), margins <= tie
    rows = np.flatnonzero(worst <= least)
    n_perfect = np.count_nonzero(row_any(system.live) & ~row_any(ties))
    return _taken(loss, rows[np.argsort(worst[rows])[:quota]]), n_perfect, 1 - pairs_apart(system, ties)


def _taken(loss: Loss, rows: Array) -> list[Loss]:
    return [loss.on_sample(Sample(np.sort(rows), np.ones(len(rows))))] if len(rows) else []
