"""Branch and bound over the direction of the line, for points in few dimensions.

A cell is a box of normals on a face of the unit cube. Over a cell each point's score lies in an interval.
Letting every point take its most favourable score bounds the errors of all lines of the cell, and points
that stay clear of every promising threshold need not be looked at again.
"""

import heapq
from itertools import count
from time import monotonic
from typing import NamedTuple

import numpy as np

from ogive.engine import Array
from ogive.separability.lines.points import Points, best_cut

# Collinear points keep a cell's bound too low however small it gets.
_NARROWEST = 1e-7
_CELL_OVERHEAD = 600  # the interpreter's time for one cell, in points


class Cell(NamedTuple):
    bound: float
    number: int  # puts the newest first among equals
    middle: Array
    half: Array
    rows: Array  # the points that a promising line may pass through
    settled: float  # the errors among the others
    thresholds: tuple[float, float]


def search_cells(points: Points, deadline: float, most_work: float = np.inf) -> list[Cell]:
    """Improve the line and the bound. Returns the cells that may still hold a better line."""
    numbers, axes, everything = count(0, -1), np.eye(points.n_dimensions), np.arange(len(points.net))
    cells = [
        Cell(0.0, next(numbers), side * axis, 1 - axis, everything, 0.0, (-np.inf, np.inf))
        for axis in axes
        for side in (1, -1)
    ]
    heapq.heapify(cells)
    stuck, work = [], 0
    while cells and cells[0].bound < points.errors and work < most_work and monotonic() < deadline:
        cell = heapq.heappop(cells)
        if cell.half.max() < _NARROWEST:
            stuck.append(cell)
            continue
        step = axes[cell.half.argmax()] * cell.half / 2
        for middle in (cell.middle - step, cell.middle + step):
            part = _bounded(points, cell._replace(number=next(numbers), middle=middle, half=cell.half - step))
            if part is not None:
                heapq.heappush(cells, part)
        work += 2 * (len(cell.rows) + _CELL_OVERHEAD)
    left = [cell for cell in cells + stuck if cell.bound < points.errors]
    points.prove(min((cell.bound for cell in left), default=points.errors))
    return left


def _bounded(points: Points, cell: Cell) -> Cell | None:
    values, net = points.values.take(cell.rows, axis=0), points.net[cell.rows]
    scores = values @ cell.middle
    slack = np.abs(values) @ (cell.half + 1e-14) + 4 * points.noise[cell.rows]
    kindest = scores + np.sign(net) * slack
    order = np.argsort(kindest)
    edges = np.concatenate(([-np.inf], kindest[order], [np.inf]))
    errors = np.append(0.0, np.cumsum(net[order])) + (cell.settled - net[net < 0].sum())
    low, high = cell.thresholds
    promising = np.flatnonzero((errors < points.errors) & (edges[1:] >= low) & (edges[:-1] <= high))
    if not len(promising):
        return None
    low, high = max(low, edges[promising[0]]), min(high, edges[promising[-1] + 1])
    is_below, is_above = scores + slack < low, scores - slack > high
    settled = cell.settled + net[is_below & (net > 0)].sum() - net[is_above & (net < 0)].sum()
    is_near = ~(is_below | is_above)
    _try_middle(points, cell.middle, scores[is_near], net[is_near], settled, (low, high))
    bound = max(cell.bound, errors[promising].min())
    return Cell(bound, cell.number, cell.middle, cell.half, cell.rows[is_near], settled, (low, high))


def _try_middle(
    points: Points, middle: Array, scores: Array, net: Array, settled: float, thresholds: tuple[float, float]
) -> None:
    if not len(scores) or (
        settled + best_cut(np.clip(scores, *np.nextafter(thresholds, (-np.inf, np.inf))), net)[0]
        < points.errors
    ):
        points.offer(middle)
