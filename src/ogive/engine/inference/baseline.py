"""Between the engine's coefficients, one column for each class, and tables that leave out the first class."""

import numpy as np

from ogive.engine.compilation import Array
from ogive.engine.designs import Design
from ogive.engine.loss import Loss


def table_shape(loss: Loss) -> tuple[int, int]:
    return loss.shape[0], max(1, loss.shape[1] - 1)


def against_baseline(coef: Array) -> Array:
    """Each class's coefficients minus those of the first class."""
    return coef.copy() if coef.shape[1] == 1 else coef[:, 1:] - coef[:, :1]


def from_baseline(table: Array, n_outputs: int) -> Array:
    """Coefficients in the engine's shape from a table, flat or not. The first class gets zeros."""
    if n_outputs == 1:
        return np.ascontiguousarray(table).reshape(-1, 1)
    coef = np.zeros((table.size // (n_outputs - 1), n_outputs))
    coef[:, 1:] = table.reshape(len(coef), -1)
    return coef


def gradient_in_table(gradient: Array) -> Array:
    """A gradient in the engine's shape, with respect to the flat table."""
    return (gradient if gradient.shape[1] == 1 else gradient[:, 1:]).ravel()


def hessian_in_table(hessian: Array, n_outputs: int) -> Array:
    if n_outputs == 1:
        return hessian
    size = len(hessian) // n_outputs
    return hessian.reshape(size, n_outputs, size, n_outputs)[:, 1:, :, 1:].reshape(size * (n_outputs - 1), -1)


def raw_vectors(design: Design, vectors: Array) -> Array:
    """Flat tables on the centred design, one in each column, as flat tables on [1, X]."""
    return design.to_raw(vectors.reshape(design.n_columns + 1, -1)).reshape(vectors.shape)
