"""What figures ask of a fit and its rows, and the typical values that follow from those."""

from abc import ABC, abstractmethod
from collections.abc import Mapping
from functools import cached_property
from typing import Any

import numpy as np

from ogive.model.formula.curves import quantiles
from ogive.model.variables import Array, Coded, as_coded, level_text
from ogive.tables import Kind, match_column

Column = Array | Coded
# Medians and deciles of this many rows are as good as those of all.
_ENOUGH_ROWS = 50_000


class Subject(ABC):
    """`values` holds the columns that `kinds` names: levels, or floats. `weights` counts individuals."""

    kinds: Mapping[str, Kind]
    values: Mapping[str, Column]
    weights: Array
    classes: tuple[Any, ...]
    outcome: str
    threshold: float = 0.5

    @abstractmethod
    def chances(self, values: Mapping[str, Column], n_rows: int) -> Array:
        """A column of probabilities for each class."""

    @abstractmethod
    def outcomes(self) -> tuple[Array, Array, Array]:
        """The row, the class number and the count of each group of like individuals."""

    def limits(self, values: Mapping[str, Column], n_rows: int) -> tuple[Array, Array] | None:
        """The 95% limits of the last columns of `chances`, if the fit has any."""
        return None

    def is_discrete(self, name: str) -> bool:
        column = self.values[name]
        if isinstance(column, Coded):
            return True
        if len(np.unique(column[:100])) > 2:
            return False
        low, high = self.extremes(name)
        return not ((column > low) & (column < high)).any()

    def extremes(self, name: str) -> tuple[float, float]:
        if name not in self._extremes:
            column = np.asarray(self.values[name])
            self._extremes[name] = float(column.min()), float(column.max())
        return self._extremes[name]

    def choices(self, name: str, most: int) -> tuple[Column, list[str]]:
        """The commonest values of a discrete column, in their order, and their labels."""
        column = self.values[name]
        coded = as_coded(column)
        totals = np.bincount(coded.codes, self.weights)
        chosen = np.sort(np.argsort(-totals, kind="stable")[: min(most, np.count_nonzero(totals))])
        if isinstance(column, Coded):
            return Coded(chosen, coded.levels), [coded.levels[code] for code in chosen]
        numbers = np.array([float(coded.levels[code]) for code in chosen])
        return numbers, [self.text(name, number) for number in numbers]

    def text(self, name: str, number: float) -> str:
        if self.kinds[name] == "date":
            return str(as_dates(number).astype("datetime64[D]"))
        if self.kinds[name] == "boolean":
            return str(bool(number))
        return level_text(number) if self.is_discrete(name) else f"{number:,.12g}"

    def quantiles(self, name: str, shares: Any) -> Array:
        column = np.asarray(self.values[name])[self._some_rows]
        return quantiles(column, self._some_weights, np.asarray(shares))

    def resolution(self, name: str) -> float:
        """A power of ten that is fine enough to move a number by, and no finer than whole numbers need."""
        low, high = self.quantiles(name, [0.05, 0.95])
        column = np.asarray(self.values[name])
        step = 10.0 ** np.floor(np.log10((high - low or np.ptp(self.extremes(name))) / 20))
        is_whole = self.kinds[name] == "date" or not (column[self._some_rows] % 1).any()
        return float(max(step, 1.0) if is_whole else step)

    def rounded(self, name: str, numbers: Array) -> Array:
        """To the column's resolution, unless that leaves its range and so perhaps a function's domain."""
        least, most = self.extremes(name)
        near = np.round(numbers, -round(np.log10(self.resolution(name))))
        return np.where((near >= least) & (near <= most), near, numbers)

    @cached_property
    def typical(self) -> dict[str, Column]:
        """One row: the commonest value of each discrete column, and the median of the others."""
        return {
            name: self.choices(name, 1)[0] if self.is_discrete(name) else self.quantiles(name, [0.5])
            for name in self.kinds
        }

    def varying(self, moving: Mapping[str, Column]) -> tuple[dict[str, Column], int]:
        """Rows that are typical but for the `moving` columns, and how many they are."""
        n_rows = len(next(iter(moving.values())))
        held = {
            name: Coded(np.broadcast_to(one.codes, n_rows), one.levels)
            if isinstance(one, Coded)
            else np.broadcast_to(one, n_rows)
            for name, one in self.typical.items()
        }
        return held | dict(moving), n_rows

    def named(self, variable: str | int) -> str:
        """A column, by its name or its position."""
        names = list(self.kinds)
        if isinstance(variable, int | np.integer) and 0 <= variable < len(names):
            return names[variable]
        return match_column(str(variable), names, "the model")

    @property
    def event(self) -> str:
        """What a binary fit gives the probability of."""
        label = level_text(self.classes[1])
        return f"{self.outcome} = {label}" if self.outcome else label

    @cached_property
    def _extremes(self) -> dict[str, tuple[float, float]]:
        return {}

    @cached_property
    def _some_weights(self) -> Array:
        return self.weights[self._some_rows]

    @cached_property
    def _some_rows(self) -> Array | slice:
        if len(self.weights) <= _ENOUGH_ROWS:
            return slice(None)
        return np.sort(np.random.default_rng(0).choice(len(self.weights), _ENOUGH_ROWS, replace=False))


def as_dates(days: Any) -> Any:
    return np.round(np.asarray(days) * 86_400).astype("datetime64[s]")
