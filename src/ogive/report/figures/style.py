"""The look that all figures share. Nothing here changes Matplotlib's global settings."""

import textwrap
from collections.abc import Sequence
from typing import Any

import numpy as np
from matplotlib.axes import Axes
from matplotlib.ticker import LogLocator, MaxNLocator, NullLocator
from matplotlib.transforms import Affine2D, ScaledTranslation, Transform

from ogive.model.display.document import printable, shortened
from ogive.model.variables import level_text

# Okabe and Ito's colours, which readers with any common colour blindness can tell apart.
COLOURS = ("#0072B2", "#D55E00", "#009E73", "#CC79A7", "#E69F00", "#56B4E9", "#000000")
INK, GREY, FAINT = "#222222", "#666666", "#e4e4e4"
# Colour never works alone.
_DASHES = ("-", "--", "-.", ":")
_MARKERS = "o^sDvPX<>*p"
MOST_CLASSES = 10
SIZE = (5.6, 4.2)


def axes(ax: Axes | None, size: tuple[float, float] = SIZE) -> Axes:
    if ax is None:
        from matplotlib import pyplot

        ax = pyplot.subplots(figsize=size, layout="constrained")[1]
    ax.spines[["top", "right"]].set_visible(False)
    ax.spines[["left", "bottom"]].set_color(GREY)
    # They lie within the ticks' labels, and to measure one Matplotlib works out every tick again.
    ax.spines[["left", "bottom"]].set_in_layout(False)
    ax.tick_params(color=GREY, labelsize=9)
    ax.set_axisbelow(True)
    return ax


def plain(label: Any, longest: int = 40) -> str:
    """Text from the data, which Matplotlib would read as mathematics between two dollar signs."""
    return shortened(printable(level_text(label)), longest).replace("$", r"\$")


def colour(number: int) -> str:
    return COLOURS[number % len(COLOURS)]


def line_style(number: int) -> dict[str, Any]:
    return {"color": colour(number), "linestyle": _DASHES[number % len(_DASHES)], "linewidth": 1.8}


def marker(number: int) -> str:
    return _MARKERS[number % len(_MARKERS)]


def label(ax: Axes, title: str, x: str, y: str, notes: Sequence[str] = ()) -> None:
    """`notes` say, in small print under the title, what the figure rests on."""
    ax.set_xlabel(x, color=INK)
    ax.set_ylabel(y, color=INK)
    heading(ax, title, notes)


def heading(ax: Axes, title: str, notes: Sequence[str] = (), rise: float = 0.0) -> None:
    """`rise` points above the axes, and flush with their labels, so that long names do not push it out."""
    inches = ax.get_position(original=True).width * ax.figure.bbox.width / ax.figure.dpi
    lines = textwrap.wrap(" ".join(filter(None, notes)), max(30, int(inches * 16)), break_long_words=False)
    left = ((ax.yaxis.get_tightbbox() or ax.bbox).x0 - ax.bbox.x0) / ax.figure.dpi

    def above(points: float) -> Transform:
        shift = ScaledTranslation(left, (rise + points) / 72, ax.figure.dpi_scale_trans)
        return Affine2D().scale(0, 1) + ax.transAxes + shift

    if lines:
        ax.text(0, 1, "\n".join(lines), transform=above(6), va="bottom", fontsize=8.5, color=GREY)
    title = textwrap.fill(title, max(24, int(inches * 11.5)), break_long_words=False)
    ax.set_title(title, y=1, ha="left", fontsize=11, weight="bold", color=INK)
    ax.title.set_transform(above(11 + 11.5 * len(lines)))


def legend(ax: Axes, handles: Sequence[Any], where: str = "best") -> None:
    """Handles are passed on, or Matplotlib would hide a label that starts with an underscore."""
    style: dict[str, Any] = {"fontsize": 8.5, "edgecolor": "none", "framealpha": 0.85}
    if len(handles) > 6 or where == "below":
        width = max(len(handle.get_label()) for handle in handles)
        style |= {
            "ncols": max(1, min(4, 64 // (width + 7))),
            "bbox_to_anchor": (0.5, 0),
            "borderaxespad": 4.2,
        }
        where = "upper center"
    ax.legend(handles, [handle.get_label() for handle in handles], loc=where, **style)  # type: ignore[call-overload]


def log_ticks(axis: Any, width: float) -> None:
    """Plain numbers on a logarithmic axis that spans `width` natural units."""
    wide = LogLocator(subs=(1, 2, 5), numticks=12) if width < 4.5 else LogLocator(numticks=5)
    axis.set_major_locator(MaxNLocator(5, steps=[1, 2, 5, 10]) if width < 1.8 else wide)
    axis.set_minor_locator(NullLocator())
    axis.set_major_formatter(lambda value, _: _short(value, is_plain=width < 1.8 or 1e-3 <= value < 1e4))


def _short(value: float, is_plain: bool) -> str:
    return f"{value:.10g}" if is_plain else np.format_float_scientific(value, 0, trim="-", exp_digits=1)


def in_percent(*axis: Any) -> None:
    for each in axis:
        each.set_major_formatter(lambda share, _: f"{100 * share:.6g}%")
