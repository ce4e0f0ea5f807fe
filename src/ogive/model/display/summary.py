"""A model's summary."""

import math
from typing import TYPE_CHECKING, Any

import numpy as np
import pandas as pd

from ogive.model.display import sentences
from ogive.model.display.document import Document, Paragraph, Part, Table, fixed, in_words, number, shortened
from ogive.model.errors import counted
from ogive.model.formula.parsing import INTERCEPT
from ogive.model.record import Record
from ogive.model.variables import level_text

if TYPE_CHECKING:
    from ogive.model.model import Model


def describe_model(model: "Model", table: pd.DataFrame, is_profiled: bool, most_rows: int | None) -> Document:
    record = model.record
    parts: list[Part] = [
        Paragraph(sentences.title(record), "title"),
        Paragraph(" ".join(sentences.why(record))),
    ]
    if not model.converged:
        parts.append(Paragraph("The fit did not reach its optimum: do not trust these figures.", "warning"))
    parts.append(Table((), _facts(model), "ll"))
    n_slopes = len(table) - record.outcome.n_thresholds
    table, thresholds = table.iloc[:n_slopes], table.iloc[n_slopes:]
    shown = _strongest(record, table, most_rows)
    if model.kind != "multinomial":
        parts += [Paragraph("Coefficients", "heading"), _coefficients(record, shown)]
    else:
        against = f" against {record.outcome.labels[0]}" if len(record.outcomes) < len(model.classes) else ""
        for outcome, rows in shown.groupby("outcome", sort=False):
            heading = f"Coefficients for {shortened(level_text(outcome))}{against}"
            parts += [Paragraph(heading, "heading"), _coefficients(record, rows)]
    parts.append(Paragraph(" ".join(_notes(record, len(shown), len(table), is_profiled)), "note"))
    if len(thresholds):
        cuts = Table(
            ("Between", "Estimate", "Std. error"), [_line(row)[:3] for row in _rows(thresholds)], "lrr"
        )
        key = "The log-odds of falling below a threshold are its estimate minus the row's score."
        note = Paragraph(f"{key} {sentences.proportional_odds(record)}".strip(), "note")
        parts += [Paragraph("Thresholds", "heading"), cuts, note]
    return Document([*parts, Paragraph("Fit to the training rows", "heading"), _statistics(model)])


def _facts(model: "Model") -> list[tuple[str, str]]:
    record = model.record
    schema, intake, account = record.schema, record.intake, record.account
    names = [term.name for term in schema.terms]
    terms = " + ".join(map(shortened, names[:20])) + (
        f" + {len(names) - 20:,} more" if len(names) > 20 else ""
    )
    dates = [name for name, kind in schema.variables.items() if kind == "date"]
    flic = ", ".join(map(number, record.estimates.coef[0]))
    constant = model.sets.constant if model.sets else ()
    redundant = in_words([name for name in model.redundant if name not in constant])
    lacks_intercept = record.outcome.is_plain and not schema.has_intercept
    facts = {
        "Formula": f"{shortened(record.outcome.name)} ~ {terms or 1}{' - 1' * lacks_intercept}",
        "Outcome": sentences.outcome(record),
        "Rows": sentences.rows(record),
        "Left out": sentences.left_out(intake),
        "Sets": sentences.sets(record),
        "Constant": in_words(constant)
        and f"{in_words(constant)}: dropped, for being constant within every set",
        "Redundant": redundant and f"{redundant}: dropped, for adding nothing to the terms before",
        "Reference": sentences.references(record),
        "Dates": in_words(dates) and f"{in_words(dates)}, in days since 1970-01-01",
        "Offset": schema.offset,
        "Bounds": in_words(account.bounded),
        "Errors": sentences.errors(record),
        "FLIC": account.flic and f"predictions use the corrected intercept {flic}",
        "Threshold": record.threshold != 0.5
        and f"the event is predicted from a probability of {record.threshold:.4g}",
    }
    return [(name, text) for name, text in facts.items() if text] + [("Note", note) for note in intake.notes]


