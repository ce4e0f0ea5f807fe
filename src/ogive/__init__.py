"""Logistic regression that is right by default, fast and easy to read."""

from importlib import import_module
from typing import TYPE_CHECKING, Any

# Names load on first use, so that no front door pays for the libraries of another.
_HOMES = {
    "LogisticRegression": "ogive.estimators.logistic",
    "LogisticRegressionCV": "ogive.estimators.cross_validated",
    "regularization_path": "ogive.estimators.path",
    "Model": "ogive.model.model",
    "ModelError": "ogive.model.errors",
    "UnscoredRowsWarning": "ogive.model.errors",
    "fit": "ogive.model.fitting",
    "load": "ogive.model.saving",
    "BestLine": "ogive.separability.best_line",
    "best_line": "ogive.separability.best_line",
    "separation": "ogive.separability.users_data",
    "Separation": "ogive.separability.result",
    "SeparationWarning": "ogive.separability.warning",
    "SeparationUndecidedError": "ogive.separability.errors",
    "logit": "ogive.links",
    "odds": "ogive.links",
    "probability": "ogive.links",
    "sigmoid": "ogive.links",
}

if TYPE_CHECKING:
    from ogive import plot as plot
    from ogive.estimators.cross_validated import LogisticRegressionCV as LogisticRegressionCV
    from ogive.estimators.logistic import LogisticRegression as LogisticRegression
    from ogive.estimators.path import regularization_path as regularization_path
    from ogive.links import logit as logit
    from ogive.links import odds as odds
    from ogive.links import probability as probability
    from ogive.links import sigmoid as sigmoid
    from ogive.model.errors import ModelError as ModelError
    from ogive.model.errors import UnscoredRowsWarning as UnscoredRowsWarning
    from ogive.model.fitting import fit as fit
    from ogive.model.model import Model as Model
    from ogive.model.saving import load as load
    from ogive.separability.best_line import BestLine as BestLine
    from ogive.separability.best_line import best_line as best_line
    from ogive.separability.errors import SeparationUndecidedError as SeparationUndecidedError
    from ogive.separability.result import Separation as Separation
    from ogive.separability.users_data import separation as separation
    from ogive.separability.warning import SeparationWarning as SeparationWarning

__all__ = list(_HOMES)


def __getattr__(name: str) -> Any:
    if name == "plot":
        return import_module("ogive.plot")
    if name not in _HOMES:
        raise AttributeError(f"module 'ogive' has no attribute {name!r}")
    globals()[name] = value = getattr(import_module(_HOMES[name]), name)
    return value


def __dir__() -> list[str]:
    return sorted({*globals(), *_HOMES, "plot"})
