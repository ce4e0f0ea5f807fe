"""Decides whether a problem suits the compiled loop, and hands it over."""

from collections.abc import Sequence
from functools import partial
from typing import Any

import numpy as np

from ogive.engine.compilation import Array
from ogive.engine.direct.descent import descend
from ogive.engine.direct.room import make_room
from ogive.engine.likelihoods import Binomial, Multinomial
from ogive.engine.loss import NO_POINT, Loss, Point
from ogive.engine.penalty import Penalty
from ogive.engine.rounding import may_round
from ogive.engine.solvers.extrapolation import Knot
from ogive.engine.solvers.newton import Descent, Settings
from ogive.engine.threads import run_tasks

_MOST_ITERATIONS = 40
_SHARED = 100_000
_NOTHING = np.empty((0, 0))
_LARGEST_DOUBLE = 400_000  # entries; beyond it, single precision keeps the lines in cache


def suits_direct(loss: Loss, penalty: Penalty, settings: Settings, n_lines: int, n_fits: int) -> bool:
    """Whether one thread on a dense copy of `n_lines` columns beats the general loop."""
    if type(loss) is not Loss or type(loss.likelihood) not in (Binomial, Multinomial) or settings.watch:
        return False
    design, n_outputs = loss.design, loss.shape[1]
    n_entries, n_coef = design.n_rows * n_lines, n_lines * n_outputs
    if n_outputs > 12 or (n_entries > 100_000 and design.n_columns > 5 * design.row_cost):
        return False
    hessian = n_entries * n_coef * max(1, n_outputs - 1) / 4 + n_coef**3 * (1 + 2 * n_lines / design.n_rows)
    if penalty.is_smooth:
        return hessian + 40 * n_entries * n_outputs < 3e8 and design.n_rows < 150_000
    return (
        n_coef < (1500 if n_fits > 1 else 350)
        and hessian < 3e9
        and n_entries * n_outputs < (1.2e7 if n_fits > 1 else 3e6 * (design.n_rows < 150_000))
    )


def descend_directly(
    loss: Loss,
    penalty: Penalty,
    strengths: Sequence[float],
    start: Array,
    settings: Settings,
    earlier: Sequence[Knot] = (),
    columns: Array | None = None,
) -> list[Descent]:
    """The first fits of a path: all of them, unless one proves hard.

    With `columns`, the penalty and the coefficients cover those alone, and each fit comes with its point.
    """
    likelihood, n_rows, n_outputs = loss.likelihood, loss.design.n_rows, loss.shape[1]
    assert isinstance(likelihood, Binomial | Multinomial)
    labels = (likelihood.y, None) if n_outputs == 1 else (None, likelihood.y)
    offset = _NOTHING if loss.offset is None else np.array(loss.offset.T, order="C")
    # Every other fit of a large problem goes to a second thread, which follows a path of its own.
    stride = 2 if len(strengths) >= 6 and n_rows * start.size > _SHARED else 1
    descents: list[Descent] = []
    for dtype in _precisions(loss, penalty, strengths[-1], settings):
        rest, data = (
            strengths[len(descents) :],
            (loss.design.to_lines(dtype, columns), *labels, likelihood.weights, offset),
        )
        follow = partial(
            _follow, data, penalty, descents[-1].coef if descents else start, settings, columns is not None
        )
        knots = [] if descents else earlier[::-1]
        strands = run_tasks(
            follow, [(rest[at::stride], knots[stride - 1 - at :: stride][::-1]) for at in range(stride)]
        )
        count = min(stride * len(strand) + at for at, strand in enumerate(strands))
        descents += [strands[at % stride][at // stride] for at in range(count)]
        if len(descents) == len(strengths):
            break
    return descents


def _follow(
    data: tuple[Any, ...],
    penalty: Penalty,
    start: Array,
    settings: Settings,
    with_points: bool,
    strand: tuple[Sequence[float], Sequence[Knot]],
) -> list[Descent]:
    (strengths, earlier), (lines, _, _, weights, _), shape = strand, data, start.shape
    places, first = np.array([*(knot.strength for knot in earlier), *strengths]), len(earlier)
    coefs, n_iters = np.empty((len(places), *shape)), np.empty(len(places), np.intp)
    for at, knot in enumerate(earlier):
        coefs[at] = knot.coef
    points = np.empty((len(strengths), 1 + start.size + len(weights) * shape[1])) if with_points else _NOTHING
    edges = None if penalty.is_smooth else np.empty((2, start.size))
    limits = float(settings.tol), int(min(settings.max_iter, _MOST_ITERATIONS)), settings.rough
    before, done = -1, first
    while before < done < len(places):  # a long call pauses, so that Ctrl-C is seen
        coefs[done] = coefs[done - 1] if done > first else start
        before, room = done, make_room(lines, len(weights), shape[1])
        done = descend(
            *data,
            penalty.terms,
            edges,
            limits,
            room,
            places,
            len(places) > 2 or None,
            done,
            coefs,
            n_iters,
            points[done - first :],
        )
    return [
        Descent(coefs[at], _point(points[at - first], shape) if with_points else NO_POINT, n_iter, True)
        for at, n_iter in enumerate(n_iters[first:done].tolist(), first)
    ]


def _precisions(loss: Loss, penalty: Penalty, strength: float, settings: Settings) -> tuple[type, ...]:
    n_lines, n_rows = penalty.terms.shape[1], loss.design.n_rows
    is_large = n_rows * n_lines * loss.shape[1] > _LARGEST_DOUBLE and n_rows > 2 * n_lines
    return (
        (np.float32, np.float64)
        if is_large and may_round(loss, penalty, strength, settings)
        else (np.float64,)
    )


def _point(line: Array, shape: tuple[int, ...]) -> Point:
    border = 1 + shape[0] * shape[1]
    return Point(line[1:border].reshape(shape), line[0], _NOTHING, line[border:].reshape(shape[1], -1).T)
