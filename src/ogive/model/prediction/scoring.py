"""Probabilities for new rows. This needs no compiled code, so a scoring process starts quickly."""

from collections import Counter
from collections.abc import Callable, Iterator, Mapping, Sequence
from dataclasses import dataclass
from functools import partial
from typing import Any

import numpy as np
import pandas as pd

from ogive.model.data.sources import Data
from ogive.model.errors import counted
from ogive.model.formula.bases import Levels
from ogive.model.formula.encoding import Encoder
from ogive.model.formula.expressions import Column
from ogive.model.formula.schema import Schema
from ogive.model.outcome import Outcome
from ogive.model.record import Record
from ogive.model.variables import Array, Coded, Values, as_coded, is_missing, level_text, read_column, take
from ogive.tables.blocks import map_on_cores
from ogive.tables.errors import quoted

# Rows whose columns stay in cache while their terms are added up.
_BATCH = 1 << 15


@dataclass(frozen=True)
class Scored:
    """Rows in their order. One that could not be scored has NaN probabilities and a reason.

    `reasons` is None where all were scored. A conditional model also gives its `scores`.
    """

    probabilities: Array
    is_scored: Array
    reasons: pd.Categorical | None
    index: pd.Index
    scores: Array | None = None

    def complaint(self) -> str | None:
        """A count of the rows that were not scored, with the commonest reasons."""
        if self.reasons is None:
            return None
        counts = self.reasons.value_counts().sort_values(ascending=False, kind="stable")
        parts = [f"{reason} ({counted(count, 'row')})" for reason, count in counts.iloc[:3].items()]
        if len(counts) > 3:
            parts.append(f"other reasons ({counted(counts.iloc[3:].sum(), 'row')})")
        return (
            f"{counts.sum():,} of {counted(len(self.index), 'row')} could not be scored: {'; '.join(parts)}."
        )


def probabilities(scores: Array, n_classes: int) -> Array:
    """`scores` may lack the column of the first class, which is then zero."""
    if scores.shape[1] == 1:
        odds = np.exp(-np.abs(scores[:, 0]))
        likelier, is_event = 1 / (1 + odds), scores[:, 0] > 0
        odds *= likelier
        return np.column_stack((np.where(is_event, odds, likelier), np.where(is_event, likelier, odds)))
    full = np.zeros((len(scores), n_classes))
    full[:, -scores.shape[1] :] = scores
    full -= full.max(axis=1, keepdims=True)
    np.exp(full, out=full)
    return full / full.sum(axis=1, keepdims=True)


def ordered_probabilities(scores: Array, thresholds: Array) -> Array:
    """As products, since differences of cumulative probabilities would cancel in the tails."""
    sides = probabilities((scores - thresholds).reshape(-1, 1), 2).reshape(len(scores), len(thresholds), 2)
    chances = np.ones((len(scores), len(thresholds) + 1))
    chances[:, :-1] = sides[:, :, 0]
    chances[:, 1:] *= sides[:, :, 1]
    chances[:, 1:-1] *= -np.expm1(-np.diff(thresholds))
    return chances


def class_probabilities(outcome: Outcome, coef: Array, scores: Array) -> Array:
    assert outcome.strata is None
    if outcome.is_ordered:
        return ordered_probabilities(scores, coef[-outcome.n_thresholds :, 0])
    return probabilities(scores, len(outcome.classes))


def decide(chances: Array, threshold: float) -> Array:
    """Class numbers. A probability of exactly the threshold is the event."""
    return (chances[:, 1] >= threshold).astype(np.intp) if chances.shape[1] == 2 else chances.argmax(axis=1)


def known_levels(schema: Schema) -> dict[str, tuple[str, ...]]:
    found = {name: schema.levels_of(name) for name, kind in schema.variables.items() if kind == "category"}
    return {name: levels.levels for name, levels in found.items() if levels}


def read_values(schema: Schema, frame: pd.DataFrame) -> dict[str, Array | Coded]:
    return {name: read_column(frame[name], kind) for name, kind in schema.variables.items()}


def batches(schema: Schema, values: Values, n_rows: int) -> Iterator[tuple[slice, Encoder]]:
    if n_rows <= _BATCH:
        yield slice(0, n_rows), Encoder(schema, values, n_rows, trusts_numbers=True)
        return
    values, uses = dict(values), Counter(name for factor in schema.factors for name in factor.columns)
    for name, levels in known_levels(schema).items():
        if uses[name] == 1:
            # Matching levels once here spares doing so for each batch.
            column: Any = values[name]
            values[name] = Coded(column.recoded(levels), levels)
    for start in range(0, n_rows, _BATCH):
        rows = slice(start, min(start + _BATCH, n_rows))
        yield rows, Encoder(schema, take(values, rows), rows.stop - start, trusts_numbers=True)


def score_values(record: Record, values: Values, n_rows: int) -> Array:
    """The probabilities, with NaN for a row that cannot be scored."""
    link = partial(class_probabilities, record.outcome, record.estimates.coef)
    return _linked_scores(record, values, link, np.empty((n_rows, len(record.outcome.classes))))


