"""Separation as a system of linear inequalities.

A direction separates if moving along it never makes a row's own class lose against a rival, and sometimes
makes it win. So there is one inequality for each row and rival class, held in arrays of the shape (rows,
classes). Directions are flat tables on the centred design. A row with a fraction of events belongs to
both classes, and its two inequalities make an equation.
"""

from abc import ABC, abstractmethod
from functools import cached_property

import numpy as np
import scipy.sparse

from ogive.engine import Array, Binomial, Design, Loss, Multinomial
from ogive.engine.inference.baseline import from_baseline, gradient_in_table, table_shape
from ogive.engine.inference.information import class_chances
from ogive.engine.inference.rows import dense_rows, sparse_rows, usual_sizes
from ogive.engine.inference.whitening import Whitening, rounding_noise, whiten
from ogive.engine.likelihoods.ordinal import Ordinal
from ogive.engine.sampling import Sample

# Added to a rival's score, this leaves it no probability at all.
_BEATEN = -1e4


class Inequalities(ABC):
    """`live` marks the inequalities: none for a row of zero weight, or against a row's own class."""

    def __init__(self, loss: Loss, live: Array | None = None) -> None:
        self.loss, self.design = loss, loss.design
        self.shape = table_shape(loss)
        self.size = self.shape[0] * self.shape[1]
        self._is_partial = live is not None
        if live is not None:
            self.live = live

    @cached_property
    def live(self) -> Array:
        live = self._rivals()
        if not self.loss.likelihood.weights.all():
            live[self.loss.likelihood.weights == 0] = False
        return live

    @abstractmethod
    def _rivals(self) -> Array: ...

    @abstractmethod
    def winners(self, rows: Array, rivals: Array) -> Array:
        """The class that should win each of these inequalities."""

    @abstractmethod
    def leads(self, scores: Array) -> Array:
        """The left side of each inequality, from scores in the engine's shape."""

    @abstractmethod
    def onto_scores(self, values: Array, loser: float = -1.0) -> Array:
        """The adjoint of `leads`: each value goes to its winner and, times `loser`, to its rival."""

    @abstractmethod
    def largest_onto_scores(self, values: Array) -> Array:
        """For each score, the largest value among the inequalities that involve it."""

    @abstractmethod
    def multipliers(self, scores: Array) -> Array:
        """Positive weights under which the inequalities sum to the gradient of the log-likelihood."""

    @abstractmethod
    def gram(self, weights: Array) -> Array: ...

    def margins(self, direction: Array) -> Array:
        return self.leads(self.design.scores(self.as_coef(direction)))

    def transposed(self, values: Array) -> Array:
        return gradient_in_table(self.design.transposed(self.onto_scores(values)))

    def squares(self, weights: Array) -> Array:
        """The diagonal of `gram`."""
        return gradient_in_table(self.design.squares(self.onto_scores(weights, loser=1.0)))

    def whitening(self, weights: Array) -> Whitening:
        # Near separation few rows keep any weight, and a weak direction costs a pass of its own.
        rows, part = np.flatnonzero(row_any(weights > 0)), self
        if 0 < len(rows) < len(weights) / 4:
            part, weights = self.on_rows(rows), weights[rows]
        gram = part.gram(weights)
        noise = rounding_noise(self.design, gram)
        return whiten(gram, lambda direction: part.transposed(weights * part.margins(direction)), noise)

    def as_coef(self, direction: Array) -> Array:
        return from_baseline(direction, self.loss.shape[1])

    def without_absent_intercept(self, null: Array) -> Array:
        """An intercept that is not in the model is a column of zeros, and no direction."""
        return null if self.design.has_intercept else null[:, ~null[: self.shape[1]].any(axis=0)]

    def matrix(self, flat: Array) -> scipy.sparse.csr_array:
        """The inequalities with these flat indices, as the rows of a matrix."""
        rows, rivals = np.divmod(flat, self.shape[1] + 1)
        values = sparse_rows(self.design.take(rows)).tocoo()
        matrix = scipy.sparse.csr_array((len(rows), self.size))
        for sign, classes in ((1.0, self.winners(rows, rivals)), (-1.0, rivals)):
            place = classes[values.row] - 1
            kept = place >= 0
            where = (values.row[kept], (values.col * self.shape[1] + place)[kept])
            matrix += scipy.sparse.csr_array((sign * values.data[kept], where), shape=matrix.shape)
        return matrix

    def vectors(self, flat: Array) -> Array:
        """`matrix`, dense."""
        rows, rivals = np.divmod(flat, self.shape[1] + 1)
        classes = np.eye(self.shape[1] + 1)[:, 1:]
        contrasts = classes[self.winners(rows, rivals)] - classes[rivals]
        return (dense_rows(self.design, rows)[:, :, None] * contrasts[:, None, :]).reshape(
            len(rows), self.size
        )

    @cached_property
    def scale(self) -> Array:
        """The usual size of each coordinate's column."""
        return np.repeat(usual_sizes(self.design, self.loss.likelihood.weights), self.shape[1])

    def loss_without(self, strict: Array) -> Loss:
        """The loss in the limit, where the `strict` inequalities have been won by an infinite margin."""
        is_open = row_any(self.live & ~strict)
        loss = self.loss.reweighted(np.where(is_open, self.loss.likelihood.weights, 0.0))
        is_beaten = strict & is_open[:, None]
        if not is_beaten.any():
            return loss
        return Loss(
            self.design, loss.likelihood, _BEATEN * is_beaten + (0 if loss.offset is None else loss.offset)
        )

    def on_rows(self, rows: Array) -> "Inequalities":
        loss = self.loss.on_sample(Sample(rows, np.ones(len(rows))))
        return type(self)(loss, self.live[rows] if self._is_partial else None)

    def unweighted(self) -> "Inequalities":
        """The same inequalities, on a loss without the weights and offsets that have no bearing on them."""
        likelihood = self.loss.likelihood
        plain = type(self)(Loss(self.design, likelihood).reweighted((likelihood.weights > 0).astype(float)))
        return type(self)(plain.loss_without(plain.live & ~self.live), self.live)

    def on_design(self, design: Design) -> "Inequalities":
        return type(self)(self.loss.on_design(design), self.live)


