"""L1 fits: solve on the few columns that matter, then check the optimality conditions of all of them."""

from collections.abc import Iterator, Sequence
from dataclasses import replace

import numpy as np

from ogive.engine.compilation import Array
from ogive.engine.designs import Dense
from ogive.engine.direct import descend_directly, suits_direct
from ogive.engine.loss import Loss, Point
from ogive.engine.penalty import Penalty
from ogive.engine.solvers.extrapolation import MOST_KNOTS, Knot
from ogive.engine.solvers.newton import Descent, Settings
from ogive.engine.solvers.path import follow_path
from ogive.engine.solvers.quasi_newton import pass_cost
from ogive.engine.threads import run_tasks, split_rows

# One product with many residuals costs far less than many with one.
_MOST_RESIDUALS = 24
_MOST_RESIDUAL_ENTRIES = 1_600_000
_SPARE_COLUMNS = 150
_KNOTS = 2 * MOST_KNOTS  # enough for two threads that take turns
_PATIENCE = 15  # iterations on rough sets, after which they stop dropping columns


def needs_working_set(loss: Loss, penalty: Penalty, n_fits: int) -> bool:
    """A single sparse fit does without: its sweeps skip idle columns, and its passes are cheap."""
    design = loss.design
    if loss.stand_in is not None or np.count_nonzero(penalty.l1) < design.n_columns / 2:
        return False
    if n_fits > 10:
        return design.n_columns > 200 or (design.n_columns > 20 and pass_cost(loss) > 2e6)
    return isinstance(design, Dense) and design.n_columns > 200


