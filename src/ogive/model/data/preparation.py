"""From a formula and data to terms and complete rows."""

from collections.abc import Collection, Iterable, Mapping, Sequence
from dataclasses import dataclass, replace
from typing import Any

import numpy as np
import pandas as pd

from ogive.model.data.disguises import refuse_disguised, refuse_respelled_classes
from ogive.model.data.observations import Observations
from ogive.model.data.sources import Data, as_frame, columns_named, is_path
from ogive.model.errors import ModelError, NoUsableRowsError, counted
from ogive.model.formula.expressions import Column, Expression, columns_of, evaluate, is_truth
from ogive.model.formula.learning import learn_expression
from ogive.model.formula.parsing import Formula, Terms
from ogive.model.formula.translation import Source
from ogive.model.outcome import Label, Outcome, learn_outcome
from ogive.model.record import Conventions, Intake, Roles
from ogive.model.variables import (
    Array,
    Coded,
    has_long_integers,
    is_missing,
    kinds_of,
    level_text,
    read_column,
    take,
)
from ogive.tables import Kind, ReadOptions, find_non_predictors, header_has, read_table
from ogive.tables.errors import listed, quoted
from ogive.tables.names import ColumnFinder


@dataclass(frozen=True)
class Prepared:
    formula: str
    terms: Terms
    variables: dict[str, Kind]
    observations: Observations
    intake: Intake
    conventions: Conventions
    frame: pd.DataFrame  # While this is held, pandas copies the user's columns before editing them.


def prepare(
    text: str,
    data: Any,
    roles: Roles,
    event: Any,
    options: ReadOptions,
    scope: Mapping[str, Any],
    screen_numbers: bool,
    order: Sequence[Any] | None = None,
) -> Prepared:
    """With `screen_numbers`, "." leaves out numbers that are IDs as well as text that is."""
    data = data if is_path(data) else as_frame(data)
    formula = Formula(text, scope, lambda name: has_column(data, name, options))
    wanted = Wanted.of(formula, roles, options)
    source = wanted.read(data, is_whole=True)
    frame = source.frame
    terms, kinds, left_out = choose_terms(formula, frame, wanted, roles, screen_numbers)
    if source.table is not None:
        left_out = source.table.left_out | left_out
    values, rows, intake = complete_rows(source, kinds, roles, left_out)
    if source.table is None:
        refuse_disguised(frame, values, [*terms.columns, *left_out], _only_as_levels(terms.sources, roles))
        values |= {name: column.unpadded() for name, column in values.items() if isinstance(column, Coded)}
    expression = learn_expression(formula.outcome.expression, values, row_weights(values, roles, len(rows)))
    column = evaluate(expression, values)
    outcome = outcome_of(formula, expression, frame, kinds, column, event, roles, order)
    is_bare = isinstance(expression, Column) and formula.outcome.basis is None and order is None
    if is_bare and source.table is None and isinstance(column, Coded):
        refuse_respelled_classes(frame[columns_of(expression)[0]], column)
    if roles.strata is not None:
        outcome = _within_sets(outcome, roles.strata)
    elif outcome.kind == "multinomial" and source.table is None and is_ordered(formula.outcome, frame):
        outcome = replace(outcome, is_ordered=True)
    if not outcome.is_plain:  # thresholds or sets span the constant, so no term may
        terms = replace(terms, has_intercept=True)
    predictors = {name: kinds[name] for name in (*terms.columns, roles.offset) if name is not None}
    observations = observe(outcome, values, roles, rows, frame.index)
    return Prepared(formula.text, terms, predictors, observations, intake, conventions_of(options), frame)


def choose_terms(
    formula: Formula,
    frame: pd.DataFrame,
    wanted: "Wanted",
    roles: Roles,
    screen_numbers: bool,
    counters: Collection[str] = (),
) -> tuple[Terms, dict[str, Kind], dict[str, str]]:
    """Also the kind of each column in use, and those that "." left out. `counters` are known row numbers."""
    outcomes = columns_of(formula.outcome.expression)
    taken, spare = {*outcomes, *roles.columns}, {*wanted.named, *wanted.options.categorical}
    others = [name for name in frame.columns.tolist() if name not in taken] if formula.has_dot else []
    left_out = _non_predictors(frame, others, spare, screen_numbers)
    left_out |= {
        name: "an ID" for name in counters if screen_numbers and name in others and name not in spare
    }
    terms = formula.terms([name for name in others if name not in left_out])
    _check_terms(terms, outcomes, formula)
    used = dict.fromkeys([*outcomes, *terms.columns, *roles.columns])
    kinds = kinds_of(frame, used)
    labels = _only_as_levels(terms.sources, roles)
    kinds |= {name: "category" for name in labels if has_long_integers(frame[name])}
    return terms, kinds, left_out


