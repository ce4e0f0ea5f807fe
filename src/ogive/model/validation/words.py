"""The checks as tables with their explanations, and what they found as sentences."""

import math

import pandas as pd

from ogive.model.display.document import Paragraph, Part, Table, fixed, in_words, shortened
from ogive.model.errors import counted
from ogive.model.validation.calibration import Calibration
from ogive.model.validation.optimism import Optimism
from ogive.model.variables import level_text

_MOST_TERMS = 20
# A slope nearer to 1 than this is not worth a remark, however precisely it is known.
_FAIR_SLOPE = 0.15


def optimism_parts(optimism: Optimism) -> list[Part]:
    names = {"auc": "AUC", "brier": "Brier score"}
    rows = [(names[name], *map(fixed, values)) for name, *values in optimism.table.itertuples()]
    note = (
        "A model does better on its training rows than on new ones. The optimism is that gap, averaged over "
        f"refits to {counted(optimism.n_resamples, 'bootstrap resample')}; the corrected figure is what to "
        "expect of new data."
    )
    if optimism.n_separated:
        note += f" Separated resamples ({optimism.n_separated:,}) were fitted as such data would be."
    if optimism.n_skipped:
        note += f" Those that lacked a class or could not be fitted ({optimism.n_skipped:,}) were left out."
    table = Table(("Measure", "Training rows", "Optimism", "Corrected"), rows, "lrrr")
    return [Paragraph("Optimism", "heading"), table, Paragraph(note, "note")]


def calibration_parts(calibration: Calibration) -> list[Part]:
    rows = [
        (shortened(level_text(label)), fixed(intercept), fixed(slope), fixed(error))
        for label, intercept, slope, error in calibration.table.itertuples()
    ]
    note = (
        f"From {calibration.how}. Probabilities that come true have an intercept of 0 and a slope of 1. A "
        "negative intercept means that they are too high; a slope below 1, that they are too extreme."
    )
    if calibration.table["slope"].eq(math.inf).any():
        note += " The slope is infinite where the predictions order the classes without error."
    table = Table(("Outcome", "Intercept", "Slope", "Its std. error"), rows, "lrrr")
    return [Paragraph("Calibration", "heading"), table, Paragraph(note, "note")]


def linearity_parts(tests: pd.DataFrame) -> list[Part]:
    if tests.empty:
        return []
    shown = tests.loc[tests.sort_values("p_value").index[:_MOST_TERMS].sort_values()]
    rows = [
        (shortened(term), str(df), fixed(statistic, 2), _p_value(p), _p_value(adjusted), suggestion)
        for term, df, statistic, p, adjusted, suggestion in shown.itertuples(index=False)
    ]
    note = (
        "Each row tests a straight line in the log-odds against a spline. A small p-value, once adjusted "
        "for the number of terms, is evidence of a curve."
    )
    if len(shown) < len(tests):
        note += f" These are the {len(shown)} smallest of {len(tests):,}."
    advice = "Try instead" if any(shown["suggestion"]) else ""
    table = Table(("Term", "df", "Chi-square", "p-value", "Adjusted", advice), rows, "lrrrrl")
    return [Paragraph("Linearity", "heading"), table, Paragraph(note, "note")]


def curved_terms(tests: pd.DataFrame) -> list[str]:
    curved = tests[tests["suggestion"] != ""].sort_values("statistic", ascending=False)
    if curved.empty:
        return []
    terms, splines = (in_words(curved[name].tolist(), 4) for name in ("term", "suggestion"))
    return [f"The log-odds are not a straight line in {terms}. In the formula, try {splines} instead."]


def miscalibration(calibration: Calibration) -> list[str]:
    table, sentences = calibration.table, []
    is_off = (table["slope"] - 1).abs() > (2 * table["slope_se"]).clip(lower=_FAIR_SLOPE)
    for fault, is_so in (("too extreme", table["slope"] < 1), ("too cautious", table["slope"] > 1)):
        slopes = table.loc[is_off & is_so, "slope"]
        if len(slopes):
            which = f" of {in_words(list(map(level_text, slopes.index)), 4)}" if len(table) > 1 else ""
            sentences.append(
                f"The probabilities{which} are {fault}: the calibration slope is "
                f"{in_words([fixed(slope, 2) for slope in slopes], 4)}, where 1 is ideal."
            )
    return sentences


def _p_value(p: float) -> str:
    return "<0.001" if p < 0.001 else fixed(p)