def _linked_scores(record: Record, values: Values, link: Callable[[Array], Array], out: Array) -> Array:
    schema, n_rows = record.schema, len(out)

    def fill(batch: tuple[slice, Encoder]) -> None:
        rows, encoder = batch
        with np.errstate(all="ignore"):
            scores = encoder.scores(record.estimates.coef, len(record.outcome.classes))
            out[rows] = link(scores)
        is_faulty = encoder.unscorable() | ~np.isfinite(scores).all(axis=1)
        for name in schema.hidden_variables:
            is_faulty |= is_missing(encoder.values[name])
        out[rows][is_faulty] = np.nan
        encoder.forget()

    map_on_cores(fill, list(batches(schema, values, n_rows)))
    return out


def _shares_of_sets(scores: Array, sets: Array) -> Array:
    """Each row's probability of being its set's one event, among the rows that have a score."""
    grouped = pd.Series(scores).groupby(sets, sort=False)
    odds = np.exp(scores - grouped.transform("max").to_numpy())
    chances = odds / np.bincount(sets + 1, np.nan_to_num(odds))[sets + 1]
    return np.column_stack((1 - chances, chances))


def score(record: Record, data: Data) -> Scored:
    frame = data.frame
    values = read_values(record.schema, frame)
    scores, strata = None, record.outcome.strata
    if strata is None:
        chances = score_values(record, values, len(frame))
        if data.problems:
            chances[list(data.problems)] = np.nan
    else:
        is_text = frame[strata].dtype.kind == "O"
        sets = (
            as_coded(frame[strata]).unpadded().codes.astype(np.intp)
            if is_text
            else pd.factorize(frame[strata])[0]
        )
        scores = _linked_scores(record, values, np.asarray, np.empty((len(frame), 1)))
        scores[list(data.problems)] = scores[sets < 0] = np.nan
        chances = _shares_of_sets(scores[:, 0], sets)
        values.setdefault(strata, np.where(sets < 0, np.nan, 0.0))
    is_scored = ~np.isnan(chances[:, 0])
    reasons = None if is_scored.all() else _explained(record.schema, data, values, is_scored)
    return Scored(chances, is_scored, reasons, frame.index, scores)


def predicted_classes(outcome: Outcome, scored: Scored, threshold: float) -> pd.Categorical:
    codes = np.where(scored.is_scored, decide(scored.probabilities, threshold), -1)
    return pd.Categorical.from_codes(codes, pd.Index(list(outcome.classes)), validate=False)


def output_names(outcome: Outcome, taken: Sequence[str]) -> list[str]:
    """The class, each probability and the reason; a kept column keeps its name, and ours gives way."""
    names = ["predicted", *(f"probability_{label}" for label in outcome.labels), "reason"]
    folded = {name.casefold() for name in taken}
    while any(name.casefold() in folded for name in names):
        names = [f"ogive_{name}" for name in names]
    return names


def _explained(schema: Schema, data: Data, values: Values, is_scored: Array) -> pd.Categorical:
    rows, codes = np.flatnonzero(~is_scored), np.full(len(is_scored), -1, dtype=np.int32)
    codes[rows], reasons = pd.factorize(_reasons(schema, data, values, rows))
    return pd.Categorical.from_codes(codes, pd.Index(reasons, dtype=str))


def _reasons(schema: Schema, data: Data, values: Values, rows: Array) -> Array:
    reasons = np.full(len(rows), "", dtype=object)
    encoder = Encoder(schema, take(values, rows), len(rows))
    encoder.unscorable()
    lacking = {name: is_missing(column) for name, column in encoder.values.items()}

    def add(where: Array, text: Any) -> None:
        reasons[where] = np.where(reasons[where] == "", "", reasons[where] + " and ") + np.array(
            text, dtype=object
        )

    for name, is_lacking in lacking.items():
        if is_lacking.any():
            is_blank = data.frame[name].iloc[rows].isna().to_numpy()
            add(is_lacking & is_blank, f"{quoted(name)} is missing")
            add(is_lacking & ~is_blank, f"{quoted(name)} is not a {schema.variables.get(name)}")
    for factor in schema.factors:
        if factor.name in encoder.faults:
            where = encoder.faults[factor.name] & ~np.logical_or.reduce(
                [lacking[name] for name in factor.columns]
            )
            if isinstance(factor.basis, Levels) and isinstance(factor.expression, Column):
                add(where, _unseen(factor.columns[0], encoder.values, where))
            else:
                add(where, f"{quoted(factor.name)} is infinite or undefined")
    add(reasons == "", "the score is infinite")
    return _with_problems(reasons, rows, data.problems)


def _unseen(name: str, values: Values, where: Array) -> Array:
    column = values[name][where]
    keys = column.codes if isinstance(column, Coded) else column
    distinct, inverse = np.unique(keys, return_inverse=True)
    levels = [column.levels[key] if isinstance(column, Coded) else level_text(key) for key in distinct]
    texts = [f"{quoted(name)} has the unseen level {quoted(level)}" for level in levels]
    return np.array(texts, dtype=object)[inverse]


def _with_problems(reasons: Array, rows: Array, problems: Mapping[int, str]) -> Array:
    """The reader knows best what is wrong with a cell."""
    reasons[np.searchsorted(rows, list(problems))] = list(problems.values())
    return reasons
