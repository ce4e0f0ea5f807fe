"""How well probabilities fit the outcomes that were seen."""

from collections.abc import Iterable
from dataclasses import dataclass, field
from functools import cached_property
from statistics import NormalDist
from typing import Any

import numpy as np
import pandas as pd

from ogive.model.data.observations import Observations
from ogive.model.errors import ModelError, NoUsableRowsError
from ogive.model.outcome import Label
from ogive.model.prediction.scoring import decide
from ogive.model.variables import Array

# A certain prediction that is wrong costs this much, not infinity, as in scikit-learn.
_LEAST_PROBABILITY = np.finfo(np.float64).eps
_SCALARS = (
    *("how", "n", "n_unscored", "threshold", "accuracy", "baseline_accuracy", "baseline_class"),
    *("log_loss", "brier", "auc", "auc_se", "auc_interval", "classes"),
)
_Z = NormalDist().inv_cdf(0.975)


@dataclass(frozen=True)
class Cases:
    """Individuals who are alike, one group to a row: their probabilities, class number and count."""

    probabilities: Array
    y: Array
    weights: Array

    @classmethod
    def of(cls, observations: Observations, rows: Array, probabilities: Array) -> "Cases":
        """`probabilities` are those of `rows`. A row with both events and non-events becomes two."""
        y, totals = observations.y[rows], observations.totals[rows]
        if observations.outcome.form == "classes":
            return cls(probabilities, y.astype(np.intp), totals)
        cells = np.column_stack((1 - y, y)) * totals[:, None]
        if observations.trials is not None:
            cells = observations.cells()[rows]
        row, kind = np.nonzero(cells)
        return cls(probabilities[row], kind, cells[row, kind])

    @classmethod
    def joined(cls, parts: Iterable["Cases"]) -> "Cases":
        columns = zip(*((part.probabilities, part.y, part.weights) for part in parts), strict=True)
        return cls(*map(np.concatenate, columns))


