"""Odds ratios with their intervals, one to a row."""

from collections.abc import Mapping
from numbers import Integral, Real
from typing import Any

import numpy as np
import pandas as pd
from matplotlib.axes import Axes
from matplotlib.collections import PolyCollection
from matplotlib.transforms import ScaledTranslation

from ogive.model.display.summary import ratio_text
from ogive.model.errors import ModelError, counted
from ogive.model.model import Model
from ogive.report.figures import style
from ogive.report.terms import ratios_of
from ogive.tables import match_column

# In log-odds. Anything further out runs off the edge, with an arrow.
_FURTHEST = 14.0


def forest(
    fit: Any, *, per: Mapping[str, float] | None = None, most: int | None = 30, ax: Axes | None = None
) -> Axes:
    """Odds ratios on a logarithmic axis, with 95% intervals where the fit has them.

    The columns of a spline mean nothing alone, and are left to `effect`.

    Args:
        fit: A model or a fitted estimator.
        per: A step other than 1 for some terms, as in `{"age": 10}`.
        most: How many of the strongest terms to draw, or None for all.
        ax: The axes to draw on; by default new ones.
    """
    if most is not None and not (isinstance(most, Integral) and most > 0):
        raise ModelError("most must be a whole number from 1, or None for every term.")
    table, notes = ratios_of(fit) if isinstance(fit, Model) else _estimator_ratios(fit)
    if table.empty:
        raise ModelError("The fit has no odds ratios to draw. For a spline, use ogive.plot.effect.")
    kinds = fit.record.schema.variables if isinstance(fit, Model) else {}
    table = _stepped(table, per or {}, [name for name, kind in kinds.items() if kind == "date"])
    if most is not None and len(table) > most:
        notes.append(f"The {most} strongest of {len(table):,}.")
        table = table.loc[table["strength"].nlargest(most).index.sort_values()]
    ax = style.axes(ax, size_for(len(table)))
    limits = _limits(table)
    outcomes = table["outcome"].unique().tolist()
    table = table.assign(place=np.arange(len(table)))
    handles = [_draw(ax, table[table["outcome"] == each], at, limits) for at, each in enumerate(outcomes)]
    ax.set(xscale="log", xlim=np.exp(limits))
    style.log_ticks(ax.xaxis, limits[1] - limits[0])
    ax.axvline(1, color=style.GREY, linewidth=0.9, zorder=1)
    _rows(ax, table)
    notes.append("Lines are 95% intervals." * bool(table["lower"].notna().any()))
    style.label(ax, "Odds ratios", "Odds ratio (1 is no effect)", "", notes)
    if outcomes != [""]:
        style.legend(ax, handles, "below")
    return ax


def size_for(n_rows: int) -> tuple[float, float]:
    return 5.8, 1.9 + 0.23 * n_rows


def _estimator_ratios(estimator: Any) -> tuple[pd.DataFrame, list[str]]:
    if not hasattr(estimator, "coef_"):
        raise ModelError(
            f"Give a model from ogive.fit or a fitted estimator, not this {type(estimator).__name__}."
        )
    coef = estimator.coef_.toarray() if hasattr(estimator.coef_, "toarray") else np.asarray(estimator.coef_)
    unnamed = [f"x{at}" for at in range(coef.shape[1])]
    names = getattr(estimator, "coef_names_", getattr(estimator, "feature_names_in_", unnamed))
    outcomes, notes = [""], []
    if len(coef) > 1:
        coef, outcomes = coef[1:] - coef[0], list(map(str, estimator.classes_[1:]))
        notes.append(f"Each class against {style.plain(estimator.classes_[0], 24)}.")
    estimate = coef.T.ravel()
    columns = {"term": np.repeat(names, len(coef)), "outcome": outcomes * len(names), "estimate": estimate}
    return pd.DataFrame(columns).assign(lower=np.nan, upper=np.nan, strength=np.abs(estimate)), notes