def outcome_of(
    formula: Formula,
    expression: Expression,
    frame: pd.DataFrame,
    kinds: Mapping[str, Kind],
    column: Array | Coded,
    event: Any,
    roles: Roles,
    order: Sequence[Any] | None = None,
) -> Outcome:
    variables = {name: kinds[name] for name in columns_of(expression)}
    if any(kind == "date" and expression == Column(name) for name, kind in variables.items()):
        raise ModelError(
            f"The outcome {quoted(formula.outcome.name)} is a date. Choose one with a few classes."
        )
    originals = _originals(expression, frame, kinds)
    return learn_outcome(
        formula.outcome.name, expression, variables, column, event, roles.trials, originals, order
    )


def conventions_of(options: ReadOptions) -> Conventions:
    missing = None if options.missing is None else tuple(options.missing)
    return Conventions(missing, options.level_case, options.day_first)


def complete_rows(
    data: Data, kinds: Mapping[str, Kind], roles: Roles, left_out: dict[str, str]
) -> tuple[dict[str, Array | Coded], Array, Intake]:
    """The values and the positions of the rows that count."""
    frame = data.frame
    if not len(frame):
        raise ModelError("The data has no rows.")
    values = {name: read_column(frame[name], kind) for name, kind in kinds.items()}
    gaps = {name: gap for name, column in values.items() if (gap := _gaps(name, column, data)) is not None}
    is_used = ~np.logical_or.reduce([np.zeros(len(frame), dtype=bool), *gaps.values()])
    missing = {name: int(gap.sum()) for name, gap in gaps.items()}
    n_complete = int(is_used.sum())
    intake = Intake(len(frame), len(frame) - n_complete, n_complete, missing, left_out, tuple(data.notes))
    if not n_complete:
        worst = sorted(missing, key=lambda name: -missing[name])
        raise NoUsableRowsError(
            f"Every row has a missing value, most often in {listed(worst[:3])}. Leave that out.", intake
        )
    for role in ("weights", "trials", "offset"):
        if (name := getattr(roles, role)) is not None:
            is_used &= _counts(role, name, values[name], kinds[name], data)
    if not is_used.any():
        raise NoUsableRowsError("Every row has a weight of zero, or no trials.", intake)
    intake = replace(intake, n_weightless=n_complete - int(is_used.sum()))
    rows = np.flatnonzero(is_used)
    return values if len(rows) == len(frame) else take(values, rows), rows, intake


def observe(
    outcome: Outcome, values: Mapping[str, Any], roles: Roles, rows: Array, index: pd.Index
) -> Observations:
    clusters = None
    if (grouping := roles.strata if roles.cluster is None else roles.cluster) is not None:
        # Numbered by first appearance, which needs no sorting of text and skips unused levels.
        column = values[grouping]
        clusters = pd.factorize(column.codes if isinstance(column, Coded) else column)[0]
    trials = None if roles.trials is None else values[roles.trials]
    weights = row_weights(values, roles, len(rows))
    index = index if len(rows) == len(index) else index[rows]
    return Observations(outcome, values, outcome.encode(values), weights, trials, clusters, rows, index)


def is_ordered(outcome: Source, frame: pd.DataFrame) -> bool:
    """C(y) asks for the classes without their order."""
    if outcome.basis is not None or not isinstance(outcome.expression, Column):
        return False
    dtype = frame[outcome.expression.column].dtype
    return isinstance(dtype, pd.CategoricalDtype) and bool(dtype.ordered)


def _within_sets(outcome: Outcome, strata: str) -> Outcome:
    outcome.require_binary("Matched sets")
    if outcome.form != "classes":
        raise ModelError(
            f"{quoted(outcome.name)} holds fractions, but matched sets need a row for each individual, which "
            "is an event or not."
        )
    return replace(outcome, strata=strata)


def row_weights(values: Mapping[str, Any], roles: Roles, n_rows: int) -> Array:
    return np.ones(n_rows) if roles.weights is None else np.ascontiguousarray(values[roles.weights])


def has_column(data: Any, name: str, options: ReadOptions) -> bool:
    if is_path(data):
        return header_has(data, name, options)
    return name in ColumnFinder(data.columns, "the data")


