"""Draws docs/figures/speed.svg from the first table under "Estimators" in docs/benchmarks.md.

The table needs the columns "workload", "fastest peer" and "ratio". What comes before a colon in a workload's
name is its group.
"""

import re
from itertools import groupby
from pathlib import Path
from statistics import geometric_mean
from typing import NamedTuple

import matplotlib as mpl
from matplotlib.axes import Axes
from matplotlib.figure import Figure
from matplotlib.ticker import LogLocator, NullLocator

DOCS = Path(__file__).resolve().parents[1] / "docs"
FASTER, SLOWER, INK, FAINT = "#0072b2", "#d55e00", "#1a1a1a", "#595959"
STYLE = {
    "font.size": 9.5,
    "font.sans-serif": ["DejaVu Sans", "Verdana"],
    "svg.fonttype": "none",
    "svg.hashsalt": "ogive",  # the same table gives the same file
    "text.color": INK,
    "text.parse_math": False,
}


class Result(NamedTuple):
    group: str
    workload: str
    peer: str
    ratio: float


def read_results(page: str) -> list[Result]:
    table = re.search(r"(?m)^## Estimators\n(?:(?!## |\|).*\n)*((?:\|.*\n)+)", page)
    if not table:
        raise ValueError('The page has no table under the heading "## Estimators".')
    header, _, *rows = (re.split(r"\s*\|\s*", re.sub("[`*]", "", line)) for line in table[1].splitlines())
    results = []
    for row in rows:
        cells = dict(zip(header, row, strict=True))
        group, workload = re.fullmatch(r"(?:(.*?): )?(.*)", cells["workload"]).groups("")
        ratio = float(cells["ratio"].partition("x")[0].replace(",", ""))
        results.append(Result(group, workload, cells["fastest peer"], ratio))
    return results


def draw_result(ax: Axes, line: int, result: Result) -> None:
    is_faster = result.ratio >= 1
    colour = FASTER if is_faster else SLOWER
    ax.barh(line, result.ratio - 1, left=1, height=0.66, color=colour)
    words = f"{result.ratio:g}x" if is_faster else f"{result.ratio:g}x, slower"
    write(ax, (max(result.ratio, 1), line), words, 4, xycoords="data", color=colour, weight="bold")
    write(ax, (0, line), result.workload, -6, ha="right")
    write(ax, (1, line), result.peer, 6, color=FAINT)


def write(ax: Axes, at: tuple[float, float], words: str, shift: float, **style) -> None:
    """Text on a line of the chart, by default at a share of the chart's width."""
    style = {"xycoords": ("axes fraction", "data"), "va": "center", "annotation_clip": False} | style
    ax.annotate(words, at, xytext=(shift, 0), textcoords="offset points", **style)


def draw_axes(ax: Axes, ratios: list[float], n_lines: int) -> None:
    ax.set(xscale="log", xlim=(min(*ratios, 1) / 1.3, max(*ratios, 2) * 1.9), ylim=(n_lines - 0.4, -0.6))
    ax.set(yticks=[], xlabel="the peer's time over ogive's, on a log scale")
    ax.xaxis.set(major_locator=LogLocator(subs=(1, 2, 5)), minor_locator=NullLocator())
    ax.xaxis.set_major_formatter("{x:g}x")
    ax.spines[["left", "right", "top"]].set_visible(False)
    ax.set_axisbelow(True)
    ax.grid(axis="x", color="#e3e3e3")
    ax.axvline(1, color=INK, linewidth=1.2)
    write(ax, (1, 0), "fastest peer", 6, weight="bold")
    mean = f"geometric mean {geometric_mean(ratios):.1f}x over {len(ratios)} workloads"
    ax.set_title(f"How many times faster ogive is\n({mean})")


def draw(results: list[Result]) -> Figure:
    # Its own white ground keeps the chart readable on a dark page.
    figure = Figure(figsize=(5, 0.21 * len(results) + 2.2), facecolor="white")
    ax = figure.subplots()
    line = 0
    for group, members in groupby(results, key=lambda result: result.group):
        write(ax, (0, line), group, -6, ha="right", weight="bold")
        for result in members:
            line += 1
            draw_result(ax, line, result)
        line += 1
    draw_axes(ax, [result.ratio for result in results], line)
    return figure


def main() -> None:
    results = read_results((DOCS / "benchmarks.md").read_text("utf-8"))
    with mpl.rc_context(STYLE):
        draw(results).savefig(
            DOCS / "figures" / "speed.svg", bbox_inches="tight", pad_inches=0.2, metadata={"Date": None}
        )


if __name__ == "__main__":
    main()
