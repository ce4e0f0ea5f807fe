"""What a linear boundary can do with the data: separation, the limit of a fit, and the best line."""

from ogive.separability.errors import SeparationUndecidedError
from ogive.separability.result import Separation
from ogive.separability.unpenalised import UnpenalisedFit, fit_overlapping, fit_unpenalised
from ogive.separability.verdict import find_separation

__all__ = [
    "Separation",
    "SeparationUndecidedError",
    "UnpenalisedFit",
    "find_separation",
    "fit_overlapping",
    "fit_unpenalised",
]
