"""Rows of the design without the matrix: for each block, the few entries that a row sets."""

from collections.abc import Iterable, Iterator
from dataclasses import dataclass, field
from typing import Any, NamedTuple

import numpy as np

from ogive.model.formula.bases import Levels, Piecewise
from ogive.model.formula.expressions import derivative, evaluate
from ogive.model.formula.schema import Block, Factor, Schema
from ogive.model.variables import Array, Values, as_coded


class Entry(NamedTuple):
    """One value in each row, at a fixed column or at one that varies. A place of -1 sets nothing."""

    place: int | Array
    value: float | Array


@dataclass
class Encoder:
    """Encodes the rows of `values`. A row that a factor cannot encode gets zeros, and shows in `faults`.

    With `trusts_numbers`, plain columns of numbers are not looked through, and a NaN among them spreads.
    """

    schema: Schema
    values: Values
    n_rows: int
    trusts_numbers: bool = False
    faults: dict[str, Array] = field(default_factory=dict)
    _inputs: dict[str, Array] = field(default_factory=dict)

    def entries(self, block: Block, along: str | None = None) -> list[Entry]:
        """The block's entries, placed from its start; or their derivatives `along` a column."""
        if not block.width:
            for factor, _ in block.parts:
                self.input(factor)
            return []
        if along is None and block.is_plain_number:
            return [Entry(0, self.input(block.parts[0][0]))]
        if along is None:
            return self._product(block)
        moving = [factor for factor, _ in block.parts if along in factor.columns]
        smooth = [factor for factor in moving if not isinstance(factor.basis, Levels)]
        return [entry for factor in smooth for entry in self._product(block, factor, along)]

    def scores(self, coef: Array, n_classes: int) -> Array:
        """With the intercept and the offset."""
        scores = self.shares(coef, self.schema.blocks)
        scores += coef[0]
        return with_offset(scores, self.schema, self.values, n_classes)

    def shares(self, coef: Array, blocks: Iterable[Block], along: str | None = None) -> Array:
        """What some blocks add to the scores."""
        scores = np.zeros((self.n_rows, coef.shape[1]))
        for block in blocks:
            for place, value in self.entries(block, along):
                if isinstance(place, int):
                    share = coef[block.start + place]
                else:
                    share = np.vstack((coef[block.rows], np.zeros(coef.shape[1]))).take(place, axis=0)
                scores += share if isinstance(value, float) else value[:, None] * share
        return scores

    def transposed(self, residual: Array, block: Block, along: str | None = None) -> Array:
        """The block's columns, transposed, times `residual`."""
        out = np.zeros((block.width, residual.shape[1]))
        for place, value in self.entries(block, along):
            if isinstance(place, int):
                out[place] += residual.sum(axis=0) if isinstance(value, float) else value @ residual
                continue
            for index, column in enumerate(residual.T):
                out[:, index] += np.bincount(place + 1, column * value, block.width + 1)[1:]
        return out

    def all_entries(self) -> Iterator[Entry]:
        """Every entry, placed among all the coefficients. Where a row sets nothing, the value is zero."""
        yield Entry(0, 1.0)
        for block in self.schema.blocks:
            for place, value in self.entries(block):
                if isinstance(place, int):
                    yield Entry(block.start + place, value)
                else:
                    yield Entry(block.start + place, value * (place >= 0))

    def unscorable(self) -> Array:
        """Which rows have a fault, in any factor or in the offset."""
        for factor in self.schema.factors:
            self.input(factor)
        if (offset := self.schema.offset) is not None:
            self._note_faults(offset, np.isfinite(np.asarray(self.values[offset])))
        return np.logical_or.reduce([np.zeros(self.n_rows, dtype=bool), *self.faults.values()])

    def input(self, factor: Factor) -> Array:
        """The factor's numbers, or its codes, before its basis is applied."""
        if factor.name not in self._inputs:
            self._inputs[factor.name] = self._checked(factor, evaluate(factor.expression, self.values))
        return self._inputs[factor.name]

    def forget(self) -> None:
        """Free the factors' values."""
        self._inputs.clear()

    def _checked(self, factor: Factor, column: Any) -> Array:
        if isinstance(factor.basis, Levels):
            codes = as_coded(column).recoded(factor.basis.levels)
            self._note_faults(factor.name, codes >= 0)
            return codes
        if self.trusts_numbers and factor.is_plain_number:
            return column
        is_valid = np.isfinite(column) if factor.basis is None else factor.basis.covers(column)
        return np.where(is_valid, column, 0.0) if self._note_faults(factor.name, is_valid) else column

    def _note_faults(self, name: str, is_valid: Array) -> bool:
        if is_valid.all():
            return False
        self.faults[name] = ~is_valid
        return True

    def _product(self, block: Block, moving: Factor | None = None, along: str = "") -> list[Entry]:
        entries: list[Entry] = []
        stride = 1
        for factor, reduced in block.parts:
            own = self._slopes(factor, reduced, along) if factor is moving else self._own(factor, reduced)
            entries = (
                [_times(first, second, stride) for second in own for first in entries] if entries else own
            )
            stride *= factor.width(reduced)
        return entries

    def _own(self, factor: Factor, reduced: bool) -> list[Entry]:
        x, basis = self.input(factor), factor.basis
        if basis is None:
            columns = [x]
        elif isinstance(basis, Piecewise):
            columns = basis.columns(x, reduced)
        elif reduced and basis.contrasts is not None:
            columns = [column.take(np.maximum(x, 0)) for column in np.array(basis.contrasts).T]
        else:
            return [Entry(basis.places(reduced).take(x), 1.0)]
        return [Entry(place, column) for place, column in enumerate(columns)]

    def _slopes(self, factor: Factor, reduced: bool, along: str) -> list[Entry]:
        inner = np.broadcast_to(derivative(factor.expression, self.values, along), self.n_rows)
        if not isinstance(factor.basis, Piecewise):
            return [Entry(0, inner)]
        columns = factor.basis.columns(self.input(factor), reduced, differentiate=True)
        return [Entry(place, column * inner) for place, column in enumerate(columns)]


def with_offset(scores: Array, schema: Schema, values: Values, n_classes: int) -> Array:
    """In place. The first class gets none, even where it has a column of scores, as it has under bounds."""
    if schema.offset is not None:
        scores[:, 1 - n_classes :] += np.asarray(values[schema.offset])[:, None]
    return scores


def _times(first: Entry, second: Entry, stride: int) -> Entry:
    place = first.place + stride * second.place
    if not isinstance(place, int):
        place = np.where((np.asarray(first.place) < 0) | (np.asarray(second.place) < 0), -1, place)
    return Entry(place, first.value * second.value)
