"""For each input, one change that shows its effect on the odds."""

from collections.abc import Iterator
from dataclasses import dataclass

import numpy as np

from ogive.model.formula.encoding import Encoder
from ogive.model.formula.expressions import Column as Bare
from ogive.model.formula.schema import Block
from ogive.model.inference.wald import critical_value, delta_errors
from ogive.model.model import Model
from ogive.model.variables import Array, Coded
from ogive.report.subjects import Column, ModelSubject
from ogive.report.terms import log_ratios, strengths

_MOST_LEVELS = 200
_DECILES = np.linspace(0.1, 0.9, 9)


@dataclass(frozen=True)
class Contrast:
    """What the log-odds of class `outcome` against the first gain from `start` to `end`, or for each `step`.

    `is_local` says that the gain depends on other inputs, which were typical.
    """

    variable: str
    start: str
    end: str
    step: float | None
    is_local: bool
    outcome: int
    estimate: float
    lower: float
    upper: float
    strength: float


def ranked_inputs(model: Model) -> list[str]:
    """By their strongest coefficient. An input whose coefficients are all zero is left out."""
    record, best = model.record, dict[str, float]()
    strength = strengths(record)
    for block in record.schema.blocks:
        if record.estimates.coef[block.rows].any():
            for name in _columns(block):
                best[name] = max(best.get(name, 0.0), strength[block.rows].max())
    return sorted(best, key=lambda name: -best[name])


def contrasts(model: Model, subject: ModelSubject, names: list[str]) -> list[Contrast]:
    """The strongest first."""
    table = log_ratios(model)
    found = [
        max(_candidates(subject, name, table), key=lambda each: each.strength, default=None) for name in names
    ]
    return sorted((each for each in found if each and each.strength > 0), key=lambda each: -each.strength)


def round_step(subject: ModelSubject, name: str) -> float | None:
    """For an input that is a plain term and nothing else, a round number within its usual spread."""
    factors = [factor for block in _blocks(subject, name) for factor, _ in block.parts]
    if (
        len(factors) != 1
        or factors[0].basis
        or factors[0].expression != Bare(name)
        or subject.is_discrete(name)
    ):
        return None
    low, high = subject.quantiles(name, [0.2, 0.8])
    if not (spread := high - low):  # most rows share one value, so the step is how far the others lie from it
        distances = np.abs(np.asarray(subject.values[name]) - low)
        spread = np.median(distances[distances > 0])
    power = np.floor(np.log10(spread))
    return max(step for digit in (0.5, 1, 2, 5) if (step := float(f"{digit}e{power:.0f}")) <= spread)


def _columns(block: Block) -> list[str]:
    return [name for factor, _ in block.parts for name in factor.columns]


def _blocks(subject: ModelSubject, name: str) -> list[Block]:
    return [block for block in subject.record.schema.blocks if block.uses(name)]


def _candidates(subject: ModelSubject, name: str, table: Array) -> Iterator[Contrast]:
    record, blocks, step = subject.record, _blocks(subject, name), round_step(subject, name)
    is_local = any(set(_columns(block)) != {name} for block in blocks)
    grid, labels = _grid(subject, name, step)
    places, rows, is_valid = _design_rows(subject, blocks, name, grid)
    coef = record.estimates.coef[places]
    for k in range(1, len(subject.classes)):
        against = np.eye(len(subject.classes))[k] - np.eye(len(subject.classes))[0]
        against = against[-coef.shape[1] :]
        scores = np.where(is_valid, rows @ coef @ against, np.nan)
        for start, end in _pairs(subject, name, labels, scores):
            change = np.outer(rows[end] - rows[start], against)
            # Sets hide the effect of what is constant within them, which is not the same as no effect.
            is_hidden = (
                record.outcome.strata and (record.estimates.status[places][change != 0] == "redundant").any()
            )
            if change.any() and not is_hidden:
                figures = _figures(subject, places, change, table)
                yield Contrast(name, labels[start], labels[end], step, is_local, k, *figures)


def _grid(subject: ModelSubject, name: str, step: float | None) -> tuple[Column, list[str]]:
    if subject.is_discrete(name):
        return subject.choices(name, _MOST_LEVELS)
    grid = np.array([0.0, step]) if step else np.unique(subject.quantiles(name, _DECILES))
    if len(grid) == 1:
        grid = subject.quantiles(name, [0.0, 1.0])
    grid = grid if step else subject.rounded(name, grid)
    return grid, [subject.text(name, value) for value in grid]


def _design_rows(subject: ModelSubject, blocks: list[Block], name: str, grid: Column) -> tuple[Array, ...]:
    """The coefficients that the grid sets, its rows of the design in them, and which rows are defined."""
    encoder = Encoder(subject.record.schema, *subject.varying({name: grid}))
    entries = [(block.start, *entry) for block in blocks for entry in encoder.entries(block)]
    places = np.array(
        [np.broadcast_to(start + np.maximum(place, 0), len(grid)) for start, place, _ in entries]
    )
    values = np.array([np.broadcast_to(value * (place >= 0), len(grid)) for _, place, value in entries])
    distinct, columns = np.unique(places, return_inverse=True)
    rows = np.zeros((len(grid), len(distinct)))
    np.add.at(rows, (np.arange(len(grid)), columns.reshape(places.shape)), values)
    return distinct, rows, ~np.any([np.zeros(len(grid), dtype=bool), *encoder.faults.values()], axis=0)


def _pairs(subject: ModelSubject, name: str, labels: list[str], scores: Array) -> list[tuple[int, int]]:
    """Each level against the reference or, for a number, the lowest point of its curve and the highest."""
    valid, levels = np.flatnonzero(~np.isnan(scores)).tolist(), subject.record.schema.levels_of(name)
    if len(valid) < 2:
        return []
    if levels is None and not isinstance(subject.values[name], Coded):
        first, last = sorted((int(np.nanargmin(scores)), int(np.nanargmax(scores))))
        return [(first, last)]
    reference = levels.levels[levels.reference] if levels else None
    start = next((at for at in valid if labels[at] == reference), valid[0])
    return [(start, end) for end in valid if end != start]


def _figures(
    subject: ModelSubject, places: Array, change: Array, table: Array
) -> tuple[float, float, float, float]:
    """The estimate, limits and strength of a weighted sum of the coefficients at `places`."""
    record, estimates = subject.record, subject.record.estimates
    rows, columns = np.nonzero(change)
    factors, at = change[rows, columns], (places[rows], columns)
    if len(rows) == 1:  # so that the sentence agrees with the table, whose limits may be the profile's
        estimate, *limits = factors[0] * table[:, at[0][0], at[1][0]]
        lower, upper = sorted(limits)
        return estimate, lower, upper, 0.0 if np.isnan(estimate) else strengths(record)[at][0]
    estimate = float(factors @ estimates.coef[at])
    if estimates.spread is not None:
        # Between the outer deciles lie about two and a half standard deviations.
        return estimate, np.nan, np.nan, min(abs(estimate) / 2.5, strengths(record)[at].sum())
    gradient = np.zeros(estimates.coef.shape)
    gradient[at] = factors
    error = delta_errors(record, gradient.reshape(1, -1))[0]
    margin = critical_value(0.95, record.account.df) * error
    return estimate, estimate - margin, estimate + margin, abs(estimate) / error if error > 0 else 0.0