def inequalities_of(loss: Loss, live: Array | None = None) -> Inequalities:
    if isinstance(loss.likelihood, Ordinal):
        return _Ordered(loss, live)
    return (_TwoClasses if isinstance(loss.likelihood, Binomial) else _ManyClasses)(loss, live)


def has_beaten_rivals(loss: Loss) -> bool:
    return loss.offset is not None and loss.offset.min() < _BEATEN / 2


def row_any(mask: Array) -> Array:
    """`mask.any(axis=1)`, which NumPy does slowly for two columns."""
    return mask[:, 0] | mask[:, 1] if mask.shape[1] == 2 else np.asarray(mask.any(axis=1))


class _TwoClasses(Inequalities):
    @property
    def _y(self) -> Array:
        assert isinstance(self.loss.likelihood, Binomial)
        return self.loss.likelihood.y

    def _rivals(self) -> Array:
        return np.column_stack((self._y > 0, self._y < 1))

    def winners(self, rows: Array, rivals: Array) -> Array:
        return 1 - rivals

    def leads(self, scores: Array) -> Array:
        leads = np.empty((len(scores), 2))
        leads[:, 0] = scores[:, 0]
        np.negative(scores[:, 0], out=leads[:, 1])
        return leads

    def onto_scores(self, values: Array, loser: float = -1.0) -> Array:
        return (values[:, 0] + loser * values[:, 1])[:, None]

    def largest_onto_scores(self, values: Array) -> Array:
        return np.maximum(values[:, :1], values[:, 1:])

    def multipliers(self, scores: Array) -> Array:
        multipliers = class_chances(-0.5 * self.leads(scores))
        multipliers[:, 0] *= self.loss.likelihood.weights * self._y
        multipliers[:, 1] *= self.loss.likelihood.weights * (1 - self._y)
        return multipliers

    def gram(self, weights: Array) -> Array:
        column = self.onto_scores(weights, loser=1.0)
        return self.design.grams(lambda rows: column[rows], 1)[:, :, 0]


class _Ordered(_TwoClasses):
    def multipliers(self, scores: Array) -> Array:
        return np.abs(self.leads(self.loss.likelihood.evaluate(slice(None), scores)[1])) * self._rivals()


class _ManyClasses(Inequalities):
    @property
    def _y(self) -> Array:
        assert isinstance(self.loss.likelihood, Multinomial)
        return self.loss.likelihood.y

    @cached_property
    def _own(self) -> Array:
        """The flat index of each row's own class."""
        return np.arange(len(self._y)) * self.loss.shape[1] + self._y

    def _rivals(self) -> Array:
        return self._y[:, None] != np.arange(self.loss.shape[1])

    def winners(self, rows: Array, rivals: Array) -> Array:
        return self._y[rows]

    def leads(self, scores: Array) -> Array:
        return scores.take(self._own)[:, None] - scores

    def onto_scores(self, values: Array, loser: float = -1.0) -> Array:
        scores = loser * values
        scores.put(self._own, values @ np.ones(values.shape[1]))
        return scores

    def largest_onto_scores(self, values: Array) -> Array:
        scores = values.copy()
        scores.put(self._own, values.max(axis=1))
        return scores

    def multipliers(self, scores: Array) -> Array:
        return class_chances(scores) * self.loss.likelihood.weights[:, None]

    def gram(self, weights: Array) -> Array:
        size, n_classes = self.loss.shape
        pairs = np.zeros((n_classes, n_classes, size, size))
        for own in range(n_classes):
            if len(rows := np.flatnonzero(self._y == own)):
                pairs[own] = self.design.grams(lambda part: weights[part], n_classes, rows).transpose(2, 0, 1)
        blocks = -(pairs + pairs.transpose(1, 0, 2, 3))
        classes = np.arange(n_classes)
        blocks[classes, classes] = -blocks.sum(axis=1)
        return blocks[1:, 1:].transpose(2, 0, 3, 1).reshape(self.size, self.size)
