"""Profile likelihood on separated data, where the maximum is a limit."""

from collections.abc import Sequence
from functools import cached_property
from math import inf

import numpy as np

from ogive.engine import Array, Loss, own_threads
from ogive.engine.designs.cuts import neutral_coef
from ogive.engine.inference import Information, Profile
from ogive.engine.inference.profile import Path, critical_height
from ogive.engine.inference.surface import LikelihoodSurface, Spot
from ogive.separability.status import FINITE, RISING, UNDETERMINED


class LimitProfile(Profile):
    """A finite coefficient has the profile of the remaining rows, since the limit stays within reach.

    An infinite one is bounded on one side, which is found on the likelihood of all rows.
    """

    def __init__(self, loss: Loss, remaining: Loss, finite: Array, far: Array, status: Array) -> None:
        basis = Information(remaining, finite).centred_root
        super().__init__(LikelihoodSurface(remaining, finite, basis), np.zeros((basis.shape[1], 1)))
        self._loss, self._finite, self._far, self._status = loss, finite, far, status
        self._is_regular &= status == FINITE

    def interval(self, index: int, level: float) -> tuple[float, float]:
        status, height = self._status[index], critical_height(level)
        if status == FINITE:
            return super().interval(index, level)
        if status == UNDETERMINED:
            return -inf, inf
        path = Path(self._whole, np.array([index]), self._top.loss)
        start = path.begin(self._inside(0.25 * height**2))
        estimate = self._whole.raw(start.coordinates)[index]
        unit = max(0.1 * abs(estimate), float(np.linalg.norm(self._whole.to_raw[index])))
        if status == RISING:
            return path.crossing(start, -unit, height), inf
        return -inf, path.crossing(start, unit, height)

    def statistic(self, held: Sequence[int] | Array) -> float:
        held = np.asarray(held, dtype=np.intp)
        if (self._status[held] == FINITE).all():
            return super().statistic(held)
        if len(held) == 1 and self._status[held[0]] == UNDETERMINED:
            return 0.0  # some way to the limit leaves it at zero
        design = self._loss.design
        if len(held) > 1 and self._whole.size < (design.n_columns + design.has_intercept) * self.shape[1]:
            raise ValueError("A joint test needs linearly independent columns. Drop the redundant ones.")
        path = Path(self._whole, held, self._top.loss)
        with own_threads(), np.errstate(all="ignore"):
            return 2 * path.rise(path.begin(self._whole.evaluate(np.zeros((self._whole.size, 1)))))

    @cached_property
    def _whole(self) -> LikelihoodSurface:
        loss = self._loss
        origin = neutral_coef(loss.design, loss.shape[1])
        basis = Information(type(loss)(loss.design, loss.likelihood), origin).centred_root
        return LikelihoodSurface(loss, origin, basis)

    def _inside(self, rise: float) -> Spot:
        """A point on the way to the limit that falls short of it by a little less than `rise`."""
        finite, far = (self._whole.coordinates_of(coef) for coef in (self._finite, self._far))
        share, spot = 1.0, self._whole.evaluate(far)
        while share > 1e-12:
            share *= 0.7
            nearer = self._whole.evaluate(finite + share * (far - finite))
            if nearer.loss > self._top.loss + rise:
                break
            spot = nearer
        return spot
