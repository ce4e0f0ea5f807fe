"""What one variable does to the probability."""

from typing import Any

import numpy as np
from matplotlib.axes import Axes

from ogive.model.variables import Array
from ogive.report.figures import style
from ogive.report.subjects import Subject, as_dates, subject_of

_MOST_LEVELS = 25
HELD = "Other inputs are at their median or commonest value."


def effect(fit: Any, variable: str | int, data: Any = None, *, ax: Axes | None = None) -> Axes:
    """The probability as one variable changes and the others stay typical, with its 95% band.

    Penalised fits and estimators have no standard errors, and so no band.

    Args:
        fit: A model or a fitted estimator.
        variable: A column's name or position.
        data: The rows that give the range and the typical values. A model's training rows are the default;
            an estimator needs its X.
        ax: The axes to draw on; by default new ones.
    """
    subject = subject_of(fit, data, None)
    return draw_effect(subject, subject.named(variable), ax)


def draw_effect(subject: Subject, name: str, ax: Axes | None) -> Axes:
    is_discrete, notes = subject.is_discrete(name), [HELD if len(subject.kinds) > 1 else ""]
    grid, names = subject.choices(name, _MOST_LEVELS + 1) if is_discrete else (_grid(subject, name), [])
    if len(names) > _MOST_LEVELS:
        grid, names = subject.choices(name, _MOST_LEVELS)
        notes.append(f"The {_MOST_LEVELS} commonest levels.")
    rows, is_binary = subject.varying({name: grid}), len(subject.classes) == 2
    chances, limits = subject.chances(*rows)[:, is_binary:], subject.limits(*rows)
    shown = np.sort(np.argsort(-np.nan_to_num(chances).max(axis=0), kind="stable")[: style.MOST_CLASSES])
    if len(shown) < chances.shape[1]:
        notes.append(f"The {len(shown)} likeliest classes.")
    ax, handles = style.axes(ax), []
    for at, k in enumerate(shown):
        band = None if limits is None else (limits[0][:, k], limits[1][:, k])
        if is_discrete:
            shift = 0.6 * (at - (len(shown) - 1) / 2) / len(shown)
            handles.append(_dots(ax, np.arange(len(names)) + shift, chances[:, k], band, at))
        else:
            x = as_dates(grid) if subject.kinds[name] == "date" else grid
            handles.append(_curve(ax, x, chances[:, k], band, at))
        handles[-1].set_label(style.plain(subject.classes[k + is_binary], 24))
    if limits is not None and np.isfinite(limits).any():
        notes.append(f"{'Bars' if is_discrete else 'Bands'} are 95% intervals.")
    chance = f"Probability of {style.plain(subject.event, 30)}" if is_binary else "Probability"
    if is_discrete:
        ax.set_yticks(range(len(names)), [style.plain(each, 24) for each in names])
        ax.set_ylim(len(names) - 0.5, -0.5)
        _probability_axis(ax, "x")
    else:
        _rug(ax, subject, name)
        _probability_axis(ax, "y")
        notes.append("Each tick marks 2% of the data.")
    sides = (chance, "") if is_discrete else (style.plain(name), chance)
    style.label(ax, f"The effect of {style.plain(name, 30)}", *sides, notes)
    if not is_binary:
        style.legend(ax, handles, "below")
    return ax


def span(subject: Subject, name: str) -> tuple[float, float]:
    """The range of a column, less any far tail that would squeeze the rest."""
    (least, most), (low, high) = subject.extremes(name), subject.quantiles(name, [0.01, 0.99])
    reach = (high - low) or np.inf
    return least if least >= low - reach else low, most if most <= high + reach else high


def date_axis(axis: Any) -> None:
    from matplotlib.dates import AutoDateLocator, ConciseDateFormatter

    axis.set_major_locator(locator := AutoDateLocator(maxticks=8))
    axis.set_major_formatter(ConciseDateFormatter(locator))


def _grid(subject: Subject, name: str) -> Array:
    return np.linspace(*span(subject, name), 200)


def _curve(ax: Axes, x: Any, chances: Array, band: tuple[Array, Array] | None, at: int) -> Any:
    if band is not None:
        ax.fill_between(x, *band, color=style.colour(at), alpha=0.13, linewidth=0)
    ax.set_xlim(x[0], x[-1])
    return ax.plot(x, chances, **style.line_style(at))[0]


def _dots(ax: Axes, places: Array, chances: Array, band: tuple[Array, Array] | None, at: int) -> Any:
    if band is not None:
        ax.hlines(places, *band, color=style.colour(at), linewidth=1.5)
    return ax.plot(chances, places, style.marker(at), color=style.colour(at), markersize=6, clip_on=False)[0]


def _rug(ax: Axes, subject: Subject, name: str) -> None:
    marks = subject.quantiles(name, np.arange(0.01, 1, 0.02))
    if subject.kinds[name] == "date":
        marks = as_dates(marks)
        date_axis(ax.xaxis)
    ax.vlines(marks, 0, 0.025, transform=ax.get_xaxis_transform(), color=style.GREY, linewidth=0.6)


def _probability_axis(ax: Axes, side: Any) -> None:
    """From zero, and to 100% unless the event is rare."""
    highest = getattr(ax.dataLim, f"{side}max")
    top = 1.15 * highest if 0 < highest < 0.4 else 1.0
    ax.set(**{f"{side}lim": (-0.04 * top if side == "y" else 0, 1.02 * top)})
    ax.locator_params(axis=side, nbins=6, steps=[1, 2, 5, 10])
    ax.grid(axis=side, color=style.FAINT)
    style.in_percent(getattr(ax, f"{side}axis"))
