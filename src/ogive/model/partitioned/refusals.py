"""What cannot be fitted over partitions, refused as early as it shows."""

from collections.abc import Mapping
from math import prod
from typing import Any

import pandas as pd

from ogive.engine.partitions.loss import require_few_coefficients
from ogive.model.data.columns import Wanted
from ogive.model.data.preparation import is_ordered
from ogive.model.errors import ModelError, argument
from ogive.model.formula.expressions import Column, columns_of
from ogive.model.formula.parsing import Formula, Terms
from ogive.model.formula.translation import Source
from ogive.model.options import Options
from ogive.model.record import Roles
from ogive.model.variables import kind_of
from ogive.tables import Kind, ReadOptions, find_non_predictors
from ogive.tables.errors import quoted


def check_options(options: Options, order: Any, roles: Roles) -> None:
    if order is not None or roles.strata is not None:
        raise ModelError(
            "Ordinal and conditional models need all rows in memory, and these are in partitions. "
            "Fit a sample, or leave out `order` and `strata`."
        )
    if options.method == "firth" or options.flic:
        raise ModelError(
            "Firth's method needs all rows in memory, and these are in partitions. Its correction fades as "
            f"rows are added, so use {argument('method', 'auto')} without FLIC, or fit a sample."
        )


def check_reading(options: ReadOptions) -> None:
    if options.level_case == "merge":
        raise ModelError(
            f"{argument('level_case', 'merge')} needs all rows in memory. Spell the levels alike."
        )


def check_bases(terms: Terms) -> None:
    for source in terms.sources:
        if source.basis in ("cr", "cs", "cc"):
            raise ModelError(
                f"{quoted(source.name)} places its knots among the distinct values, which needs all rows in "
                "memory. Use ns or bs."
            )


def check_size(n_columns: int, n_outputs: int) -> None:
    """`n_columns` counts the intercept."""
    try:
        require_few_coefficients(n_columns - 1, n_outputs)
    except ValueError as error:
        raise ModelError(str(error)) from None


def refuse_ordered(formula: Formula, frame: pd.DataFrame) -> None:
    if is_ordered(formula.outcome, frame):
        name = formula.outcome.name
        raise ModelError(f"An ordinal model needs all rows in memory. To ignore the order, model C({name}).")


def refuse_at_a_glance(
    formula: Formula, sample: pd.DataFrame, wanted: Wanted, roles: Roles, event: Any, is_frame: bool
) -> None:
    """By a sample of one partition, to which the others can only add levels and classes."""
    used = wanted.named
    rows = sample.dropna(subset=None if wanted.has_dot else used)
    for name in filter(None, (roles.weights, roles.trials)):
        rows = rows[rows[name] != 0]
    if not len(rows):
        return
    kinds = {name: kind_of(rows[name]) for name in rows}
    # Until the survey, a column that only "." brings in may be an ID, and text most of all.
    ids = find_non_predictors(rows, used)
    others = [name for name in rows if name not in used and name not in ids and kinds[name] != "category"]
    taken = {*columns_of(formula.outcome.expression), *roles.columns}
    terms = formula.terms([name for name in (*used, *others) if name not in taken])

    def n_levels(source: Source) -> int:
        return rows[columns_of(source.expression)[0]].nunique() if is_category(source, kinds) else 0

    n_classes = n_levels(formula.outcome) if event is None else 0
    if is_frame and n_classes > 2:
        refuse_ordered(formula, sample)
    widths = {source: max(n_levels(source) - 1, 1) for source in terms.sources}
    n_columns = 1 + sum(prod(widths[source] for source in term) for term in terms.terms)
    check_size(n_columns, n_classes if n_classes > 2 else 1)


def is_category(source: Source, kinds: Mapping[str, Kind]) -> bool:
    if not isinstance(source.expression, Column):
        return False
    return source.basis == "C" or (source.basis is None and kinds[source.expression.column] == "category")
