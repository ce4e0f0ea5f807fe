"""An evaluation from sums over partitions, which holds no prediction for each row."""

from dataclasses import dataclass, field
from functools import cached_property
from typing import Any, NamedTuple

import numpy as np
from scipy.special import logit

from ogive.engine.partitions.base import add
from ogive.model.prediction.evaluation import Cases, Evaluation, area_under_curve
from ogive.model.record import Record
from ogive.model.variables import Array

# For the AUC, log-odds within this range fall into at most this many bins, in which they count as ties.
_RANGE, _BINS, _ALL_BINS = 16.0, 1 << 16, 1 << 19
_SAMPLE_CASES = 50_000


class Sums(NamedTuple):
    counts: Array
    log_loss: float
    brier: float
    histograms: Array  # for each class that is judged, the others' and its own weight in each bin
    samples: list[Cases]


@dataclass(frozen=True, repr=False, eq=False)
class SummedEvaluation(Evaluation):
    """`cases` are a weighted sample, for curves and for the AUC's error with more than two classes."""

    sums: Sums = field(kw_only=True)

    @cached_property
    def log_loss(self) -> float:
        return self.sums.log_loss / self.n

    @cached_property
    def brier(self) -> float:
        return self.sums.brier / self.n

    @cached_property
    def _counts(self) -> Array:
        return self.sums.counts

    @cached_property
    def _areas(self) -> tuple[Array, float]:
        place = np.arange(self.sums.histograms.shape[1])
        found = [area_under_curve(place // 2, place % 2 == 1, weights) for weights in self.sums.histograms]
        areas = np.array([area for area, _ in found])
        if len(areas) > 1:
            return areas, Evaluation(self.classes, None, "", 0.0, self.cases).auc_se
        error = float(np.sqrt(self.sums.histograms[0] @ found[0][1] ** 2))
        return areas.repeat(2), np.nan if np.isnan(areas[0]) else error


def sums_of(cases: Cases, threshold: float | None, n_parts: int) -> Sums:
    size = cases.probabilities.shape[1]
    own, bins = Evaluation(tuple(range(size)), threshold, "", 0.0, cases), min(_BINS, _ALL_BINS // size)
    histograms = []
    for k in range(size == 2, size):
        share = np.clip(logit(cases.probabilities[:, k]) / (2 * _RANGE) + 0.5, 0.0, 1.0)
        place = (share * (bins - 1)).astype(np.intp)
        histograms.append(np.bincount(2 * place + (cases.y == k), cases.weights, 2 * bins))
    quota = max(10, _SAMPLE_CASES // (n_parts * size))
    samples = [_thinned(cases, np.flatnonzero(cases.y == k), quota) for k in np.unique(cases.y)]
    return Sums(own._counts, own.log_loss * own.n, own.brier * own.n, np.array(histograms), samples)


def together(first: Any, second: Any) -> Any:
    both = add(first, second)
    return None if both is None else Sums(*both)


def evaluation_of(sums: Sums, record: Record, how: str, n_unscored: float) -> Evaluation:
    outcome = record.outcome
    threshold = record.threshold if outcome.is_binary else None
    return SummedEvaluation(
        outcome.classes, threshold, how, n_unscored, Cases.joined(sums.samples), sums=sums
    )


def _thinned(cases: Cases, rows: Array, quota: int) -> Cases:
    drawn = np.random.default_rng(0).choice(rows, min(quota, len(rows)), replace=False)
    weights = cases.weights[drawn] * (cases.weights[rows].sum() / cases.weights[drawn].sum())
    return Cases(cases.probabilities[drawn], cases.y[drawn], weights)
