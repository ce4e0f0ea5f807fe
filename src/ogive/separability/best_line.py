"""The highest training accuracy that any linear boundary reaches."""

from dataclasses import dataclass, field
from math import inf
from numbers import Real
from time import monotonic
from typing import Any

import numpy as np

from ogive.engine import Array, Binomial, Design, Loss, Settings, own_threads
from ogive.engine.inference import redundant_columns
from ogive.separability.lines.points import ROUNDING, Points, best_cut
from ogive.separability.result import COMPLETE, UNDECIDED, Separation
from ogive.separability.search import DENSE_LIMIT, plain_fit
from ogive.separability.unpenalised import fit_unpenalised
from ogive.separability.users_data import UsersData, read_data

_ALWAYS_EXACT = 1000  # distinct points in the plane, which take a tenth of a second at the worst
# Past this many values a sample of the rows is searched, whose errors still bound those of all.
_MOST_VALUES, _LEAST_VALUES = 30_000_000, 2_000_000
_VALUES_FOR_SECOND = 4_000_000  # so that preparing them takes about a quarter of the time
_MOST_DIMENSIONS_FOR_CELLS = 4
_ROUGH = Settings(tol=0.01, max_iter=10, rough=True)


@dataclass(frozen=True)
class BestLine:
    """The most accurate linear boundary that was found, and how far it can be from the best.

    Attributes:
        accuracy: The share of the rows for which `X @ coef + intercept > 0` rightly predicts the later class.
        upper_bound: No linear boundary is right for a larger share.
        exact: Whether the two meet.
        coef: The slope of each of `names`.
        intercept: The boundary's constant.
        names: The columns, and each level of a category but the first.
        classes: The two classes, in sort order.
    """

    accuracy: float
    upper_bound: float
    exact: bool
    coef: Array
    intercept: float
    names: list[str] = field(repr=False)
    classes: list[Any] = field(repr=False)


@dataclass(frozen=True)
class ClassVerdict:
    """What a linear boundary can do for one class against all others."""

    label: Any
    separation: Separation
    n_rows: int
    fitted_accuracy: float  # of maximum likelihood, or of its limit
    best_line: BestLine


def best_line(X: Any, y: Any, time_limit: float = 10) -> BestLine:
    """The most accurate linear boundary between two classes, with a bound on all others.

    Args:
        X: An array, a SciPy sparse matrix, or a pandas or Polars frame.
        y: The class of each row.
        time_limit: Seconds for the whole call. One maximum-likelihood fit is finished however long it takes,
            since the answer is never worse than that fit.
    """
    deadline, data = _deadline(time_limit), read_data(X, y)
    classes = data.outcome.classes.tolist()
    if len(classes) != 2:
        raise ValueError(
            f"A line divides two classes, but y has {len(classes)}. Take one against the rest, "
            f"as in best_line(X, y == {classes[0]!r})."
        )
    return _judge(data, 1, classes, deadline).best_line


def one_against_rest(X: Any, y: Any, time_limit: float = 10) -> list[ClassVerdict]:
    """A verdict for each class, or for the later of two. They share the `time_limit`."""
    deadline, data = _deadline(time_limit), read_data(X, y)
    labels, verdicts = data.outcome.classes.tolist(), []
    for code in range(len(labels) == 2, len(labels)):
        classes = labels if len(labels) == 2 else ["the rest", labels[code]]
        verdicts.append(_judge(data, code, classes, _after(1 / (len(labels) - code), deadline)))
    return verdicts


def _deadline(time_limit: float) -> float:
    if not (isinstance(time_limit, Real) and 0 <= float(time_limit) < inf):
        raise ValueError(f"time_limit must be a finite number of seconds, 0 or more; got {time_limit!r}.")
    # The rest is for the step that is under way.
    return monotonic() + 0.93 * float(time_limit)


def _after(share: float, deadline: float) -> float:
    """The moment at which a share of the remaining time has passed."""
    now = monotonic()
    return now + share * (deadline - now)


