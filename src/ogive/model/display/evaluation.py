"""An evaluation as a classification report, a confusion matrix and a few explained figures."""

import math

import numpy as np

from ogive.model.display.document import Document, Paragraph, Part, Table, amount, fixed, percent, shortened
from ogive.model.prediction.evaluation import Evaluation
from ogive.model.variables import level_text

# A larger confusion matrix does not fit on a screen, so its commonest errors are listed.
_MOST_COLUMNS = 12
_KEY = (
    "Precision is how often a prediction of the class is right, and recall is how much of it is found. "
    "F1 combines the two, and support is the size of the class."
)


def describe_evaluation(evaluation: Evaluation) -> Document:
    labels = [shortened(level_text(label), 24) for label in evaluation.classes]
    report = [
        (label, fixed(row.precision), fixed(row.recall), fixed(row.f1), amount(row.support))
        for label, row in zip(labels, evaluation.report.itertuples(), strict=True)
    ]
    parts: list[Part] = [
        Paragraph(f"Predictions, judged on {evaluation.how}", "heading"),
        Table((), _figures(evaluation, labels), "lrl"),
        Table(("Class", "Precision", "Recall", "F1", "Support"), report, "lrrrr"),
        _confusion(evaluation.confusion.to_numpy(), labels),
        Paragraph(_KEY, "note"),
    ]
    cause = "a missing value, or a level or class not seen in training"
    if evaluation.is_within_sets:
        parts.append(Paragraph("Each probability is given the number of events in the row's set.", "note"))
        cause = f"a set with only one outcome, {cause}"
    if evaluation.n_unscored:
        left_out = f"Not in these figures: {amount(evaluation.n_unscored)} that could not be judged"
        parts.append(Paragraph(f"{left_out}, for {cause}.", "warning"))
    return Document(parts)


def _figures(evaluation: Evaluation, labels: list[str]) -> list[tuple[str, str, str]]:
    commonest = labels[evaluation.classes.index(evaluation.baseline_class)]
    low, high = evaluation.auc_interval
    interval = "" if math.isnan(low) else f"95% interval {fixed(low)} to {fixed(high)}; "
    baseline = f"always guessing {commonest} gives {percent(evaluation.baseline_accuracy)}"
    figures = [
        ("Accuracy", percent(evaluation.accuracy), baseline),
        ("AUC", fixed(evaluation.auc), f"{interval}0.5 is chance, 1 is perfect"),
        ("Log loss", fixed(evaluation.log_loss), "lower is better; confident errors cost most"),
        ("Brier score", fixed(evaluation.brier), "lower is better; squared error of the probabilities"),
    ]
    if evaluation.threshold is not None:
        figures.append(
            ("Threshold", f"{evaluation.threshold:.3g}", f"from this probability, {labels[1]} is predicted")
        )
    return figures


def _confusion(counts: np.ndarray, labels: list[str]) -> Table:
    if len(labels) <= _MOST_COLUMNS:
        rows = [(label, *map(amount, row)) for label, row in zip(labels, counts, strict=True)]
        return Table(("Actual \\ predicted", *labels), rows, "l" + "r" * len(labels))
    errors = counts - np.diag(counts.diagonal())
    worst = zip(
        *np.unravel_index(np.argsort(-errors, axis=None, kind="stable")[:10], errors.shape), strict=True
    )
    rows = [(labels[actual], labels[guess], amount(errors[actual, guess])) for actual, guess in worst]
    return Table(
        ("Commonest errors: actual", "Predicted", "Count"), [row for row in rows if row[2] != "0"], "llr"
    )
