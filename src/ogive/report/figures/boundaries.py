"""The decision boundary over the data."""

from collections.abc import Sequence
from typing import Any

import numpy as np
from matplotlib.axes import Axes
from matplotlib.lines import Line2D

from ogive.model.display.document import percent
from ogive.model.errors import ModelError
from ogive.model.prediction.scoring import decide
from ogive.model.variables import Array, Coded
from ogive.report.figures import style
from ogive.report.figures.effects import HELD, date_axis, span
from ogive.report.subjects import Subject, subject_of
from ogive.separability.best_line import best_line as find_best_line

_MOST_POINTS, _LEAST_OF_A_CLASS = 3000, 150
_CELLS, _LEAST_CELLS, _MOST_GRID_VALUES = 400, 40, 20_000_000
_SECONDS_FOR_THE_LINE = 1.0
_MOST_REPEATED = 2_000_000
_OWN: dict[str, Any] = {"color": style.INK, "linewidth": 1.4}
_BEST: dict[str, Any] = {"color": style.COLOURS[2], "linewidth": 2.0, "linestyle": "--"}


def boundary(
    fit: Any,
    data: Any = None,
    y: Any = None,
    *,
    variables: Sequence[str | int] | None = None,
    best_line: bool = True,
    ax: Axes | None = None,
) -> Axes:
    """The rows in the plane of two numeric variables, and where each class is predicted.

    Args:
        fit: A model or a fitted estimator.
        data: For a model, a frame or a file that holds the outcome too; by default its training rows. For an
            estimator, its X.
        y: The classes, for an estimator only.
        variables: Two names or positions; by default the first two that vary freely. Others stay typical.
        best_line: Whether to add, for two classes, the most accurate straight boundary in this plane.
        ax: The axes to draw on; by default new ones.
    """
    subject = subject_of(fit, data, y)
    names, (rows, classes, counts) = _plane(subject, variables), subject.outcomes()
    points = np.column_stack([np.asarray(subject.values[name])[rows] for name in names])
    ax, is_slice = style.axes(ax, (5.6, 4.8)), len(subject.kinds) > 2
    limits = [_padded(*span(subject, name)) for name in names]
    _regions(ax, subject, names, limits)
    handles, notes = _points(ax, subject, points, classes, counts)
    name = "model's boundary"
    if not is_slice:
        chances = subject.chances(subject.values, len(subject.weights))[rows]
        is_right = (decide(chances, subject.threshold) == classes) & ~np.isnan(chances[:, 0])
        name = f"model: {percent(counts @ is_right / counts.sum())} right"
    handles.append(Line2D([], [], label=name, **_OWN))
    if best_line and len(subject.classes) == 2 and np.ptp(classes):
        if (counts == np.round(counts)).all() and counts.sum() <= max(_MOST_REPEATED, len(counts)):
            repeats = counts.astype(np.intp)
            handles.append(_best_line(ax, points.repeat(repeats, axis=0), classes.repeat(repeats), limits))
        else:
            notes.append("No best line: it needs whole weights, up to two million in all.")
    for axis, variable in zip((ax.xaxis, ax.yaxis), names, strict=True):
        if subject.kinds[variable] == "date":
            date_axis(axis)
    ax.set(xlim=limits[0], ylim=limits[1])
    title = "Decision boundary" + (f" for {style.plain(subject.outcome, 24)}" if subject.outcome else "")
    style.label(ax, title, style.plain(names[0]), style.plain(names[1]), [HELD * is_slice, *notes])
    style.legend(ax, handles, "below")
    return ax


def _plane(subject: Subject, variables: Sequence[str | int] | None) -> list[str]:
    numeric = [name for name in subject.kinds if not isinstance(subject.values[name], Coded)]
    if variables is None:
        names = sorted(numeric[:50], key=subject.is_discrete)[:2]
    else:
        names = [subject.named(each) for each in ([variables] if isinstance(variables, str) else variables)]
    if len(set(names)) != 2 or len(names) != 2 or not set(names) <= set(numeric):
        raise ModelError("A boundary is drawn over two numeric variables. For one, use ogive.plot.effect.")
    return names


