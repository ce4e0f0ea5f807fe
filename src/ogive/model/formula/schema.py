"""Everything needed to turn a row of data into a row of the design."""

from collections.abc import Iterator
from dataclasses import dataclass
from functools import cached_property
from itertools import product
from math import prod

from ogive.model.formula.bases import Levels, Piecewise
from ogive.model.formula.expressions import Column, Expression, columns_of
from ogive.model.formula.parsing import INTERCEPT
from ogive.tables import Kind


@dataclass(frozen=True)
class Factor:
    """An expression and its basis. Without a basis it is one column of numbers."""

    name: str
    expression: Expression
    basis: Levels | Piecewise | None = None

    @property
    def spans_intercept(self) -> bool:
        return isinstance(self.basis, Levels) or (self.basis is not None and self.basis.spans_intercept)

    @property
    def is_plain_number(self) -> bool:
        return self.basis is None and isinstance(self.expression, Column)

    @cached_property
    def columns(self) -> list[str]:
        return columns_of(self.expression)

    def names(self, reduced: bool) -> list[str]:
        if self.basis is None:
            return [self.name]
        return [f"{self.name}[{label}]" for label in self.basis.names(reduced)]

    def width(self, reduced: bool) -> int:
        if isinstance(self.basis, Levels) and self.basis.labels is None:
            return len(self.basis.levels) - reduced
        return 1 if self.basis is None else len(self.basis.names(reduced))


@dataclass(frozen=True)
class Part:
    """A factor in a product. It is `reduced`, by one column, where another term spans the rest."""

    factor: int
    reduced: bool = False


@dataclass(frozen=True)
class Term:
    """A term's columns are those of its products, in which the first part varies fastest."""

    name: str
    factors: tuple[int, ...]
    products: tuple[tuple[Part, ...], ...]


@dataclass(frozen=True)
class Block:
    """One product, with its place among the coefficients."""

    term: Term
    parts: tuple[tuple[Factor, bool], ...]
    start: int
    width: int

    @property
    def rows(self) -> slice:
        return slice(self.start, self.start + self.width)

    def uses(self, column: str) -> bool:
        return any(column in factor.columns for factor, _ in self.parts)

    @cached_property
    def is_plain_number(self) -> bool:
        return len(self.parts) == 1 and self.parts[0][0].is_plain_number


@dataclass(frozen=True)
class Schema:
    """Coefficients have a row for the intercept, zero in a model without one, and then the blocks."""

    variables: dict[str, Kind]
    factors: tuple[Factor, ...]
    terms: tuple[Term, ...]
    has_intercept: bool
    offset: str | None = None

    @cached_property
    def blocks(self) -> list[Block]:
        return list(self._blocks())

    @cached_property
    def size(self) -> int:
        return 1 + sum(block.width for block in self.blocks)

    @cached_property
    def names(self) -> list[str]:
        names = [INTERCEPT]
        for block in self.blocks:
            choices = [factor.names(reduced) for factor, reduced in reversed(block.parts)]
            names += [":".join(reversed(chosen)) for chosen in product(*choices)]
        return names

    @cached_property
    def predictors(self) -> list[str]:
        return list(dict.fromkeys(name for factor in self.factors for name in factor.columns))

    @cached_property
    def blocks_using(self) -> dict[str, list[Block]]:
        """For each predictor, the blocks that depend on it."""
        using: dict[str, list[Block]] = {name: [] for name in self.predictors}
        for block in self.blocks:
            for name in {name for factor, _ in block.parts for name in factor.columns}:
                using[name].append(block)
        return using

    @cached_property
    def hidden_variables(self) -> set[str]:
        """Those whose missing values might show in no score, as behind a comparison."""
        factors = [factor for block in self.blocks if block.width for factor, _ in block.parts]
        return set(self.variables) - {
            each.columns[0] for each in factors if isinstance(each.expression, Column)
        }

    def rows_of(self, term: Term) -> list[int]:
        """The term's rows of the coefficients."""
        return self._rows[term]

    @cached_property
    def _rows(self) -> dict[Term, list[int]]:
        rows: dict[Term, list[int]] = {term: [] for term in self.terms}
        for block in self.blocks:
            rows[block.term] += range(self.size)[block.rows]
        return rows

    def levels_of(self, column: str) -> Levels | None:
        """The levels of a column that enters the model as a category."""
        return self._levels.get(column)

    @cached_property
    def _levels(self) -> dict[str, Levels]:
        return {
            factor.expression.column: factor.basis
            for factor in reversed(self.factors)
            if isinstance(factor.expression, Column) and isinstance(factor.basis, Levels)
        }

    def _blocks(self) -> Iterator[Block]:
        start = 1
        for term in self.terms:
            for chosen in term.products:
                parts = tuple((self.factors[part.factor], part.reduced) for part in chosen)
                width = prod(factor.width(reduced) for factor, reduced in parts)
                yield Block(term, parts, start, width)
                start += width
