"""What a model says, in the sentences that open its report."""

import math

from ogive.model.display import sentences
from ogive.model.display.document import amount, fixed, in_words, percent, shortened
from ogive.model.display.summary import ratio_text
from ogive.model.errors import counted
from ogive.model.prediction.evaluation import Evaluation
from ogive.model.record import Record
from ogive.model.variables import level_text
from ogive.report.contrasts import Contrast
from ogive.report.subjects import ModelSubject

_MOST_EFFECTS = 5
# Without intervals, an effect below this share of the strongest is not worth a sentence.
_SLIGHT = 0.05
# Rules of thumb: cases of the rarest class for each coefficient, and the share of rows that may be lost.
_FEW_FOR_EACH, _MANY_DROPPED = 10, 0.05


def outcome(record: Record) -> str:
    name, told = shortened(record.outcome.name), sentences.outcome(record)
    if record.outcome.strata is not None:
        return f"T{told[1:]}. The model compares the rows of each set. Sets: {sentences.sets(record)}."
    if record.outcome.is_binary:
        return f"T{told[1:]}. The model gives its probability. Rows: {sentences.rows(record)}."
    return f"The model gives the probability of each class of {name}: {told}. Rows: {sentences.rows(record)}."


def method(record: Record) -> str:
    reasons = [each for each in sentences.why(record) if not each.startswith("You asked")]
    return " ".join([f"It was fitted by {sentences.METHODS[record.account.method]}.", *reasons])


def effects(subject: ModelSubject, contrasts: list[Contrast]) -> list[str]:
    """Doubtful effects are named only where there is no clear one."""
    clear = [each for each in contrasts if not each.lower <= 0 <= each.upper]
    if subject.record.account.is_penalised:
        clear = [each for each in clear if each.strength > _SLIGHT * clear[0].strength]
    if clear:
        return [_effect(subject, each) for each in clear[:_MOST_EFFECTS]]
    if contrasts:
        doubt = (
            "The data do not pin down any one input's effect, though the inputs may predict well together."
        )
        return [doubt, *(_effect(subject, each) for each in contrasts[:2])]
    return ["No input has an effect that can be stated as a change in the odds."]


def quality(evaluation: Evaluation) -> str:
    is_held_out = "cross-validation" in evaluation.how or "held-out" in evaluation.how
    rows = "On rows that it had not seen" if is_held_out else "On the rows that it was given to judge"
    guess = f'"{shortened(level_text(evaluation.baseline_class))}"'
    text = (
        f"{rows}, it predicts the right class for {percent(evaluation.accuracy)}; "
        f"always guessing {guess} gives {percent(evaluation.baseline_accuracy)}."
    )
    if not math.isnan(evaluation.auc):
        pair = (
            "an event above a non-event"
            if len(evaluation.classes) == 2
            else "a class's member above another row"
        )
        text += f" It ranks {pair} {percent(evaluation.auc)} of the time (AUC {fixed(evaluation.auc)})."
    return f"{text} This comes from {evaluation.how}."


def worries_of_fit(record: Record) -> list[str]:
    account, intake, found = record.account, record.intake, []
    if not account.converged:
        found.append("The fit did not reach its optimum: do not trust these figures.")
    if account.verdict and account.verdict.kind != "none":
        found.append(
            "The data are separated, so the size of some effects is in doubt. Check that no input gives away "
            f"the outcome, starting with {in_words(account.verdict.terms, 4) or 'the strongest'}."
        )
    rarest = min(record.statistics.class_totals)
    slopes = (record.statistics.n_parameters or 0) // len(record.outcomes) - record.schema.has_intercept
    slopes -= record.outcome.n_thresholds
    if (test := sentences.proportional_odds_figures(record)) and test["p_value"] < 0.05:
        found.append(sentences.proportional_odds(record))
    if rarest < _FEW_FOR_EACH * slopes:
        found.append(
            f"The rarest class has {amount(rarest)} cases for {counted(slopes, 'coefficient')}. With fewer "
            f"than about {_FEW_FOR_EACH} for each, estimates tend to be unstable and too large."
        )
    if intake.n_incomplete > _MANY_DROPPED * intake.n_rows:
        found.append(
            f"{percent(intake.n_incomplete / intake.n_rows)} of the rows were dropped for missing values. If "
            "they differ from the rest, the findings may not hold for them."
        )
    return found


def worries_of_predictions(evaluation: Evaluation) -> list[str]:
    found, report = [], evaluation.report
    if evaluation.auc_interval[0] <= 0.5:
        found.append("The model's predictions are not clearly better than chance.")
    elif evaluation.accuracy <= evaluation.baseline_accuracy:
        found.append(
            "Its accuracy is no better than always guessing the commonest class. Use the probabilities"
            + (", or choose another threshold." if evaluation.threshold is not None else ".")
        )
    if never := [
        level_text(label) for label in report.index[report["precision"].isna() & (report["support"] > 0)]
    ]:
        found.append(f"No row is predicted to be {in_words(never)}.")
    if evaluation.n_unscored:
        within_sets = evaluation.is_within_sets
        cause = "a set with only one outcome" if within_sets else "a rare level or a missing value"
        found.append(f"{amount(evaluation.n_unscored)} cases could not be judged, mostly for {cause}.")
    return found


def _effect(subject: ModelSubject, contrast: Contrast) -> str:
    name, labels = shortened(contrast.variable), [shortened(label) for label in subject.record.outcome.labels]
    start, end = shortened(contrast.start), shortened(contrast.end)
    if subject.kinds[contrast.variable] == "category":
        change = f'Changing {name} from "{start}" to "{end}"'
    elif contrast.step is None:
        change = f"Changing {name} from {start} to {end}"
    elif subject.kinds[contrast.variable] == "date":
        change = f"Moving {name} later by {counted(contrast.step, 'day')}"
    else:
        change = f"Raising {name} by {contrast.step:,.10g}"
    of = (
        shortened(subject.event, 90)
        if len(labels) == 2
        else f"{labels[contrast.outcome]} against {labels[0]}"
    )
    if subject.record.outcome.is_ordered:
        of = f"a higher {shortened(subject.outcome)}"
    if math.isinf(contrast.estimate):
        return f"{change} {'raises' if contrast.estimate > 0 else 'lowers'} the odds of {of} without limit."
    text = f"{change} multiplies the odds of {of} by {ratio_text(contrast.estimate)}"
    if not math.isnan(contrast.lower):
        text += f" (95% interval {ratio_text(contrast.lower)} to {ratio_text(contrast.upper)})"
    return text + (", when the other inputs are typical." if contrast.is_local else ".")
