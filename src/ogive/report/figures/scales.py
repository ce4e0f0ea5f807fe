"""Figures that explain the sigmoid and its three scales. They need no data."""

from itertools import product

import numpy as np
from matplotlib.axes import Axes
from numpy.typing import ArrayLike

from ogive import links
from ogive.model.errors import ModelError
from ogive.report.figures import style

_LANDMARKS = {0.1: "1 to 9", 0.25: "1 to 3", 0.5: "1 to 1", 0.75: "3 to 1", 0.9: "9 to 1"}


def sigmoid(
    intercept: ArrayLike = 0.0, slope: ArrayLike = (0.5, 1.0, 3.0), *, ax: Axes | None = None
) -> Axes:
    """The curve sigmoid(intercept + slope * x). Give several values of either to compare them."""
    pairs = np.array(list(product(np.ravel(intercept), np.ravel(slope))), dtype=float)
    if not (0 < len(pairs) <= 12 and np.isfinite(pairs).all()):
        raise ModelError("Give finite intercepts and slopes, for 1 to 12 curves in all.")
    ax, sloped = style.axes(ax), pairs[pairs[:, 1] != 0]
    middles, reach = -sloped[:, 0] / sloped[:, 1], 4 / np.abs(sloped[:, 1])
    low, high = (min(middles - reach), max(middles + reach)) if len(sloped) else (-4, 4)
    x = np.linspace(low, high, 600)
    ax.axhline(0.5, color=style.FAINT, linewidth=1)
    lines = [
        ax.plot(x, links.sigmoid(a + b * x), label=f"intercept {a:g}, slope {b:g}", **style.line_style(at))[0]
        for at, (a, b) in enumerate(pairs)
    ]
    ax.set(xlim=(x[0], x[-1]), ylim=(-0.02, 1.02))
    style.in_percent(ax.yaxis)
    style.label(ax, "The sigmoid", "x", "Probability", ["The intercept shifts it; the slope steepens it."])
    style.legend(ax, lines, "below")
    return ax


def odds(*, ax: Axes | None = None) -> Axes:
    """Probability against odds, with the odds of five round probabilities marked."""
    ax, grid = style.axes(ax), np.linspace(0, 12, 600)
    _draw_scale(ax, grid, links.probability(grid), links.odds(list(_LANDMARKS)), list(_LANDMARKS.values()))
    note = "Odds run from 0 to infinity, and are lopsided."
    style.label(ax, "Probability against odds", "Odds = p / (1 - p)", "Probability p", [note])
    return ax


def log_odds(*, ax: Axes | None = None) -> Axes:
    """Probability against log-odds, with the log-odds of five round probabilities marked."""
    ax, grid, marks = style.axes(ax), np.linspace(-5, 5, 600), links.logit(list(_LANDMARKS))
    names = [
        f"log({name.replace(' to ', '/')}) = {at:.2g}"
        for name, at in zip(_LANDMARKS.values(), marks, strict=True)
    ]
    _draw_scale(ax, grid, links.sigmoid(grid), marks, names)
    note = "Log-odds take any value, and are symmetric."
    style.label(ax, "Probability against log-odds", "Log-odds = log(p / (1 - p))", "Probability p", [note])
    return ax


def _draw_scale(ax: Axes, grid: np.ndarray, chances: np.ndarray, marks: np.ndarray, names: list[str]) -> None:
    ax.plot(grid, chances, **style.line_style(0))
    ax.plot(marks, list(_LANDMARKS), "o", color=style.colour(1))
    for at, chance, name in zip(marks, _LANDMARKS, names, strict=True):
        ax.annotate(name, (at, chance), (7, -9), textcoords="offset points", fontsize=9, color=style.INK)
    ax.set(xlim=(grid[0], grid[-1]), ylim=(0, 1), yticks=[0, *_LANDMARKS, 1])
    ax.grid(axis="y", color=style.FAINT)
    style.in_percent(ax.yaxis)
