"""A model's summary as dictionaries and lists, in the shape that `ogive fit --json` documents."""

from dataclasses import asdict
from typing import TYPE_CHECKING, Any

import pandas as pd

from ogive.model.display import sentences

if TYPE_CHECKING:
    from ogive.model.model import Model


def model_as_dict(model: "Model", table: pd.DataFrame, is_profiled: bool) -> dict[str, Any]:
    record = model.record
    account, intake, labels = record.account, record.intake, record.outcome.classes
    verdict = account.verdict and {
        "kind": account.verdict.kind,
        "terms": account.verdict.terms,
        "n_rows": account.verdict.n_rows,
        "pairs": [(labels[a], labels[b]) for a, b in account.verdict.pairs],
    }
    penalty = {
        "C": account.C,
        "l1_ratio": account.l1_ratio,
        "search": account.search and asdict(account.search),
    }
    figures = ("n_obs", "loglik", "deviance", "null_deviance", "aic", "bic", "mcfadden_r2")
    return {
        "formula": record.formula,
        "kind": model.kind,
        "method": model.method,
        "why": " ".join(sentences.why(record)),
        "converged": model.converged,
        "outcome": record.outcome.name,
        "classes": labels,
        "event": model.event,
        "threshold": model.threshold,
        "rows": intake.counts(),
        "left_out": intake.left_out,
        "notes": intake.notes,
        "sets": model.sets and asdict(model.sets),
        "proportional_odds": sentences.proportional_odds_figures(record),
        "separation": verdict,
        "penalty": penalty if account.is_penalised else None,
        "cov": account.cov,
        "interval": None if account.is_penalised else "profile" if is_profiled else "wald",
        "statistics": {name: getattr(model, name) for name in figures},
        "coefficients": table.to_dict("records"),
    }
