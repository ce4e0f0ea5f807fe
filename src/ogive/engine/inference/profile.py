"""Likelihood-ratio statistics and profile intervals, for the plain and the penalised likelihood alike."""

from collections.abc import Sequence
from functools import cached_property
from math import inf, nan, sqrt
from statistics import NormalDist

import numpy as np
from scipy.linalg import lapack

from ogive.engine.compilation import Array
from ogive.engine.inference.information import Information
from ogive.engine.inference.surface import (
    MOST_ITERATIONS,
    NEGLIGIBLE,
    LikelihoodSurface,
    Minimum,
    Spot,
    Surface,
    held_minimum,
)
from ogive.engine.inference.together import Together
from ogive.engine.threads import own_threads

_MOST_MOVES = 200


class Profile:
    """The objective's minimum over all other coefficients, as a function of the ones that are held."""

    def __init__(self, surface: Surface, coordinates: Array) -> None:
        self.surface, self.shape = surface, surface.shape
        with own_threads():
            self._top = surface.evaluate(coordinates)
        self._is_estimated = np.count_nonzero(surface.to_raw, axis=1) > 0
        self._is_regular = self._is_estimated.copy()  # whether the objective has its minimum at the top

    @classmethod
    def of(cls, information: Information) -> "Profile":
        """The profile of the plain likelihood, from the information at its maximum."""
        basis = information.centred_root
        return cls(
            LikelihoodSurface(information.loss, information.coef, basis), np.zeros((basis.shape[1], 1))
        )

    def intervals(self, level: float = 0.95) -> Array:
        """The lower and upper limit of each coefficient, along a last axis."""
        limits, regular = np.full((len(self._is_regular), 2), nan), np.flatnonzero(self._is_regular)
        with own_threads(), np.errstate(all="ignore"):
            limits[regular] = self._together.limits(regular, critical_height(level))
            if left := np.flatnonzero(np.isnan(limits).any(axis=1)).tolist():
                limits[left] = self.surface.for_each(lambda index: self.interval(index, level), left)
        return limits.reshape(*self.shape, 2)

    def statistics(self) -> Array:
        """`statistic` for each coefficient alone."""
        return self.joint_statistics(list(np.arange(len(self._is_regular))[:, None])).reshape(self.shape)

    def joint_statistics(self, sets: Sequence[Array]) -> Array:
        """`statistic` for each set of flat indices."""
        found = np.full(len(sets), nan)
        regular = [at for at, held in enumerate(sets) if self._is_regular[held].all()]
        with own_threads(), np.errstate(all="ignore"):
            found[regular] = 2 * self._together.rises([sets[at] for at in regular])
            left = np.flatnonzero(np.isnan(found)).tolist()
            found[left] = self.surface.for_each(self.statistic, [sets[at] for at in left])
        return found

    def interval(self, index: int, level: float) -> tuple[float, float]:
        height = critical_height(level)
        if not self._is_estimated[index]:
            return nan, nan
        path = Path(self.surface, np.array([index]), self._top.loss)
        top = path.begin(self._top, self._metric)
        unit = 1 / sqrt(top.stiffness[0, 0])
        return path.crossing(top, -unit, height), path.crossing(top, unit, height)

    def statistic(self, held: Sequence[int] | Array) -> float:
        """Twice the fall in the log-likelihood when the coefficients with these flat indices are zero."""
        held = np.asarray(held, dtype=np.intp)
        held = held[self._is_estimated[held]]
        if not len(held):
            return nan
        path = Path(self.surface, held, self._top.loss)
        with own_threads(), np.errstate(all="ignore"):
            return 2 * path.rise_at_zero(path.begin(self._top, self._metric))

    @cached_property
    def _metric(self) -> Array:
        return self.surface.information(self._top)

    @cached_property
    def _together(self) -> Together:
        known = self._top.information  # Firth's; the plain likelihood's coordinates make it the identity
        root = np.eye(self.surface.size) if known is None else lapack.dtrtri(lapack.dpotrf(known)[0])[0]
        return Together(self.surface, self._top, root)


def critical_height(level: float) -> float:
    """The root of the chi-squared quantile with one degree of freedom."""
    if not 0 < level < 1:
        raise ValueError(f"The confidence level must lie between 0 and 1, such as 0.95; got {level}.")
    return NormalDist().inv_cdf(0.5 + level / 2)


class Path:
    """Follows the minimum while the held coefficients move. `best` is the least value of the objective."""

    def __init__(self, surface: Surface, held: Array, best: float) -> None:
        self._surface, self._held, self._best = surface, held, best
        self.accuracy = surface.accuracy

    def begin(self, spot: Spot, metric: Array | None = None) -> Minimum:
        return held_minimum(self._surface, spot, self._held, self.accuracy, metric)

    def rise_at_zero(self, here: Minimum) -> float:
        for _ in range(_MOST_MOVES):
            here, share = self._move(here, -self._values(here), self.accuracy)
            if share == 1 or here.value == inf:
                return self.rise(here)
        return nan

    def rise(self, here: Minimum) -> float:
        return max(here.value - self._best, 0.0) if self._is_sound(here) else nan

    def crossing(self, here: Minimum, unit: float, height: float) -> float:
        """Where the root of twice the rise reaches `height`, going from `here` the way that `unit` points.

        That root is nearly linear in the coefficient, so Newton's method on it needs very few fits.
        """
        origin = self._values(here)[0]
        inside, outside, at, aim = 0.0, inf, 0.0, height
        # The first fit only has to correct the guess.
        accuracy = self.accuracy if self._surface.is_small else 1e-2
        for _ in range(_MOST_MOVES):
            here, share = self._move(here, np.array([(aim - at) * unit]), accuracy)
            if not self._is_sound(here) and (here.value == inf or here.n_iter == MOST_ITERATIONS):
                break
            at, accuracy = at + share * (aim - at), self.accuracy
            root, slope = sqrt(2 * max(here.value - self._best, 0.0)), here.slopes[0] * unit
            correction = (height - root) * root / slope if slope > 0 and root > 0 else inf
            if self._is_sound(here):
                is_close = abs(height - root) < sqrt(self.accuracy) and abs(correction) < 1e-3 * (1 + at)
                if is_close or outside - inside < 1e-9 * at:
                    return origin + (at + (correction if is_close else 0.0)) * unit
                inside, outside = (at, outside) if root < height else (inside, at)
            aim = min(at + correction, 3 * at + 1)
            if not inside < aim < outside:
                aim = (inside + outside) / 2 if outside < inf else 2 * at + 1
        return nan

    def _move(self, here: Minimum, change: Array, accuracy: float) -> tuple[Minimum, float]:
        """The minimum after a share of the change: all of it, if the quadratic model is a fair guide."""
        share = 1.0
        while True:
            part = share * change
            start = self._surface.evaluate(here.coordinates + (here.tangents @ part)[:, None])
            expected = abs(here.slopes @ part) + 0.5 * abs(part @ here.stiffness @ part)
            if start.loss <= here.value + 3 * expected + 2 or share < 1e-6:
                return held_minimum(self._surface, start, self._held, accuracy, here.metric), share
            share /= 2

    def _is_sound(self, here: Minimum) -> bool:
        return here.gain <= NEGLIGIBLE

    def _values(self, here: Minimum) -> Array:
        return self._surface.raw(here.coordinates)[self._held]
