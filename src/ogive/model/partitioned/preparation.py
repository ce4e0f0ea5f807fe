"""From a formula and partitions to terms and complete rows, by a survey and then a census."""

from collections.abc import Mapping
from dataclasses import dataclass, replace
from typing import Any

from ogive.dask_types import is_collection
from ogive.engine.partitions import Partitions
from ogive.model.data.columns import Wanted, choose_terms, has_column
from ogive.model.data.disguises import refuse_disguised
from ogive.model.data.preparation import Prepared, conventions_of, outcome_of
from ogive.model.data.rows import complete_rows
from ogive.model.data.sources import Data
from ogive.model.formula.expressions import columns_of, evaluate, with_learned_constants
from ogive.model.formula.parsing import Formula
from ogive.model.formula.schema import Schema
from ogive.model.outcome import Outcome
from ogive.model.partitioned.census import all_classes, complete, take_census, usable
from ogive.model.partitioned.learning import (
    learn_from_all,
    merged_levels,
    statistic,
)
from ogive.model.partitioned.refusals import (
    check_bases,
    check_reading,
    is_category,
    refuse_at_a_glance,
    refuse_ordered,
)
from ogive.model.partitioned.source import open_partitions
from ogive.model.partitioned.survey import first_sample, read_partition, survey
from ogive.model.record import Roles
from ogive.tables import ReadOptions
from ogive.tables.joining import refuse_case_variants
from ogive.tables.names import ColumnFinder


@dataclass(frozen=True)
class Census:
    """Stands in for `Observations` until the rows are encoded. The items of `parts` are `Rows`."""

    outcome: Outcome
    schema: Schema
    parts: Partitions
    n_rows: int
    n_obs: float
    n_clusters: int | None


def prepare_partitions(
    text: str,
    data: Any,
    roles: Roles,
    event: Any,
    options: ReadOptions,
    scope: Mapping[str, Any],
    screen_numbers: bool,
    scheduler: Any,
) -> tuple[Prepared, tuple[str, ...]]:
    """As `prepare`, with a `Census` for the observations. Also the files that were read."""
    check_reading(options)
    is_frame = is_collection(data) and hasattr(data, "columns")
    source = None if is_frame else open_partitions(data, options, scheduler)

    def is_column(name: str) -> bool:
        return has_column(data, name, options) if source is None else source.parts.first(_has, name, options)

    formula = Formula(text, scope, is_column)
    check_bases(formula.terms(formula.named if formula.has_dot else ()))
    wanted = Wanted.of(formula, roles, options)
    source = source or open_partitions(_needed_columns(data, wanted), options, scheduler)
    read = source.parts.map(read_partition, wanted).kept()
    if (first := first_sample(read)) is not None:
        refuse_at_a_glance(formula, first, wanted, roles, event, is_frame)
    frame, counters = survey(read, source.name)
    terms, kinds, left_out = choose_terms(formula, frame, wanted, roles, screen_numbers, counters)
    rows = read.map(complete, kinds, roles)
    parts = rows.map(usable)
    expression = with_learned_constants(formula.outcome.expression, lambda *how: statistic(parts, *how))
    categories = [columns_of(each.expression)[0] for each in terms.sources if is_category(each, kinds)]
    found = take_census(rows, expression, categories, roles)
    levels = {name: merged_levels([each[name] for each in found.levels], not is_frame) for name in categories}
    values = complete_rows(Data(frame), kinds, roles, {})[0]
    if is_frame:
        refuse_disguised(frame, values, [*terms.columns, *left_out], wanted.labels)
    classes = all_classes(evaluate(expression, values), found.classes, not is_frame)
    if not is_frame:
        for name, column in {**levels, formula.outcome.name: classes}.items():
            refuse_case_variants(name, getattr(column, "levels", ()), options.level_case)
    outcome = outcome_of(formula, expression, frame, kinds, classes, event, roles)
    if is_frame and not outcome.is_binary:
        refuse_ordered(formula, frame)
    predictors = {name: kinds[name] for name in (*terms.columns, roles.offset) if name is not None}
    schema = learn_from_all(terms, predictors, values, roles.offset, parts, levels)
    intake = replace(found.intake, left_out=left_out)
    n_clusters = None if roles.cluster is None else len(found.clusters)
    census: Any = Census(outcome, schema, parts, intake.n_used, found.n_obs, n_clusters)
    return Prepared(
        formula.text, terms, predictors, census, intake, conventions_of(options), frame
    ), source.files


def _has(item: tuple[int, Any], name: str, options: ReadOptions) -> bool:
    return has_column(item[1], name, options)


def _needed_columns(frame: Any, wanted: Wanted) -> Any:
    """Dask then reads no others."""
    finder = ColumnFinder(map(str, frame.columns), "the data")
    names = [*wanted.named, *wanted.removed, *wanted.options.drop, *wanted.options.categorical]
    places = sorted({place for name in names for place in finder.every(name)})
    return frame if wanted.has_dot else frame[[frame.columns[place] for place in places]]
