"""From a formula and partitions to terms and complete rows, in two passes.

The survey reads the data, for the only time, and brings back a sample that settles the columns' kinds.
The census counts the rows that are complete in those columns, and collects their levels and classes.
"""

from collections import Counter
from collections.abc import Mapping
from dataclasses import dataclass, replace
from typing import Any, NamedTuple

import numpy as np
import pandas as pd

from ogive.dask_types import is_collection
from ogive.engine.partitions import Partitions
from ogive.model.data.disguises import refuse_disguised
from ogive.model.data.preparation import (
    Prepared,
    Wanted,
    choose_terms,
    complete_rows,
    conventions_of,
    has_column,
    is_ordered,
    outcome_of,
    row_weights,
)
from ogive.model.data.sources import Data, as_frame
from ogive.model.errors import ModelError, NoUsableRowsError, argument
from ogive.model.formula.expressions import Column, Expression, columns_of, evaluate, with_learned_constants
from ogive.model.formula.parsing import Formula
from ogive.model.formula.schema import Schema
from ogive.model.outcome import MOST_CLASSES, Outcome
from ogive.model.partitioned.learning import (
    Rows,
    check_bases,
    learn_from_all,
    levels_in,
    merged_levels,
    statistic,
)
from ogive.model.partitioned.source import open_partitions, place_of
from ogive.model.record import Intake, Roles
from ogive.model.variables import Array, Coded, Values, has_long_integers
from ogive.tables import Kind, ReadOptions
from ogive.tables.errors import NoRowsError
from ogive.tables.joining import joined_frames, refuse_case_variants
from ogive.tables.names import ColumnFinder

_SAMPLE_ROWS, _SAMPLE_CELLS, _FEWEST_ROWS = 50_000, 1_000_000, 20
MOST_CLUSTERS = 2_000_000


@dataclass(frozen=True)
class Census:
    """Stands in for `Observations` until the rows are encoded. The items of `parts` are `Rows`."""

    outcome: Outcome
    schema: Schema
    parts: Partitions
    n_rows: int
    n_obs: float
    n_clusters: int | None


class _Read(NamedTuple):
    number: int
    place: str
    data: Data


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
    if options.level_case == "merge":
        raise ModelError(
            f"{argument('level_case', 'merge')} needs all rows in memory. Spell the levels alike."
        )
    is_frame = is_collection(data) and hasattr(data, "columns")
    source = None if is_frame else open_partitions(data, options, scheduler)

    def is_column(name: str) -> bool:
        return has_column(data, name, options) if source is None else source.parts.first(_has, name, options)

    formula = Formula(text, scope, is_column)
    check_bases(formula.terms(formula.named if formula.has_dot else ()))
    wanted = Wanted.of(formula, roles, options)
    source = source or open_partitions(_needed_columns(data, wanted), options, scheduler)
    read = source.parts.map(_read, wanted).kept()
    frame, counters = _survey(read, source.name)
    terms, kinds, left_out = choose_terms(formula, frame, wanted, roles, screen_numbers, counters)
    parts = read.map(_complete, kinds, roles).map(_usable)
    expression = with_learned_constants(formula.outcome.expression, lambda *how: statistic(parts, *how))
    categories = [columns_of(each.expression)[0] for each in terms.sources if _is_category(each, kinds)]
    found = read.map(_complete, kinds, roles).reduce(
        _census, expression, categories, roles, combine=_together
    )
    if not found.levels:
        raise ModelError(found.complaint)
    levels = {name: merged_levels([each[name] for each in found.levels], not is_frame) for name in categories}
    values = complete_rows(Data(frame), kinds, roles, {})[0]
    if is_frame:
        refuse_disguised(frame, values, [*terms.columns, *left_out], wanted.labels)
    classes = _classes(evaluate(expression, values), found.classes, not is_frame)
    if not is_frame:
        for name, column in {**levels, formula.outcome.name: classes}.items():
            refuse_case_variants(name, getattr(column, "levels", ()), options.level_case)
    outcome = outcome_of(formula, expression, frame, kinds, classes, event, roles)
    if is_frame and not outcome.is_binary and is_ordered(formula.outcome, frame):
        raise ModelError(
            f"An ordinal model needs all rows in memory. To ignore the order, model C({outcome.name})."
        )
    predictors = {name: kinds[name] for name in (*terms.columns, roles.offset) if name is not None}
    schema = learn_from_all(terms, predictors, values, roles.offset, parts, levels)
    intake = replace(found.intake, left_out=left_out)
    n_clusters = None if roles.cluster is None else len(found.clusters)
    census: Any = Census(outcome, schema, parts, intake.n_used, found.n_obs, n_clusters)
    return Prepared(
        formula.text, terms, predictors, census, intake, conventions_of(options), frame
    ), source.files


def cluster_keys(column: Array | Coded) -> Array:
    """A number for each row's cluster that is the same in every partition."""
    if isinstance(column, Coded):
        bare = np.array([level.strip(" ") for level in column.levels], dtype=object)
        return pd.util.hash_array(bare, categorize=False)[column.codes]
    return pd.util.hash_array(column + 0.0)


def _has(item: tuple[int, Any], name: str, options: ReadOptions) -> bool:
    return has_column(item[1], name, options)


def _needed_columns(frame: Any, wanted: Wanted) -> Any:
    """Dask then reads no others."""
    finder = ColumnFinder(map(str, frame.columns), "the data")
    names = [*wanted.named, *wanted.removed, *wanted.options.drop, *wanted.options.categorical]
    places = sorted({place for name in names for place in finder.every(name)})
    return frame if wanted.has_dot else frame[[frame.columns[place] for place in places]]


