"""Average marginal effects on the probabilities, with delta-method errors."""

from collections import ChainMap
from collections.abc import Callable, Sequence
from dataclasses import replace
from functools import cached_property
from typing import Any

import numpy as np
import pandas as pd

from ogive.engine import own_threads
from ogive.model.errors import ModelError
from ogive.model.estimation.fitted import Fitted
from ogive.model.formula.encoding import Encoder
from ogive.model.formula.schema import Block
from ogive.model.inference.wald import delta_errors, wald_columns
from ogive.model.prediction.scoring import probabilities
from ogive.model.progress import steps
from ogive.model.record import Record
from ogive.model.variables import Array, Coded
from ogive.tables.errors import quoted

# Rows x levels x classes that are worked through one by one.
MOST_COUNTERFACTUALS = 5 * 10**9
# A mean of sigmoids is so smooth in a common shift that this many Chebyshev nodes give ten digits on a panel.
_NODES, _PANEL = 20, 4.0
_AT_ONCE = 128  # variables whose gradients are held together


@own_threads()
def marginal_effects(record: Record, fitted: Fitted, variables: Sequence[str], level: float) -> pd.DataFrame:
    margins = (_OrderedMargins if record.outcome.is_ordered else _Margins)(record, fitted)
    names: list[str] = []
    levels, effects, errors = [], [np.empty(0)], [np.empty(0)]
    for start in steps("Marginal effects", range(0, len(variables), _AT_ONCE)):
        parts = []
        for name in variables[start : start + _AT_ONCE]:
            labels, figures = margins.of(name)
            names += [name] * (len(labels) * len(margins.outcomes))
            levels += [label for label in labels for _ in margins.outcomes]
            parts.append(figures.reshape(-1, figures.shape[-1]))
        figures = np.concatenate(parts)
        effects.append(figures[:, 0].copy())
        errors.append(delta_errors(record, figures[:, 1:]))
    keys: dict[str, Any] = {"variable": names, "level": levels}
    if not record.outcome.is_binary:
        keys = {"outcome": margins.outcomes * (len(names) // len(margins.outcomes))} | keys
    columns = wald_columns(np.concatenate(effects), np.concatenate(errors), level, record.account.df)
    return pd.DataFrame(keys | columns)


class _Margins:
    """Each effect comes as a vector: its value, then its gradient in the flattened coefficients."""

    def __init__(self, record: Record, fitted: Fitted) -> None:
        self._schema, self._fitted, self._coef = record.schema, fitted, record.estimates.coef
        self._values, totals = dict(fitted.observations.values), fitted.observations.totals
        self._shares = totals / totals.sum()
        self._status = record.estimates.status
        self._needs_gradients = record.estimates.covariance is not None
        self._n_classes = len(record.outcome.classes)
        self._classes = range(self._n_classes)[record.outcome.is_binary :]
        self._first = self._n_classes - self._coef.shape[1]
        self._scores = fitted.scores()
        self.outcomes = [record.outcome.classes[k] for k in self._classes]

    def of(self, name: str) -> tuple[list[str | None], Array]:
        """Labels, and for each of them and each class an effect."""
        blocks = self._schema.blocks_using[name]
        statuses = {status for block in blocks for status in self._status[block.rows].ravel().tolist()}
        if (choices := self._choices(name)) is None:
            # An infinite coefficient makes a step, whose slope says only how far the limit was approached.
            is_finite = statuses <= {"finite", "redundant"}
            is_line = self._coef.shape[1] == 1 and len(blocks) == 1 and blocks[0].is_plain_number
            slope = self._line_slope(blocks[0].start) if is_line else self._slope(name, blocks)
            return [None], slope[None] * (1.0 if is_finite else np.nan)
        labels, settings, reference = choices
        rest = self._scores - self._encoder({}).shares(self._coef, blocks)
        if self._n_classes == 2 and all(
            part.columns == [name] for block in blocks for part, _ in block.parts
        ):
            means = self._shifted_means(name, settings, blocks, rest)
        else:
            means = self._means(name, settings, blocks, rest)
        others = [at for at in range(len(labels)) if at != reference]
        return [labels[at] for at in others], (means[others] - means[reference]) * (
            np.nan if "undetermined" in statuses else 1.0
        )

    def _choices(self, name: str) -> tuple[Sequence[str], Array | Coded, int] | None:
        """The levels of a variable that changes by steps, a row of values for each, and the reference."""
        column, known = self._values[name], self._schema.levels_of(name)
        if isinstance(column, Coded):
            labels = known.levels if known else tuple(column.levels[code] for code in np.unique(column.codes))
            return labels, Coded(np.arange(len(labels)), labels), known.reference if known else 0
        if known:
            return known.shown, np.array(known.levels, dtype=np.float64), known.reference
        return (("False", "True"), np.arange(2.0), 0) if self._schema.variables[name] == "boolean" else None

    def _encoder(self, changes: dict[str, Array | Coded]) -> Encoder:
        return Encoder(self._schema, ChainMap(changes, self._values), len(self._shares), trusts_numbers=True)

    @cached_property
    def _chances(self) -> Array:
        return np.asfortranarray(probabilities(self._scores, self._n_classes))

    def _jacobian(self, chances: Array, k: int) -> Array:
        """The weighted derivatives of one class's probability with respect to the scores."""
        own = self._shares * chances[:, k]
        jacobian = -own[:, None] * chances[:, self._first :]
        if k >= self._first:
            jacobian[:, k - self._first] += own
        return jacobian

    @cached_property
    def _density(self) -> Array:
        """For two classes, the effect of one unit of log-odds."""
        other, event = self._chances.T
        density = self._shares * other * event
        if not self._needs_gradients:
            return density.sum(keepdims=True)
        return np.append(density.sum(), self._fitted.matrix.transposed((density * (other - event))[:, None]))

    def _line_slope(self, row: int) -> Array:
        """`_slope` for a number with one coefficient, which needs no pass over the rows of its own."""
        effect = self._coef[row, 0] * self._density
        if self._needs_gradients:
            effect[1 + row] += self._density[0]
        return effect[None]

    def _slope(self, name: str, blocks: list[Block]) -> Array:
        encoder, chances, first = self._encoder({}), self._chances, self._first
        rates = encoder.shares(self._coef, blocks, along=name)
        mean_rate = np.einsum("ij,ij->i", chances[:, first:], rates)
        slopes = chances[:, first:] * (rates - mean_rate[:, None])
        # A variable that only acts through steps, such as I(x > 3), has no slope to report.
        is_stepped = not rates.any() and any(self._coef[block.rows].any() for block in blocks)
        effects = []
        for k in self._classes:
            own, excess = (
                self._shares * chances[:, k],
                (rates[:, k - first] if k >= first else 0.0) - mean_rate,
            )
            gradient = np.zeros(0)
            if self._needs_gradients:
                jacobian = self._jacobian(chances, k)
                gradient = self._fitted.matrix.transposed(jacobian * excess[:, None] - own[:, None] * slopes)
                for block in blocks:
                    gradient[block.rows] += encoder.transposed(jacobian, block, along=name)
            effects.append(np.append(own @ excess, gradient))
        return np.array(effects) * (np.nan if is_stepped else 1.0)

    def _means(self, name: str, settings: Array | Coded, blocks: list[Block], rest: Array) -> Array:
        """The mean probabilities with every row set to each level in turn."""
        if len(settings) * len(rest) * self._n_classes > MOST_COUNTERFACTUALS:
            raise ModelError(
                f"{quoted(name)} has too many levels for marginal effects on {len(rest):,} rows. "
                "Name the others, as in marginal_effects(variables=['age'])."
            )
        means = []
        for at in range(len(settings)):
            encoder = self._encoder({name: settings[np.full(len(rest), at)]})
            chances = probabilities(rest + encoder.shares(self._coef, blocks), self._n_classes)
            for k in self._classes:
                gradient = np.zeros(0)
                if self._needs_gradients:
                    jacobian = self._jacobian(chances, k)
                    gradient = self._fitted.matrix.transposed(jacobian)
                    for block in blocks:
                        gradient[block.rows] = encoder.transposed(jacobian, block)
                means.append(np.append(self._shares @ chances[:, k], gradient))
        return np.array(means).reshape(len(settings), len(self._classes), -1)

    def _shifted_means(self, name: str, settings: Array | Coded, blocks: list[Block], rest: Array) -> Array:
        """The same, where a level only shifts every score alike: the cost does not grow with the levels."""

        def at_shift(shift: float) -> Array:
            with np.errstate(over="ignore"):
                chance = 1 / (1 + np.exp(-shift - rest))
            mean = self._shares @ chance
            if not self._needs_gradients:
                return mean
            jacobian = self._shares[:, None] * chance * (1 - chance)
            return np.concatenate(
                (mean, self._fitted.matrix.transposed(jacobian)[:, 0], jacobian.sum(axis=0))
            )

        levels = Encoder(self._schema, {name: settings}, len(settings))
        means = _interpolated(at_shift, levels.shares(self._coef, blocks)[:, 0])
        if not self._needs_gradients:
            return means[:, None]
        for block in blocks:
            own = means[:, 1 + block.start : 1 + block.start + block.width]
            own[:] = 0.0
            for place, value in levels.entries(block):
                own[np.arange(len(own)), place] += means[:, -1] * value * (np.asarray(place) >= 0)
        return means[:, None, :-1]


class _OrderedMargins:
    """Passing a threshold is a binary outcome, and a class lies between two thresholds."""

    def __init__(self, record: Record, fitted: Fitted) -> None:
        self.outcomes, self._cuts = list(record.outcome.classes), []
        binary = replace(record.outcome, classes=(0, 1), is_ordered=False)
        for threshold in record.thresholds:
            coef = np.vstack((-threshold, record.estimates.coef[1 : record.schema.size]))
            own = replace(record, outcome=binary, estimates=replace(record.estimates, coef=coef))
            self._cuts.append(_Margins(own, replace(fitted, coef=coef)))

    def of(self, name: str) -> tuple[list[str | None], Array]:
        parts = []
        for cut, own in zip(self._cuts, np.eye(len(self._cuts)), strict=True):
            labels, effects = cut.of(name)
            # The gradient in the intercept becomes that in the threshold.
            parts.append(np.concatenate((effects, -effects[..., 1:2] * own), axis=2))
            parts[-1][..., 1] = 0.0
        return labels, -np.diff(np.concatenate(parts, axis=1), axis=1, prepend=0.0, append=0.0)


def _interpolated(function: Callable[[float], Array], points: Array) -> Array:
    """`function` at each point, from its values at a few nodes wherever the points crowd."""
    if len(points) <= _NODES:
        return np.array([function(point) for point in points])
    chebyshev = np.polynomial.chebyshev
    panels = np.floor((points - points.min()) / _PANEL)
    parts, places = [], []
    for panel in np.unique(panels):
        members = np.flatnonzero(panels == panel)
        distinct, inverse = np.unique(points[members], return_inverse=True)
        if len(distinct) <= _NODES:
            parts.append(np.array([function(point) for point in distinct])[inverse])
        else:
            middle, half = (distinct[-1] + distinct[0]) / 2, (distinct[-1] - distinct[0]) / 2
            nodes = chebyshev.chebpts1(_NODES)
            heights = np.array([function(middle + half * node) for node in nodes])
            series = np.linalg.solve(chebyshev.chebvander(nodes, _NODES - 1), heights)
            parts.append(chebyshev.chebvander((points[members] - middle) / half, _NODES - 1) @ series)
        places.append(members)
    return np.concatenate(parts)[np.argsort(np.concatenate(places))]
