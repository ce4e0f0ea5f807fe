"""A model or an estimator together with rows of data, behind one face."""

from typing import Any

from ogive.model.errors import ModelError
from ogive.model.model import Model
from ogive.model.prediction.evaluation import Evaluation
from ogive.report.subjects.base import Column, Subject, as_dates
from ogive.report.subjects.estimator import EstimatorSubject, evaluate_estimator
from ogive.report.subjects.model import ModelSubject

__all__ = ["Column", "ModelSubject", "Subject", "as_dates", "evaluation_of", "subject_of"]


def subject_of(fit: Any, data: Any, y: Any) -> Subject:
    if isinstance(fit, Model):
        _refuse_y(y)
        fit.record.outcome.require_no_sets("Figures of predicted probabilities")
        return ModelSubject(fit, data)
    return EstimatorSubject(fit, data, y)


def evaluation_of(fit: Any, data: Any, y: Any) -> Evaluation:
    """A model without data is cross-validated."""
    if isinstance(fit, Evaluation):
        if data is not None or y is not None:
            raise ModelError("An evaluation already has its rows. Leave the data out.")
        return fit
    if isinstance(fit, Model):
        _refuse_y(y)
        return fit.evaluate(data)
    return evaluate_estimator(fit, data, y)


def _refuse_y(y: Any) -> None:
    if y is not None:
        raise ModelError("A model finds its outcome in the data. Leave y out.")
