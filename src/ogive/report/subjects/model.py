"""A model from `ogive.fit`, with its training rows or any others."""

from collections.abc import Mapping
from typing import Any

import numpy as np
import pandas as pd

from ogive.model.data.observations import Observations
from ogive.model.data.rows import complete_rows, observe
from ogive.model.data.sources import read_known
from ogive.model.inference.intervals import prediction_intervals
from ogive.model.model import Model
from ogive.model.prediction.evaluation import Cases
from ogive.model.prediction.scoring import Scored, known_levels, score_values
from ogive.model.record import Record, Roles
from ogive.model.variables import Array
from ogive.report.subjects.base import Column, Subject
from ogive.tables import ReadOptions


class ModelSubject(Subject):
    def __init__(self, model: Model, data: Any = None) -> None:
        self.record = record = model.record
        self.classes, self.outcome, self.threshold = model.classes, record.outcome.name, record.threshold
        self.kinds = record.schema.variables
        self.observations: Observations
        if data is None:
            self.observations = model.training("A figure without data").observations
        else:
            self.observations = _observe(record, data)
        self.values, self.weights = self.observations.values, self.observations.totals

    def chances(self, values: Mapping[str, Column], n_rows: int) -> Array:
        return score_values(self.record, values, n_rows)

    def outcomes(self) -> tuple[Array, Array, Array]:
        rows = np.arange(len(self.weights))
        cases = Cases.of(self.observations, rows, rows)
        return cases.probabilities, cases.y, cases.weights

    def limits(self, values: Mapping[str, Column], n_rows: int) -> tuple[Array, Array] | None:
        if self.record.estimates.covariance is None:
            return None
        chances = self.chances(values, n_rows)
        scored = Scored(chances, ~np.isnan(chances[:, 0]), pd.Categorical([]), pd.RangeIndex(n_rows))
        table = prediction_intervals(self.record, values, scored, 0.95)
        last = slice(-1 if len(self.classes) == 2 else 0, None)
        lower, upper = (table[side].to_numpy().reshape(n_rows, -1)[:, last] for side in ("lower", "upper"))
        return lower, upper

    def is_discrete(self, name: str) -> bool:
        return self.record.schema.levels_of(name) is not None or super().is_discrete(name)

    @property
    def event(self) -> str:
        return super().event if self.record.outcome.form == "classes" else self.outcome


def _observe(record: Record, source: Any) -> Observations:
    """The complete rows of any data. Without the column of weights, each counts once."""
    outcome, weights, trials = record.outcome, record.roles.weights, record.roles.trials
    kinds: Any = {name: "number" for name in (weights, trials) if name} | outcome.variables
    kinds |= record.schema.variables
    levels = known_levels(record.schema) | dict.fromkeys(outcome.variables, outcome.levels)
    optional = [weights] if weights and weights not in record.schema.variables else []
    data = read_known(source, kinds, levels, ReadOptions(), record.conventions, optional=optional)
    roles = Roles(weights if weights in data.frame else None, trials)
    values, rows, _ = complete_rows(data, {name: kinds[name] for name in data.frame}, roles, {})
    return observe(outcome, values, roles, rows, data.frame.index)
