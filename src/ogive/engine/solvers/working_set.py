"""L1 fits on wide data: solve on a few columns, then check the optimality conditions of all of them."""

from collections.abc import Iterator, Sequence
from dataclasses import replace

import numpy as np

from ogive.engine.compilation import Array
from ogive.engine.loss import Loss, Point
from ogive.engine.penalty import Penalty
from ogive.engine.solvers.choice import choose_stepper
from ogive.engine.solvers.newton import Descent, Settings, minimise

_FEWEST_COLUMNS = 100
# One product with several residuals costs little more than one with a single residual.
_MOST_RESIDUALS = 16
_MOST_RESIDUAL_ENTRIES = 1 << 22


def needs_working_set(loss: Loss) -> bool:
    return loss.design.n_columns > 2 * _FEWEST_COLUMNS


def descend_on_working_sets(
    loss: Loss, penalties: Sequence[Penalty], point: Point, settings: Settings
) -> Iterator[tuple[Array, int, bool]]:
    """For each penalty in turn: the coefficients, the iterations taken and whether they are the optimum."""
    n_rows, n_outputs = point.scores.shape
    batch = max(1, min(_MOST_RESIDUALS // n_outputs, _MOST_RESIDUAL_ENTRIES // (n_rows * n_outputs)))
    done, spent, kept = 0, 0, np.zeros(loss.shape[0], dtype=bool)
    while done < len(penalties):
        upcoming = penalties[done : done + batch]
        rows, is_complete = _choose_rows(point, upcoming, kept)
        if not is_complete:
            # Far more columns want to enter than were let in, so accuracy would be wasted.
            upcoming = upcoming[:1]
        local = settings if is_complete else replace(settings, tol=0.03, rough=True)
        descents = _descend(loss.on_design(loss.design.select(rows[1:] - 1)), rows, upcoming, point, local)
        residuals = np.hstack([loss.residual(descent.point) for descent in descents])
        gradients = loss.design.transposed(residuals)
        kept[:] = False
        for index, (penalty, descent) in enumerate(zip(upcoming, descents, strict=True)):
            gradient = gradients[:, index * n_outputs : (index + 1) * n_outputs]
            missed = _missed(penalty, gradient, rows)
            spent += descent.n_iter
            failed = is_complete and not descent.converged
            if failed or (is_complete and not missed.any()):
                yield _padded(descent.coef, rows, loss.shape), spent, descent.converged
                done, spent = done + 1, 0
                continue
            # A set only grows until its penalty is solved, so no two sets can take turns for ever.
            kept[rows] = is_complete
            break
        point = Point(
            _padded(descent.point.coef, rows, loss.shape), descent.point.loss, gradient, descent.point.scores
        )


def _choose_rows(point: Point, upcoming: Sequence[Penalty], kept: Array) -> tuple[Array, bool]:
    """Rows of the coefficients to work on, and whether they include all that now want to move."""
    penalty = upcoming[-1]
    needed = kept | point.coef.any(axis=1) | (penalty.l1 == 0).ravel()
    # The ratio of gradient to penalty does not depend on a column's units.
    urge = penalty.violation(point.coef, point.gradient).max(axis=1) / penalty.l1.ravel()
    urge[needed] = np.inf
    n_needed = np.count_nonzero(needed)
    wanting = np.count_nonzero((upcoming[0].violation(point.coef, point.gradient) > 0).any(axis=1) & ~needed)
    room = max(_FEWEST_COLUMNS, 2 * n_needed)
    size = min(
        n_needed + min(room, max(_FEWEST_COLUMNS, np.count_nonzero(urge > -0.15) - n_needed)), len(urge)
    )
    rows = np.sort(np.argpartition(-urge, size - 1)[:size])
    return rows, wanting <= size - n_needed or size == len(urge)


def _descend(
    part: Loss, rows: Array, penalties: Sequence[Penalty], point: Point, settings: Settings
) -> list[Descent]:
    point = Point(point.coef[rows], point.loss, point.gradient[rows], point.scores)
    stepper, descents = choose_stepper(part, is_smooth=False), []
    reach = part.design.reach if len(penalties) > 1 else None
    for penalty in penalties:
        descents.append(minimise(part, penalty.on_rows(rows), point, stepper, settings, reach))
        point = descents[-1].point
    return descents


def _missed(penalty: Penalty, gradient: Array, rows: Array) -> Array:
    """Which coefficients outside the working set should not be zero."""
    missed = penalty.violation(np.zeros(gradient.shape), gradient) > 1e-9 * penalty.l1
    missed[rows] = False
    return missed


def _padded(coef: Array, rows: Array, shape: tuple[int, int]) -> Array:
    full = np.zeros(shape)
    full[rows] = coef
    return full
