"""What a record must satisfy to be saved, and to be trusted once it is read back."""

import math
from itertools import pairwise

import numpy as np

from ogive.model.errors import ModelError
from ogive.model.formula.bases import Levels, Piecewise
from ogive.model.formula.expressions import FUNCTIONS, Call, Column, Constant, Expression, Python, columns_of
from ogive.model.formula.schema import Factor, Schema
from ogive.model.inference.wald import Profiled
from ogive.model.outcome import Outcome
from ogive.model.record import Record
from ogive.tables import Kind
from ogive.tables.errors import quoted

# Readers of JSON and SQL limit how deeply they nest.
_DEEPEST = 50


def check_portable(record: Record, use: str) -> None:
    parts: list[Outcome | Factor] = [record.outcome, *record.schema.factors]
    for part in parts:
        if _depth(part.expression) > _DEEPEST:
            raise ModelError(
                f"The model cannot be {use}, because {quoted(part.name)} nests over {_DEEPEST} operations. "
                "Add it to the data as a column."
            )
        if isinstance(part.expression, Python):
            raise ModelError(
                f"The model cannot be {use}, because {quoted(part.name)} would need Python code to run. "
                "Add it to the data as a column, or use only arithmetic, comparisons, C, bs, ns, cr, cc, "
                "poly, center, scale, log, exp, sqrt, abs, sin, cos, floor, ceil, clip and where."
            )


def _depth(expression: Expression) -> int:
    return 1 + max(map(_depth, expression.arguments)) if isinstance(expression, Call) else 0


def check_record(record: Record, profiled: Profiled | None) -> None:
    """Raise ValueError unless the parts fit together."""
    _check_schema(record.schema)
    _check_outcome(record)
    _check_estimates(record, profiled)
    _check_account(record)


def _check_outcome(record: Record) -> None:
    outcome, roles, statistics = record.outcome, record.roles, record.statistics
    is_text = _check_expression(outcome.expression, outcome.variables)
    _require(bool(columns_of(outcome.expression)), "the outcome uses no column")
    n_classes, totals = len(outcome.classes), statistics.class_totals
    _require(
        len(set(outcome.labels)) == len(set(outcome.classes)) == n_classes >= 2,
        "the classes must be two or more, and differ",
    )
    _require(len(totals) == n_classes and min(totals) >= 0, "the totals do not match the classes")
    _require(min(statistics.n_obs, sum(totals)) > 0, "there are no observations")
    _require(
        (outcome.trials, outcome.strata, record.schema.offset) == (roles.trials, roles.strata, roles.offset),
        "the trials, the strata or the offset are named in two ways",
    )
    _require(outcome.form != "counts" or outcome.trials is not None, "counts need trials")
    _require(outcome.form == "classes" or (outcome.is_binary and not is_text), "only numbers count events")
    _require(
        outcome.is_binary or (outcome.strata is None and not outcome.others), "there must be two classes"
    )


def _check_estimates(record: Record, profiled: Profiled | None) -> None:
    schema, outcome, estimates = record.schema, record.outcome, record.estimates
    n_classes = len(outcome.classes)
    widths = (n_classes - 1, n_classes) if n_classes > 2 and record.account.bounded else (n_classes - 1,)
    widths = (1,) if outcome.is_ordered else widths
    tables = [estimates.finite, estimates.status, *(vars(profiled).values() if profiled else ())]
    _require(
        estimates.coef.shape in [(schema.size + outcome.n_thresholds, width) for width in widths]
        and all(table.shape == estimates.coef.shape for table in tables)
        and (estimates.spread is None or len(estimates.spread) == schema.size),
        "the coefficients do not match the terms",
    )
    _require(
        (estimates.covariance is None) == (estimates.spread is not None) == record.account.is_penalised,
        "the covariance or the spread does not suit the method",
    )
    _require(all(a < b for a, b in pairwise(record.thresholds)), "the thresholds are out of order")


def _check_account(record: Record) -> None:
    account, outcome = record.account, record.outcome
    _require(
        outcome.is_plain or (account.method == "mle" and not record.schema.has_intercept),
        "the method or the intercept does not suit the kind of model",
    )
    _require(account.is_penalised == (None not in (account.C, account.l1_ratio)), "the penalty is incomplete")
    _require(account.cov != "cluster" or (account.n_clusters or 0) > 1, "there are too few clusters")
    pairs = account.verdict.pairs if account.verdict else ()
    _require(
        all(0 <= k < len(outcome.classes) for pair in pairs for k in pair), "a separated class does not exist"
    )


def _check_schema(schema: Schema) -> None:
    _require(
        schema.offset is None or schema.variables.get(schema.offset) in ("number", "boolean"), "bad offset"
    )
    _require(
        len({factor.name for factor in schema.factors}) == len(schema.factors), "two factors share a name"
    )
    for factor in schema.factors:
        is_text = _check_expression(factor.expression, schema.variables)
        _require(bool(factor.columns), "a factor uses no column")
        _require(not is_text or isinstance(factor.basis, Levels), "text is used as a number")
        if isinstance(factor.basis, Levels):
            _check_levels(factor.basis)
            _require(is_text or all(map(_is_number, factor.basis.levels)), "a level of a number is text")
        elif factor.basis is not None:
            _check_piecewise(factor.basis)
    for term in schema.terms:
        places = [*term.factors, *(part.factor for parts in term.products for part in parts)]
        _require(all(0 <= place < len(schema.factors) for place in places), "a term names no factor")
        _require(all(term.products), "a term is empty")


def _check_expression(expression: Expression, variables: dict[str, Kind]) -> bool:
    """Whether its value is text."""
    if isinstance(expression, Column):
        _require(expression.column in variables, f"the column {quoted(expression.column)} has no type")
        return variables[expression.column] == "category"
    if isinstance(expression, Constant):
        return isinstance(expression.value, str)
    if not isinstance(expression, Call):
        raise ValueError("code is not allowed")
    function, arguments = FUNCTIONS.get(expression.function), expression.arguments
    is_known = function is not None and function.arity == len(arguments)
    _require(is_known, f"the transform {quoted(expression.function)} is not allowed")
    if texts := [each for each in arguments if _check_expression(each, variables)]:
        varying = [each for each in arguments if columns_of(each)]
        is_level_test = (
            expression.function in ("equal", "not_equal") and len(varying) == 1 and varying[0] in texts
        )
        _require(is_level_test, "text is used as a number")
    return False


def _check_levels(basis: Levels) -> None:
    count = len(basis.levels)
    _require(len(set(basis.levels)) == count > basis.reference >= 0, "levels repeat, or lack their reference")
    if basis.labels is not None or basis.contrasts is not None:
        _require(
            np.shape(basis.contrasts or ()) == (count, len(basis.labels or ())),
            "contrasts do not match levels",
        )


def _is_number(text: str) -> bool:
    try:
        return math.isfinite(float(text))
    except ValueError:
        return False


def _check_piecewise(basis: Piecewise) -> None:
    table, count = basis.table, len(basis.breaks) + 1
    _require(
        table.ndim == 3
        and table.size > 0
        and (len(table), len(basis.origins), table.shape[2]) == (count, count, len(basis.labels))
        and all(a < b for a, b in pairwise(basis.breaks))
        and (count > 2 or not basis.is_bounded),
        "a spline's pieces do not match its knots",
    )


def _require(holds: bool, otherwise: str) -> None:
    if not holds:
        raise ValueError(otherwise)
