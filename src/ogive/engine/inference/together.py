"""Many held minima at once, where the objective is nearly quadratic.

Each problem takes BFGS steps from the quadratic model's answer, and all share each reading of the rows.
There is no line search: a problem that does not settle near that model gets NaN, and `profile.Path` has it.
"""

from collections.abc import Callable, Sequence
from functools import partial

import numpy as np
from scipy.linalg import lapack

from ogive.engine.compilation import Array
from ogive.engine.inference.surface import Objective, Spot, Surface

_MOST_STEPS = 25
_MOST_NUMBERS = 4_000_000  # in the inverse Hessians of the problems that go together
# How many times higher or lower than the quadratic model's a rise may be.
_TRUSTED = 3.0
# A gain at which a cheaper likeness of the objective has served its purpose.
_ROUGH = 1e-9

# From points, their rises, gradients and inverse Hessians, and the problems' numbers: steps, the answers
# after those steps, and their errors.
Rule = Callable[[Array, Array, Array, Array, Array], tuple[Array, Array, Array]]


class Together:
    """Points are measured from `top` along the columns of `root`, in which the Hessian is the identity."""

    def __init__(self, surface: Surface, top: Spot, root: Array) -> None:
        self._surface, self._top, self._root = surface, top, root
        self._estimates, self._normals = surface.raw(top.coef), surface.to_raw @ root
        self._at_once = max(1, _MOST_NUMBERS // max(1, root.size))

    def limits(self, indices: Array, height: float) -> Array:
        """For each flat coefficient, the two values at which the root of twice the rise is `height`."""
        errors = np.linalg.norm(self._normals[indices], axis=1, keepdims=True)
        ways = np.repeat(self._normals[indices] / errors, 2, axis=0)
        ways[::2] *= -1
        distances = np.empty(len(ways))
        for start in range(0, len(ways), self._at_once):
            own = ways[start : start + self._at_once]
            inverses = np.tile(np.eye(len(self._root)), (len(own), 1, 1))
            rule = partial(_towards_limit, own, height)
            distances[start : start + len(own)] = self._solve(height * own, inverses, rule)
        return self._estimates[indices, None] + errors * distances.reshape(-1, 2) * (-1, 1)

    def rises(self, held: Sequence[Array]) -> Array:
        """For each set of flat coefficients, the least rise with all of them at zero."""
        size, rises = len(self._root), np.empty(len(held))
        for start in range(0, len(held), self._at_once):
            sets = held[start : start + self._at_once]
            points, inverses = np.empty((len(sets), size)), np.tile(np.eye(size), (len(sets), 1, 1))
            for at, own in enumerate(sets):
                lengths = np.linalg.norm(self._normals[own], axis=1)
                normals = self._normals[own].T / lengths
                span, upper = (normals, np.ones((1, 1))) if len(own) == 1 else np.linalg.qr(normals)
                points[at] = span @ lapack.dtrtrs(upper, -self._estimates[own] / lengths, trans=1)[0]
                inverses[at] -= span @ span.T  # so that no step moves them
            rises[start : start + len(sets)] = self._solve(points, inverses, _towards_minimum)
        return rises

    def _solve(self, points: Array, inverses: Array, rule: Rule) -> Array:
        surface, live = self._surface, np.arange(len(points))
        if (likeness := surface.likeness(self._top)) is not None:
            live = np.flatnonzero(~np.isnan(self._descend(likeness, points, inverses, live, rule, _ROUGH)))
        return self._descend(surface.evaluate_many, points, inverses, live, rule, surface.accuracy)

    def _descend(
        self, objective: Objective, points: Array, inverses: Array, live: Array, rule: Rule, accuracy: float
    ) -> Array:
        """The answers of the `live` problems, whose `points` and `inverses` are updated as they finish."""
        answers = np.full(len(points), np.nan)
        here, inverse, last = points[live], inverses[live], None
        for _ in range(_MOST_STEPS):
            if not len(live):
                break
            values, gradients = objective(self._top.coef.T + here @ self._root.T)
            rises, gradients = values - self._top.loss, gradients @ self._root
            if last is not None:
                _learn(inverse, last[0], gradients - last[1])
            steps, found, errors = rule(here, rises, gradients, inverse, live)
            model = 0.5 * np.vecdot(here, here)
            is_trusted = (rises < _TRUSTED * model + accuracy) & (_TRUSTED * rises > model - accuracy)
            is_done = np.abs(errors) <= accuracy * (1 + rises)
            here, last = here + steps, (steps, gradients)
            if not (goes_on := ~is_done & np.isfinite(errors)).all():
                is_done &= is_trusted
                done = live[is_done]
                answers[done], points[done], inverses[done] = found[is_done], here[is_done], inverse[is_done]
                live, here, inverse = live[goes_on], here[goes_on], inverse[goes_on]
                last = steps[goes_on], gradients[goes_on]
        return answers


def _towards_minimum(
    points: Array, rises: Array, gradients: Array, inverses: Array, live: Array
) -> tuple[Array, Array, Array]:
    steps = -_times(inverses, gradients)
    gains = -0.5 * np.vecdot(gradients, steps)
    return steps, np.maximum(rises - gains, 0.0), gains * _doubt(points, rises)


def _towards_limit(
    ways: Array, height: float, points: Array, rises: Array, gradients: Array, inverses: Array, live: Array
) -> tuple[Array, Array, Array]:
    """The minimum across each way, and a Newton step along it on the root of twice the rise."""
    ways = ways[live]
    free, tangents = _times(inverses, gradients), _times(inverses, ways)
    give = np.vecdot(ways, tangents)
    slopes = np.vecdot(ways, free) / give
    across = slopes[:, None] * tangents - free
    gains = -0.5 * np.vecdot(gradients - slopes[:, None] * ways, across)
    roots, distances = np.sqrt(2 * np.maximum(rises - gains, rises / 2)), np.vecdot(ways, points)
    moves = np.clip((height - roots) * roots / np.abs(slopes), -distances / 2, distances)
    # The step leaves its square times the bend, which shows in a tangent that misses the origin.
    bends = 0.01 + np.abs(slopes * distances / roots**2 - 1) / distances
    errors = gains * _doubt(points, rises) + 0.1 * bends * moves**2
    return across + (moves / give)[:, None] * tangents, distances + moves, errors


def _doubt(points: Array, rises: Array) -> Array:
    """The share of a predicted gain that may be wrong, judged by how well the quadratic model has held."""
    return np.fmin(0.02 + 3 * np.abs(2 * rises / np.vecdot(points, points) - 1), 1.0)


def _learn(inverses: Array, changes: Array, responses: Array) -> None:
    """The BFGS update, in place, wherever the step met positive curvature."""
    curvatures, images = np.vecdot(changes, responses), _times(inverses, responses)
    shares = np.where(curvatures > 0, 1 / curvatures, 0.0)[:, None]
    half = shares * (0.5 * (1 + shares * np.vecdot(responses, images)[:, None]) * changes - images)
    inverses += np.stack((half, changes), axis=2) @ np.stack((changes, half), axis=1)


def _times(matrices: Array, vectors: Array) -> Array:
    return (matrices @ vectors[:, :, None])[:, :, 0]
