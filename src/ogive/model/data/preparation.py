"""From a formula and data to terms, an outcome and complete rows."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from typing import Any

import pandas as pd

from ogive.model.data.columns import Wanted, choose_terms, has_column, only_as_levels
from ogive.model.data.disguises import refuse_disguised, refuse_respelled_classes
from ogive.model.data.observations import Observations
from ogive.model.data.rows import complete_rows, observe, row_weights
from ogive.model.data.sources import as_frame, is_path
from ogive.model.errors import ModelError
from ogive.model.formula.expressions import Column, Expression, columns_of, evaluate, is_truth
from ogive.model.formula.learning import learn_expression
from ogive.model.formula.parsing import Formula, Terms
from ogive.model.formula.translation import Source
from ogive.model.outcome import Label, Outcome, learn_outcome
from ogive.model.record import Conventions, Intake, Roles
from ogive.model.variables import (
    Array,
    Coded,
    level_text,
)
from ogive.tables import Kind, ReadOptions
from ogive.tables.errors import quoted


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
        refuse_disguised(frame, values, [*terms.columns, *left_out], only_as_levels(terms.sources, roles))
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


def _originals(expression: Any, frame: pd.DataFrame, kinds: Mapping[str, Kind]) -> dict[str, Label]:
    """The classes that are neither text nor plain numbers in the user's data."""
    if is_truth(expression, kinds):
        return {"0": False, "1": True}
    if not isinstance(expression, Column) or frame[expression.column].dtype != "category":
        return {}
    categories = frame[expression.column].cat.categories.tolist()
    return {level_text(value): value for value in categories if isinstance(value, Label)}
