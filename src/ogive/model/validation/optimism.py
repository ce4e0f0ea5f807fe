"""Efron's optimism: how much better a fit does on its own resample than on the data."""

from collections.abc import Iterator
from dataclasses import dataclass
from math import ceil

import numpy as np
import pandas as pd

from ogive.engine import Binomial, Loss, Multinomial, own_threads
from ogive.engine.threads import run_tasks
from ogive.model.data.observations import Observations
from ogive.model.errors import ModelError
from ogive.model.estimation.fitted import Fitted
from ogive.model.prediction.evaluation import Evaluation
from ogive.model.progress import steps
from ogive.model.training import Training
from ogive.model.validation.batch import Batch
from ogive.model.validation.measures import measure_batch
from ogive.model.validation.resampling import as_observations, draw_cells
from ogive.model.variables import Array

# A batch's scores should stay in cache, but large data needs a few columns to repay each read of it.
_BATCH_SCORES, _LEAST_BATCH, _MOST_BATCH, _MOST_NUMBERS = 120_000, 25, 100, 8_000_000
# Batches share the threads between two reports of progress.
_BATCHES_AT_ONCE = 8


@dataclass(frozen=True)
class Optimism:
    """`table` has the `apparent`, `optimism` and `corrected` values of `auc` and `brier`.

    Of the resamples, `n_separated` were separated, and `n_skipped` could not be fitted and count for nothing.
    """

    table: pd.DataFrame
    n_resamples: int
    n_separated: int
    n_skipped: int


def estimate_optimism(training: Training, resamples: int, seed: int) -> Optimism:
    observations, gaps, n_separated = training.observations, [], 0
    with own_threads(), np.errstate(all="ignore"):
        for settled, unsettled in _batches(training, resamples, seed):
            gaps += list(settled[:, 0] - settled[:, 1])
            for cells in unsettled:
                resample = as_observations(observations, cells)
                if (fitted := _refit(training, resample)) is not None:
                    gaps.append(
                        _measure(training, fitted, resample) - _measure(training, fitted, observations)
                    )
                    n_separated += bool(fitted.separation and fitted.separation.separated)
    apparent = _measure(training, training.fitted, observations)
    optimism = np.mean(gaps, axis=0) if gaps else np.full(2, np.nan)
    columns = {"apparent": apparent, "optimism": optimism, "corrected": np.maximum(apparent - optimism, 0.0)}
    columns["corrected"][0] = np.minimum(columns["corrected"][0], 1.0)
    return Optimism(pd.DataFrame(columns, ["auc", "brier"]), resamples, n_separated, resamples - len(gaps))


def plan(training: Training, resamples: int, seed: int) -> list[tuple[int, np.random.Generator]]:
    """Each batch's size and source of draws, which depend on the data but not on the threads."""
    size, width = training.fitted.loss.shape
    n_scores = len(training.observations) * width
    most = _MOST_NUMBERS // max(n_scores * width, (size * width) ** 2)
    step = max(1, min(max(_BATCH_SCORES // n_scores, _LEAST_BATCH), _MOST_BATCH, most))
    counts = [len(part) for part in np.array_split(np.arange(resamples), _even(resamples, step))]
    return list(zip(counts, np.random.default_rng(seed).spawn(len(counts)), strict=True))


def _even(resamples: int, step: int) -> int:
    """The number of batches: an even one, for two threads to share."""
    return min(resamples, 2 * ceil(resamples / step / 2))


def _batches(training: Training, resamples: int, seed: int) -> Iterator[tuple[Array, Array]]:
    """The measures of the resamples that a batch settles, and the cells of the others."""
    observations, batch = training.observations, _batch_of(training.fitted)

    def run(task: tuple[int, np.random.Generator]) -> tuple[Array, Array]:
        cells = draw_cells(observations, *task)
        if batch is None:
            return np.empty((0, 2, 2)), cells
        drawn, likelihood = cells.reshape(len(cells), -1), batch.loss.likelihood
        scores, is_final = batch.fit(drawn)
        assert isinstance(likelihood, Binomial | Multinomial)
        measures = measure_batch(scores, likelihood.y, drawn, likelihood.weights)
        is_final &= np.isfinite(measures).all(axis=(1, 2))
        return measures[is_final], cells[~is_final]

    tasks = plan(training, resamples, seed)
    for start in steps("Resampling", range(0, len(tasks), _BATCHES_AT_ONCE)):
        yield from run_tasks(run, tasks[start : start + _BATCHES_AT_ONCE])


def _batch_of(fitted: Fitted) -> Batch | None:
    """Only a plain maximum is refitted in batches. Its loss gets a row for each cell."""
    loss, observations = fitted.loss, fitted.observations
    is_plain = fitted.method == "mle" and fitted.result.converged and not fitted.result.separation.separated
    if not (is_plain and isinstance(loss.likelihood, Binomial | Multinomial)):
        return None
    if observations.trials is not None:
        rows = np.repeat(np.arange(len(observations)), 2)
        likelihood = Binomial(observations.cell_classes().ravel(), observations.cells().ravel())
        loss = Loss(loss.design.take(rows), likelihood, None if loss.offset is None else loss.offset[rows])
    return Batch(loss, fitted.result.coef)


def _refit(training: Training, resample: Observations) -> Fitted | None:
    """By the model's own rules, so that "auto" turns to Firth's method on a separated resample."""
    if not (resample.class_totals() > 0).all():
        return None
    try:
        return training.refit(resample)
    except ModelError:  # such as a spline of a column that no longer varies
        return None


def _measure(training: Training, fitted: Fitted, observations: Observations) -> Array:
    judged = Evaluation(observations.outcome.classes, None, "", 0.0, training.cases(fitted, observations))
    return np.array([judged.auc, judged.brier])
