"""The best line in the plane, exactly.

Any line can be turned a little and then slid until it touches a single point, with no change in how it
divides the others. So it is enough to turn a line around each point and to give that point to its own
side. Branch and bound first rules out most points as pivots, and often all of them.
"""

from time import monotonic

import numpy as np

from ogive.separability.lines.cells import search_cells
from ogive.separability.lines.points import ROUNDING, Points


def search_plane(points: Points, deadline: float) -> None:
    n_points = len(points.net)
    cells = search_cells(points, deadline, most_work=n_points**2 / 4)
    is_pivot = np.zeros(n_points, bool)
    for cell in cells:
        is_pivot[cell.rows] = True
    fewest = points.errors
    for pivot in np.flatnonzero(is_pivot).tolist():
        if points.is_solved or monotonic() > deadline:
            return
        errors, angle = _turn_around(points, pivot)
        if errors < points.errors:
            points.offer(np.array([-np.sin(angle), np.cos(angle)]))
        fewest = min(fewest, errors)
    points.prove(fewest)


def _turn_around(points: Points, pivot: int) -> tuple[float, float]:
    """The fewest errors of a line through the pivot, and its angle. Events lie to the left of it."""
    offsets = points.values - points.values[pivot]
    distances, noise = np.hypot(*offsets.T), points.noise + points.noise[pivot]
    is_apart = distances > 16 * noise
    together = points.net[~is_apart]
    errors_at_pivot = min(together[together > 0].sum(), -together[together < 0].sum())
    if not is_apart.any():
        return errors_at_pivot, 0.0
    angles, net = np.arctan2(offsets[is_apart, 1], offsets[is_apart, 0]), points.net[is_apart]
    doubt = noise[is_apart] / distances[is_apart] + ROUNDING
    # At first the upper half lies to the left. Each point changes sides once in a half turn.
    is_lower = angles < 0
    angles[is_lower] += np.pi
    changes = np.where(is_lower, -net, net)
    order = np.argsort(angles)
    errors = np.cumsum(changes[order]) - changes[changes < 0].sum()
    # Points that are collinear to within rounding change sides together.
    after, before = (angles + doubt)[order], (angles - doubt)[order]
    opens = np.maximum(np.maximum.accumulate(after), after.max() - np.pi)
    closes = np.minimum.accumulate(np.append(before[1:], before.min() + np.pi)[::-1])[::-1]
    both_ways = np.where(opens < closes, [errors, np.abs(net).sum() - errors], np.inf)
    is_reversed, at = np.unravel_index(both_ways.argmin(), both_ways.shape)
    return errors_at_pivot + both_ways[is_reversed, at], (opens[at] + closes[at]) / 2 + np.pi * is_reversed
