"""Looking for better lines: descend a smoothed count of errors, then make exact moves on the count itself."""

from time import monotonic

import numpy as np
from scipy.optimize import minimize
from scipy.special import expit

from ogive.engine import Array
from ogive.separability.lines.points import Points, best_cut

# The shares of the points that the smoothed step spans, from coarse to fine.
_WIDTHS = (0.4, 0.2, 0.1, 0.05, 0.02, 0.005)
_NEAREST = 1500
_MOST_IDLE_MOVES = 60
_MOST_HINGED = 60


def descend(points: Points, deadline: float, patience: float = np.inf) -> None:
    """Restart near the best line, until the deadline or until `patience` restarts in a row gain nothing."""
    idle, shake = 0, 0.0
    while idle < patience and not points.is_solved and monotonic() < deadline:
        before, line = points.errors, np.append(-points.threshold, points.slopes)
        line += shake * points.random.normal(size=len(line)) / np.sqrt(len(line))
        for width in _WIDTHS[points.random.integers(4) if shake else 0 :]:
            if width * len(points.net) >= 2 and monotonic() < deadline:
                line = _smooth_descent(points, line, width, deadline)
                points.offer(line[1:])
        points.offer(_exact_moves(points, line, deadline)[1:])
        idle, shake = idle + 1 if points.errors == before else 0, 10 ** points.random.uniform(-1.5, 0.5)


def _smooth_descent(points: Points, line: Array, width: float, deadline: float) -> Array:
    signs, line = np.sign(points.net), line / (np.linalg.norm(line) or 1.0)
    softness = np.quantile(np.abs(points.values @ line[1:] + line[0]), width) / 2
    if not softness > 0:
        return line

    def objective(line: Array) -> tuple[float, Array]:
        length = np.linalg.norm(line)
        wrong = expit(signs * (points.values @ line[1:] + line[0]) / (-softness * length))
        pull = points.net * wrong * (1 - wrong) / (-softness * length)
        gradient = np.append(pull.sum(), pull @ points.values)
        return points.weights @ wrong, gradient - line * (gradient @ line) / length**2

    def watch(_: Array) -> None:
        if monotonic() > deadline:
            raise StopIteration

    options = {"maxiter": 40, "maxls": 8, "ftol": 1e-6}
    found = minimize(objective, line, jac=True, method="L-BFGS-B", callback=watch, options=options).x
    return found if np.isfinite(found).all() else line


def _exact_moves(points: Points, line: Array, deadline: float) -> Array:
    """Go to the best place along random directions, as judged by the points nearest to the line."""
    line, random = line.copy(), points.random
    distances = np.abs(points.values @ line[1:] + line[0])
    rows = np.argsort(distances)[:_NEAREST]
    vectors, columns = points.signed(rows)
    weights, free = points.weights[rows], np.append(0, columns + 1)
    # Beyond this reach, points that were left out would change sides.
    reach = np.inf if len(rows) == len(distances) else distances[rows[-1]]
    margins, idle = vectors @ line[free], 0
    while idle < _MOST_IDLE_MOVES and monotonic() < deadline:
        direction = random.normal(size=len(free))
        # Turning about some of the nearest points keeps them where they are.
        nearest = np.argsort(np.abs(margins))[: 2 * len(free)]
        hinge = vectors[random.permutation(nearest)[: random.integers(min(len(free) - 1, _MOST_HINGED) + 1)]]
        direction -= np.linalg.lstsq(hinge, hinge @ direction)[0]
        rates, idle = vectors @ direction, idle + 1
        moving = np.flatnonzero(np.abs(rates) > 1e-9)
        if not len(moving):
            continue
        longest = reach / np.abs(rates).max()
        crossings = np.clip(-margins[moving] / rates[moving], -longest, longest)
        length = best_cut(crossings, -weights[moving] * np.sign(rates[moving]))[1]
        gain = weights @ (margins <= 0) - weights @ (margins + length * rates <= 0)
        if gain >= 0 and abs(length) < longest:
            line[free] += length * direction
            line /= np.linalg.norm(line) if reach == np.inf else 1.0
            margins, idle = vectors @ line[free], 0 if gain else idle
    return line
