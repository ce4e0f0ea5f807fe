"""How one factor's values become columns."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np

from ogive.model.variables import Array


@dataclass(frozen=True)
class Levels:
    """One column for each level but the reference, or one for each column of `contrasts`."""

    levels: tuple[str, ...]
    reference: int
    labels: tuple[str, ...] | None = None
    contrasts: tuple[tuple[float, ...], ...] | None = None
    is_boolean: bool = False

    @property
    def shown(self) -> tuple[str, ...]:
        """Truth is held as 0 and 1."""
        return tuple(str(level == "1") for level in self.levels) if self.is_boolean else self.levels

    def names(self, reduced: bool) -> list[str]:
        if not reduced:
            return list(self.shown)
        if self.labels is not None:
            return list(self.labels)
        return [f"T.{level}" for at, level in enumerate(self.shown) if at != self.reference]

    def places(self, reduced: bool) -> Array:
        """The column that each level sets, or -1. Two more entries serve the negative codes."""
        places = np.arange(len(self.levels) + 2, dtype=np.int32)
        if reduced:
            places[self.reference + 1 :] -= 1
            places[self.reference] = -1
        places[-2:] = -1
        return places


@dataclass(frozen=True)
class Piecewise:
    """Columns that are polynomials between breaks: every kind of spline, and `poly`.

    `pieces[i][d][j]` multiplies (x - origins[i]) ** d in column j. Piece i ends where `breaks[i]` begins
    the next. With `is_bounded`, the first and the last piece are undefined.
    """

    labels: tuple[str, ...]
    breaks: tuple[float, ...]
    origins: tuple[float, ...]
    pieces: tuple[tuple[tuple[float, ...], ...], ...]
    spans_intercept: bool = False
    is_bounded: bool = False

    def names(self, reduced: bool) -> list[str]:
        return list(self.labels[reduced:])

    @cached_property
    def table(self) -> Array:
        return np.array(self.pieces, dtype=np.float64)

    def columns(self, x: Array, reduced: bool, differentiate: bool = False) -> list[Array]:
        table = self.table[:, :, int(reduced) :]
        if differentiate:
            table = np.roll(table * np.arange(table.shape[1])[:, None], -1, axis=1)
        piece = np.searchsorted(self.breaks, x, side="right")
        distance = x - np.take(self.origins, piece)
        columns = []
        for coefficients in table.T:
            column = coefficients[-1].take(piece)
            for power in coefficients[-2::-1]:
                column *= distance
                column += power.take(piece)
            columns.append(column)
        return columns

    def covers(self, x: Array) -> Array:
        return (x >= self.breaks[0]) & (x < self.breaks[-1]) if self.is_bounded else np.isfinite(x)
