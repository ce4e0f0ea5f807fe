"""The cone of separating directions, for problems with few enough coefficients for dense algebra.

Only a small working set of inequalities is ever held as a matrix. Each answer for it is checked against
all rows in one pass, and those that object join the set.
"""

from collections.abc import Callable

import numpy as np

from ogive.engine import Array
from ogive.separability.errors import SeparationUndecidedError
from ogive.separability.hull import RESOLUTION, find_side, nearest_in_cone
from ogive.separability.inequalities import Inequalities

# A margin below this, in units of the columns' usual values, is a tie.
TIE = 1e-9
# In more dimensions than this, a fit's own direction is tried before the search.
_FEW_DIMENSIONS = 40
_MOST_SPREAD = 400  # dimensions
_N_PROBES = 3
_MOST_ROUNDS = 300


class Cone:
    """Finds a direction that makes as many inequalities strict as any can.

    `span` is a basis of a space that holds the cone, and `hint` a direction that may be nearly right.
    """

    def __init__(self, system: Inequalities, span: Array, hint: Array) -> None:
        self.system, self._scale = system, system.scale
        self._random = np.random.default_rng(0)
        # At first orthonormal for columns in their usual units. It shrinks to the cone's own span.
        self._span = np.linalg.qr(_unit_rows((span * self._scale[:, None]).T).T)[0] * span.any(
            axis=1, keepdims=True
        )
        self._open = np.flatnonzero(system.live)  # the inequalities that are not known to be ties
        self._members = np.empty(0, np.intp)
        self._vectors = np.empty((0, system.size))
        self._resolution, self._noise_floor = RESOLUTION, np.full(system.size, 1e-12)
        self._drop_ties()
        self._inside = self._search(self._spread_out(hint * self._scale @ self._span))
        self.strict = np.zeros(system.live.shape, bool)
        self.strict.put(self._open, True)
        self.direction = self._expand(self._inside)

    def span(self) -> Array:
        return self._span / self._scale[:, None]

    def reaches(self, functionals: Array, is_known: Array) -> Array:
        """Whether each unit functional on the coordinates of `span` is negative somewhere in the cone."""
        found, unsettled = np.zeros(len(functionals), bool), ~is_known

        def look(target: Array) -> bool:
            witness = self._nearest(-target / np.linalg.norm(target))
            is_new = unsettled & (functionals @ witness < -1e-7 * np.linalg.norm(witness))
            found[is_new], unsettled[is_new] = True, False
            return bool(is_new.any())

        # A direction that opposes many functionals at once often settles most of them.
        while np.count_nonzero(unsettled) > 3 and look(
            self._random.random(unsettled.sum()) @ functionals[unsettled]
        ):
            pass
        for index in np.flatnonzero(unsettled):
            if unsettled[index]:
                look(functionals[index])
                unsettled[index] = False
        return found

    def _spread_out(self, hint: Array) -> Array:
        """Stretch the span where columns are nearly collinear, so that margins there are not taken for ties.

        Returns the hint in the new coordinates.
        """
        if not (len(self._open) and 1 < len(hint) <= _MOST_SPREAD):
            return hint
        sample = self._random.choice(self._open, min(len(self._open), 100 + 4 * len(hint)), replace=False)
        rows = _unit_rows(self.system.vectors(sample) / self._scale) @ self._span
        _, sizes, axes = np.linalg.svd(rows / np.sqrt(len(rows)), full_matrices=False)
        is_thin = (sizes > 1e-12) & (sizes < 1e-4 * sizes[0])
        if not is_thin.any():
            return hint
        axes, stretches = axes[is_thin], 0.1 * sizes[0] / sizes[is_thin]
        self._span = self._span + self._span @ axes.T * (stretches - 1) @ axes
        # Rounding errors are stretched too.
        self._resolution = max(RESOLUTION, 1e-15 * stretches.max())
        self._noise_floor = 10 * self._resolution * np.linalg.norm(self._span, axis=1)
        self._drop_ties()
        return hint + hint @ axes.T * (1 / stretches - 1) @ axes

    def _search(self, hint: Array) -> Array:
        if not len(self._open):
            return np.zeros(self._span.shape[1])
        margins = self._margins(hint)
        if len(hint) > _FEW_DIMENSIONS and margins.min() > 1e3 * TIE * np.linalg.norm(hint):
            return hint
        self._admit(margins, np.inf)
        for _ in range(_MOST_ROUNDS):
            inside = self._solve_working_set()
            if not len(self._open):
                return np.zeros(self._span.shape[1])
            if not self._admit(self._margins(inside), 0.1):
                return inside
        raise SeparationUndecidedError("the search for a direction did not settle")

    def _solve_working_set(self) -> Array:
        """A direction that is strict on the working set, after shrinking the span by the ties among them."""
        dimension, inside = self._span.shape[1], None
        while inside is None and len(self._members):
            vectors = self._projected()
            inside, shares = find_side(vectors, self._resolution)
            if inside is None:
                # A small share may be rounding. If it is real, a later round finds that tie again.
                support = np.flatnonzero(shares > 1e-5 * shares.max())
                self._shrink(vectors[support], support)
        if self._span.shape[1] < dimension:
            self._drop_ties()
        return np.zeros(self._span.shape[1]) if inside is None else inside

    def _shrink(self, ties: Array, support: Array) -> None:
        _, sizes, axes = np.linalg.svd(ties)
        self._span = self._span @ axes[np.count_nonzero(sizes > 100 * self._resolution) :].T
        self._span[np.linalg.norm(self._span, axis=1) < self._noise_floor] = 0.0
        sizes = np.abs(self._vectors) @ np.linalg.norm(self._span, axis=1)
        is_open = np.linalg.norm(self._vectors @ self._span, axis=1) > self._tolerance(sizes)
        is_open[support] = False
        self._open = self._open[~np.isin(self._open, self._members[~is_open], kind="table")]
        self._members, self._vectors = self._members[is_open], self._vectors[is_open]

    def _drop_ties(self) -> None:
        """Close the inequalities that no direction of the span moves, which a few random ones reveal."""
        if not self._span.shape[1]:
            self._open = self._open[:0]
            return
        self._lengths = self._probe(lambda: self._span @ self._random.normal(size=self._span.shape[1]))
        shares = np.linalg.norm(self._span, axis=1)
        sizes = np.repeat(self.system.design.reach, self.system.shape[1]) / self._scale @ shares
        if sizes > 1e4:  # outliers have rounding errors of their own
            sizes = self._probe(lambda: shares * self._random.normal(size=len(shares)))
        is_open = (self._lengths > self._tolerance(sizes)) | np.isin(self._open, self._members, kind="table")
        self._open, self._lengths = self._open[is_open], self._lengths[is_open]

    def _probe(self, draw: Callable[[], Array]) -> Array:
        squares = sum(
            self.system.margins(draw() / self._scale).take(self._open) ** 2 for _ in range(_N_PROBES)
        )
        return np.sqrt(squares / _N_PROBES)

    def _tolerance(self, sizes: Array) -> Array:
        centre = np.repeat(np.append(0.0, np.abs(self.system.design.centre)), self.system.shape[1])
        return (
            10 * self._resolution
            + 1e-15 * (centre / self._scale @ np.linalg.norm(self._span, axis=1))
            + 1e-13 * sizes
        )

    def _nearest(self, target: Array) -> Array:
        for _ in range(_MOST_ROUNDS):
            point = nearest_in_cone(self._projected(), target)
            if not point.any() or not self._admit(self._margins(point), -1e-13 * np.linalg.norm(point)):
                return point
        raise SeparationUndecidedError("the search for a direction did not settle")

    def _admit(self, margins: Array, least: float) -> bool:
        """Add inequalities whose margin is below `least` times their length: the worst, and some of all."""
        ratios = margins / self._lengths
        ratios[np.searchsorted(self._open, self._members)] = np.inf
        chosen = np.flatnonzero(ratios < least)
        count = 50 + self._span.shape[1]
        if len(chosen) > 2 * count:
            worst = chosen[np.argpartition(ratios[chosen], min(20 * count, len(chosen) - 1))[: 20 * count]]
            distinct = worst[np.unique(ratios[worst], return_index=True)[1]]
            chosen = np.union1d(distinct[:count], self._random.choice(chosen, count // 2))
        if not len(chosen):
            return False
        self._members = np.append(self._members, self._open[chosen])
        self._vectors = np.vstack((self._vectors, self.system.vectors(self._open[chosen]) / self._scale))
        return True

    def _projected(self) -> Array:
        return _unit_rows(self._vectors @ self._span)

    def _margins(self, inside: Array) -> Array:
        return self.system.margins(self._expand(inside)).take(self._open)

    def _expand(self, inside: Array) -> Array:
        scaled = self._span @ inside
        scaled[np.abs(scaled) < 1e-15 * np.linalg.norm(inside)] = 0.0
        return scaled / self._scale


def _unit_rows(matrix: Array) -> Array:
    return matrix / np.linalg.norm(matrix, axis=1, keepdims=True)