def _judge(data: UsersData, code: int, classes: list[Any], deadline: float) -> ClassVerdict:
    design, y = data.design, data.outcome.codes == code
    with own_threads(), np.errstate(all="ignore"):
        fit = fit_unpenalised(Loss(design, Binomial(y)))
        began = monotonic()
        errors, coef = _best_threshold(design, y, fit.coef[1:, 0])
        deadline -= monotonic() - began  # the search's line is checked in the same way
        fitted_errors = max(
            errors, int(np.count_nonzero((design.scores(design.from_raw(fit.coef))[:, 0] > 0) != y))
        )
        bound = 0.0
        if errors and fit.separation.kind != COMPLETE:
            slopes, bound = _search(design, y, fit.coef[1:, 0], deadline)
            errors, coef = min((errors, coef), _best_threshold(design, y, slopes), key=lambda each: each[0])
            if fit.separation.kind != UNDECIDED:  # without complete separation, every line errs
                bound = max(bound, 1.0)
    n_rows, bound = len(y), min(bound, errors)
    accuracy, upper_bound = float(n_rows - errors) / n_rows, float(n_rows - bound) / n_rows
    line = BestLine(
        accuracy,
        upper_bound,
        bool(bound == errors),
        coef[1:][data.order],
        float(coef[0]),
        data.names,
        classes,
    )
    separation = fit.separation.named(data.names, classes, data.order)
    return ClassVerdict(classes[1], separation, n_rows, float(n_rows - fitted_errors) / n_rows, line)


def _best_threshold(design: Design, y: Array, slopes: Array) -> tuple[float, Array]:
    """The errors on all rows of the best line with these slopes, and its raw coefficients."""
    coef = np.append(0.0, slopes)[:, None]
    scores = design.scores(coef)[:, 0]
    noise = 4 * ROUNDING * (np.abs(slopes) @ np.abs(design.centre) + np.median(np.abs(scores)))
    errors, threshold = best_cut(scores, 2.0 * y - 1, noise)
    coef[0] = -threshold
    return errors, design.to_raw(coef)[:, 0]


def _search(design: Design, y: Array, fitted: Array, deadline: float) -> tuple[Array, float]:
    """The slopes of the best line found, and a number of errors that every line makes."""
    columns, slopes = np.arange(design.n_columns), np.zeros(design.n_columns)
    if design.n_columns <= DENSE_LIMIT and len(redundant := redundant_columns(design, np.ones(len(y)))):
        columns = np.delete(columns, redundant)
        if not len(columns):
            return slopes, float(min(y.sum(), (~y).sum()))
        design = design.select(columns)
        fitted = plain_fit(Loss(design, Binomial(y)), _ROUGH).coef[1:, 0]
    room = np.clip(_VALUES_FOR_SECOND * (deadline - monotonic()), _LEAST_VALUES, _MOST_VALUES)
    points = Points(design, y, _MOST_VALUES if design.n_columns == 1 else room)
    if not points.is_solved:
        points.offer_raw(fitted)
        _narrow_the_gap(points, deadline)
    slopes[columns] = points.to_raw @ points.slopes
    return slopes, points.unavoidable + points.bound


def _narrow_the_gap(points: Points, deadline: float) -> None:
    if points.n_dimensions == 1:
        points.offer(np.ones(1))
        points.offer(-np.ones(1))
        points.prove(points.errors)
    elif points.n_dimensions == 2:
        from ogive.separability.lines.plane import search_plane

        search_plane(points, inf if len(points.net) <= _ALWAYS_EXACT else deadline)
    elif monotonic() < deadline:
        _search_space(points, deadline)


def _search_space(points: Points, deadline: float) -> None:
    from ogive.separability.lines.cells import search_cells
    from ogive.separability.lines.conflicts import Conflicts
    from ogive.separability.lines.descent import descend

    conflicts = Conflicts(points)
    descend(points, _after(0.2, deadline), patience=2)
    if points.n_dimensions <= _MOST_DIMENSIONS_FOR_CELLS:
        if points.errors < 20:
            conflicts.cover(_after(0.1, deadline))
        if not points.is_solved:
            search_cells(points, _after(0.8, deadline))
    if not points.is_solved:
        conflicts.pack(_after(0.5, deadline))
    if conflicts.can_cover:
        conflicts.relax(_after(0.5, deadline))
        conflicts.cover(_after(0.1, deadline))
        descend(points, _after(0.3, deadline), patience=40)
        conflicts.cover(deadline)
    descend(points, deadline)