def _padded(low: float, high: float) -> tuple[float, float]:
    margin = 0.05 * (high - low) or 0.5
    return low - margin, high + margin


def _regions(ax: Axes, subject: Subject, names: list[str], limits: list[tuple[float, float]]) -> None:
    cells = int(
        np.clip(
            np.sqrt(_MOST_GRID_VALUES / (len(subject.kinds) + len(subject.classes))), _LEAST_CELLS, _CELLS
        )
    )
    across, up = np.meshgrid(*(np.linspace(*each, cells) for each in limits))
    chances = subject.chances(*subject.varying({names[0]: across.ravel(), names[1]: up.ravel()}))
    # Contours of logarithms are exact for a straight boundary, however steep the probabilities.
    scores = np.log(np.maximum(chances, 1e-300))
    if len(subject.classes) == 2:
        scores += np.log(np.maximum([subject.threshold, 1 - subject.threshold], 1e-300))
    for k in np.unique(scores[~np.isnan(scores[:, 0])].argmax(axis=1)):
        lead = (scores[:, k] - np.delete(scores, k, axis=1).max(axis=1)).reshape(across.shape)
        ax.contourf(across, up, lead, [0, 1e4], colors=[style.colour(k)], alpha=0.1)
        if np.nanmin(lead) < 0 < np.nanmax(lead):
            ax.contour(across, up, lead, [0], colors=[_OWN["color"]], linewidths=_OWN["linewidth"], zorder=3)


def _points(
    ax: Axes, subject: Subject, points: Array, classes: Array, counts: Array
) -> tuple[list[Any], list[str]]:
    """A sample of a large class, but enough of a rare one to see where it lies."""
    rng, totals, handles, n_drawn = np.random.default_rng(0), np.bincount(classes), [], 0
    size, opacity = (26, 0.85) if len(points) <= 500 else (9, 0.55)
    is_weighted = bool(np.ptp(counts))
    areas = np.maximum(5 * size * counts / counts.max(), 3) if is_weighted else np.full(len(counts), size)
    named = np.argsort(-totals, kind="stable")[: style.MOST_CLASSES]
    for k in np.flatnonzero(totals).tolist():
        room = max(
            _MOST_POINTS * totals[k] // len(points), min(_LEAST_OF_A_CLASS, _MOST_POINTS // len(totals))
        )
        own = np.flatnonzero(classes == k)
        own = own if len(own) <= room else rng.choice(own, room, replace=False)
        look: dict[str, Any] = {"color": style.colour(k), "marker": style.marker(k)}
        ax.scatter(
            points[own, 0],
            points[own, 1],
            s=areas[own],
            alpha=opacity,
            linewidths=0,
            zorder=2 - totals[k] / len(points) / 2,
            **look,
        )
        if k in named:
            handles.append(Line2D([], [], linestyle="", label=style.plain(subject.classes[k], 24), **look))
        n_drawn += len(own)
    notes = [f"A sample of {n_drawn:,} of the {len(points):,} points is drawn." * (n_drawn < len(points))]
    notes.append(f"The {len(named)} commonest classes are named." * (len(totals) > len(named)))
    return handles, [*notes, "Areas show weights." * is_weighted]


def _best_line(ax: Axes, points: Array, classes: Array, limits: list[tuple[float, float]]) -> Line2D:
    line = find_best_line(points, classes, _SECONDS_FOR_THE_LINE)
    name = f"best line{'' if line.exact else ' found'}: {percent(line.accuracy)} right"
    across, up = np.meshgrid(*limits)
    sides = line.intercept + line.coef[0] * across + line.coef[1] * up
    if sides.min() < 0 < sides.max():
        look: dict[str, Any] = {f"{key}s": [value] for key, value in _BEST.items()}
        ax.contour(across, up, sides, [0], zorder=4, **look)
    else:
        name += " (out of view)"
    return Line2D([], [], label=name, **_BEST)