@dataclass(frozen=True, repr=False, eq=False)
class Evaluation:
    """How well a model's predictions fit known outcomes. It prints as a classification report.

    Every figure counts individuals, so weights equal repeated rows.

    Attributes:
        classes: The model's, in its order.
        threshold: The probability from which the event was predicted, if there are two classes.
        how: Where the predictions came from, as a phrase.
        n_unscored: The individuals who got no prediction, and are in no figure.
        cases: The predictions themselves, for curves.
        is_within_sets: Whether each probability is given its set's number of events.
    """

    classes: tuple[Label, ...]
    threshold: float | None
    how: str
    n_unscored: float
    cases: Cases = field(repr=False)
    is_within_sets: bool = False

    def __post_init__(self) -> None:
        if not len(self.cases.y) and self.is_within_sets:
            raise ModelError("No set has both outcomes, so there is nothing to evaluate. Give whole sets.")
        if not len(self.cases.y):
            raise NoUsableRowsError(
                "No row could be scored, so there is nothing to evaluate. Check the columns' values."
            )

    @property
    def n(self) -> float:
        """The individuals who were judged."""
        return float(self._counts.sum())

    @property
    def confusion(self) -> pd.DataFrame:
        """A row for each actual class, and a column for each predicted one."""
        actual, predicted = (pd.Index(list(self.classes), name=name) for name in ("actual", "predicted"))
        return pd.DataFrame(_whole_if_possible(self._counts), actual, predicted)

    @property
    def report(self) -> pd.DataFrame:
        """`precision, recall, f1, support, auc` of each class against the rest.

        Precision is NaN for a class that is never predicted.
        """
        right, predicted, support = (
            self._counts.diagonal(),
            self._counts.sum(axis=0),
            self._counts.sum(axis=1),
        )
        with np.errstate(invalid="ignore"):
            columns = {
                "precision": right / predicted,
                "recall": right / support,
                "f1": 2 * right / (predicted + support),
                "support": _whole_if_possible(support),
                "auc": self._areas[0],
            }
        return pd.DataFrame(columns, pd.Index(list(self.classes), name="class"))

    @property
    def accuracy(self) -> float:
        """The share that was predicted correctly."""
        return float(self._counts.trace() / self.n)

    @property
    def baseline_class(self) -> Label:
        """The commonest class."""
        return self.classes[int(self._counts.sum(axis=1).argmax())]

    @property
    def baseline_accuracy(self) -> float:
        """The accuracy of always guessing the commonest class."""
        return float(self._counts.sum(axis=1).max() / self.n)

    @cached_property
    def log_loss(self) -> float:
        """The mean of minus the logarithm of the probability that was given to what happened."""
        return float(-self.cases.weights @ np.log(np.maximum(self._own, _LEAST_PROBABILITY)) / self.n) + 0.0

    @cached_property
    def brier(self) -> float:
        """The mean squared error of the event's probability; with more classes, summed over them all."""
        errors = self.cases.probabilities.copy()
        errors[np.arange(len(errors)), self.cases.y] -= 1.0
        total = self.cases.weights @ np.einsum("ij,ij->i", errors, errors) / self.n
        return float(total / 2 if len(self.classes) == 2 else total)

    @property
    def auc(self) -> float:
        """The chance that an event scores above a non-event, with ties counting one half.

        With more than two classes, the mean over each class against the rest.
        """
        areas = self._areas[0][~np.isnan(self._areas[0])]
        return float(areas.mean()) if len(areas) else np.nan

    @property
    def auc_se(self) -> float:
        """DeLong's standard error of the AUC."""
        return self._areas[1]

    @property
    def auc_interval(self) -> tuple[float, float]:
        """The AUC's 95% interval, within 0 and 1."""
        low, high = np.clip(self.auc + np.array([-_Z, _Z]) * self.auc_se, 0.0, 1.0).tolist()
        return low, high

    def to_dict(self) -> dict[str, Any]:
        """The figures and tables as dictionaries and lists."""
        tables = {
            "report": self.report.reset_index().to_dict("records"),
            "confusion": self.confusion.values.tolist(),
        }
        return {name: getattr(self, name) for name in _SCALARS} | tables

    def __repr__(self) -> str:
        return str(self.summary())

    def _repr_html_(self) -> str:
        return self.summary().html()

    def summary(self) -> Any:
        """The printed report, as text that also renders in a notebook."""
        from ogive.model.display.evaluation import describe_evaluation

        return describe_evaluation(self)

    @cached_property
    def _own(self) -> Array:
        return self.cases.probabilities[np.arange(len(self.cases.y)), self.cases.y]

    @cached_property
    def _counts(self) -> Array:
        cases, size = self.cases, len(self.classes)
        guesses = decide(cases.probabilities, 0.5 if self.threshold is None else self.threshold)
        return np.bincount(cases.y * size + guesses, cases.weights, size * size).reshape(size, size)

    @cached_property
    def _areas(self) -> tuple[Array, float]:
        cases, size = self.cases, len(self.classes)
        areas, influence = np.full(size, np.nan), np.zeros(len(cases.y))
        for k in range(size == 2, size):
            areas[k], own = area_under_curve(cases.probabilities[:, k], cases.y == k, cases.weights)
            influence += own
        count = np.count_nonzero(~np.isnan(areas))
        areas[0] = areas[1] if size == 2 else areas[0]
        return areas, float(np.sqrt(cases.weights @ influence**2) / count) if count else np.nan


def area_under_curve(scores: Array, is_event: Array, weights: Array) -> tuple[float, Array]:
    """The AUC, and each individual's influence on it. Their squares add up to DeLong's variance."""
    order = np.argsort(scores)
    ranked = scores[order]
    rank = np.empty(len(order), dtype=np.intp)
    rank[order] = np.cumsum(np.append(False, ranked[1:] != ranked[:-1]))
    others, events = np.bincount(2 * rank + is_event, weights, 2 * rank[order[-1]] + 2).reshape(-1, 2).T
    n_others, n_events = others.sum(), events.sum()
    if not (n_others > 0 and n_events > 0):
        return np.nan, np.zeros(len(scores))
    # For an event, the share of the others below it; for another, the share of the events above it.
    below = (np.cumsum(others) - others / 2) / n_others
    above = 1 - (np.cumsum(events) - events / 2) / n_events
    area = float(events @ below / n_events)
    scale = [np.sqrt(count * (count - 1)) if count > 1 else np.nan for count in (n_others, n_events)]
    table = np.column_stack(((above - area) / scale[0], (below - area) / scale[1]))
    return area, table.ravel().take(2 * rank + is_event)


def _whole_if_possible(counts: Array) -> Array:
    whole = np.round(counts)
    is_whole = np.allclose(counts, whole, rtol=1e-12, atol=0) and whole.max() < 2**53
    return whole.astype(np.int64) if is_whole else counts
