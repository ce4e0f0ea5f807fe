"""Splines and polynomials, learned from weighted values. Names and options are formulaic's."""

from collections.abc import Callable, Sequence
from math import factorial
from typing import Any

import numpy as np

from ogive.model.formula.bases import Piecewise
from ogive.model.variables import Array

_EXTRAPOLATIONS = ("linear", "extend", "clip", "zero", "na", "raise")
MOST_KNOTS, MOST_DEGREE = 500, 50


def quantiles(x: Array, weights: Array, shares: Array) -> Array:
    """NumPy's quantiles of the values repeated by their weights."""
    if (weights == 1).all():
        return np.quantile(x, shares)
    order = np.argsort(x)
    # Weights that sum to less than the rows are shares, not counts.
    reached = np.cumsum(weights[order] * max(1.0, 1 / weights.mean()))
    position = shares * (reached[-1] - 1)
    below = np.floor(position)
    low, high = (x[order][np.searchsorted(reached[:-1], at, side="right")] for at in (below, below + 1))
    return low + (position - below) * (high - low)


def poly(x: Array, weights: Array, /, degree: int = 1, raw: bool = False) -> Piecewise:
    """Orthonormal polynomials, by their three-term recurrence."""
    _check_degree(degree, least=1)
    table = np.eye(degree + 1)
    if raw:
        return Piecewise(tuple(map(str, range(degree))), (), (0.0,), _nested(table[None, :, 1:]))
    if len(np.unique(x)) <= degree:
        raise ValueError("the degree must be below the number of distinct values")
    origin = float(np.average(x, weights=weights))
    x, before, current = x - origin, np.zeros(len(x)), np.ones(len(x))
    norms = [weights.sum()]
    for power in range(1, degree + 1):
        alpha, beta = weights @ (x * current**2) / norms[-1], norms[-1] / norms[-2] if power > 1 else 0.0
        before, current = current, (x - alpha) * current - beta * before
        last = table[:, power - 1]
        table[:, power] = np.roll(last, 1) - alpha * last - beta * table[:, power - 2]
        norms.append(weights @ current**2)
    labels = tuple(map(str, range(1, degree + 1)))
    return Piecewise(labels, (), (origin,), _nested((table / np.sqrt(norms))[None, :, 1:]))


def bs(
    x: Array,
    weights: Array,
    /,
    df: int | None = None,
    knots: Sequence[float] | None = None,
    degree: int = 3,
    include_intercept: bool = False,
    lower_bound: float | None = None,
    upper_bound: float | None = None,
    extrapolation: str = "linear",
) -> Piecewise:
    """B-splines."""
    from scipy.interpolate import BSpline

    _check_degree(degree, least=0)
    least = degree + include_intercept
    count = 0 if df is None and knots is None else knot_count(df, knots, least)
    breaks = _breaks(x, weights, count, knots, lower_bound, upper_bound)
    # A knot on a bound would only add a column of zeros.
    inner = breaks[(breaks > breaks[0]) & (breaks < breaks[-1])]
    padded = np.concatenate(([breaks[0]] * (degree + 1), inner, [breaks[-1]] * (degree + 1)))
    first = 0 if include_intercept else 1
    spline = BSpline(padded, np.eye(len(inner) + degree + 1)[:, first:], degree)
    return _piecewise(spline, np.unique(breaks), degree, extrapolation, first, include_intercept)


def ns(
    x: Array,
    weights: Array,
    /,
    df: int | None = None,
    knots: Sequence[float] | None = None,
    lower_bound: float | None = None,
    upper_bound: float | None = None,
) -> Piecewise:
    """Natural cubic splines with R's span. A coefficient is the rise from the lower bound to a knot."""
    from scipy.interpolate import CubicSpline

    breaks = np.unique(_breaks(x, weights, knot_count(df, knots, 1), knots, lower_bound, upper_bound))
    return _piecewise(CubicSpline(breaks, np.eye(len(breaks))[:, 1:], bc_type="natural"), breaks, 3, "linear")


