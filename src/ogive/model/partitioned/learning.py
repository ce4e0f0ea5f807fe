"""Levels, knots and scaling from all partitions.

Each is reduced to a few values from which the ordinary learner draws what it would from all rows.
"""

from collections.abc import Mapping
from dataclasses import dataclass, replace
from inspect import signature
from typing import Any, NamedTuple

import numpy as np
from scipy.linalg import eigh_tridiagonal

from ogive.engine.partitions import Partitions
from ogive.engine.solvers.choice import LARGEST_HESSIAN
from ogive.level_order import merged_order
from ogive.model.errors import ModelError
from ogive.model.formula.curves import CURVES, knot_count
from ogive.model.formula.expressions import Column, Constant, Expression, evaluate
from ogive.model.formula.learning import Learner, moment, schema_from
from ogive.model.formula.parsing import Terms
from ogive.model.formula.schema import Factor, Schema
from ogive.model.formula.translation import Source
from ogive.model.record import Intake
from ogive.model.variables import Array, Coded, Values, as_coded
from ogive.tables import Kind
from ogive.tables.errors import quoted

_BINS = 2048
_EVERYWHERE = (-np.inf, np.inf)


class Rows(NamedTuple):
    """One partition's complete rows, and the individuals in each."""

    number: int
    values: Values
    totals: Array
    intake: Intake


class _Levels(NamedTuple):
    order: tuple[str, ...]
    used: list[str]
    is_numbered: bool


def learn_from_all(
    terms: Terms,
    variables: Mapping[str, Kind],
    sample: Values,
    offset: str | None,
    parts: Partitions,
    levels: Mapping[str, Coded],
) -> Schema:
    """`levels` are those of the columns that have been counted already."""
    return schema_from(_Learner(sample, np.ones(1), False, variables, parts, levels), terms, offset)


def levels_in(column: Array | Coded, name: str) -> _Levels:
    coded = as_coded(column)
    used = [coded.levels[code] for code in np.flatnonzero(np.bincount(coded.codes + np.intp(1))[1:])]
    if len(used) > LARGEST_HESSIAN:
        raise ModelError(
            f"There are more than {LARGEST_HESSIAN:,} levels in {quoted(name)}, which is the limit over "
            "partitions. Leave it out, or merge its rare levels."
        )
    order = coded.levels if len(coded.levels) <= 10 * LARGEST_HESSIAN else tuple(used)
    return _Levels(order, used, not isinstance(column, Coded))


def merged_levels(found: list[_Levels], is_file: bool) -> Coded:
    """Each level once. A file's levels, like numbers, are sorted by size where they can be."""
    keys = (float, None) if is_file or found[0].is_numbered else (None, float)
    used = {level for each in found for level in each.used}
    levels = tuple(level for level in merged_order((each.order for each in found), keys) if level in used)
    return Coded(np.arange(len(levels)), levels).unpadded()


def statistic(parts: Partitions, name: str, expression: Expression, ddof: Constant) -> float:
    if name in ("min", "max", "median"):
        return float(_quantiles(parts, expression, np.array([0.5]))[("min", "median", "max").index(name)])
    x, weights, count = _nodes(parts, expression, 2)
    return moment(name, x, weights, count, float(ddof.value))


@dataclass
class _Learner(Learner):
    parts: Partitions
    levels: Mapping[str, Coded]

    def statistic(self, name: str, expression: Expression, ddof: Constant) -> float:
        if isinstance(evaluate(expression, self.values), Coded):
            return super().statistic(name, expression, ddof)
        return statistic(self.parts, name, expression, ddof)

    def with_basis(self, source: Source, expression: Expression, column: Array | Coded) -> Factor:
        weights = None
        if source.basis in (None, "C"):
            known = self.levels.get(expression.column) if isinstance(expression, Column) else None
            column = known or merged_levels(self.parts.reduce(_levels, expression, source.name), False)
        elif not isinstance(column, Coded):
            call = signature(CURVES[str(source.basis)]).bind(
                column, None, *source.arguments, **source.options
            )
            call.apply_defaults()
            options = dict(list(call.arguments.items())[2:])
            if source.basis == "poly":
                column, weights, _ = _nodes(self.parts, expression, max(int(options["degree"]), 1) + 1)
            else:
                column, options = self._with_knots(expression, options)
                source = replace(source, arguments=(), options=options)
        learner = Learner({}, np.ones(len(column)) if weights is None else weights, False, self.kinds)
        return learner.with_basis(source, expression, column)

    def _with_knots(self, expression: Expression, options: dict[str, Any]) -> tuple[Array, dict[str, Any]]:
        """The least and the greatest value, and a spline's options with its knots spelled out."""
        df, knots = options["df"], options["knots"]
        least = options["degree"] + options["include_intercept"] if "degree" in options else 1
        shares = np.linspace(0, 1, 2 if df is None else knot_count(df, knots, least) + 2)[1:-1]
        stated = options["lower_bound"], options["upper_bound"]
        bounds = tuple(
            wide if bound is None else bound for bound, wide in zip(stated, _EVERYWHERE, strict=True)
        )
        found = _quantiles(self.parts, expression, shares, bounds)
        return found[[0, -1]], options if df is None else options | {"df": None, "knots": found[1:-1]}


