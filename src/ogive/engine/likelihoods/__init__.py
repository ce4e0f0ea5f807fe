"""Likelihoods: the loss of each row as a function of its scores."""

from ogive.engine.likelihoods.base import Curvature, Likelihood
from ogive.engine.likelihoods.binomial import Binomial
from ogive.engine.likelihoods.multinomial import Multinomial

__all__ = ["Binomial", "Curvature", "Likelihood", "Multinomial"]
