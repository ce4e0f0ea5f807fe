"""What the solvers ask of a likelihood. Scores have the shape (rows, outputs) and include any offset."""

from typing import Protocol

from ogive.engine.compilation import Array
from ogive.engine.designs.base import Rows

# A row that is predicted wrongly beyond all doubt keeps this much curvature, so that its gradient
# still gets a step.
LEAST_CURVATURE = 1e-12


class Curvature(Protocol):
    """Each row's second derivatives with respect to its scores."""

    n_grams: int  # how many weighted Gram matrices make up the Hessian

    @property
    def diagonal(self) -> Array:
        """Shaped like the scores."""

    @property
    def coupling(self) -> Array | None:
        """b for which the entries off a row's diagonal are those of -b b'."""

    def apply(self, rows: slice, moves: Array) -> Array:
        """Multiply each row of `moves` by its matrix, in place."""

    def gram_weights(self, rows: Rows) -> Array: ...

    def assemble(self, grams: Array) -> Array:
        """The Hessian of the flattened coefficients."""


class Likelihood(Protocol):
    weights: Array
    n_outputs: int

    def evaluate(self, rows: slice, scores: Array) -> tuple[float, Array]:
        """The weighted loss of some rows, and its derivatives with respect to their scores."""

    def curvature(self, scores: Array) -> Curvature: ...

    def class_weights(self) -> Array:
        """The total weight of each class."""

    def null_scores(self) -> Array:
        """The best scores that are the same for all rows."""

    def rarity(self) -> Array:
        """Each row's share of the weight of its class."""

    def take(self, rows: Rows, weights: Array) -> "Likelihood":
        """The same outcome on some rows, with new weights."""
