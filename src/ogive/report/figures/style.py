"""The look that all figures share. Nothing here changes Matplotlib's global settings."""

import textwrap
from collections.abc import Sequence
from typing import Any

from matplotlib.axes import Axes
from matplotlib.ticker import PercentFormatter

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


def heading(ax: Axes, title: str, notes: Sequence[str] = ()) -> None:
    """Set from the left edge of the axes' labels, so that long names beside the axes do not push it out."""
    inches = ax.get_position(original=True).width * ax.figure.bbox.width / ax.figure.dpi
    lines = textwrap.wrap(" ".join(filter(None, notes)), max(30, int(inches * 16)), break_long_words=False)
    place: dict[str, Any] = {"xy": (0, 1), "xycoords": (_left_edge(ax), "axes fraction"), "va": "bottom"}
    place["textcoords"] = "offset points"
    if lines:
        ax.annotate("\n".join(lines), xytext=(0, 6), fontsize=8.5, color=GREY, **place)
    title = textwrap.fill(title, max(24, int(inches * 11.5)), break_long_words=False)
    ax.annotate(title, xytext=(0, 8 + 10.5 * len(lines)), fontsize=11, weight="bold", color=INK, **place)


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


def in_percent(*axis: Any) -> None:
    for each in axis:
        each.set_major_formatter(PercentFormatter(1.0))


def _left_edge(ax: Axes) -> Any:
    return lambda renderer: ax.yaxis.get_tightbbox(renderer) or ax.bbox
