"""A fit to some rows, as inference, prediction and later refits need it."""

from dataclasses import dataclass
from functools import cached_property
from typing import Any

import numpy as np

from ogive.engine import Loss
from ogive.engine.inference import Information
from ogive.model.data.observations import Observations
from ogive.model.estimation.matrix import Matrix
from ogive.model.formula.encoding import with_offset
from ogive.model.formula.schema import Schema
from ogive.model.record import Search
from ogive.model.variables import Array
from ogive.separability import Separation


@dataclass(frozen=True)
class Fitted:
    """One fit, with what inference needs to go on from it.

    Attributes:
        unscorable: The rows, all of zero weight, that the schema cannot encode.
        loss: On the columns that were fitted; `rows` gives the schema's row for each of its coefficients.
        result: What the solver of the method returned. Its `coef` belongs to `loss`.
        coef: For prediction, in the schema's order, with a column for each class after the first.
        separation: The verdict on the columns `separation_rows`, if the method needed one.
        refusal: Why "auto" could use neither maximum likelihood nor Firth's method.
    """

    observations: Observations
    schema: Schema
    matrix: Matrix
    unscorable: Array
    loss: Loss
    rows: Array
    method: str = ""
    result: Any = None
    coef: Any = None
    separation: Separation | None = None
    separation_rows: Any = None
    refusal: str | None = None
    C: float | None = None
    search: Search | None = None

    @property
    def height(self) -> int:
        """The schema's rows, and after them any thresholds."""
        return self.schema.size + self.observations.outcome.n_thresholds

    @cached_property
    def information(self) -> Information:
        """On separated data, maximum likelihood has only that of the rows that remain uncertain."""
        return self.result.information if self.method == "mle" else Information(self.loss, self.result.coef)

    def in_schema_order(self, table: Array, fill: float = 0.0) -> Array:
        """Spread an array with a row for each fitted coefficient over the schema's rows."""
        out = np.full((self.height, *table.shape[1:]), fill)
        out[self.rows] = table
        return out

    def flat_rows(self) -> Array:
        """The place of each fitted coefficient among the schema's, both flattened."""
        width = self.coef.shape[1]
        return (self.rows[:, None] * width + np.arange(width)).ravel()

    def scores(self) -> Array:
        n_classes = len(self.observations.outcome.classes)
        return with_offset(self.matrix.scores(self.coef), self.schema, self.observations.values, n_classes)