@dataclass(frozen=True)
class Wanted:
    """The named columns and, if the formula has a dot, all others but those that it removes."""

    named: list[str]
    removed: list[str]
    labels: list[str]  # used only as levels
    has_dot: bool
    options: ReadOptions

    @classmethod
    def of(cls, formula: Formula, roles: Roles, options: ReadOptions) -> "Wanted":
        named = list(dict.fromkeys([*columns_of(formula.outcome.expression), *formula.named, *roles.columns]))
        terms = formula.terms(formula.named if formula.has_dot else ())
        labels = _only_as_levels([formula.outcome, *terms.sources], roles)
        return cls(
            named, [name for name in formula.removed if name not in named], labels, formula.has_dot, options
        )

    def read(self, data: Any, is_whole: bool = False) -> Data:
        """Only the whole of the data, unlike a partition, can show that a column is an ID."""
        named, options, drop = self.named, self.options, [*self.options.drop, *self.removed]
        if is_path(data):
            # Read as text, codes such as 007 and long cluster IDs stay what they are.
            options = replace(options, drop=drop, categorical=[*options.categorical, *self.labels])
            table = read_table(
                data, named, options, others=self.has_dot, leave_out_ids=is_whole and "evident"
            )
            return Data(table.frame, table)
        if not (self.has_dot or drop or options.categorical):
            return Data(columns_named(data, named))
        header = data.columns.tolist()
        finder = ColumnFinder(header, "the data")
        spelled = {finder.one(name): name for name in named}
        dropped = {position for name in drop for position in finder.every(name)}
        if clash := dropped & set(spelled):
            raise ModelError(f"Column {quoted(spelled[clash.pop()])} is needed, so it cannot be dropped.")
        names = [spelled.get(at, name) for at, name in enumerate(header) if at not in dropped]
        frame = columns_named(data, list(dict.fromkeys([*names, *named])) if self.has_dot else named)
        for position in map(finder.one, options.categorical):
            if (name := spelled.get(position, header[position])) in frame.columns:
                frame[name] = frame[name].astype("category")
        return Data(frame)


def _only_as_levels(sources: Iterable[Source], roles: Roles) -> list[str]:
    as_levels, otherwise = {roles.cluster, roles.strata}, {roles.weights, roles.trials, roles.offset, None}
    for source in sources:
        is_level = source.basis == "C" and isinstance(source.expression, Column)
        (as_levels if is_level else otherwise).update(columns_of(source.expression))
    return [str(name) for name in as_levels - otherwise]


def _non_predictors(frame: pd.DataFrame, others: list[str], spare: set[str], numbers: bool) -> dict[str, str]:
    """Only text can be seen for certain to be no predictor; a column of 1, 2, 3 may be a dose."""
    if not others:
        return {}
    kinds = dict(zip(frame.columns.tolist(), frame.dtypes.tolist(), strict=True))
    gappy = set(frame.columns[pd.isna(frame.iloc[:1].to_numpy(object)).all(axis=0)])
    doubtful = [
        name for name in others if name not in spare and (numbers or kinds[name].kind == "O" or name in gappy)
    ]
    found = find_non_predictors(frame[doubtful]) if doubtful else {}
    return {name: why for name, why in found.items() if numbers or why == "empty" or kinds[name].kind == "O"}


def _check_terms(terms: Terms, outcomes: Iterable[str], formula: Formula) -> None:
    if not terms.terms and not terms.has_intercept:
        raise ModelError("The formula has no terms and no intercept. Add a term.")
    if formula.outcome.basis not in (None, "C"):
        raise ModelError(f"{quoted(formula.outcome.name)} cannot be an outcome. Name a column of classes.")
    for name in set(outcomes) & set(terms.columns):
        raise ModelError(f"{quoted(name)} is on both sides of the formula. Remove it from the right.")


def _gaps(name: str, column: Array | Coded, data: Data) -> Array | None:
    if isinstance(column, Coded):
        return is_missing(column) if column.codes.min() < 0 else None
    if np.isfinite(column).all():
        return None
    for row in np.flatnonzero(np.isinf(column))[:1]:
        raise ModelError(
            f"Column {quoted(name)} is infinite in {data.place(row)}. Correct it, or make it missing."
        )
    return is_missing(column)


def _counts(role: str, name: str, column: Any, kind: Kind, data: Data) -> Array | bool:
    """Which rows count at all."""
    if kind not in ("number", "boolean"):
        raise ModelError(f"The {role} column {quoted(name)} must hold numbers.")
    if role == "offset":
        return True
    if len(rows := np.flatnonzero(column < 0)):
        raise ModelError(
            f"The {role} column {quoted(name)} is negative in {counted(len(rows), 'row')}, first in "
            f"{data.place(rows[0])}. Correct it: a row cannot count less than zero times."
        )
    return column > 0


def _originals(expression: Any, frame: pd.DataFrame, kinds: Mapping[str, Kind]) -> dict[str, Label]:
    """The classes that are neither text nor plain numbers in the user's data."""
    if is_truth(expression, kinds):
        return {"0": False, "1": True}
    if not isinstance(expression, Column) or frame[expression.column].dtype != "category":
        return {}
    categories = frame[expression.column].cat.categories.tolist()
    return {level_text(value): value for value in categories if isinstance(value, Label)}