def _strongest(record: Record, table: pd.DataFrame, most_rows: int | None) -> pd.DataFrame:
    if most_rows is None or len(table) <= most_rows:
        return table
    spread = record.estimates.spread
    if spread is None:
        strength = (table["estimate"] / table["std_error"]).abs().where(~np.isinf(table["estimate"]), np.inf)
    else:
        strength = table["estimate"].abs() * np.tile(
            spread[not record.schema.has_intercept :], len(record.outcomes)
        )
        strength = strength.where(strength > 0)
    if record.outcome.is_binary:
        strength[table["term"] == INTERCEPT] = np.inf
    return table.loc[strength.dropna().nlargest(most_rows * 2 // 3).index.sort_values()]


def _coefficients(record: Record, table: pd.DataFrame) -> Table:
    if record.account.is_penalised:
        rows = [(shortened(row.term), number(row.estimate), _odds_ratio(row)) for row in _rows(table)]
        return Table(("Term", "Estimate", "Odds ratio"), rows, "lrr")
    header = ("Term", "Estimate", "Std. error", "p-value", "Odds ratio", "95% interval")
    return Table(header, [_line(row) for row in _rows(table)], "lrrrrr")


def _rows(table: pd.DataFrame) -> list[Any]:
    return list(table.itertuples())


def _line(row: Any) -> tuple[str, ...]:
    name = shortened(row.term)
    if math.isnan(row.estimate):
        return name, row.status, "", "", "", ""
    p_value = "" if math.isnan(row.p_value) else "<0.001" if row.p_value < 0.001 else fixed(row.p_value)
    ratio = _odds_ratio(row)
    interval = (
        f"{ratio_text(row.lower)} to {ratio_text(row.upper)}" if ratio and not math.isnan(row.lower) else ""
    )
    return name, number(row.estimate), number(row.std_error), p_value, ratio, interval


def _odds_ratio(row: Any) -> str:
    """An intercept gives odds, not a ratio of them."""
    return "" if row.term == INTERCEPT else ratio_text(row.estimate)


def ratio_text(log_ratio: float) -> str:
    """With enough digits to show how far a ratio is from 1."""
    if math.isfinite(log_ratio) and abs(log_ratio) > 700:
        return f"1e{log_ratio / math.log(10):+.0f}" if abs(log_ratio) < 1e6 else f"exp({number(log_ratio)})"
    if 0 < abs(log_ratio) < 0.1:
        return f"{math.exp(log_ratio):.{min(7, 1 - math.floor(math.log10(abs(log_ratio))))}f}"
    return number(math.exp(log_ratio), 3 if abs(log_ratio) < 9 else 2).removeprefix("+")


def _notes(record: Record, shown: int, total: int, is_profiled: bool) -> list[str]:
    notes = []
    if shown < total:
        notes.append(
            f"These are the {shown} strongest of {total:,} coefficients; --all-terms (in Python, "
            "coefficients()) lists them all."
        )
    scope = {"ordinal": " of a higher class", "conditional": " within a set"}.get(record.outcome.kind, "")
    notes.append(
        f"An estimate is the change in log-odds{scope} for one unit more, or from the reference level; "
        "the odds ratio is the factor by which the odds change."
    )
    verdict = record.account.verdict
    if record.account.method == "firth" and verdict and verdict.kind != "none":
        notes.append(
            "Separation leaves the size of effects in doubt, even where the predictions are excellent."
        )
    if record.account.is_penalised:
        zeros = int(np.count_nonzero(record.estimates.coef[1:] == 0))
        notes.append("Penalised estimates are shrunk on purpose, so they come without tests or intervals.")
        notes += (
            [f"The penalty set {counted(zeros, 'coefficient')} to zero."]
            if zeros and record.account.l1_ratio
            else []
        )
    elif is_profiled:
        notes.append("Intervals and p-values come from the penalised profile likelihood.")
    elif record.account.method == "firth" and not record.account.is_robust:
        notes.append(
            "Intervals and p-values are Wald's: profile ones, from coefficients(), take long at this size."
        )
    return notes


def _statistics(model: "Model") -> Table:
    figures = {
        "Log-likelihood": fixed(model.loglik, 2),
        "Deviance": fixed(model.deviance, 2),
        "Null deviance": fixed(model.null_deviance, 2),
        "McFadden's R2": fixed(model.mcfadden_r2),
    }
    if not model.record.account.is_penalised:
        figures |= {"AIC": fixed(model.aic, 2), "BIC": fixed(model.bic, 2)}
    pairs = list(figures.items())
    half = len(pairs) // 2
    rows = [
        (*left, "  " + right[0], right[1]) for left, right in zip(pairs[:half], pairs[half:], strict=True)
    ]
    return Table((), rows, "lrlr")
