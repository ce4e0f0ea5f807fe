"""Two classes in sets, given each set's number of events.

The events are dealt out row by row. With k of them left, a row of odds w takes one with the probability
w / (w + r[k]), where r[k] is the ratio of the elementary symmetric sums of orders k and k - 1 in the odds of
the later rows. Unlike those sums, their ratios stay within the range of the odds, however large the set.
"""

import numpy as np

from ogive.engine.compilation import Array, kernel
from ogive.engine.designs.base import Rows
from ogive.engine.likelihoods.base import LEAST_CURVATURE
from ogive.engine.likelihoods.binomial import Binomial
from ogive.engine.threads import run_tasks, split_rows

# A row this far from the level that parts its set's events from the rest is decided beyond rounding.
_FURTHEST = 300.0
_NEGLIGIBLE = 1e-40  # a probability


class Conditional(Binomial):
    """Each set has consecutive rows and both outcomes. `sources` gives each row's place in the data."""

    def __init__(self, y: Array, sizes: Array, sources: Array) -> None:
        super().__init__(y)
        self.sizes, self.sources = sizes, sources
        self.starts = np.append(0, np.cumsum(sizes))
        self.sets = np.repeat(np.arange(len(sizes)), sizes)
        self.events = np.bincount(self.sets, y, len(sizes)).astype(np.intp)
        # Dealing out the rarer outcome gives the same likelihood with less work.
        self._dealt = np.minimum(self.events, sizes - self.events)
        self._signs = np.where(self._dealt < self.events, -1.0, 1.0)[self.sets]
        self._takes = (self.y > 0) == (self._signs > 0)
        self.cells = sizes * self._dealt

    @classmethod
    def of(cls, y: Array, sets: Array, rows: Array) -> "Conditional":
        """On those of `rows` whose set has both outcomes among them. `sets` numbers the sets from zero."""
        sizes, events = np.bincount(sets[rows]), np.bincount(sets[rows], y[rows])
        is_informative = (events > 0) & (events < sizes)
        rows = rows[is_informative[sets[rows]]]
        rows = rows[np.argsort(sets[rows], kind="stable")]
        return cls(y[rows], sizes[is_informative], rows)

    def evaluate(self, rows: Rows, scores: Array) -> tuple[float, Array]:
        """Only for all rows at once."""
        residual = np.empty(scores.shape)

        def visit(sets: slice) -> float:
            own = self.rows_of(sets)
            loss, residual[own, 0], _ = self.deal(sets, scores[own, 0], np.empty((own.stop - own.start, 0)))
            return loss

        return sum(run_tasks(visit, self.tasks(1))), residual

    def tasks(self, width: int) -> list[slice]:
        return split_rows(len(self.sizes), float(self.cells.sum() + 4 * len(self.y)) * (4 + width), width**2)

    def rows_of(self, sets: slice) -> slice:
        return slice(int(self.starts[sets.start]), int(self.starts[sets.stop]))

    def deal(self, sets: slice, scores: Array, values: Array) -> tuple[float, Array, Array]:
        """The loss of some sets, their residuals, and L @ values, where L + L' is the covariance of y."""
        rows, dealt = self.rows_of(sets), self._dealt[sets]
        starts = self.starts[sets.start : sets.stop + 1] - rows.start
        signed, takes, excess = scores * self._signs[rows], self._takes[rows], 0.0
        if np.abs(signed).max(initial=0.0) > _FURTHEST:
            ranked, last = signed[np.lexsort((-signed, self.sets[rows]))], starts[:-1] + dealt
            signed -= np.repeat((ranked[last - 1] + ranked[last]) / 2, self.sizes[sets])
            excess = np.maximum(np.where(takes, -signed, signed) - _FURTHEST, 0.0).sum()
            signed = np.clip(signed, -_FURTHEST, _FURTHEST)
        residual, lower = np.empty(len(scores)), np.zeros(values.shape)
        table = np.empty((self.cells[sets] + self.sizes[sets]).max(initial=0))
        loss = _deal(
            starts, dealt, np.exp(signed), takes, np.ascontiguousarray(values), table, residual, lower
        )
        return loss + excess, residual * self._signs[rows], lower

    def reversed(self) -> "Conditional":
        return Conditional(self.y[::-1], self.sizes[::-1].copy(), self.sources[::-1])


@kernel
def _fill_ratios(odds: Array, ratios: Array) -> None:
    """Row i gets r for the rows after it, for as many events as can be left by then."""
    size, count = len(odds), ratios.shape[1] - 1
    for k in range(count + 1):
        ratios[size - 1, k] = 0.0
    for i in range(size - 1, 0, -1):
        later, own, w = ratios[i], ratios[i - 1], odds[i]
        own[1] = later[1] + w
        for k in range(np.uint64(max(2, count - i)), np.uint64(count + 1)):
            fewer = later[k - np.uint64(1)]
            own[k] = (later[k] + w) * (fewer / (fewer + w))


@kernel
def _deal(
    starts: Array,
    dealt: Array,
    odds: Array,
    takes: Array,
    values: Array,
    table: Array,
    residual: Array,
    lower: Array,
) -> float:
    """`left[k]` is the probability that k events are left, and `sums[k]` the expectation, on that event,
    of the earlier rows' (y - E y) * values."""
    most, width, loss = 0, values.shape[1], 0.0
    for count in dealt:
        most = max(most, count)
    left, sums = np.empty(most + 1), np.empty((most + 1, width))
    take, skip = np.zeros(most + 1), np.ones(most + 1)
    for at in range(len(dealt)):
        start, size, count = starts[at], starts[at + 1] - starts[at], dealt[at]
        ratios = table[: size * (count + 1)].reshape(size, count + 1)
        _fill_ratios(odds[start : start + size], ratios)
        left[:count], left[count], sums[: count + 1] = 0.0, 1.0, 0.0
        low = high = seen = count
        for i in range(start, start + size):
            w, r = odds[i], ratios[i - start]
            if seen:
                loss += np.log1p(r[seen] / w if takes[i] else w / r[seen])
                seen -= takes[i]
            chance, against = 0.0, left[0]
            for k in range(np.uint64(max(low, 1)), np.uint64(high + 1)):
                inverse = 1.0 / (w + r[k])
                take[k], skip[k] = w * inverse, r[k] * inverse
                chance += left[k] * take[k]
                against += left[k] * skip[k]
            residual[i] = -against if takes[i] else chance
            for j in range(width):
                lower[i, j] = 0.5 * max(chance * against, LEAST_CURVATURE * abs(residual[i])) * values[i, j]
            for k in range(low, high + 1):
                taken, skipped, fewer = take[k], skip[k], max(k - 1, 0)
                moved, stayed = left[k] * taken, left[k] * skipped
                for j in range(width):
                    before = sums[k, j]
                    lower[i, j] += before * (taken * against - skipped * chance)
                    sums[k, j] = skipped * before - stayed * chance * values[i, j]
                    sums[fewer, j] += taken * before + moved * against * values[i, j]
                left[k] = stayed
                left[fewer] += moved
            low = max(low - 1, 0)
            while high > low and left[high] < _NEGLIGIBLE:
                high -= 1
            while low < high and left[low] < _NEGLIGIBLE:
                left[low], sums[low] = 0.0, 0.0
                low += 1
    return loss
