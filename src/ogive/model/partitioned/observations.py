"""The encoded rows of all partitions: their totals, their splits and their robust covariance."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import Any, NamedTuple

import numpy as np
import pandas as pd

from ogive.engine import Loss
from ogive.engine.inference import Information
from ogive.engine.inference.information import group_sums
from ogive.engine.partitions import PartitionedLoss, Partitions
from ogive.engine.partitions.design import conformed
from ogive.model.data.observations import Observations
from ogive.model.data.splits import held_individuals
from ogive.model.errors import ModelError
from ogive.model.inference.covariance import robust_residuals
from ogive.model.outcome import Outcome
from ogive.model.variables import Array

# The sums of this many clusters and coefficients are gathered in one pass.
_MOST_CLUSTER_SUMS = 10_000_000


class Part(NamedTuple):
    """One partition. Its observations have no values, and their clusters are keys."""

    number: int
    observations: Observations
    loss: Loss


@dataclass(frozen=True)
class PartitionedObservations:
    """What a record asks of `Observations`. `weights` and `totals` are sums: in all, and for each class."""

    outcome: Outcome
    parts: Partitions
    weights: Array
    totals: Array
    n_clusters: int | None
    # No row has a number or a cluster of its own here.
    positions, clusters = np.array([-1]), None

    def class_totals(self) -> Array:
        return self.totals

    def total(self, function: Callable[[Observations], float]) -> float:
        return self.parts.reduce(_total, function)

    def split(self, shares: Sequence[float], number: int, seed: int) -> tuple[Partitions, Partitions]:
        """The rows for training and those held out, by their weights. Both are drawn anew in each pass."""
        if self.n_clusters == 1:
            raise ModelError(
                "All rows are in one cluster, so none can be held out. Give at least two clusters."
            )
        train, test = (self.parts.map(_side, shares, number, seed, is_held) for is_held in (False, True))
        return train, test

    def sandwich(self, information: Information, cov: str) -> Array:
        """Without the correction for small samples."""
        loss = information.loss
        assert isinstance(loss, PartitionedLoss)
        parts = self.parts.map(_residuals, loss.design.conform, information.on_rows(None), cov)
        if self.n_clusters is None:
            return parts.reduce(_row_sandwich)
        root = information.root
        rounds, meat = 1 + self.n_clusters * root.shape[1] // _MOST_CLUSTER_SUMS, 0.0
        for turn in range(rounds):
            sums = parts.reduce(_cluster_sums, turn, rounds, combine=_add_by_cluster).to_numpy()
            meat = meat + sums.T @ sums
        return root @ meat @ root.T


def loss_of(part: Part) -> Loss:
    return part.loss


def _total(part: Part, function: Callable[[Observations], float]) -> float:
    return function(part.observations)


def _side(part: Part, shares: Sequence[float], number: int, seed: int, is_held: bool) -> Part:
    observations, cells = part.observations, part.observations.cells()
    if observations.clusters is None:
        rng = np.random.default_rng([seed, part.number])
        drawn = held_individuals(cells, observations.cell_classes(), shares, rng)
        held = next(each for at, each in enumerate(drawn) if at == number)
    else:
        # A cluster's key decides its side, so it stays whole across partitions.
        mixed = pd.util.hash_array(observations.clusters + np.uint64(seed))
        held = cells * (np.searchsorted(np.cumsum(shares), mixed / 2.0**64) == number)[:, None]
    observations = observations.with_cells(held if is_held else cells - held)
    likelihood: Any = part.loss.likelihood
    if observations.trials is not None:
        likelihood = type(likelihood)(observations.y)
    loss = Loss(part.loss.design, likelihood, part.loss.offset).reweighted(observations.totals)
    return Part(part.number, observations, loss)


def _residuals(part: Part, conform: Any, information: Information, cov: str) -> tuple[Any, ...]:
    own = information.on_rows(conformed(part.loss, conform))
    residual = robust_residuals(part.observations, own.point.scores[:, 0], own, cov)
    return own, residual, part.observations.clusters


def _row_sandwich(item: tuple[Information, Array, None]) -> Array:
    return item[0].sandwich(item[1])


def _cluster_sums(item: tuple[Information, Array, Array], turn: int, rounds: int) -> pd.DataFrame:
    information, residual, clusters = item
    groups, keys = pd.factorize(clusters)
    sums = group_sums(information.loss.design, information.centred_root, residual, groups)
    return pd.DataFrame(sums, keys)[keys % np.uint64(rounds) == turn]


def _add_by_cluster(first: pd.DataFrame, second: pd.DataFrame) -> pd.DataFrame:
    return first.add(second, fill_value=0.0)
