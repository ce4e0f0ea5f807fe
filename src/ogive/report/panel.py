"""The what-if panel's inputs, and the model as the plain data that what_if.js computes with."""

from itertools import product
from typing import Any

import numpy as np

from ogive.model.formula.bases import Levels, Piecewise
from ogive.model.formula.encoding import Encoder
from ogive.model.formula.expressions import Call, Column, Constant, Expression, Python
from ogive.model.formula.schema import Factor
from ogive.model.variables import Coded
from ogive.report.figures.effects import span
from ogive.report.subjects import Column as Values
from ogive.report.subjects import ModelSubject

_MOST_INPUTS, _MOST_OPTIONS = 200, 1000
# A browser cannot run Python, so such a factor is tabulated for some values of its columns.
_MOST_TABULATED, _MOST_STOPS = 5000, 41


def panel_of(subject: ModelSubject, ranked: list[str]) -> dict[str, Any]:
    """`ranked` names the inputs, strongest first. Those past the limit stay typical."""
    schema, coef = subject.record.schema, subject.record.estimates.coef
    blocks = [block for block in schema.blocks if coef[block.rows].any()]
    factors = {factor.name: factor for block in blocks for factor, _ in block.parts}
    names = list(dict.fromkeys([*ranked[:_MOST_INPUTS], *filter(None, [schema.offset])]))
    stops = _stops(subject, list(factors.values()), names)
    places = {name: at for at, name in enumerate(dict.fromkeys([*names, *ranked]))}
    numbers = {name: at for at, name in enumerate(factors)}
    return {
        "inputs": [_input(subject, name, stops.get(name)) for name in names],
        "held": [_listed(subject.typical[name])[0] for name in list(places)[len(names) :]],
        "factors": [_factor(subject, factor, places, stops) for factor in factors.values()],
        "blocks": [
            {
                "parts": [
                    (numbers[each.name], reduced, each.width(reduced)) for each, reduced in block.parts
                ],
                "coef": coef[block.rows].tolist(),
            }
            for block in blocks
        ],
        "intercept": coef[0].tolist(),
        "thresholds": subject.record.thresholds.tolist(),
        "offset": None if schema.offset is None else places[schema.offset],
        "classes": [subject.event] if len(subject.classes) == 2 else subject.record.outcome.labels,
    }


def _listed(column: Values) -> list[Any]:
    return [column.levels[code] for code in column.codes] if isinstance(column, Coded) else column.tolist()


def _stops(subject: ModelSubject, factors: list[Factor], shown: list[str]) -> dict[str, Values]:
    """The values on offer for each column that Python code reads."""
    counts: dict[str, int] = {}
    for factor in (factor for factor in factors if isinstance(factor.expression, Python)):
        for name in factor.columns:
            room = int(_MOST_TABULATED ** (1 / len(factor.columns))) if name in shown else 1
            counts[name] = min(counts.get(name, _MOST_OPTIONS), room)
    stops = {}
    for name, count in counts.items():
        if subject.is_discrete(name):
            stops[name] = subject.choices(name, count)[0]
        elif count < 3:
            stops[name] = subject.typical[name]
        else:
            shares = np.linspace(0, 1, (min(count, _MOST_STOPS) - 1) | 1)
            stops[name] = np.unique(subject.rounded(name, subject.quantiles(name, shares)))
    return stops


def _input(subject: ModelSubject, name: str, stops: Values | None) -> dict[str, Any]:
    typical = _listed(subject.typical[name])[0]
    if stops is None and subject.is_discrete(name):
        stops = subject.choices(name, _MOST_OPTIONS)[0]
    if stops is not None:
        values = _listed(stops)
        labels = values if isinstance(stops, Coded) else [subject.text(name, value) for value in values]
        chosen = values.index(typical) if typical in values else len(values) // 2
        return {"name": name, "kind": "choice", "values": values, "labels": labels, "start": chosen}
    (least, most), step = subject.extremes(name), subject.resolution(name)
    seen = {"name": name, "least": least, "most": most}
    if subject.kinds[name] == "date":
        return seen | {"kind": "date", "start": subject.text(name, typical)}
    low, high = span(subject, name)
    low, high = (float(f"{count * step:.15g}") for count in (np.ceil(low / step), np.floor(high / step)))
    start = subject.rounded(name, np.array(typical)).item()
    return seen | {"kind": "number", "start": start, "low": low, "high": high, "step": step}


def _factor(subject: ModelSubject, factor: Factor, places: dict[str, int], stops: dict[str, Values]) -> Any:
    basis, own = factor.basis, {}
    if isinstance(basis, Levels):
        own = {"levels": basis.levels, "reference": basis.reference, "contrasts": basis.contrasts}
    elif isinstance(basis, Piecewise):
        own = {name: getattr(basis, name) for name in ("breaks", "origins", "pieces", "is_bounded")}
    if isinstance(factor.expression, Python):
        return own | {"expression": _tabulated(subject, factor, places, stops)}
    return own | {"expression": _tree(factor.expression, places)}


def _tree(expression: Expression, places: dict[str, int]) -> dict[str, Any]:
    if isinstance(expression, Column):
        return {"input": places[expression.column]}
    if isinstance(expression, Constant):
        value = expression.value
        return (
            {"text": value} if isinstance(value, str) else {"number": str(value).replace("inf", "Infinity")}
        )
    assert isinstance(expression, Call)
    return {"call": expression.function, "on": [_tree(each, places) for each in expression.arguments]}


def _tabulated(
    subject: ModelSubject, factor: Factor, places: dict[str, int], stops: dict[str, Values]
) -> Any:
    """The last column varies fastest. None stands for a result that is undefined."""
    grid = np.array(list(product(*(range(len(stops[name])) for name in factor.columns))))
    values = {name: stops[name][picks] for name, picks in zip(factor.columns, grid.T, strict=True)}
    encoder = Encoder(subject.record.schema, values, len(grid))
    results = encoder.input(factor).astype(object)
    if isinstance(factor.basis, Levels):
        results = np.array(factor.basis.levels, dtype=object)[np.maximum(results.astype(int), 0)]
    results[encoder.faults.get(factor.name, [])] = None
    return {
        "table": results.tolist(),
        "by": [(places[name], _listed(stops[name])) for name in factor.columns],
    }
