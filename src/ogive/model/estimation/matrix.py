"""A schema's columns as a design for the engine. Large categories stay as codes."""

from dataclasses import dataclass

import numpy as np
import scipy.sparse

from ogive.engine import Dense, Design, SparseRows, Stacked
from ogive.engine.threads import run_tasks
from ogive.model.formula.bases import Levels
from ogive.model.formula.encoding import Encoder, Entry
from ogive.model.formula.schema import Block, Schema
from ogive.model.variables import Array

# Up to this many columns for each entry, or this many numbers in all, dense storage is the faster.
_NARROW, _SMALL = 4, 200_000
_MODERATE = 1e100


@dataclass(frozen=True)
class Matrix:
    """The engine keeps dense columns first. `rows[i]` is the schema's row for row i of its coefficients.

    `is_moderate` says that every column was seen to be far from overflow and underflow.
    """

    design: Design
    rows: Array
    is_moderate: bool = False

    def to_schema(self, coef: Array) -> Array:
        out = np.empty_like(coef)
        out[self.rows] = coef
        return out

    @property
    def places(self) -> Array:
        """The engine's row for each of the schema's."""
        return np.argsort(self.rows)

    def scores(self, coef: Array) -> Array:
        return self.design.scores(self.design.from_raw(coef[self.rows]))

    def transposed(self, residual: Array) -> Array:
        sums = self.design.transposed(np.ascontiguousarray(residual))
        sums[1:] += self.design.centre[:, None] * sums[0]
        return self.to_schema(sums)


def build_matrix(encoder: Encoder, weights: Array, n_rows: int | None = None) -> Matrix:
    """`n_rows` are those of the whole, if the encoder has one partition of them."""
    dense, sparse, rows = layout(encoder.schema, n_rows or encoder.n_rows)
    X, squares = _dense_columns(encoder, dense)
    design = Dense(X, encoder.schema.has_intercept, weights=weights)
    if not sparse:
        return Matrix(design, rows, _are_moderate(squares))
    levels, are_ones = _sparse_columns(encoder, sparse)
    if not are_ones:
        with np.errstate(over="ignore"):
            squares = np.append(squares, np.bincount(levels.matrix.indices, levels.matrix.data**2))
    return Matrix(Stacked(design, levels), rows, _are_moderate(squares))


def layout(schema: Schema, n_rows: int) -> tuple[list[Block], list[Block], Array]:
    """The dense blocks, the sparse ones, and `Matrix.rows`."""
    is_small = n_rows * schema.size <= _SMALL
    dense = [block for block in schema.blocks if is_small or not _is_sparse(block)]
    sparse = [block for block in schema.blocks if not is_small and _is_sparse(block)]
    spans = [np.arange(block.start, block.start + block.width) for block in dense + sparse]
    return dense, sparse, np.concatenate([[0], *spans])


def _is_sparse(block: Block) -> bool:
    levels = 1
    for factor, reduced in block.parts:
        if isinstance(factor.basis, Levels) and not (reduced and factor.basis.contrasts):
            levels *= factor.width(reduced)
    return levels > _NARROW


def _are_moderate(squares: Array) -> bool:
    return bool(((squares > _MODERATE**-2) & (squares < _MODERATE**2)).all())


def _dense_columns(encoder: Encoder, blocks: list[Block]) -> tuple[Array, Array]:
    """Also the sum of squares of each, taken while it is in cache."""
    starts = np.cumsum([0, *(block.width for block in blocks)])
    X = np.empty((encoder.n_rows, starts[-1]), order="F")
    squares = np.empty(starts[-1])

    def fill(at: int) -> None:
        lines = X.T[starts[at] : starts[at + 1]]
        places = np.arange(len(lines), dtype=np.int32)[:, None]
        for number, (place, value) in enumerate(encoder.entries(blocks[at])):
            if isinstance(place, int):
                lines[place] = value
            elif number:
                lines += (place == places) * value
            else:
                np.multiply(place == places, value, out=lines)
        with np.errstate(over="ignore"):
            np.vecdot(lines, lines, out=squares[starts[at] : starts[at + 1]])

    # Most of the time goes to touching fresh memory, which threads share well.
    if X.size > _SMALL:
        run_tasks(fill, range(len(blocks)))
    else:
        for at in range(len(blocks)):
            fill(at)
    return X, squares


def _sparse_columns(encoder: Encoder, blocks: list[Block]) -> tuple[SparseRows, bool]:
    """Also whether they are all indicators."""
    entries, width = [], 0
    for block in blocks:
        for place, value in encoder.entries(block):
            entries.append(Entry(np.where(np.asarray(place) < 0, -1, place + width), value))
        width += block.width
    places = np.stack([entry.place for entry in entries], axis=1, dtype=np.int32)
    is_set = places >= 0
    starts = np.zeros(encoder.n_rows + 1, dtype=np.int32 if places.size < 2**31 else np.int64)
    np.cumsum(is_set[:, 0] if len(entries) == 1 else np.count_nonzero(is_set, axis=1), out=starts[1:])
    if are_ones := all(isinstance(entry.value, float) for entry in entries):
        values = np.ones(starts[-1])
    else:
        values = np.stack([np.broadcast_to(entry.value, len(places)) for entry in entries], axis=1)[is_set]
    return SparseRows(
        scipy.sparse.csr_array((values, places[is_set], starts), (encoder.n_rows, width))
    ), are_ones