def _regression_spline(is_cyclic: bool) -> Callable[..., Piecewise]:
    def learn(
        x: Array,
        weights: Array,
        /,
        df: int | None = None,
        knots: Sequence[float] | None = None,
        lower_bound: float | None = None,
        upper_bound: float | None = None,
        constraints: str | None = None,
        extrapolation: str = "extend",
    ) -> Piecewise:
        from scipy.interpolate import CubicSpline

        if constraints not in (None, "center"):
            raise ValueError("the only constraint is 'center'")
        count = knot_count(df, knots, 2 - is_cyclic - bool(constraints))
        distinct = np.unique(x)
        breaks = np.unique(_breaks(distinct, np.ones(len(distinct)), count, knots, lower_bound, upper_bound))
        heights = np.eye(len(breaks) - is_cyclic)
        heights = np.vstack((heights, heights[:1])) if is_cyclic else heights
        ends = "periodic" if is_cyclic else "natural"
        if constraints:
            means = weights @ _piecewise_values(CubicSpline(breaks, heights, bc_type=ends), x, is_cyclic)
            heights = heights @ np.linalg.qr(means[:, None], mode="complete")[0][:, 1:]
        outside = "linear" if extrapolation == "extend" else extrapolation
        # SciPy's own wrapping can round a knot down into the piece before it.
        return _piecewise(CubicSpline(breaks, heights, bc_type=ends, extrapolate=True), breaks, 3, outside)

    return learn


CURVES: dict[str, Callable[..., Piecewise]] = {
    "poly": poly,
    "bs": bs,
    "ns": ns,
    "cr": _regression_spline(is_cyclic=False),
    "cs": _regression_spline(is_cyclic=False),
    "cc": _regression_spline(is_cyclic=True),
}


def _piecewise_values(spline: Any, x: Array, is_cyclic: bool) -> Array:
    if is_cyclic:
        return spline(x)
    inside = np.clip(x, spline.x[0], spline.x[-1])
    return spline(inside) + (x - inside)[:, None] * spline(inside, 1)


def _check_degree(degree: int, least: int) -> None:
    if not least <= degree <= MOST_DEGREE or degree != int(degree):
        raise ValueError(f"the degree must be a whole number from {least} to {MOST_DEGREE}")


def knot_count(df: int | None, knots: Sequence[float] | None, least: int) -> int:
    if (df is None) == (knots is None):
        raise ValueError("give either df or knots")
    if df is not None and df < max(least, 1):
        raise ValueError(f"df must be at least {max(least, 1)}")
    if (np.size(knots) if knots is not None else df or 0) > MOST_KNOTS:
        raise ValueError(f"a spline is limited to {MOST_KNOTS} knots or degrees of freedom")
    return 0 if df is None else df - least


def _breaks(
    x: Array, weights: Array, count: int, knots: Sequence[float] | None, low: float | None, high: float | None
) -> Array:
    low, high = x.min() if low is None else low, x.max() if high is None else high
    inside = (x >= low) & (x <= high)
    if not low < high or not inside.any():
        raise ValueError("a spline needs values that vary between its bounds")
    if knots is None:
        inner = quantiles(x[inside], weights[inside], np.linspace(0, 1, count + 2)[1:-1])
    else:
        inner = np.sort(np.asarray(knots, dtype=np.float64))
    # Given knots may lie outside the values of one fold.
    return np.concatenate(([inner.min(initial=low)], inner, [inner.max(initial=high)]))


def _piecewise(
    spline: Any, breaks: Array, degree: int, extrapolation: str, first: int = 1, spans_intercept: bool = False
) -> Piecewise:
    """A spline's Taylor coefficients at each break, with one more piece beyond each bound."""
    if extrapolation not in _EXTRAPOLATIONS:
        raise ValueError(f"extrapolation is one of {', '.join(_EXTRAPOLATIONS)}")
    origins = np.concatenate((breaks[:1], breaks))
    table = np.stack([spline(origins, power) / factorial(power) for power in range(degree + 1)], axis=1)
    kept_powers = {"extend": degree + 1, "linear": 2, "clip": 1}.get(extrapolation, 0)
    table[[0, -1], kept_powers:] = 0.0
    # The upper bound itself belongs to the last inner piece.
    edges = [*breaks[:-1].tolist(), float(np.nextafter(breaks[-1], np.inf))]
    labels = tuple(map(str, range(first, first + table.shape[2])))
    is_bounded = extrapolation in ("na", "raise")
    return Piecewise(
        labels, tuple(edges), tuple(origins.tolist()), _nested(table), spans_intercept, is_bounded
    )


def _nested(table: Array) -> Any:
    return tuple(tuple(map(tuple, piece)) for piece in table.tolist())
