"""Figures for models and estimators. Each takes Matplotlib axes as `ax`, or makes them, and returns them."""

from ogive.report.figures.boundaries import boundary
from ogive.report.figures.effects import effect
from ogive.report.figures.forests import forest
from ogive.report.figures.paths import path
from ogive.report.figures.quality import calibration, confusion, precision_recall, roc
from ogive.report.figures.scales import log_odds, odds, sigmoid

__all__ = [
    "boundary",
    "calibration",
    "confusion",
    "effect",
    "forest",
    "log_odds",
    "odds",
    "path",
    "precision_recall",
    "roc",
    "sigmoid",
]
