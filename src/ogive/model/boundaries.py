"""What a straight boundary can do with a table: the findings of `ogive separable`."""

from dataclasses import dataclass
from math import inf
from typing import Any

import pandas as pd

from ogive.model.data.preparation import prepare
from ogive.model.data.sources import is_partitioned, read_options
from ogive.model.display.document import Document, Paragraph, Part, Table, in_words, percent, shortened
from ogive.model.display.sentences import left_out, rows_used
from ogive.model.errors import ModelError, counted
from ogive.model.formula.parsing import backticked
from ogive.model.record import Intake, Roles
from ogive.model.variables import Coded, level_text
from ogive.separability.best_line import ClassVerdict, one_against_rest
from ogive.tables.errors import quoted


@dataclass(frozen=True)
class Findings:
    """A verdict for each class against the rest, or with two classes for the later one."""

    target: str
    classes: tuple[Any, ...]
    columns: list[str]
    intake: Intake
    verdicts: list[ClassVerdict]

    def to_dict(self) -> dict[str, Any]:
        verdicts = [
            {
                "class": self.classes[each.label],
                "separation": each.separation.kind,
                "fitted_accuracy": float(each.fitted_accuracy),
                "best_accuracy": float(each.best_line.accuracy),
                "upper_bound": float(each.best_line.upper_bound),
                "exact": bool(each.best_line.exact),
            }
            for each in self.verdicts
        ]
        table = {"outcome": self.target, "columns": self.columns, "left_out": self.intake.left_out}
        return table | {"rows": self.intake.counts(), "verdicts": verdicts}

    def summary(self) -> Document:
        intake = self.intake
        facts = {"Columns": in_words(self.columns), "Rows": rows_used(intake), "Left out": left_out(intake)}
        parts: list[Part] = [
            Paragraph(
                f"Can a straight boundary tell the classes of {shortened(self.target)} apart?", "title"
            ),
            Table((), [(name, text) for name, text in facts.items() if text], "ll"),
        ]
        for verdict in self.verdicts:
            label = shortened(level_text(self.classes[verdict.label]))
            rest = "the rest" if len(self.classes) > 2 else shortened(level_text(self.classes[0]))
            parts += [Paragraph(f"{label} against {rest}", "heading"), Paragraph(_in_words(verdict))]
        note = "These are accuracies on the training rows. `ogive fit` judges a model on held-out rows."
        return Document([*parts, Paragraph(note, "note")])


def straight_boundaries(data: Any, target: str, time_limit: float = 10.0, **reading: Any) -> Findings:
    if not 0 < time_limit < inf:
        raise ModelError("The time limit must be a positive number of seconds.")
    options = read_options(data, reading, for_frames=("categorical", "drop"))
    if is_partitioned(data, options):
        raise ModelError(
            "The best boundary needs all rows in memory, and these are too many. Use a sample, "
            "or `ogive fit`, which checks data of any size for separation."
        )
    prepared = prepare(f"{backticked(target)} ~ .", data, Roles(), None, options, {}, screen_numbers=True)
    observations, columns = prepared.observations, list(prepared.variables)
    if observations.outcome.form != "classes" or not columns:
        raise ModelError(f"A boundary needs classes in {quoted(target)}, and at least one other column.")
    X = pd.DataFrame({name: _as_column(observations.values[name]) for name in columns})
    try:
        verdicts = one_against_rest(X, observations.y.astype(int), time_limit=time_limit)
    except ValueError as error:  # past the search's limits of size
        raise ModelError(str(error)) from error
    return Findings(target, observations.outcome.classes, columns, prepared.intake, verdicts)


def _as_column(values: Any) -> Any:
    return (
        pd.Categorical.from_codes(values.codes, pd.Index(values.levels))
        if isinstance(values, Coded)
        else values
    )


def _in_words(verdict: ClassVerdict) -> str:
    line, count, separation = verdict.best_line, verdict.n_rows, verdict.separation

    def score(accuracy: float) -> str:
        return f"{round(accuracy * count):,} of {count:,} ({percent(accuracy)})"

    if separation.kind == "complete":
        return (
            f"Separable: a straight boundary classifies all {count:,} rows correctly (complete separation). "
            f"The fitted model gets {score(verdict.fitted_accuracy)}."
        )
    finding = "Not separable: every straight boundary makes errors."
    if separation.kind != "none":
        perfect = counted(len(separation.rows), "row")
        finding = f"Not separable, although {perfect} can be predicted perfectly (quasi-complete separation)."
    best = f"The best straight boundary gets {score(line.accuracy)}, and none can do better."
    if not line.exact:
        best = (
            f"The best straight boundary found gets {score(line.accuracy)}, and none can get more than "
            f"{score(line.upper_bound)}."
        )
    return f"{finding} The fitted model gets {score(verdict.fitted_accuracy)} right. {best}"
