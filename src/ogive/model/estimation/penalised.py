"""Ridge, lasso and elastic net on standardised columns, with C chosen by held-out log loss."""

from collections.abc import Callable, Iterator, Sequence

import numpy as np
from scipy.linalg import lapack

from ogive import engine
from ogive.engine import Dense, ElasticNet, Loss, Penalty, Settings
from ogive.engine.row_space import row_products
from ogive.model.data.observations import Observations
from ogive.model.data.splits import default_shares, splits
from ogive.model.errors import ModelError
from ogive.model.estimation.matrix import Matrix
from ogive.model.formula.schema import Schema
from ogive.model.options import Bounds, limits
from ogive.model.progress import steps
from ogive.model.record import Search
from ogive.model.variables import Array
from ogive.tables.errors import listed, quoted

# The held-out loss of a ridge is smooth in C, so a coarse grid and a parabola find its least.
_GRID, _RIDGE_GRID = 30, 13
# Neighbouring penalties differ far more than this.
_SEARCH = Settings(tol=1e-2)
# Up to this many rows, a ridge on far more columns is searched in the space of the rows.
_FEW_ROWS, _COLUMNS_AT_ONCE = 1000, 4096
# From this many rows for each coefficient, so many penalties are fitted as one path.
_TALL, _STRIDE = 20, 15


def elastic_net(
    l1_ratio: float, bounds: Bounds | None, schema: Schema, matrix: Matrix, is_refit: bool
) -> ElasticNet:
    if not bounds:
        return ElasticNet(l1_ratio, standardize=True)
    table = np.tile([-np.inf, np.inf], (schema.size, 1))
    rows = {name: [row] for row, name in enumerate(schema.names) if row}
    rows = {term.name: schema.rows_of(term) for term in schema.terms} | rows
    for name, pair in bounds.items():
        alike = [each for each in rows if each.casefold() == str(name).strip().casefold()]
        if name in rows or len(alike) == 1:
            table[rows[name if name in rows else alike[0]]] = limits(name, pair)
        elif not is_refit:
            raise ModelError(
                f"There is no term {quoted(str(name))} to bound. Choose from {listed(list(rows))}."
            )
    low, high = table[matrix.rows[1:]].T
    return ElasticNet(l1_ratio, standardize=True, bounds=(low, high))


def search_strength(
    net: ElasticNet, observations: Observations, loss_of: Callable[[Observations], Loss], seed: int
) -> tuple[Search | None, Array | None]:
    """Weaken the penalty on all splits together, until it no longer helps. Also a start for the best fit.

    Both are None if no row can be held out, and wide data give no start.
    """
    whole = loss_of(observations)
    parts = list(splits(observations, default_shares(observations, whole.shape[0]), seed))
    return search_on(
        net, whole, [loss_of(part.train) for part in parts], [loss_of(part.test) for part in parts]
    )


def search_on(
    net: ElasticNet, whole: Loss, trains: list[Loss], tests: list[Loss]
) -> tuple[Search | None, Array | None]:
    if not trains:
        return None, None
    total, held = whole.likelihood.weights.sum(), sum(loss.likelihood.weights.sum() for loss in tests)
    # Scaled, so that each individual feels the same penalty in a split as in the whole.
    units = [net.penalty(loss, total / loss.likelihood.weights.sum()) for loss in trains]
    grid = net.grid(whole, _GRID if net.l1_ratio else _RIDGE_GRID)
    design = whole.design
    is_wide = design.n_rows <= min(_FEW_ROWS, design.n_columns / 4) and units[0].is_smooth
    if is_wide and isinstance(design, Dense):
        for at, unit in enumerate(units):
            narrow = _in_row_space(design, unit.l2[1:, 0])
            trains[at], tests[at] = trains[at].on_design(narrow), tests[at].on_design(narrow)
            units[at] = Penalty.on_columns(np.zeros(narrow.n_columns), np.ones(narrow.n_columns))
    losses: list[float] = []
    for coefs in _fits_along(trains, units, grid.tolist()):
        points = [loss.evaluate(loss.design.from_raw(coef)) for loss, coef in zip(tests, coefs, strict=True)]
        losses.append(sum(point.loss for point in points) / held)
        if np.argmin(losses) == len(losses) - 1:
            best = coefs[0]
        elif _has_turned(losses, patience=len(grid) // 10):
            break
    return Search(tuple(grid[: len(losses)].tolist()), tuple(losses), len(trains)), None if is_wide else best


def _fits_along(trains: list[Loss], units: list[Penalty], Cs: list[float]) -> Iterator[tuple[Array, ...]]:
    """For each C in turn, the coefficients of each split.

    Fits along one path share their Hessians, but may run past the last C that is wanted. That is dear only
    where weak penalties leave too few rows for the coefficients, or each pass reads files.
    """
    first = trains[0]
    starts: Sequence[Array | None] = [None] * len(trains)
    is_tall = first.stand_in is None and first.design.n_rows >= _TALL * first.shape[0] * first.shape[1]
    stride = _STRIDE if is_tall else 1
    for at in steps("Choosing C", range(0, len(Cs), stride)):
        strengths = [1 / C for C in Cs[at : at + stride]]
        paths = [
            [each.coef for each in engine.fit_path(loss, unit, strengths, _SEARCH, start)]
            for loss, unit, start in zip(trains, units, starts, strict=True)
        ]
        starts = [path[-1] for path in paths]
        yield from zip(*paths, strict=True)


def _in_row_space(design: Dense, ridge: Array) -> Dense:
    """At most a column for each row, on which a unit ridge gives the scores that `ridge` gives on all."""
    upper, pivots, rank, _ = lapack.dpstrf(row_products(design, ridge))
    return Dense(np.triu(upper[:rank]).T[np.argsort(pivots)], design.has_intercept)


def _has_turned(losses: list[float], patience: int) -> bool:
    """A curve may be flat, or rise a little, before the columns that matter come in."""
    least = min(losses)
    is_past = len(losses) - 1 - losses.index(least) >= patience
    return is_past and losses[-1] > least + 0.02 * max(losses[0] - least, 0.5 * least)
