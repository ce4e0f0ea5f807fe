"""The rows that a model is fitted to or judged on."""

from collections.abc import Callable
from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np
import pandas as pd

from ogive.model.outcome import Outcome
from ogive.model.variables import Array, Values


@dataclass(frozen=True)
class Observations:
    """Complete rows, by column.

    Attributes:
        y: Each row's share of events, or with more than two classes its class number.
        weights: How many times each row occurred. A split or a resample changes these and copies nothing.
        trials: How many individuals stand behind each occurrence, if the outcome is grouped.
        clusters: Each row's cluster or matched set, numbered from 0.
        positions: Where the rows are in the user's data, from 0; `index` has their labels there.
    """

    outcome: Outcome
    values: Values
    y: Array
    weights: Array
    trials: Array | None
    clusters: Array | None
    positions: Array
    index: pd.Index

    def __len__(self) -> int:
        return len(self.y)

    @cached_property
    def totals(self) -> Array:
        """The individuals in each row: its weight in the likelihood."""
        return self.weights if self.trials is None else self.weights * self.trials

    @property
    def n_clusters(self) -> int | None:
        return None if self.clusters is None else int(self.clusters.max()) + 1

    def total(self, function: Callable[["Observations"], float]) -> float:
        """A figure that is a sum over the rows, so that partitions can give it too."""
        return function(self)

    def cells(self) -> Array:
        """The individuals of each row, in columns within which they are alike.

        A grouped row has a column of non-events and one of events; any other row has one column.
        """
        if self.trials is None:
            return self.weights[:, None]
        events = self.totals * self.y
        whole = np.round(events)
        events = np.where(np.abs(events - whole) <= 1e-9 * whole, whole, events)
        return np.column_stack((self.totals - events, events))

    def cell_classes(self) -> Array:
        """The class of each cell; for a fraction, the likelier one."""
        if self.trials is not None:
            return np.broadcast_to(np.arange(2), (len(self), 2))
        return (self.y >= 0.5 if self.outcome.is_binary else self.y).astype(np.intp)[:, None]

    def with_cells(self, cells: Array) -> "Observations":
        """The same rows with other numbers of individuals."""
        if self.trials is None:
            return replace(self, weights=np.ascontiguousarray(cells[:, 0]))
        totals = cells.sum(axis=1)
        trials = np.where(totals > 0, totals, 1.0)
        return replace(self, y=cells[:, 1] / trials, weights=(totals > 0).astype(np.float64), trials=trials)

    def class_totals(self) -> Array:
        if self.outcome.is_binary:
            return np.array([self.totals @ (1 - self.y), self.totals @ self.y])
        return np.bincount(self.y, self.totals, len(self.outcome.classes))
