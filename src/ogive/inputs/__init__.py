"""Checks users' arrays and frames, and turns them into the engine's designs and likelihoods."""

from ogive.inputs.columns import Columns
from ogive.inputs.outcome import Outcome, read_offset, read_outcome, read_weights
from ogive.inputs.predictors import Predictors, read_predictors
from ogive.inputs.training import Training, read_training

__all__ = [
    "Columns",
    "Outcome",
    "Predictors",
    "Training",
    "read_offset",
    "read_outcome",
    "read_predictors",
    "read_training",
    "read_weights",
]
