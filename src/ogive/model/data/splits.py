"""Random splits of individuals: a weighted or grouped row is shared out, and a cluster stays whole."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass

import numpy as np

from ogive.model.data.observations import Observations
from ogive.model.errors import ModelError
from ogive.model.variables import Array

FOLDS = 5
HOLD_OUT = 0.2
# From this many rows, one hold-out measures a model about as well as five folds do.
_MANY_ROWS = 50_000
# Where rows x coefficients make five fits slow, fewer rows will do.
_ENOUGH_ROWS, _MUCH_WORK = 2000, 4_000_000
# NumPy draws without replacement from fewer individuals than this. Among more, replacement changes nothing.
_MOST_DRAWN = 10**9


@dataclass(frozen=True)
class Split:
    train: Observations
    test: Observations


def default_shares(observations: Observations, n_columns: int) -> list[float]:
    return shares_for(
        int(np.count_nonzero(observations.weights)), n_columns, len(observations.outcome.classes)
    )


def shares_for(n_rows: int, n_columns: int, n_classes: int) -> list[float]:
    work = n_rows * n_columns * (n_classes - 1)
    is_large = n_rows >= _MANY_ROWS or (n_rows >= _ENOUGH_ROWS and work >= _MUCH_WORK)
    return [HOLD_OUT] if is_large else [1 / FOLDS] * FOLDS


def splits(observations: Observations, shares: Sequence[float], seed: int) -> Iterator[Split]:
    """Hold out disjoint shares of the individuals, each with the classes in proportion.

    What would take the last of a class from the training rows is not held out, nor is an empty part.
    """
    rng = np.random.default_rng(seed)
    cells, classes = observations.cells(), observations.cell_classes()
    if observations.clusters is None:
        parts = held_individuals(cells, classes, shares, rng)
    else:
        parts = _clusters(cells, observations.clusters, shares, rng)
    is_present = observations.class_totals() > 0
    for held in parts:
        train = observations.with_cells(cells - held)
        for lost in np.flatnonzero(is_present & (train.class_totals() <= 0)):
            is_needed = (classes == lost) & (held > 0)
            if observations.clusters is not None:
                needed = observations.clusters[is_needed.any(axis=1)]
                is_needed = np.isin(observations.clusters, needed)[:, None]
            held = np.where(is_needed, 0.0, held)
            train = observations.with_cells(cells - held)
        if held.any():
            yield Split(train, observations.with_cells(held))


def held_individuals(
    cells: Array, classes: Array, shares: Sequence[float], rng: np.random.Generator
) -> Iterator[Array]:
    """A weight of 3.4 is three individuals, and a fourth who counts for 0.4."""
    counts, kinds = cells.ravel(), classes.ravel()
    whole = np.floor(counts) if counts.max() > 1 else None
    single = counts if whole is None else counts - whole
    part = _deal(np.flatnonzero(single), kinds, shares, rng)
    left = 1.0
    for number, share in enumerate(shares):
        held = single * (part == number)
        if whole is not None:
            drawn = _draw(whole, kinds, min(1.0, share / left), rng)
            whole, held, left = whole - drawn, held + drawn, left - share
        yield held.reshape(cells.shape)


def _deal(units: Array, kinds: Array, shares: Sequence[float], rng: np.random.Generator) -> Array:
    """The part that each of `units` goes to, and -1 for the others."""
    part = np.full(len(kinds), -1, dtype=np.int32)
    own = kinds[units]
    start = 0
    for kind in np.flatnonzero(np.bincount(own)):
        members = units[own == kind]
        if len(shares) == 1:
            size = round((start + len(members)) * shares[0]) - round(start * shares[0])
            part[members[rng.choice(len(members), size, replace=False, shuffle=False)]] = 0
        else:
            part[rng.permutation(members)] = (start + np.arange(len(members))) % len(shares)
        start += len(members)
    return part


def _draw(counts: Array, kinds: Array, share: float, rng: np.random.Generator) -> Array:
    drawn = np.zeros(len(counts))
    for kind in range(kinds.max() + 1):
        members = np.flatnonzero((kinds == kind) & (counts > 0))
        total = counts[members].sum()
        if share > 1 - 1e-9 or total >= 2**62:
            drawn[members] = counts[members] * (1.0 if share > 1 - 1e-9 else share)
        elif total >= _MOST_DRAWN:
            drawn[members] = rng.binomial(counts[members].astype(np.int64), share)
        elif total:
            drawn[members] = rng.multivariate_hypergeometric(
                counts[members].astype(np.int64), round(total * share)
            )
    return drawn


def _clusters(
    cells: Array, clusters: Array, shares: Sequence[float], rng: np.random.Generator
) -> Iterator[Array]:
    present = np.flatnonzero(np.bincount(clusters, cells.sum(axis=1)))
    if len(present) < 2:
        raise ModelError("All rows are in one cluster, so none can be held out. Give at least two clusters.")
    if len(shares) == 1:
        shares = [float(np.clip(shares[0], 1 / len(present), 1 - 1 / len(present)))]
    part = _deal(present, np.zeros(clusters.max() + 1, dtype=np.intp), shares, rng)[clusters]
    return (cells * (part == number)[:, None] for number in range(len(shares)))
