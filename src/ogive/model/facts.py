"""What a model's record says, as attributes."""

from math import log, nan
from typing import Any

import numpy as np

from ogive.model.errors import ModelError, argument
from ogive.model.outcome import Label
from ogive.model.record import Record, Sets


def _fact(part: str, name: str, doc: str) -> Any:
    return property(lambda model: getattr(getattr(model.record, part), name), doc=doc)


class Facts:
    """The attributes of a `Model`."""

    kind: str = _fact("outcome", "kind", 'One of "binary", "multinomial", "ordinal" and "conditional".')
    classes: tuple[Label, ...] = _fact("outcome", "classes", "The baseline or lowest first, the event last.")
    method: str = _fact(
        "account", "method", 'What was fitted: "mle", "firth", "ridge", "lasso" or "elasticnet".'
    )
    converged: bool = _fact("account", "converged", "Whether the fit reached its optimum.")
    C: float | None = _fact(
        "account", "C", "The inverse strength of the penalty, given or chosen; else None."
    )
    sets: Sets | None = _fact(
        "statistics", "sets", "Counts of a conditional model's matched sets; else None."
    )
    loglik: float = _fact("statistics", "loglik", "The log-likelihood at the estimates, without any penalty.")
    deviance: float = _fact("statistics", "deviance", "Twice the log-likelihood lost against a perfect fit.")
    null_deviance: float = _fact("statistics", "null_deviance", "That of the same model with no terms.")
    mcfadden_r2: float = _fact(
        "statistics", "mcfadden_r2", "The share of the null log loss that is explained."
    )

    def __init__(self, record: Record) -> None:
        self.record = record

    @property
    def formula(self) -> str:
        """As it was given."""
        return self.record.formula

    @property
    def event(self) -> Label | None:
        """The class whose probability is modelled, if there are two."""
        return self.classes[1] if self.record.outcome.is_binary else None

    @property
    def threshold(self) -> float | None:
        """The probability from which the event is predicted, if there are two classes."""
        return self.record.threshold if self.record.outcome.is_binary else None

    @property
    def n_obs(self) -> float:
        """The rows that were used, each counted as often as its weight says."""
        count = self.record.statistics.n_obs
        return int(count) if count.is_integer() else count

    @property
    def aic(self) -> float:
        """Akaike's information criterion; lower is better. NaN for a penalised fit."""
        return 2 * self._n_parameters - 2 * self.loglik

    @property
    def bic(self) -> float:
        """The Bayesian information criterion, with `n_obs` as the sample size. NaN for a penalised fit."""
        return log(self.n_obs) * self._n_parameters - 2 * self.loglik

    @property
    def df_residual(self) -> float:
        """The residual degrees of freedom. NaN for a penalised fit."""
        if self.sets is not None:
            return self.sets.n_informative_rows - self.sets.n_informative - self._n_parameters
        return self.n_obs * (1 if self.kind == "ordinal" else len(self.classes) - 1) - self._n_parameters

    @property
    def redundant(self) -> list[str]:
        """The columns that were dropped because earlier ones span them, and terms that have none."""
        rows = np.flatnonzero(self.record.estimates.status[1:, 0] == "redundant") + 1
        schema = self.record.schema
        empty = [term.name for term in schema.terms if not schema.rows_of(term)]
        return [schema.names[row] for row in rows] + empty

    @property
    def _n_parameters(self) -> float:
        count = self.record.statistics.n_parameters
        return nan if count is None else count

    def _require_errors(self, thing: str) -> None:
        if self.record.account.is_penalised:
            raise ModelError(
                f"{thing} would mislead for a {self.method} fit, whose estimates are shrunk on purpose. "
                f"For inference use {argument('method', 'auto')}, with fewer terms if need be."
            )
