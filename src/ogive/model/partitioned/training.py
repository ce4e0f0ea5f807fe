"""What a model of partitions can do with its training rows: be judged on some that are held out."""

from dataclasses import dataclass
from typing import Any

import numpy as np

from ogive.engine.partitions.design import conformed
from ogive.model.data.splits import shares_for
from ogive.model.errors import ModelError
from ogive.model.options import check_seed, check_split
from ogive.model.partitioned.evaluation import evaluation_of, sums_of, together
from ogive.model.partitioned.observations import Part
from ogive.model.prediction.evaluation import Cases, Evaluation
from ogive.model.prediction.scoring import probabilities
from ogive.model.progress import steps
from ogive.model.record import Record
from ogive.model.training import Training
from ogive.model.variables import Array


@dataclass(frozen=True)
class PartitionedTraining(Training):
    """`frame` is a sample of the rows."""

    has_rows = False

    def cross_validate(
        self, record: Record, folds: int | None, test_size: float | None, seed: int
    ) -> Evaluation:
        """Each split is fitted anew, but keeps the levels and knots of all rows."""
        check_seed(seed)
        check_split(folds, test_size)
        observations: Any = self.observations
        whole: Any = self.fitted.loss
        recipe: Any = self.recipe
        shares = shares_for(whole.design.n_rows, whole.shape[0], len(observations.totals))
        shares = [test_size] if test_size else [1 / folds] * folds if folds else shares
        threshold = record.threshold if record.outcome.is_binary else None
        sums = None
        for number, share in enumerate(steps("Testing on held-out rows", shares)):
            train, test = observations.split(shares, number, seed)
            coef = recipe.refit(self.fitted, train, 1 - share, seed)
            how = whole.design.conform, whole.design.from_raw(coef), threshold, len(test) * len(shares)
            sums = together(sums, test.reduce(_judge, *how, combine=together))
        if sums is None:
            raise ModelError("There are too few rows or clusters to hold any out.")
        return evaluation_of(sums, record, self.described(record, shares, seed), 0.0)


def _judge(part: Part, conform: Any, coef: Array, threshold: float | None, n_parts: int) -> Any:
    observations, loss = part.observations, conformed(part.loss, conform)
    rows = np.flatnonzero(observations.weights)
    scores = loss.design.scores(coef)[rows] + (0.0 if loss.offset is None else loss.offset[rows])
    cases = Cases.of(observations, rows, probabilities(scores, len(observations.outcome.classes)))
    return sums_of(cases, threshold, n_parts) if len(rows) else None
