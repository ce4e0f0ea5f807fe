"""A model's coefficients as odds ratios, with how strong each is."""

import numpy as np
import pandas as pd

from ogive.model.formula.bases import Piecewise
from ogive.model.inference.wald import coefficient_table
from ogive.model.model import Model
from ogive.model.record import Record
from ogive.model.variables import Array
from ogive.report.figures.style import plain


def strengths(record: Record) -> Array:
    """Shaped like the estimates: their size in standard errors or, if penalised, for a standard deviation."""
    estimates = record.estimates
    if estimates.spread is not None:
        return np.abs(estimates.coef) * estimates.spread[:, None]
    with np.errstate(all="ignore"):
        ratio = np.abs(estimates.finite) / estimates.errors
    return np.where(estimates.is_unbounded.reshape(ratio.shape), np.inf, np.nan_to_num(ratio))


def log_ratios(model: Model) -> Array:
    """The estimate and the two limits in the model's own table, each shaped like the estimates."""
    record = model.record
    table = coefficient_table(record, 0.95, model.quick_profile())[["estimate", "lower", "upper"]]
    out = np.full((3, *record.estimates.coef.shape), np.nan)
    out[:, not record.schema.has_intercept :] = table.to_numpy().T.reshape(3, out.shape[2], -1).swapaxes(1, 2)
    return out


def ratios_of(model: Model) -> tuple[pd.DataFrame, list[str]]:
    """A row for each coefficient that means something alone, in log-odds, and notes for a figure of them."""
    record, notes = model.record, []
    is_shown = record.estimates.status != "redundant"
    is_shown[0] = is_shown[record.schema.size :] = False
    for block in record.schema.blocks:
        if any(isinstance(factor.basis, Piecewise) for factor, _ in block.parts):
            is_shown[block.rows], notes = False, ["Splines are not shown."]
    if any(len(term.factors) > 1 for term in record.schema.terms):
        notes.append("A term that interacts is shown where its partner is zero or at its reference.")
    if record.account.l1_ratio and (zeros := np.count_nonzero(is_shown & (record.estimates.coef == 0))):
        is_shown &= record.estimates.coef != 0
        notes.append(f"The penalty removed {zeros:,} more.")
    rows, columns = np.nonzero(is_shown)
    labels = [""] if is_shown.shape[1] == 1 else record.outcome.labels[-is_shown.shape[1] :]
    if 1 < len(labels) < len(model.classes):
        notes.insert(0, f"Each class against {plain(model.classes[0], 24)}.")
    estimate, lower, upper = log_ratios(model)[:, is_shown]
    table = {"term": [record.schema.names[row] for row in rows], "outcome": [labels[k] for k in columns]}
    numbers = {"estimate": estimate, "lower": lower, "upper": upper, "strength": strengths(record)[is_shown]}
    return pd.DataFrame(table | numbers), notes