def _levels(rows: Rows, expression: Expression, name: str) -> list[_Levels]:
    return [levels_in(evaluate(expression, rows.values), name)]


def _finite(rows: Rows, expression: Expression, bounds: Any = _EVERYWHERE) -> tuple[Array, Array]:
    x = evaluate(expression, rows.values)
    if isinstance(x, Coded):
        raise ModelError("A mean, a spread or a quantile needs numbers, not text.")
    is_inside = np.isfinite(x) & (x >= bounds[0]) & (x <= bounds[1])
    return x[is_inside], rows.totals[is_inside]


def _nodes(parts: Partitions, expression: Expression, size: int) -> tuple[Array, Array, int]:
    """Weighted values with the same moments as all rows, below the power 2 * size; and the count of rows."""
    found, count = parts.reduce(_quadrature, expression, size)
    if not count:
        raise ModelError("A term of the formula is undefined in every row. Change its transform.")
    x, weights = np.hstack(found)
    return x[weights > 0], weights[weights > 0], count


def _quadrature(rows: Rows, expression: Expression, size: int) -> tuple[list[Array], int]:
    """Gauss's nodes and weights, from the Lanczos recurrence on this partition's values."""
    x, weights = _finite(rows, expression)
    if len(np.unique(x[:1000])) <= size and len(distinct := np.unique(x)) <= size:
        return [np.array((distinct, np.bincount(np.searchsorted(distinct, x), weights)))], len(x)
    mean = np.average(x, weights=weights)
    centred, basis = x - mean, [np.sqrt(weights / weights.sum())]
    diagonal, beside = [], []
    for _ in range(size):
        vector = centred * basis[-1]
        diagonal.append(vector @ basis[-1])
        for earlier in basis * 2:
            vector -= (vector @ earlier) * earlier
        beside.append(np.linalg.norm(vector))
        basis.append(vector / (beside[-1] or 1.0))
    nodes, vectors = eigh_tridiagonal(diagonal, beside[:-1])
    return [np.array((nodes + mean, weights.sum() * vectors[0] ** 2))], len(x)


def _quantiles(parts: Partitions, expression: Expression, shares: Array, bounds: Any = _EVERYWHERE) -> Array:
    """The least value, what `curves.quantiles` gives for all rows, and the greatest value.

    A sample gives bins, a histogram tells which of them hold the quantiles, and only those values travel.
    """
    found, extremes, count = parts.reduce(_sketch, expression, bounds, max(16, 20 * _BINS // len(parts)))
    if not count:
        raise ModelError("A term of the formula has no value within its bounds. Change the term.")
    if not len(shares):
        return np.array([min(extremes), max(extremes)])
    x, sizes = np.hstack(found)
    order = np.argsort(x)
    reached = np.cumsum(sizes[order])
    edges = np.unique(x[order][np.searchsorted(reached, np.linspace(0, reached[-1], _BINS, endpoint=False))])
    mass = parts.reduce(_histogram, expression, bounds, edges)
    unit = max(1.0, count / mass.sum())
    position = shares * (mass.sum() * unit - 1)
    ranks = np.floor(position) + np.array([[0], [1]])
    bins = np.minimum(np.searchsorted(np.cumsum(mass) * unit, ranks, side="right"), np.flatnonzero(mass)[-1])
    x, weights = np.hstack(parts.reduce(_values_in_bins, expression, bounds, edges, np.unique(bins)))
    # Each other bin counts as one value at its lower edge, where no rank falls.
    others = np.setdiff1d(np.flatnonzero(mass), bins)
    x, weights = np.append(x, np.append(min(extremes), edges)[others]), np.append(weights, mass[others])
    order = np.argsort(x)
    low, high = x[order][np.searchsorted(np.cumsum(weights[order] * unit)[:-1], ranks, side="right")]
    return np.concatenate(([min(extremes)], low + (position - ranks[0]) * (high - low), [max(extremes)]))


def _sketch(
    rows: Rows, expression: Expression, bounds: Any, size: int
) -> tuple[list[Array], list[float], int]:
    x, _ = _finite(rows, expression, bounds)
    if not len(x):
        return [], [], 0
    drawn = np.random.default_rng(0).choice(x, min(size, len(x)))
    return [np.array((drawn, np.full(len(drawn), len(x) / len(drawn))))], [x.min(), x.max()], len(x)


def _histogram(rows: Rows, expression: Expression, bounds: Any, edges: Array) -> Array:
    x, weights = _finite(rows, expression, bounds)
    return np.bincount(np.searchsorted(edges, x, side="right"), weights, len(edges) + 1)


def _values_in_bins(
    rows: Rows, expression: Expression, bounds: Any, edges: Array, bins: Array
) -> list[Array]:
    x, weights = _finite(rows, expression, bounds)
    is_wanted = np.isin(np.searchsorted(edges, x, side="right"), bins)
    distinct, places = np.unique(x[is_wanted], return_inverse=True)
    return [np.array((distinct, np.bincount(places, weights[is_wanted])))]
