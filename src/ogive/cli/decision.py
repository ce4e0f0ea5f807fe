"""The options that choose when the event is predicted."""

from typing import Annotated, Any

from typer import BadParameter, Option

Threshold = Annotated[
    float | None,
    Option(metavar="P", help="Predict the event from this probability. A new model's default is 0.5."),
]
FalsePositive = Annotated[
    float | None, Option(metavar="X", help="The cost of a false alarm. Both costs set the threshold.")
]
FalseNegative = Annotated[float | None, Option(metavar="X", help="The cost of missing an event.")]


def costs_of(false_positive: float | None, false_negative: float | None) -> tuple[float, float] | None:
    if false_positive is None and false_negative is None:
        return None
    if false_positive is None or false_negative is None:
        raise BadParameter("give both --cost-false-positive and --cost-false-negative.")
    return false_positive, false_negative


def load_model(path: str, threshold: float | None, costs: tuple[float, float] | None) -> Any:
    from ogive.model.saving import load

    model = load(path)
    return model if threshold is None and costs is None else model.with_threshold(threshold, costs)
