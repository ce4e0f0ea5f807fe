"""A model or an estimator together with rows of data, behind one face."""

from abc import ABC, abstractmethod
from collections.abc import Mapping
from functools import cached_property
from typing import Any

import numpy as np
import pandas as pd
import scipy.sparse

from ogive.model.data.observations import Observations
from ogive.model.data.preparation import complete_rows, observe
from ogive.model.data.sources import as_frame, read_known
from ogive.model.errors import ModelError
from ogive.model.formula.curves import quantiles
from ogive.model.inference.intervals import prediction_intervals
from ogive.model.model import Model
from ogive.model.prediction.evaluation import Cases, Evaluation
from ogive.model.prediction.scoring import Scored, known_levels, score_values
from ogive.model.record import Record, Roles
from ogive.model.variables import Array, Coded, as_coded, kind_of, level_text, read_column
from ogive.tables import Kind, ReadOptions, match_column
from ogive.tables.errors import listed

Column = Array | Coded
# Medians and deciles of this many rows are as good as those of all.
_ENOUGH_ROWS = 50_000
_MOST_DENSE_CELLS = 200_000_000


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
        low, high = column.min(), column.max()
        return not ((column > low) & (column < high)).any()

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
        rows = self._some_rows
        return quantiles(np.asarray(self.values[name])[rows], self.weights[rows], np.asarray(shares))

    def resolution(self, name: str) -> float:
        """A power of ten that is fine enough to move a number by, and no finer than whole numbers need."""
        low, high = self.quantiles(name, [0.05, 0.95])
        column = np.asarray(self.values[name])
        step = 10.0 ** np.floor(np.log10((high - low or np.ptp(column)) / 20))
        is_whole = self.kinds[name] == "date" or not (column[self._some_rows] % 1).any()
        return float(max(step, 1.0) if is_whole else step)

    def rounded(self, name: str, numbers: Array) -> Array:
        """To the column's resolution, unless that leaves its range and so perhaps a function's domain."""
        column = np.asarray(self.values[name])
        near = np.round(numbers, -round(np.log10(self.resolution(name))))
        return np.where((near >= column.min()) & (near <= column.max()), near, numbers)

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
    def _some_rows(self) -> Array | slice:
        if len(self.weights) <= _ENOUGH_ROWS:
            return slice(None)
        return np.sort(np.random.default_rng(0).choice(len(self.weights), _ENOUGH_ROWS, replace=False))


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


class EstimatorSubject(Subject):
    """Any fitted classifier with `predict_proba`, a scikit-learn pipeline too."""

    def __init__(self, estimator: Any, X: Any, y: Any) -> None:
        self.estimator, self.classes, self._y = estimator, _classes_of(estimator, X), y
        self.outcome = str(getattr(y, "name", None) or "")
        self._is_frame = hasattr(X, "columns")
        if scipy.sparse.issparse(X) and X.shape[0] * X.shape[1] > _MOST_DENSE_CELLS:
            raise ModelError("X is too large to draw from. Give some of its rows, such as X[:1000].")
        X = X.toarray() if scipy.sparse.issparse(X) else X
        self._labels = list(X.columns) if self._is_frame else None
        frame = as_frame(X) if self._is_frame else pd.DataFrame(np.asarray(X), copy=False).add_prefix("x")
        self.kinds = {name: kind_of(frame[name]) for name in frame}
        self.values = {name: read_column(frame[name], kind) for name, kind in self.kinds.items()}
        self._frame, self.weights = frame, np.ones(len(frame))
        if frame.isna().any(axis=None):
            raise ModelError("X has missing values, which cannot be drawn. Give the complete rows.")

    def chances(self, values: Mapping[str, Column], n_rows: int) -> Array:
        frame = pd.DataFrame({name: self._as_given(name, values[name]) for name in self.kinds})
        X = frame.to_numpy() if self._labels is None else frame.set_axis(self._labels, axis=1)
        return self.estimator.predict_proba(X)

    def outcomes(self) -> tuple[Array, Array, Array]:
        return (
            np.arange(len(self.weights)),
            _class_numbers(self.classes, self._y, len(self.weights)),
            self.weights,
        )

    def _as_given(self, name: str, column: Column) -> Any:
        """Levels are text here, but the estimator knows them as they were."""
        own = self.values[name]
        if not isinstance(own, Coded):
            return column
        assert isinstance(column, Coded)
        example = np.zeros(len(own.levels), dtype=np.intp)
        example[own.codes] = np.arange(len(own))
        return self._frame[name].array.take(example[column.codes])


def subject_of(fit: Any, data: Any, y: Any) -> Subject:
    if isinstance(fit, Model):
        _refuse_y(y)
        fit.record.outcome.require_no_sets("Figures of predicted probabilities")
        return ModelSubject(fit, data)
    return EstimatorSubject(fit, data, y)


def evaluation_of(fit: Any, data: Any, y: Any) -> Evaluation:
    """A model without data is cross-validated."""
    if isinstance(fit, Evaluation):
        if data is not None or y is not None:
            raise ModelError("An evaluation already has its rows. Leave the data out.")
        return fit
    if isinstance(fit, Model):
        _refuse_y(y)
        return fit.evaluate(data)
    classes, chances = _classes_of(fit, data), fit.predict_proba(data)
    cases = Cases(chances, _class_numbers(classes, y, len(chances)), np.ones(len(chances)))
    return Evaluation(classes, 0.5 if len(classes) == 2 else None, "the data given", 0.0, cases)


def as_dates(days: Any) -> Any:
    return np.round(np.asarray(days) * 86_400).astype("datetime64[s]")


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


def _refuse_y(y: Any) -> None:
    if y is not None:
        raise ModelError("A model finds its outcome in the data. Leave y out.")


def _classes_of(estimator: Any, X: Any) -> tuple[Any, ...]:
    if not (hasattr(estimator, "predict_proba") and hasattr(estimator, "classes_")):
        raise ModelError(
            f"Give a model from ogive.fit or a fitted estimator, not this {type(estimator).__name__}."
        )
    if X is None:
        raise ModelError("An estimator keeps no rows. Give X and y after it.")
    return tuple(np.asarray(estimator.classes_).tolist())


def _class_numbers(classes: tuple[Any, ...], y: Any, n_rows: int) -> Array:
    labels = np.ravel(np.asarray(y))
    if y is None or len(labels) != n_rows:
        raise ModelError(f"This figure needs y after X, with a class for each of the {n_rows:,} rows.")
    numbers = pd.Index(classes, dtype=object).get_indexer(pd.Index(labels, dtype=object))
    if (numbers < 0).any():
        known = listed(list(map(level_text, classes)))
        raise ModelError(
            f"y has the value {labels[numbers < 0][0]}, but the estimator's classes are {known}."
        )
    return numbers
