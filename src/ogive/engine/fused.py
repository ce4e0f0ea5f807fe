"""`Design.sweep` for two classes, with one compiled call for each task.

Between short calls, threads queue for the interpreter's lock, which can cost all that the second one gains.
"""

import numpy as np

from ogive.engine.compilation import Array, roomless_kernel
from ogive.engine.designs import Dense, Design, Stacked, dense_kernels, sparse_kernels
from ogive.engine.likelihoods import binomial
from ogive.engine.pointers import pointer
from ogive.engine.threads import run_tasks, split_rows

_NO_OFFSET = np.empty(0)


def binomial_sweep(
    design: Design, coef: Array, y: Array | None, weights: Array, offset: Array | None = None
) -> tuple[float, Array, Array]:
    """The loss, its gradient and the scores. Without `y`, the loss is taken as weight * score^2 / 2."""
    assert isinstance(design, Dense | Stacked)
    dense = design.dense if isinstance(design, Stacked) else design
    entries = design.sparse.entries(slice(0, design.n_rows)) if isinstance(design, Stacked) else (None,) * 3
    lines = (dense.lines, None) if dense.by_row else (None, dense.lines)
    height = int(min(1024, max(32 if dense.by_row else 512, 100_000 // design.row_cost)))
    scores, flat = np.empty(design.n_rows), np.ascontiguousarray(coef, np.float64).ravel()
    given = (
        flat,
        y,
        weights,
        _NO_OFFSET if offset is None else np.require(offset[:, 0], np.float64, ["C", "W"]),
        scores,
    )
    parts = split_rows(design.n_rows, design.n_rows * (design.row_cost + 8), len(flat))
    # A line that two threads write to would pass back and forth between their caches.
    sums, room = np.zeros((len(parts), len(flat) + 16)), np.empty((len(parts), height))

    def visit(at: int) -> float:
        return _sweep(
            *lines, dense.centre, *entries, parts[at].start, parts[at].stop, *given, room[at], sums[at]
        )

    loss = sum(run_tasks(visit, range(len(parts))))
    gradient = sums[:, : len(flat)].sum(axis=0)
    gradient[0] = gradient[0] if design.has_intercept else 0.0
    return loss, gradient[:, None], scores[:, None]


@roomless_kernel
def _sweep(
    by_row: Array | None,
    by_column: Array | None,
    centre: Array,
    starts: Array | None,
    columns: Array | None,
    values: Array | None,
    first: int,
    last: int,
    coef: Array,
    y: Array | None,
    weights: Array,
    offset: Array,
    scores: Array,
    residual: Array,
    out: Array,
) -> float:
    loss, border = 0.0, len(centre) + 1
    for start in range(first, last, len(residual)):
        stop = min(start + len(residual), last)
        z, w = scores[start:stop], pointer(weights, start)
        if by_row is not None:
            dense_kernels.scores_by_row(by_row, start, stop, centre, coef, z)
        if by_column is not None:
            dense_kernels.scores_by_column(by_column, start, stop, centre, coef, z)
        if starts is not None:
            sparse_kernels.add_products(starts[start : stop + 1], columns, values, coef[border:], z)
        for i in range(len(z) if len(offset) else 0):
            z[i] += pointer(offset, start)[i]
        if y is None:
            for i in range(len(z)):
                residual[i] = w[i] * z[i]
        else:
            loss += binomial.evaluate(len(z), pointer(z), pointer(y, start), w, pointer(residual))
        if by_row is not None:
            dense_kernels.transposed_by_row(by_row, start, stop, centre, residual, out)
        if by_column is not None:
            dense_kernels.transposed_by_column(by_column, start, stop, centre, residual, out)
        if starts is not None:
            sparse_kernels.add_transposed_products(
                starts[start : stop + 1], columns, values, residual, out[border:]
            )
    return loss
