"""The Fisher information of a fit, and the variances that follow from it."""

from copy import copy
from typing import Any

import numpy as np
import scipy.sparse

from ogive.engine.compilation import Array, kernel
from ogive.engine.designs import Codes, Design
from ogive.engine.inference.baseline import (
    from_baseline,
    gradient_in_table,
    hessian_in_table,
    raw_vectors,
    table_shape,
)
from ogive.engine.inference.rows import is_sparse, sparse_rows
from ogive.engine.inference.whitening import rounding_noise, whiten
from ogive.engine.likelihoods.multinomial import probabilities
from ogive.engine.loss import Loss
from ogive.engine.threads import own_threads


class Information:
    """Everything is computed from a root of the covariance on centred columns, in which nothing cancels.

    Where the information is singular the covariance is a generalised inverse, which is right for whatever
    the data identify.
    """

    def __init__(self, loss: Loss, coef: Array) -> None:
        self.loss, self.coef, self.shape = loss, coef, table_shape(loss)
        self._centred = loss.design.from_raw(coef)
        with own_threads():
            self.point = loss.evaluate(self._centred)
            self._curvature = loss.curvature(self.point)
            matrix = hessian_in_table(loss.hessian(self._curvature), loss.shape[1])
            whitening = whiten(matrix, self._product, rounding_noise(loss.design, matrix))
        self.centred_root = whitening.basis
        self._is_well_conditioned = whitening.is_well_conditioned
        self.root = raw_vectors(loss.design, self.centred_root)

    def _product(self, vector: Array) -> Array:
        direction = from_baseline(vector, self.loss.shape[1])
        return gradient_in_table(self.loss.hessian_product(self._curvature, direction))

    def on_rows(self, loss: Loss | None) -> "Information":
        """The same information for the rows of another loss. With none, it is small enough to send."""
        other: Any = copy(self)
        other.loss, other.point, other._curvature = loss, None, None
        if loss is not None:
            other.point = loss.evaluate(self._centred)
            other._curvature = loss.curvature(other.point)
        return other

    def covariance(self) -> Array:
        return self.root @ self.root.T

    def leverages(self) -> Array:
        """The diagonal of the hat matrix; with several classes, the trace of each row's block."""
        design = self.loss.design
        if self.loss.shape[1] == 1:
            return (self._curvature.diagonal * self._variances(design, self.centred_root)).ravel()
        chances = class_chances(self.point.scores)
        spreads = score_variances(design, self.centred_root, chances)
        return self.loss.likelihood.weights * np.einsum("ik,ik->i", chances, spreads)

    def sandwich(self, residual: Array, groups: Array | None = None) -> Array:
        """The robust covariance of a binary fit. `groups` numbers the clusters from zero."""
        if self.loss.shape[1] != 1:
            raise ValueError("Robust covariances are available for two classes only.")
        design, root = self.loss.design, self.centred_root
        if self._is_well_conditioned and groups is None:
            squares = np.square(residual)[:, None]
            meat = root.T @ design.grams(lambda rows: squares[rows], 1)[:, :, 0] @ root
        elif self._is_well_conditioned and self._is_sparse and groups is not None:
            sums = _membership(groups, residual) @ sparse_rows(design)
            meat = root.T @ (sums.T @ sums).toarray() @ root
        else:
            meat = _meat_from_rows(design, root, residual, groups)
        return self.root @ meat @ self.root.T

    @property
    def _is_sparse(self) -> bool:
        return is_sparse(self.loss.design)

    def _variances(self, design: Design, root: Array) -> Array:
        if not (self._is_well_conditioned and self._is_sparse and self.shape[1] == 1):
            return score_variances(design, root)
        return quadratic_forms(sparse_rows(design), root @ root.T)


def _meat_from_rows(design: Design, root: Array, residual: Array, groups: Array | None) -> Array:
    """Each row is whitened before anything is squared, which is slower but loses no digits."""
    rank = root.shape[1]

    def add_products(rows: slice, out: Array) -> None:
        block = _block_scores(design, rows, root) * residual[rows, None]
        out += block.T @ block

    if groups is None:
        return design.for_blocks(add_products, rank, (rank, rank))
    sums = group_sums(design, root, residual, groups)
    return sums.T @ sums


def group_sums(design: Design, root: Array, residual: Array, groups: Array) -> Array:
    """Each group's share of the gradient, whitened."""
    members = Codes(groups[:, None], int(groups.max()) + 1)

    def add_rows(rows: slice, out: Array) -> None:
        members.add_transposed(rows, _block_scores(design, rows, root) * residual[rows, None], out)

    return design.for_blocks(add_rows, root.shape[1], (members.shape[1], root.shape[1]))


def _membership(groups: Array, values: Array) -> scipy.sparse.csc_array:
    return scipy.sparse.csc_array((values, groups, np.arange(len(groups) + 1)))


def quadratic_forms(rows: scipy.sparse.csr_array, matrix: Array) -> Array:
    return _quadratic_forms(rows.indptr, rows.indices, rows.data, matrix)


@kernel
def _quadratic_forms(starts: Array, columns: Array, values: Array, matrix: Array) -> Array:
    out = np.zeros((len(starts) - 1, 1))
    for i in range(len(out)):
        for a in range(starts[i], starts[i + 1]):
            line, total = matrix[columns[a]], 0.0
            for b in range(starts[i], starts[i + 1]):
                total += line[columns[b]] * values[b]
            out[i, 0] += total * values[a]
    return out


def class_chances(scores: Array) -> Array:
    chances = np.empty(scores.shape)
    probabilities(scores, chances)
    return chances


def score_variances(design: Design, root: Array, chances: Array | None = None) -> Array:
    """The variance of each row's scores, for flat tables with the covariance `root @ root.T`.

    The scores are those against the first class or, given `chances`, those of all classes against
    their expected value.
    """
    wide = np.ascontiguousarray(root).reshape(design.n_columns + 1, -1)
    width = len(root) // len(wide)
    out = np.empty((design.n_rows, width + (chances is not None)))

    def visit(rows: slice, _: Array) -> None:
        parts = _block_scores(design, rows, wide).reshape(rows.stop - rows.start, width, root.shape[1])
        if chances is not None:
            expected = np.einsum("ik,ikr->ir", chances[rows, 1:], parts)
            out[rows, 0] = np.einsum("ir,ir->i", expected, expected)
            parts -= expected[:, None]
        out[rows, -width:] = np.einsum("ikr,ikr->ik", parts, parts)

    design.for_blocks(visit, wide.shape[1])
    return out


def _block_scores(design: Design, rows: slice, coef: Array) -> Array:
    out = np.empty((rows.stop - rows.start, coef.shape[1]))
    design.block(rows).scores(np.ascontiguousarray(coef), out)
    return out