def follow_on_working_sets(
    loss: Loss, penalty: Penalty, strengths: Sequence[float], point: Point, settings: Settings
) -> Iterator[tuple[Array, int, bool]]:
    """For each strength in turn: the raw coefficients, the iterations and whether it is the optimum."""
    n_rows, n_outputs = point.scores.shape
    most = max(
        1,
        min(
            _MOST_RESIDUALS // min(n_outputs, 3),
            _MOST_RESIDUAL_ENTRIES // (max(n_rows, loss.shape[0]) * n_outputs),
        ),
    )
    batch, done, spent, knots = most, 0, 0, list[Knot]()
    is_kept = (penalty.l1 == 0).ravel()
    may_go_direct = True
    while done < len(strengths):
        upcoming = strengths[done : done + batch]
        rows, is_complete = _choose_rows(penalty, point, is_kept, upcoming)
        if len(rows) > _largest_share(loss, len(strengths) - done) * loss.shape[0]:
            for descent in _follow_all(loss, penalty, strengths[done:], point, settings, knots):
                yield loss.design.to_raw(descent.coef), spent + descent.n_iter, descent.converged
                spent = 0
            return
        is_direct = may_go_direct and suits_direct(loss, penalty, settings, len(rows), len(strengths))
        subset = _Subset(loss, penalty, rows, is_direct)
        if is_complete:
            descents = subset.follow(upcoming, point, settings, [] if spent else knots)
        else:  # far more columns are waiting than were let in, so accuracy would be wasted
            descents = subset.follow(upcoming[:1], point, replace(settings, tol=0.03, rough=True), [])
        may_go_direct &= subset.is_direct == is_direct
        n_passed, point = subset.check(descents, upcoming)
        n_passed *= is_complete
        for descent in descents[:n_passed]:
            raw = loss.design.to_raw(subset.padded(descent.coef))
            yield raw, spent + descent.n_iter, descent.converged
            done, spent = done + 1, 0
        knots += [Knot(upcoming[at], subset.padded(descents[at].coef)) for at in range(n_passed)[-_KNOTS:]]
        del knots[:-_KNOTS]
        spent += descents[n_passed].n_iter if n_passed < len(descents) else 0
        batch = max(1, batch // 2, n_passed) if spent else min(most, batch + batch // 2 + 1)
        # A set only grows until its strength is solved, so no two sets can take turns for ever.
        is_kept = (penalty.l1 == 0).ravel()
        is_kept[rows] |= n_passed == 0 and (is_complete or spent > _PATIENCE)


def _largest_share(loss: Loss, n_fits: int) -> float:
    """A working set with more of the columns is not worth its copy, nor its new Hessian at every turn."""
    return 0.35 if n_fits > 10 and loss.design.n_rows < 20 * loss.shape[0] else 0.75


def _follow_all(
    loss: Loss,
    penalty: Penalty,
    strengths: Sequence[float],
    point: Point,
    settings: Settings,
    knots: list[Knot],
) -> Iterator[Descent]:
    descents = []
    if suits_direct(loss, penalty, settings, loss.shape[0], len(strengths)):
        descents = descend_directly(loss, penalty, strengths, point.coef, settings, knots)
        yield from descents
    if rest := strengths[len(descents) :]:
        if descents:
            point, knots = loss.evaluate(descents[-1].coef), []
        yield from follow_path(loss, penalty, rest, point, settings, knots)


class _Subset:
    """The problem on some rows of the coefficients, with all others at zero."""

    def __init__(self, loss: Loss, penalty: Penalty, rows: Array, is_direct: bool) -> None:
        self._loss, self._penalty, self._rows = loss, penalty, rows
        self.is_direct = is_direct

    def follow(
        self, strengths: Sequence[float], point: Point, settings: Settings, knots: list[Knot]
    ) -> list[Descent]:
        rows = self._rows
        start = Point(point.coef[rows], point.loss, point.gradient[rows], point.scores)
        earlier = [Knot(knot.strength, knot.coef[rows]) for knot in knots]
        loss, penalty = self._loss, self._penalty.on_rows(rows)
        if self.is_direct:
            if descents := descend_directly(
                loss, penalty, strengths, start.coef, settings, earlier, rows[1:] - 1
            ):
                return descents
            self.is_direct = False
        part = loss.on_design(loss.design.select(rows[1:] - 1))
        return list(follow_path(part, penalty, strengths, start, settings, earlier))

    def check(self, descents: list[Descent], strengths: Sequence[float]) -> tuple[int, Point]:
        """How many of the first fits no other column would enter, and the point to go on from."""
        n_outputs = self._loss.shape[1]
        residuals = np.empty((len(descents), n_outputs, self._loss.design.n_rows))

        def fill(part: slice) -> None:
            for lines, each in zip(residuals[part], descents[part], strict=True):
                lines[:] = self._loss.residual(each.point).T

        run_tasks(fill, split_rows(len(descents), 8 * residuals.size))
        gradients = self._loss.design.transposed(residuals.reshape(-1, residuals.shape[2]).T)
        entries = self._penalty.entry_strengths(gradients, n_outputs)
        entries[:, self._rows] = 0.0
        is_missed = entries.max(axis=1) > np.multiply(strengths[: len(descents)], 1 + 1e-9)
        n_passed = int(np.append(is_missed & [each.converged for each in descents], True).argmax())
        last = min(n_passed, len(descents) - 1)
        point, gradient = descents[last].point, gradients[:, last * n_outputs : (last + 1) * n_outputs].copy()
        return n_passed, Point(
            self.padded(point.coef), point.loss, gradient, np.ascontiguousarray(point.scores)
        )

    def padded(self, coef: Array) -> Array:
        full = np.zeros(self._loss.shape)
        full[self._rows] = coef
        return full


def _choose_rows(
    penalty: Penalty, point: Point, is_kept: Array, upcoming: Sequence[float]
) -> tuple[Array, bool]:
    """Rows of the coefficients to work on, and whether they include all that want to move at once."""
    is_needed = is_kept | point.coef.any(axis=1)
    entry = np.where(is_needed, np.inf, penalty.entry_strengths(point.gradient, point.coef.shape[1])[0])
    n_needed, spare = int(is_needed.sum()), min(_SPARE_COLUMNS, 2 + len(entry) // 25)
    likely = int((entry > 0.95 * upcoming[-1]).sum())
    size = min(max(likely, n_needed + spare), n_needed + max(2 * _SPARE_COLUMNS, n_needed), len(entry))
    rows = np.sort(np.argpartition(-entry, size - 1)[:size])
    return rows, int((entry > upcoming[0]).sum()) <= size