def _read(item: tuple[int, Any], wanted: Wanted) -> _Read | None:
    number, source = item
    try:
        data = wanted.read(as_frame(source) if isinstance(source, pd.DataFrame) else source)
    except NoRowsError:
        return None
    return _Read(number, place_of(number, source), data) if len(data.frame) else None


def _survey(read: Partitions, name: str) -> tuple[pd.DataFrame, list[str]]:
    """A sample of all partitions, and the columns that only count the rows."""
    if (found := read.reduce(_survey_sample, len(read))) is None:
        raise ModelError(f"There are no rows in {name}.")
    frames, places, runs = zip(*found, strict=True)
    counters = [
        name for name, first in runs[0].items() if first in (0, 1) and all(name in run for run in runs)
    ]
    return joined_frames(frames, places), counters


def _survey_sample(read: _Read, n_parts: int) -> list[Any]:
    frame = read.data.frame
    size = max(_FEWEST_ROWS, min(_SAMPLE_ROWS, _SAMPLE_CELLS // frame.shape[1]) // n_parts)
    rows = np.random.default_rng(0).choice(len(frame), min(size, len(frame)), replace=False, shuffle=False)
    # A column with any value at all must show one, or it would pass for empty.
    gappy = frame.columns[frame.iloc[rows].isna().all().to_numpy()]
    needed = [frame[name].notna().argmax() for name in gappy]
    # Integers that are too long for a float must show too.
    needed += [frame[name].abs().argmax() for name in frame if has_long_integers(frame[name])]
    rows = np.union1d(rows, needed).astype(np.intp)
    sample = frame.iloc[rows].copy()
    for name in [name for name in sample if sample[name].dtype == "category"]:
        if len(sample[name].cat.categories) > len(sample):
            sample[name] = sample[name].cat.remove_unused_categories()
    whole = [name for name, kind in frame.dtypes.items() if isinstance(kind, np.dtype) and kind.kind in "iu"]
    runs = {name: frame[name].iloc[0] for name in whole if (np.diff(frame[name]) == 1).all()}
    return [(sample, read.place, runs)]


def _complete(read: _Read, kinds: Mapping[str, Kind], roles: Roles) -> Rows | NoUsableRowsError:
    try:
        values, rows, intake = complete_rows(read.data, kinds, roles, {})
    except NoUsableRowsError as error:
        return error
    weights = row_weights(values, roles, len(rows))
    return Rows(
        read.number, values, weights if roles.trials is None else weights * values[roles.trials], intake
    )


def _usable(rows: Rows | NoUsableRowsError) -> Rows | None:
    return rows if isinstance(rows, Rows) else None


def _is_category(source: Any, kinds: Mapping[str, Kind]) -> bool:
    if not isinstance(source.expression, Column):
        return False
    return source.basis == "C" or (source.basis is None and kinds[source.expression.column] == "category")


class _Count(NamedTuple):
    intake: Intake
    n_obs: float
    levels: list[dict[str, Any]]
    classes: list[Any]
    clusters: Array
    complaint: str = ""


def _census(rows: Any, outcome: Expression, categories: list[str], roles: Roles) -> _Count:
    clusters = np.empty(0, np.uint64)
    if isinstance(rows, NoUsableRowsError):
        return _Count(rows.intake, 0.0, [], [], clusters, str(rows))
    values: Values = rows.values
    column = evaluate(outcome, values)
    if isinstance(column, Coded):
        classes: Any = levels_in(column, "the outcome")
    else:
        classes = np.sort(pd.unique(column))
        classes = np.append(classes[:MOST_CLASSES], classes[-1])
    return _Count(
        rows.intake,
        float(row_weights(values, roles, len(column)).sum()),
        [{name: levels_in(values[name], name) for name in categories}],
        [classes],
        clusters if roles.cluster is None else _few(np.unique(cluster_keys(values[roles.cluster]))),
    )


def _together(first: _Count, second: _Count) -> _Count:
    a, b = first.intake, second.intake
    intake = Intake(
        a.n_rows + b.n_rows,
        a.n_incomplete + b.n_incomplete,
        a.n_weightless + b.n_weightless,
        dict(Counter(a.missing) + Counter(b.missing)),
        {},
        tuple(dict.fromkeys(a.notes + b.notes))[:_FEWEST_ROWS],
    )
    return _Count(
        intake,
        first.n_obs + second.n_obs,
        first.levels + second.levels,
        first.classes + second.classes,
        _few(np.union1d(first.clusters, second.clusters)),
        first.complaint or second.complaint,
    )


def _few(clusters: Array) -> Array:
    if len(clusters) > MOST_CLUSTERS:
        raise ModelError(
            f"A fit over partitions is limited to {MOST_CLUSTERS:,} clusters. Use larger clusters, or "
            f"{argument('cov', 'HC1')} in their place."
        )
    return clusters


def _classes(sample: Array | Coded, found: list[Any], is_file: bool) -> Array | Coded:
    """The sample's outcomes, which show how often values repeat, and then every value once."""
    if not isinstance(sample, Coded):
        return np.concatenate([sample, np.unique(np.concatenate(found))])
    every = merged_levels(found, is_file)
    return Coded(np.append(sample.recoded(every.levels), every.codes), every.levels)
