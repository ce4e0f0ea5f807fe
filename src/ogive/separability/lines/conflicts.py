"""Lower bounds on the errors, from sets of points that no line classifies.

Every line errs on a member of each such *conflict*. So disjoint conflicts each cost an error, and the
lightest set of points that meets all known conflicts is a bound as well. If some line classifies all
points outside that set, the bound is reached; if none does, there is a new conflict.
"""

from collections.abc import Callable
from contextlib import suppress
from math import ceil
from time import monotonic

import numpy as np
import scipy.sparse
from scipy.optimize import Bounds, LinearConstraint, milp

from ogive.engine import Array
from ogive.separability.errors import SeparationUndecidedError
from ogive.separability.hull import find_side
from ogive.separability.lines.points import Points

_MOST_COVERED = 1200  # points in the integer program
_MOST_CONFLICTS_TO_COVER = 400  # disjoint ones; past this the program could not be solved
_MOST_WORK = 5e8  # multiply-adds in one search for a conflict, which cannot be interrupted
# The size of a pool in points for each dimension, and whether they are neighbours.
_POOLS = ((8, False), (2, True), (32, False))
_NEIGHBOURHOOD = 30
_HOPELESS = 0.85  # a kind of pool that has lately failed this often gives way to the next
_NEW_FOR_PROGRAM = 30


