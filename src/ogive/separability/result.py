"""The answer to whether data are separated."""

from collections.abc import Callable, Sequence
from copy import copy
from typing import Any

import numpy as np

from ogive.engine import Array
from ogive.separability.errors import SeparationUndecidedError

NONE, QUASI_COMPLETE, COMPLETE = "none", "quasi-complete", "complete"
UNDECIDED = "undecided"  # only for a fit, which returns all the same where the check gives up
_MOST_NAMED = 8


class Separation:
    """Whether a linear boundary predicts some rows perfectly, so that the likelihood has no maximum.

    Attributes:
        kind: "none", "quasi-complete" or "complete".
        rows: The numbers of the perfectly predicted rows.
        direction: Coefficients along which the likelihood rises for ever, the intercept first. With more than
            two classes there is one such row for each class but the first. Zero without separation.
        columns: The numbers of the columns that each separate on their own, or else of all that the direction
            uses, largest first.
        pairs: For each pair of classes, whether the direction tells them apart without error.
        names: The labels of the columns.
        classes: The labels of the classes.
    """

    def __init__(
        self,
        kind: str,
        rows: Array,
        direction: Array,
        status: Array | Callable[[], Array],
        columns: Array,
        pairs: Array,
        names: Sequence[str] | None = None,
        classes: Sequence[Any] | None = None,
    ) -> None:
        self.kind, self.rows, self.direction, self.columns, self.pairs = kind, rows, direction, columns, pairs
        self.names, self.classes, self._status = names, classes, status

    @property
    def separated(self) -> bool:
        """Whether the separation is quasi-complete or complete."""
        return self.kind in (QUASI_COMPLETE, COMPLETE)

    @property
    def status(self) -> Array:
        """For each entry of `direction`: "finite", "+inf", "-inf" or "undetermined". Found on first use."""
        if callable(self._status):
            self._status = self._status()
        return self._status

    def named(
        self, names: Sequence[str], classes: Sequence[Any] | None = None, order: Array | None = None
    ) -> "Separation":
        """The same answer with labels. `order` rearranges the columns first; `names` are in the new order."""
        other = copy(self)
        other.names, other.classes = list(names), None if classes is None else np.asarray(classes).tolist()
        places = np.append(0, 1 + (np.arange(len(names)) if order is None else order))
        other.direction, other._status = self.direction[..., places], lambda: self.status[..., places]
        other.columns = np.argsort(places)[self.columns + 1] - 1
        return other

    def among(self, places: Array, size: int) -> "Separation":
        """The same answer where the coefficients stand at `places` among `size`, and the rest are finite."""

        def spread(table: Array, fill: Any) -> Array:
            out = np.full((*table.shape[:-1], size), fill, np.result_type(table, np.array(fill)))
            out[..., places] = table
            return out

        other = copy(self)
        other.direction, other._status = spread(self.direction, 0.0), lambda: spread(self.status, "finite")
        other.columns = places[self.columns + 1] - 1
        return other

    def __copy__(self) -> "Separation":
        return Separation(*self._fields(self._status))

    def __reduce__(self) -> tuple[Any, ...]:
        # The pending computation holds the training data, which must not travel with the answer.
        try:
            return Separation, self._fields(self.status)
        except SeparationUndecidedError:
            return Separation, self._fields(_status_undecided)

    def __str__(self) -> str:
        if self.kind == UNDECIDED:
            return "Separation could not be decided, so a finite maximum-likelihood fit may not exist."
        if not self.separated:
            return "No separation: the classes overlap, so a finite maximum-likelihood fit exists."
        if self.kind == COMPLETE:
            effect = f"predicts all {len(self.rows):,} rows perfectly"
        elif len(self.rows):
            effect = f"predicts {len(self.rows):,} row{'s' * (len(self.rows) > 1)} perfectly"
        else:
            effect = "rules out a class for some rows"
        return (
            f"{self.kind.capitalize()} separation: {self._cause()} {effect}{self._classes_apart()}, "
            "so no finite maximum-likelihood fit exists."
        )

    def __repr__(self) -> str:
        return f"<{self}>"

    def _fields(self, status: Any) -> tuple[Any, ...]:
        return (
            self.kind,
            self.rows,
            self.direction,
            status,
            self.columns,
            self.pairs,
            self.names,
            self.classes,
        )

    def _cause(self) -> str:
        names = [f"x{at}" if self.names is None else self.names[at] for at in self.columns[:_MOST_NAMED]]
        if len(self.columns) > _MOST_NAMED:
            names.append(f"{len(self.columns) - _MOST_NAMED:,} more")
        if len(names) < 2:
            return names[0] if names else "the intercept alone"
        return f"a boundary in {_listed(names)}"

    def _classes_apart(self) -> str:
        apart = np.flatnonzero(self.pairs.sum(axis=1) == len(self.pairs) - 1)
        if self.kind == COMPLETE or not len(apart):
            return ""
        labels = [f"class {at}" if self.classes is None else str(self.classes[at]) for at in apart.tolist()]
        return f" and sets {_listed(labels)} apart from every other class"


def _status_undecided() -> Array:
    raise SeparationUndecidedError("the status of the coefficients was undecided when this was pickled")


def _listed(words: list[str]) -> str:
    return words[0] if len(words) == 1 else f"{', '.join(words[:-1])} and {words[-1]}"
