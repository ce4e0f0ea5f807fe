"""From the search's finding to the answer that users see."""

import numpy as np

from ogive.engine import Array, Design, Loss, own_threads
from ogive.engine.fitting import require_finite
from ogive.engine.inference import against_baseline
from ogive.engine.partitions import PartitionedLoss
from ogive.separability.errors import SeparationUndecidedError
from ogive.separability.inequalities import Inequalities, inequalities_of, row_any
from ogive.separability.result import COMPLETE, NONE, QUASI_COMPLETE, Separation
from ogive.separability.search import DENSE_LIMIT, Finding
from ogive.separability.signs import search_with_signs
from ogive.separability.status import statuses


def find_separation(loss: Loss, is_finite: bool = False, signs: Array | None = None) -> Separation:
    """The verdict alone, for callers that need no fit. `is_finite` says that X has been checked."""
    if isinstance(loss, PartitionedLoss):
        from ogive.separability.partitioned import find_partitioned_separation

        return find_partitioned_separation(loss, signs=signs)
    if not is_finite:
        require_finite_design(loss.design)
    with own_threads(), np.errstate(all="ignore"):
        return describe(search_with_signs(inequalities_of(Loss(loss.design, loss.likelihood)), signs))


def require_finite_design(design: Design) -> None:
    """A sample may settle the question, so nothing else is sure to look at every row."""
    with np.errstate(all="ignore"):
        if not np.isfinite(design.transposed(np.ones((design.n_rows, 1)))).all():
            require_finite(*design.column_range())


def describe(finding: Finding) -> Separation:
    system, strict = finding.system, finding.strict
    n_classes = system.shape[1] + 1

    def as_users_see(table: Array) -> Array:
        return table.ravel() if n_classes == 2 else np.ascontiguousarray(table.reshape(system.shape).T)

    def status() -> Array:
        with own_threads(), np.errstate(all="ignore"):
            return as_users_see(statuses(finding))

    if strict is None or finding.direction is None:
        nothing, zeros = np.empty(0, np.intp), as_users_see(np.zeros(system.shape))
        known = as_users_see(statuses(finding)) if finding.is_full_rank else status
        return Separation(NONE, nothing, zeros, known, nothing, np.zeros((n_classes, n_classes), bool))
    ties = system.live & ~strict
    finding.direction = finding.direction / _verified_margin(system, finding.direction, strict, ties)
    pairs = pairs_apart(system, ties)
    return Separation(
        QUASI_COMPLETE if ties.any() else COMPLETE,
        np.flatnonzero(row_any(strict) & ~row_any(ties)),
        as_users_see(against_baseline(finding.raw(finding.direction))),
        status,
        _separating_columns(system, finding.direction, strict, pairs),
        pairs,
    )


def _verified_margin(system: Inequalities, direction: Array, strict: Array, ties: Array) -> float:
    """The least strict margin, after checking on all rows that it stands clear of every tie's."""
    margins = system.margins(direction)
    least = float(margins[strict].min())
    rounding = 1e-9 * float(np.abs(direction).reshape(system.shape).max(axis=1) @ system.design.reach)
    if not (
        least > 0
        and np.abs(margins[ties]).max(initial=0.0) <= np.clip(10 * rounding, 1e-6 * least, 1e-2 * least)
    ):
        raise SeparationUndecidedError("the direction that was found did not pass its check")
    return least


def pairs_apart(system: Inequalities, ties: Array) -> Array:
    n_classes = ties.shape[1]
    rows, rivals = np.nonzero(ties)
    is_tied = np.eye(n_classes, dtype=bool)
    is_tied[system.winners(rows, rivals), rivals] = True
    return ~(is_tied | is_tied.T)


def _separating_columns(system: Inequalities, direction: Array, strict: Array, pairs: Array) -> Array:
    """The columns that each do the whole job alone, or else those of the direction, largest first."""
    shares = np.abs(direction * system.scale).reshape(system.shape).max(axis=1)[1:]
    columns = np.argsort(-shares, kind="stable")[: np.count_nonzero(shares > 1e-9 * shares.max(initial=0.0))]
    if len(columns) < 2 or system.size > DENSE_LIMIT or not system.design.has_intercept:
        return columns
    rows, rivals = np.nonzero(strict)
    winners = system.winners(rows, rivals)
    if not pairs[winners, rivals].all():
        return columns
    members = [rows[winners == each] for each in range(len(pairs))]
    if not all(len(each) for each in members):
        return columns
    # A few rows rule most columns out, and the others are then checked on all rows.
    alone = np.arange(system.design.n_columns)
    for count in (200, None):
        design = system.design if count else system.design.select(alone)
        low, high = np.array([design.take(each[:count]).column_range() for each in members]).transpose(
            1, 0, 2
        )
        first, second = np.nonzero(pairs)
        alone = alone[((high[first] < low[second]) | (high[second] < low[first])).all(axis=0)]
        if not len(alone):
            return columns
    return alone