class Conflicts:
    def __init__(self, points: Points) -> None:
        self._points = points
        room = _MOST_WORK / points.n_dimensions
        self._largest_pool = int(min(3000, max(room / points.n_dimensions, room**0.5)))
        self._known: set[tuple[int, ...]] = set()

    @property
    def can_cover(self) -> bool:
        return self._points.bound <= _MOST_CONFLICTS_TO_COVER

    def pack(self, deadline: float) -> None:
        """Collect disjoint conflicts, each around one error of the best line so far."""
        points, total = self._points, 0.0
        margins, left = points.margins(), points.weights.copy()
        order = np.argsort(margins)
        wrong, right = order[margins[order] <= 0], order[margins[order] > 0]
        for breadth, is_local in _POOLS:
            failures = 0.0
            # Deep errors are the easiest to enclose, but the very deepest are often outliers.
            thirds = np.array_split(wrong[left[wrong] > 0], 3)
            for turn, culprit in enumerate(np.concatenate(list(map(points.random.permutation, thirds)))):
                if turn % (1 + len(right) // 2000) == 0:
                    right = right[left[right] > 0]
                if monotonic() > deadline or failures > _HOPELESS or not len(right):
                    break
                total += self._enclose(culprit, self._pool(culprit, right, breadth, is_local), left)
                failures += 0.05 * ((left[culprit] > 0) - failures)
        points.prove(total)

    def _enclose(self, culprit: int, pool: Array, left: Array) -> float:
        """Take conflicts out of the weights that are `left`, and return the errors that they prove."""
        total = 0.0
        while left[culprit]:
            if (conflict := self._find(np.append(culprit, pool[left[pool] > 0]))) is None:
                break
            share = left[conflict].min()
            left[conflict] -= share
            total += share
        return total

    def _pool(self, culprit: int, right: Array, breadth: int, is_local: bool) -> Array:
        """Points that may enclose the culprit: its neighbours, or a sample from near the line."""
        points = self._points
        size = min(breadth * (points.n_dimensions + 2), self._largest_pool)
        places = points.random.random(_NEIGHBOURHOOD * size if is_local else size) ** 2 * len(right)
        pool = right[np.unique(places.astype(int))]
        if not is_local:
            return pool
        # Neighbours share rare levels, without which no conflict can hold the culprit.
        return pool[np.argsort(points.squared_distances(pool, culprit))[:size]]

    def relax(self, deadline: float) -> None:
        """Like `cover`, with covers that take fractions of points and are much quicker to find."""
        points = self._points
        cover, n_known = np.zeros(len(points.net)), -1
        while len(self._known) > n_known and not points.is_solved and monotonic() < deadline:
            n_known = len(self._known)
            for _ in range(3):
                order = np.argsort(cover + points.random.random(len(cover)) / (10 * points.n_dimensions))
                self._find_uncovered(order, cover, deadline)
            cover = self._lightest_cover(deadline, is_whole=False)

    def _find_uncovered(self, order: Array, cover: Array, deadline: float) -> None:
        """Look for conflicts among the points that come first, for as long as the cover misses them."""
        step = size = min(self._points.n_dimensions + 2, self._largest_pool // 2)
        while monotonic() < deadline:
            conflict = self._find(order[: size + step], is_kept=lambda rows: cover[rows].sum() < 0.999)
            if conflict is None and size < min(len(order), self._largest_pool):
                size += max(step, size // 2)
            elif conflict is None or cover[conflict].sum() > 1.5:
                return
            else:
                order = order[~np.isin(order, conflict[len(conflict) // 2 :])]

    def cover(self, deadline: float) -> None:
        """Alternate between finding conflicts that the cover misses and finding the lightest cover."""
        points = self._points
        margins = points.margins()
        rows = np.argsort(np.where(margins > 0, margins, 0.0))[: min(_MOST_COVERED, self._largest_pool)]
        cover = np.empty(0, np.intp)
        while not points.is_solved and monotonic() < deadline:
            n_known = len(self._known)
            for _ in range(5):
                if len(self._known) < n_known + max(_NEW_FOR_PROGRAM, n_known // 4):
                    self._complete(np.setdiff1d(rows, cover), deadline)
            if points.is_solved or monotonic() > deadline:
                return
            if len(self._known) == n_known:
                missed = np.setdiff1d(np.flatnonzero(points.margins() <= 0), rows)
                if not 0 < len(missed) <= self._largest_pool - len(rows):
                    return
                rows = np.append(rows, missed)
            cover = np.flatnonzero(self._lightest_cover(deadline, is_whole=True) > 0.5)

    def _complete(self, rows: Array, deadline: float) -> None:
        """Drop one member of each conflict among the rows, until a line classifies the rest."""
        points = self._points
        while (
            len(rows)
            and monotonic() < deadline
            and (conflict := self._find(rows, is_candidate=True)) is not None
        ):
            # The larger a member's share, the likelier it is to blame.
            blame = (
                points.random.random(len(conflict))
                * np.linspace(1, 2, len(conflict))
                / points.weights[conflict]
            )
            rows = rows[rows != conflict[blame.argmax()]]

    def _find(
        self, rows: Array, is_candidate: bool = False, is_kept: Callable[[Array], bool] = lambda _: True
    ) -> Array | None:
        """A conflict among the rows, in rising order of the members' shares in it."""
        vectors, columns = self._points.signed(rows)
        with suppress(SeparationUndecidedError):
            direction, shares = find_side(vectors / np.linalg.norm(vectors, axis=1, keepdims=True))
            if direction is None:
                members = np.flatnonzero(shares > 1e-14)
                if is_kept(rows[members]):
                    self._known.add(tuple(np.sort(rows[members]).tolist()))
                return rows[members[np.argsort(shares[members])]]
            if is_candidate:
                slopes = np.zeros(self._points.n_dimensions)
                slopes[columns] = direction[1:]
                self._points.offer(slopes)
        return None

    def _lightest_cover(self, deadline: float, is_whole: bool) -> Array:
        """How much of each point the cover takes."""
        cover = np.zeros(len(self._points.net))
        if not self._known:
            return cover
        rows, members = np.unique(np.concatenate(list(self._known)), return_inverse=True)
        starts = np.cumsum([0, *map(len, self._known)])
        meets = scipy.sparse.csr_array((np.ones(len(members)), members, starts))
        result = milp(
            self._points.weights[rows],
            integrality=np.full(len(rows), is_whole),
            bounds=Bounds(0, 1),
            constraints=LinearConstraint(meets, lb=1),
            options={"time_limit": max((deadline - monotonic()) / 2, 1e-3), "mip_rel_gap": 0.0},
        )
        bound = result.fun if result.success else result.mip_dual_bound if is_whole else None
        if bound is not None and np.isfinite(bound):
            self._points.prove(ceil(bound - 1e-3))
        if result.x is not None:
            cover[rows] = result.x
        return cover
