"""Loops over compressed rows. `values` of None stands for all ones.

Several outputs are handled a register at a time, so a row's entries are read more than once but its
outputs stay out of memory.
"""

import numpy as np

from ogive.engine.compilation import Array, kernel, template
from ogive.engine.lanes import add_scaled, load, prefetch, store
from ogive.engine.pointers import pointer


@kernel
def add_products(starts: Array, columns: Array, values: Array | None, vector: Array, out: Array) -> None:
    for i in range(len(starts) - 1):
        total = 0.0
        for at in range(starts[i], starts[i + 1]):
            total += vector[columns[at]] * (1.0 if values is None else values[at])
        out[i] += total


@kernel
def add_transposed_products(
    starts: Array, columns: Array, values: Array | None, vector: Array, out: Array
) -> None:
    for i in range(len(starts) - 1):
        weight = vector[i]
        for at in range(starts[i], starts[i + 1]):
            out[columns[at]] += weight * (1.0 if values is None else values[at])


@kernel
def add_to_lines(
    starts: Array, columns: Array, values: Array | None, place: Array, first: int, out: Array
) -> None:
    for i in range(len(starts) - 1):
        for at in range(starts[i], starts[i + 1]):
            if place[columns[at]] >= 0:
                pointer(out, place[columns[at]], first + i)[0] += 1.0 if values is None else values[at]


@kernel
def count(starts: Array, columns: Array, out: Array) -> None:
    for at in range(starts[0], starts[-1]):
        out[columns[at]] += 1


@kernel
def deal(
    starts: Array, columns: Array, values: Array | None, first: int, places: Array, rows: Array, out: Array
) -> None:
    """Put each entry at its column's next place, unless that is negative."""
    next_places = places.copy()
    for i in range(len(starts) - 1):
        for at in range(starts[i], starts[i + 1]):
            j, value = columns[at], 1.0 if values is None else np.float64(values[at])
            if next_places[j] >= 0:
                place = np.uint64(next_places[j])
                if next_places[j] > places[j] and rows[place - np.uint64(1)] == first + i:
                    value, out[place - np.uint64(1)] = value + out[place - np.uint64(1)], 0.0
                rows[place], out[place] = first + i, value
                next_places[j] += 1


@template
def _gather(
    columns: Array,
    values: Array | None,
    first: int,
    last: int,
    matrix: Array,
    k: int,
    out: Array,
    i: int,
    width: int,
) -> int:
    size = matrix.shape[1]
    while k + width <= size:
        total = load(pointer(out, i), k, width, width)
        for at in range(first, last):
            if width == 16:  # entries a little ahead, with the lanes that a narrower turn will read
                ahead = min(int(np.intp(at)) + 24, len(columns) - 1)
                prefetch(pointer(matrix, columns[ahead]), k, 128)
            lanes = load(pointer(matrix, columns[at]), k, width, width)
            total = add_scaled(total, 1.0 if values is None else values[at], lanes)
        store(pointer(out, i), k, width, total)
        k += width
    return k


@template
def _scatter(
    columns: Array,
    values: Array | None,
    first: int,
    last: int,
    matrix: Array,
    k: int,
    out: Array,
    i: int,
    width: int,
) -> int:
    size = matrix.shape[1]
    while k + width <= size:
        lanes = load(pointer(matrix, i), k, width, width)
        for at in range(first, last):
            line, value = pointer(out, columns[at]), 1.0 if values is None else values[at]
            store(line, k, width, add_scaled(load(line, k, width, width), value, lanes))
        k += width
    return k


@kernel
def add_matrix_products(
    starts: Array, columns: Array, values: Array | None, matrix: Array, out: Array
) -> None:
    for i in range(len(starts) - 1):
        k = _gather(columns, values, starts[i], starts[i + 1], matrix, 0, out, i, 16)
        k = _gather(columns, values, starts[i], starts[i + 1], matrix, k, out, i, 4)
        _gather(columns, values, starts[i], starts[i + 1], matrix, k, out, i, 1)


@kernel
def add_transposed_matrix_products(
    starts: Array, columns: Array, values: Array | None, matrix: Array, out: Array
) -> None:
    for i in range(len(starts) - 1):
        k = _scatter(columns, values, starts[i], starts[i + 1], matrix, 0, out, i, 16)
        k = _scatter(columns, values, starts[i], starts[i + 1], matrix, k, out, i, 4)
        _scatter(columns, values, starts[i], starts[i + 1], matrix, k, out, i, 1)


@kernel
def add_half_grams(
    starts: Array, columns: Array, values: Array | None, weights: Array, first: int, out: Array
) -> None:
    size, count = np.uint64(len(out)), weights.shape[1]
    flat, cells = out.ravel(), out.reshape(-1, count)
    for i in range(len(starts) - 1):
        for a in range(starts[i], starts[i + 1]):
            line = (first + columns[a]) * size + first
            value = 1.0 if values is None else np.float64(values[a])
            if count == 1:
                weight = value * weights[i, 0]
                for b in range(starts[i], a):
                    flat[line + columns[b]] += weight * (1.0 if values is None else values[b])
                flat[line + columns[a]] += 0.5 * weight * value
                continue
            for b in range(starts[i], a + 1):
                product = value * (1.0 if values is None else values[b]) * (0.5 if b == a else 1.0)
                for m in range(count):
                    cells[line + columns[b], m] += product * weights[i, m]
