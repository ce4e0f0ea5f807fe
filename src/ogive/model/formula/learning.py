"""A schema from terms and weighted training rows: levels, knots, means, and which columns each term needs."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from itertools import product
from typing import Any

import numpy as np

from ogive.model.errors import ModelError
from ogive.model.formula.bases import Levels
from ogive.model.formula.curves import CURVES, quantiles
from ogive.model.formula.expressions import (
    Call,
    Column,
    Constant,
    Expression,
    Python,
    columns_of,
    evaluate,
    is_truth,
    require_row_wise,
    with_learned_constants,
)
from ogive.model.formula.parsing import Terms
from ogive.model.formula.schema import Factor, Part, Schema, Term
from ogive.model.formula.translation import Source
from ogive.model.variables import UNSEEN, Array, Coded, Values, as_coded, level_text
from ogive.tables import Kind
from ogive.tables.errors import listed, quoted

MOST_COLUMNS = 5_000_000
# A term falls into 2 ** categories pieces, and a matrix of contrasts is square.
MOST_CROSSED, MOST_CONTRASTED = 10, 2000


def learn_schema(
    terms: Terms,
    variables: Mapping[str, Kind],
    values: Values,
    weights: Array,
    offset: str | None = None,
    is_refit: bool = False,
) -> Schema:
    """Rows of zero weight teach nothing. A refit, to part of the rows, may lack a chosen reference level."""
    return schema_from(Learner(values, weights, is_refit, variables), terms, offset)


def schema_from(learner: "Learner", terms: Terms, offset: str | None) -> Schema:
    sources = terms.sources
    factors = tuple(learner.factor(source) for source in sources)
    places = {source: at for at, source in enumerate(sources)}
    for term in terms.terms:
        if (
            len(term) > MOST_CROSSED
            and sum(factors[places[each]].spans_intercept for each in term) > MOST_CROSSED
        ):
            raise ModelError(
                f"A term crosses more than {MOST_CROSSED} categories. Join some into one column."
            )
    spanned: set[frozenset[Part]] = {frozenset()} if terms.has_intercept else set()
    learned = []
    for term in terms.terms:
        members = tuple(places[source] for source in term)
        name = ":".join(source.name for source in term)
        learned.append(Term(name, members, _new_products(members, factors, spanned)))
    schema = Schema(dict(learner.kinds), factors, tuple(learned), terms.has_intercept, offset)
    if schema.size > MOST_COLUMNS:
        widest = max(schema.blocks, key=lambda block: block.width).term.name
        raise ModelError(
            f"The formula gives {schema.size:,} columns, and the limit is {MOST_COLUMNS:,}. "
            f"Remove {quoted(widest)}, or merge its rare levels."
        )
    return schema


def learn_expression(expression: Expression, values: Values, weights: Array) -> Expression:
    return with_learned_constants(expression, Learner(values, weights, is_refit=False, kinds={}).statistic)


def _new_products(
    members: tuple[int, ...], factors: Sequence[Factor], spanned: set[frozenset[Part]]
) -> tuple[tuple[Part, ...], ...]:
    """The fewest products that span what a term adds to the earlier ones.

    A full category is its reduced form plus a constant, so a term falls into disjoint pieces. Those not yet
    spanned are kept, and put together again wherever both halves remain.
    """
    halves = [(Part(at, True), None) if factors[at].spans_intercept else (Part(at),) for at in members]
    pieces = [tuple(part for part in chosen if part) for chosen in product(*halves)]
    pieces = sorted((piece for piece in pieces if frozenset(piece) not in spanned), key=len)
    spanned.update(map(frozenset, pieces))
    products: list[tuple[Part, ...]] = []
    for piece in pieces:
        while (half := next((other for other in products if _completes(piece, other)), None)) is not None:
            products.remove(half)
            piece = tuple(part if part in half else Part(part.factor) for part in piece)
        products.append(piece)
    return tuple(products)


def _completes(piece: tuple[Part, ...], other: tuple[Part, ...]) -> bool:
    extra = set(piece) - set(other)
    return len(piece) == len(other) + 1 and len(extra) == 1 and extra.pop().reduced


@dataclass
class Learner:
    values: Values
    weights: Array
    is_refit: bool
    kinds: Mapping[str, Kind]

    @cached_property
    def _counted(self) -> slice | Array:
        return slice(None) if self.weights.all() else np.flatnonzero(self.weights)

    def factor(self, source: Source) -> Factor:
        expression = with_learned_constants(source.expression, self.statistic)
        if isinstance(expression, Python):
            dates = tuple(name for name in columns_of(expression) if self.kinds[name] == "date")
            expression = replace(expression, dates=dates)
            require_row_wise(expression, self.values, source.name)
        if source.basis is None and isinstance(expression, Call):
            return Factor(source.name, expression)
        column = evaluate(expression, self.values)
        if source.basis is None and not isinstance(column, Coded):
            return Factor(source.name, expression)
        try:
            return self.with_basis(source, expression, column)
        except (TypeError, ValueError) as error:
            cause = str(error).split("() ", 1)[-1].rstrip(".")
            raise ModelError(f"Cannot build {quoted(source.name)}: {cause}.") from error

    def with_basis(self, source: Source, expression: Expression, column: Array | Coded) -> Factor:
        if source.basis in (None, "C"):
            coded = as_coded(column[self._counted])
            levels = _levels(coded, self.is_refit, *source.arguments, **source.options)
            return Factor(
                source.name, expression, replace(levels, is_boolean=is_truth(expression, self.kinds))
            )
        if isinstance(column, Coded):
            raise ValueError("it needs numbers, not text")
        curve = CURVES[str(source.basis)](*self._finite(column), *source.arguments, **source.options)
        if source.basis == "cc" and not isinstance(expression, Python):
            low, high = curve.origins[0], curve.origins[-1]
            phase = Call("mod", (Call("subtract", (expression, Constant(low))), Constant(high - low)))
            expression = Call("add", (phase, Constant(low)))
        return Factor(source.name, expression, curve)

    def _finite(self, column: Array) -> tuple[Array, Array]:
        x, weights = column[self._counted], self.weights[self._counted]
        is_finite = np.isfinite(x)
        return (x, weights) if is_finite.all() else (x[is_finite], weights[is_finite])

    def statistic(self, name: str, expression: Expression, ddof: Constant) -> float:
        column = evaluate(expression, self.values)
        if isinstance(column, Coded):
            assert isinstance(expression, Column)
            raise ModelError(f"Column {quoted(expression.column)} holds text, so it has no {name}.")
        x, weights = self._finite(column)
        if name in ("min", "max", "median"):
            return quantiles(x, weights, np.array([{"min": 0, "median": 0.5, "max": 1}[name]]))[0]
        return moment(name, x, weights, len(x), float(ddof.value))


def moment(name: str, x: Array, weights: Array, n_rows: int, ddof: float) -> float:
    """The "mean", the "std", or the "rms", which is the spread about zero."""
    mean = np.average(x, weights=weights)
    if name == "mean":
        return mean
    total = max(weights.sum(), n_rows)
    variance = np.average((x - mean * (name == "std")) ** 2, weights=weights)
    return np.sqrt(variance * total / max(total - ddof, 1.0)) or 1.0


def _levels(
    column: Coded,
    is_refit: bool,
    /,
    contrasts: Any = None,
    *,
    levels: Sequence[Any] | None = None,
    reference: Any = None,
) -> Levels:
    counts = np.bincount(column.codes.astype(np.intp) + 1, minlength=len(column.levels) + 1)[1:]
    found = tuple(level for level, count in zip(column.levels, counts.tolist(), strict=True) if count)
    if levels is not None:
        stated = tuple(_spelled(level, found) for level in levels)
        places = Coded(np.arange(len(found)), found).recoded(stated)
        if others := [level for level, place in zip(found, places, strict=True) if place == UNSEEN]:
            raise ValueError(f"the data also has {listed(others)}. Add to `levels`, or filter the rows")
        found = tuple(stated[place] for place in sorted(set(places.tolist())))
    if contrasts is not None:
        from formulaic.transforms import contrasts as codings

        contrasts = contrasts() if isinstance(contrasts, type) else contrasts
        if not isinstance(contrasts, codings.TreatmentContrasts):
            return _contrasted(found, contrasts)
        if contrasts.base is not codings.UNSET:
            reference = contrasts.base
        elif isinstance(contrasts, codings.SASContrasts):
            reference = found[-1]
    if reference is None:
        return Levels(found, 0)
    reference = _spelled(reference, found)
    if reference not in found:
        if is_refit:
            return Levels(found, 0)
        raise ValueError(f"it has no level {quoted(reference)}, only {listed(found)}")
    return Levels(found, found.index(reference))


def _spelled(level: Any, found: tuple[str, ...]) -> str:
    is_numbered = isinstance(level, bool) and str(level) not in found
    return level_text(int(level) if is_numbered else level)


def _contrasted(levels: tuple[str, ...], contrasts: Any) -> Levels:
    from formulaic.transforms import contrasts as codings

    if isinstance(contrasts, str):
        raise ValueError(f"to choose the reference level, write reference={contrasts!r}")
    if len(levels) > MOST_CONTRASTED:
        raise ValueError(f"contrasts are limited to {MOST_CONTRASTED:,} levels. Use a reference level")
    if not isinstance(contrasts, codings.Contrasts):
        contrasts = codings.CustomContrasts(contrasts)
    matrix = np.asarray(contrasts.get_coding_matrix(list(levels)), dtype=np.float64)
    pattern = contrasts.get_factor_format(list(levels))
    fields = contrasts.get_coding_column_names(list(levels))
    labels = tuple(pattern.format(name="", field=field)[1:-1] for field in fields)
    return Levels(levels, 0, labels, tuple(map(tuple, matrix.tolist())))
