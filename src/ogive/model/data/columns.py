"""Which columns a formula reads, and which terms they become."""

from collections.abc import Collection, Iterable
from dataclasses import dataclass, replace
from typing import Any

import pandas as pd

from ogive.model.data.sources import Data, columns_named, is_path
from ogive.model.errors import ModelError
from ogive.model.formula.expressions import Column, columns_of
from ogive.model.formula.parsing import Formula, Terms
from ogive.model.formula.translation import Source
from ogive.model.record import Roles
from ogive.model.variables import (
    has_long_integers,
    kinds_of,
)
from ogive.tables import Kind, ReadOptions, find_non_predictors, header_has, read_table
from ogive.tables.errors import quoted
from ogive.tables.names import ColumnFinder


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
        labels = only_as_levels([formula.outcome, *terms.sources], roles)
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


def has_column(data: Any, name: str, options: ReadOptions) -> bool:
    if is_path(data):
        return header_has(data, name, options)
    return name in ColumnFinder(data.columns, "the data")


def choose_terms(
    formula: Formula,
    frame: pd.DataFrame,
    wanted: Wanted,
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
    labels = only_as_levels(terms.sources, roles)
    kinds |= {name: "category" for name in labels if has_long_integers(frame[name])}
    return terms, kinds, left_out


def only_as_levels(sources: Iterable[Source], roles: Roles) -> list[str]:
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
