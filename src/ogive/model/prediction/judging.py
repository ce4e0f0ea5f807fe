"""A model's predictions beside the outcomes of any data."""

from dataclasses import replace
from typing import Any

import numpy as np

from ogive.model.data.rows import complete_rows, observe
from ogive.model.data.sources import Data, read_known
from ogive.model.errors import NoUsableRowsError, counted
from ogive.model.prediction.evaluation import Cases, Evaluation
from ogive.model.prediction.scoring import known_levels, score
from ogive.model.record import Record, Roles
from ogive.model.variables import is_missing, read_column
from ogive.tables import ReadOptions
from ogive.tables.errors import no_rows, quoted


def evaluate_on(record: Record, source: Any, options: ReadOptions) -> tuple[Evaluation, str | None]:
    """Also what to tell the user about the rows that were left out."""
    data = read_to_judge(record, source, options)
    return judge(record, data, "the data given" if data.table is None else data.table.source)


def _own_columns(record: Record) -> tuple[Roles, dict[str, Any]]:
    """The roles that matter to an evaluation, and the kinds of its columns other than the predictors."""
    outcome, roles = record.outcome, replace(record.roles, offset=None, cluster=None)
    own = dict.fromkeys(roles.columns, "number") | outcome.variables
    if outcome.strata is not None:
        own[outcome.strata] = record.variables[outcome.strata]
    return roles, own


def read_to_judge(record: Record, source: Any, options: ReadOptions) -> Data:
    outcome, (roles, own) = record.outcome, _own_columns(record)
    kinds: Any = own | record.schema.variables
    levels = known_levels(record.schema) | dict.fromkeys(outcome.variables, outcome.levels)
    optional = {roles.weights} - {None, *record.schema.variables, roles.trials}
    data = read_known(
        source, kinds, levels, options, record.conventions, optional=[str(name) for name in optional]
    )
    if data.table is not None and not len(data.frame):
        raise no_rows(data.table.source)
    return data


def judge(record: Record, data: Data, how: str) -> tuple[Evaluation, str | None]:
    outcome, (roles, own) = record.outcome, _own_columns(record)
    if roles.weights is not None and roles.weights not in data.frame:
        how += f" (it has no column {quoted(roles.weights)}, so each row counts once)"
        roles = replace(roles, weights=None)
    scored = score(record, data)
    if len(scored.index) and not scored.is_scored.any():
        raise NoUsableRowsError(f"There is nothing to evaluate, as {scored.complaint()}")
    own = {name: kind for name, kind in own.items() if name in data.frame}
    if all(is_missing(read_column(data.frame[name], own[name])).all() for name in outcome.variables):
        raise NoUsableRowsError(
            f"No row has a usable value of {quoted(outcome.name)}, so there is nothing to compare with."
        )
    values, index, intake = complete_rows(data, own, roles, {})
    observations = observe(outcome, values, roles, index, data.frame.index)
    rows = np.flatnonzero(scored.is_scored[index])
    if scored.scores is None:
        chances = scored.probabilities[index[rows]]
    else:
        from ogive.model.estimation.kinds import within_set_chances

        rows, chances = within_set_chances(observations, rows, scored.scores[index])
    cases = Cases.of(observations, rows, chances)
    unscored = float(np.delete(observations.totals, rows).sum()) + intake.n_incomplete
    complaints = [scored.complaint()]
    if intake.n_incomplete:
        names = " or ".join(map(quoted, intake.missing))
        complaints.append(f"{counted(intake.n_incomplete, 'row')} had no value of {names}.")
    threshold = record.threshold if outcome.is_binary else None
    evaluation = Evaluation(outcome.classes, threshold, how, unscored, cases, outcome.strata is not None)
    return evaluation, " ".join(filter(None, complaints))
