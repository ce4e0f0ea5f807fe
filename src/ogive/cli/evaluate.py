"""`ogive evaluate`."""

from ogive.cli.decision import FalseNegative, FalsePositive, Threshold, costs_of, load_model
from ogive.cli.manners import progress, show, show_json
from ogive.cli.reading import File, Json, ModelFile, Reading

EXAMPLES = [
    "ogive evaluate model.json last_month.csv",
    "ogive evaluate model.json last_month.csv --threshold 0.2 --json",
]


def evaluate(
    model: ModelFile,
    file: File,
    *,
    json: Json = False,
    threshold: Threshold = None,
    cost_false_positive: FalsePositive = None,
    cost_false_negative: FalseNegative = None,
    reading: Reading,
) -> None:
    """Judge a saved model on a file whose outcomes are known."""
    costs = costs_of(cost_false_positive, cost_false_negative)
    with progress("Evaluating"):
        evaluation = load_model(model, threshold, costs).evaluate(file, **reading)
    if json:
        show_json(evaluation.to_dict())
    else:
        show(evaluation.summary())
