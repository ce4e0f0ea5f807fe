"""Bootstrap resamples as new counts for the same rows."""

from dataclasses import replace

import numpy as np

from ogive.model.data.observations import Observations
from ogive.model.variables import Array


def draw_cells(observations: Observations, count: int, rng: np.random.Generator) -> Array:
    """`count` resamples of `observations.cells()`, along a new first axis.

    Individuals are drawn, or whole clusters. A weight of 2.5 is three individuals who share it.
    """
    cells, clusters = observations.cells(), observations.clusters
    if clusters is not None:
        return _times_drawn(int(clusters.max()) + 1, count, rng)[:, clusters, None] * cells
    if _has_single_rows(observations):
        return _times_drawn(len(cells), count, rng)[:, :, None] * cells
    people = np.minimum(np.ceil(cells), 2**62 // cells.size)
    drawn = rng.multinomial(int(people.sum()), people.ravel() / people.sum(), count)
    return drawn.reshape(count, *cells.shape) * (cells / np.maximum(people, 1))


def as_observations(observations: Observations, cells: Array) -> Observations:
    """Copies of a row form a cluster. Split between the folds that choose C, they reward overfitting."""
    resample = observations.with_cells(cells)
    if observations.clusters is None and _has_single_rows(observations):
        return replace(resample, clusters=np.arange(len(cells)))
    return resample


def _has_single_rows(observations: Observations) -> bool:
    return observations.trials is None and observations.weights.max() <= 1


def _times_drawn(size: int, count: int, rng: np.random.Generator) -> Array:
    draws = rng.integers(size, size=(count, size), dtype=np.uint32)
    places = (draws + size * np.arange(count)[:, None]).ravel()
    return np.bincount(places, minlength=draws.size).reshape(count, size).astype(np.float64)
