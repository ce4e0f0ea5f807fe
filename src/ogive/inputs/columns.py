"""The columns of a user's X, and how their coefficients are laid out."""

from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass, field
from functools import cached_property
from typing import Any

import numpy as np

from ogive.engine import Array, NonFiniteColumnError


@dataclass
class Columns:
    """Users see coefficients in column order and then level order. A design has all numbers first."""

    count: int
    names: list[Any] | None = None
    levels: dict[int, Array] = field(default_factory=dict)  # of each categorical column, by position

    @cached_property
    def numeric(self) -> Array:
        return np.delete(np.arange(self.count), list(self.levels))

    @cached_property
    def widths(self) -> Array:
        """How many coefficients each column has."""
        widths = np.ones(self.count, dtype=np.intp)
        widths[list(self.levels)] = [len(levels) for levels in self.levels.values()]
        return widths

    @cached_property
    def _design_order(self) -> Array:
        is_level = np.repeat(np.isin(np.arange(self.count), list(self.levels)), self.widths)
        return np.argsort(is_level, kind="stable")

    def to_design_order(self, values: Array) -> Array:
        """Reorder the first axis, which has one entry for each coefficient."""
        return values[self._design_order] if self.levels else values

    def to_user_order(self, values: Array) -> Array:
        return values[np.argsort(self._design_order)] if self.levels else values

    def coefficient_names(self) -> list[str]:
        """In the user's order: `age`, `sex[male]`, or `x0` for an array."""
        names = [f"x{index}" for index in range(self.count)] if self.names is None else self.names
        return [
            f"{name}[{level}]" if index in self.levels else str(name)
            for index, name in enumerate(names)
            for level in self.levels.get(index, [None])
        ]

    def label(self, index: int) -> str:
        return f"column {index}" if self.names is None else f"column {self.names[index]!r}"

    @contextmanager
    def naming_bad_values(self) -> Iterator[None]:
        """Turn the engine's complaint about a design column into one about the user's column."""
        try:
            yield
        except NonFiniteColumnError as error:
            raise self.bad_value(int(self.numeric[error.column]), error.is_nan) from None

    def bad_value(self, index: int, is_missing: bool) -> ValueError:
        if is_missing:
            return ValueError(
                f"Input X contains NaN: {self.label(index)} has missing values. Drop those rows or fill "
                "them in first, for example with sklearn.impute.SimpleImputer."
            )
        return ValueError(
            f"Input X contains infinity in {self.label(index)}. Drop those rows, or replace the values "
            "with finite ones."
        )