def _stepped(table: pd.DataFrame, per: Mapping[str, float], dates: list[str]) -> pd.DataFrame:
    terms, steps = table["term"].unique().tolist(), dict[str, float]()
    for name, step in per.items():
        if not (isinstance(step, Real) and 0 < step < np.inf):
            raise ModelError(f"The step for {name!r} must be a positive number, such as 10.")
        steps[name if name in terms else match_column(name, terms, "the figure")] = step
    factors = np.array([steps.get(term, 1.0) for term in table["term"]])
    stepped = {name: table[name] * factors for name in ("estimate", "lower", "upper")}
    units = {
        term: f" (per {counted(step, 'day') if term in dates else format(step, ',.10g')})"
        for term, step in steps.items()
    }
    return table.assign(**stepped, unit=[units.get(term, "") for term in table["term"]])


def _limits(table: pd.DataFrame) -> tuple[float, float]:
    """Room for every estimate, and for the intervals unless a few would dwarf the rest."""
    estimates, ends = table["estimate"].to_numpy(), table[["lower", "upper"]].to_numpy().ravel()
    estimates, ends = np.append(estimates[np.isfinite(estimates)], 0.0), ends[np.isfinite(ends)]
    reach = 4 * max(np.abs(estimates).max(), np.median(np.abs(ends)) if len(ends) else 0.0)
    shown = np.clip(np.append(estimates, np.clip(ends, -reach, reach)), -_FURTHEST, _FURTHEST)
    margin = 0.08 * np.ptp(shown) or 1.0
    return shown.min() - margin, shown.max() + margin


def _draw(ax: Axes, rows: pd.DataFrame, at: int, limits: tuple[float, float]) -> Any:
    place, colour = rows["place"].to_numpy(), style.colour(at)
    estimate, lower, upper = (rows[name].to_numpy(float) for name in ("estimate", "lower", "upper"))
    ax.hlines(place, *np.exp(np.clip([lower, upper], *limits)), color=colour, linewidth=1.5)
    beyond = (np.fmin(lower, estimate) < limits[0], np.fmax(upper, estimate) > limits[1])
    for edge, arrow, is_beyond in zip(limits, "<>", beyond, strict=True):
        if is_beyond.any():
            ax.plot(
                np.full(is_beyond.sum(), np.exp(edge)), place[is_beyond], arrow, color=colour, clip_on=False
            )
    inside = np.where((estimate >= limits[0]) & (estimate <= limits[1]), estimate, np.nan)
    name = style.plain(rows["outcome"].iloc[0], 24)
    return ax.plot(np.exp(inside), place, style.marker(at), color=colour, markersize=5.5, label=name)[0]


def _rows(ax: Axes, table: pd.DataFrame) -> None:
    """Names on the left, numbers on the right, and a stripe behind every other term."""
    is_first = (table["term"] != table["term"].shift()).to_numpy()
    names = [style.plain(term, 30) + unit for term, unit in table[["term", "unit"]].to_numpy()[is_first]]
    ax.tick_params(axis="y", left=False, length=0, pad=6)
    ax.set_ylim(len(table) - 0.5, -0.5)
    ax.set_yticks(np.flatnonzero(is_first), names)
    ax.spines["left"].set_visible(False)
    edges = np.append(np.flatnonzero(is_first), len(table)) - 0.5
    across = ax.get_yaxis_transform()
    spans = zip(edges[::2], edges[1::2], strict=False)
    stripes = [[(0, top), (1, top), (1, bottom), (0, bottom)] for top, bottom in spans]
    look: dict[str, Any] = {"color": "#f3f3f3", "linewidth": 0, "zorder": 0}
    ax.add_collection(PolyCollection(stripes, transform=across, **look), autolim=False)
    beside = across + ScaledTranslation(8 / 72, 0, ax.figure.dpi_scale_trans)
    for place, (estimate, lower, upper) in enumerate(table[["estimate", "lower", "upper"]].to_numpy(float)):
        interval = "" if np.isnan(lower) else f" ({ratio_text(lower)} to {ratio_text(upper)})"
        text = "undetermined" if np.isnan(estimate) else ratio_text(estimate) + interval
        ax.text(1, place, text, transform=beside, va="center", fontsize=8.5, color=style.INK)
