"""Lower bounds on the errors, from sets of points that no line classifies.

Every line errs on a member of each such *conflict*. So disjoint conflicts each cost an error, and the
lightest set of points that meets all known conflicts is a bound as well. If some line classifies all
points outside that set, the bound is reached; if none does, there is a new conflict.
"""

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
_LARGEST_POOL = 3000
_NEW_FOR_PROGRAM = 30


class Conflicts:
    def __init__(self, points: Points) -> None:
        self._points = points
        self._known: set[tuple[int, ...]] = set()

    @property
    def can_cover(self) -> bool:
        return self._points.bound <= _MOST_CONFLICTS_TO_COVER

    def pack(self, deadline: float) -> None:
        """Collect disjoint conflicts, each around one error of the best line so far."""
        points, total = self._points, 0.0
        margins, left = points.margins(), points.weights.copy()
        right = np.flatnonzero(margins > 0)
        right = right[np.argsort(margins[right])]
        size = min(8 * (points.n_dimensions + 2), _LARGEST_POOL)
        wrong = np.flatnonzero(margins <= 0)
        for turn, culprit in enumerate(wrong[np.argsort(margins[wrong])]):
            if monotonic() > deadline:
                break
            if turn % (1 + len(right) // 2000) == 0:
                right = right[left[right] > 0]
            for pool_size in (size, 4 * size):
                # Points near the line hold it best, but all are needed in the end.
                pool = right[
                    np.unique((points.random.random(pool_size) ** 2 * len(right)).astype(int))[: len(right)]
                ]
                while (
                    left[culprit]
                    and (conflict := self._find(np.append(culprit, pool[left[pool] > 0]))) is not None
                ):
                    share = left[conflict].min()
                    left[conflict] -= share
                    total += share
        points.prove(total)

    def cover(self, deadline: float) -> None:
        """Alternate between finding conflicts that the cover misses and finding the lightest cover."""
        points = self._points
        margins = points.margins()
        rows = np.argsort(np.where(margins > 0, margins, 0.0))[:_MOST_COVERED]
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
                if not len(missed):
                    return
                rows = np.append(rows, missed)
            cover = self._lightest_cover(deadline)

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

    def _find(self, rows: Array, is_candidate: bool = False) -> Array | None:
        """A conflict among the rows, in rising order of the members' shares in it."""
        vectors, columns = self._points.signed(rows)
        with suppress(SeparationUndecidedError):
            direction, shares = find_side(vectors / np.linalg.norm(vectors, axis=1, keepdims=True))
            if direction is None:
                members = np.flatnonzero(shares > 1e-14)
                self._known.add(tuple(np.sort(rows[members]).tolist()))
                return rows[members[np.argsort(shares[members])]]
            if is_candidate:
                slopes = np.zeros(self._points.n_dimensions)
                slopes[columns] = direction[1:]
                self._points.offer(slopes)
        return None

    def _lightest_cover(self, deadline: float) -> Array:
        if not self._known:
            return np.empty(0, np.intp)
        rows, members = np.unique(np.concatenate(list(self._known)), return_inverse=True)
        starts = np.cumsum([0, *map(len, self._known)])
        meets = scipy.sparse.csr_array((np.ones(len(members)), members, starts))
        result = milp(
            self._points.weights[rows],
            integrality=np.ones(len(rows)),
            bounds=Bounds(0, 1),
            constraints=LinearConstraint(meets, lb=1),
            options={"time_limit": max((deadline - monotonic()) / 3, 1e-3), "mip_rel_gap": 0.0},
        )
        if result.mip_dual_bound is not None and np.isfinite(result.mip_dual_bound):
            self._points.prove(ceil(result.mip_dual_bound - 1e-4))
        return np.empty(0, np.intp) if result.x is None else rows[result.x > 0.5]
