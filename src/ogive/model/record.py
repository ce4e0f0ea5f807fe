"""What a model knows without its training rows. This is what is saved."""

from contextlib import suppress
from dataclasses import dataclass, replace
from typing import Literal

import numpy as np

from ogive.model.formula.schema import Schema
from ogive.model.options import PENALISED
from ogive.model.outcome import Outcome
from ogive.model.variables import Array
from ogive.tables import Kind, ReadOptions

Method = Literal["mle", "firth", "ridge", "lasso", "elasticnet"]
Status = Literal["finite", "+inf", "-inf", "undetermined", "redundant"]


@dataclass(frozen=True)
class Roles:
    """The columns that are neither outcome nor predictor."""

    weights: str | None = None
    trials: str | None = None
    offset: str | None = None
    cluster: str | None = None
    strata: str | None = None

    @property
    def columns(self) -> list[str]:
        return [name for name in vars(self).values() if name is not None]


@dataclass(frozen=True)
class Intake:
    """What became of the user's rows and columns.

    Attributes:
        missing: For each column with missing values, how many rows have one.
        left_out: The columns that "." did not take, each with the reason.
    """

    n_rows: int
    n_incomplete: int
    n_weightless: int
    missing: dict[str, int]
    left_out: dict[str, str]
    notes: tuple[str, ...]

    @property
    def n_used(self) -> int:
        return self.n_rows - self.n_incomplete - self.n_weightless

    def counts(self) -> dict[str, object]:
        return {
            "read": self.n_rows,
            "used": self.n_used,
            "incomplete": self.n_incomplete,
            "missing": self.missing,
        }


@dataclass(frozen=True)
class Conventions:
    """What the user said about the training file's cells, which holds for later data too."""

    missing: tuple[str, ...] | None = None
    level_case: Literal["merge", "keep"] | None = None
    day_first: bool | None = None

    @property
    def missing_numbers(self) -> list[float]:
        """Markers such as -999, which would otherwise pass for measurements."""
        numbers = []
        for marker in self.missing or ():
            with suppress(ValueError):
                numbers.append(float(marker.replace(",", ".")))
        return [number for number in numbers if np.isfinite(number)]

    def as_defaults(self, options: ReadOptions) -> ReadOptions:
        return replace(
            options, **{name: own for name, own in vars(self).items() if getattr(options, name) is None}
        )


@dataclass(frozen=True)
class Search:
    """The mean held-out log loss of each C that was tried."""

    Cs: tuple[float, ...]
    losses: tuple[float, ...]
    n_splits: int

    @property
    def best(self) -> float:
        """The lowest point of the parabola through the best C and its neighbours, in logarithms."""
        at = int(np.argmin(self.losses))
        if not 0 < at < len(self.Cs) - 1:
            return self.Cs[at]
        before, least, after = self.losses[at - 1 : at + 2]
        shift = (before - after) / (2 * (before - 2 * least + after))
        return self.Cs[at] * (self.Cs[at + 1] / self.Cs[at]) ** shift


@dataclass(frozen=True)
class Verdict:
    """Separation by name. `pairs` are the classes, by number, that are wholly separated from each other."""

    kind: Literal["none", "quasi-complete", "complete"]
    terms: tuple[str, ...]
    n_rows: int
    pairs: tuple[tuple[int, int], ...]


@dataclass(frozen=True)
class Account:
    """What was fitted, and why. `refusal` says what made "auto" fall back on ridge."""

    method: Method
    asked: str
    converged: bool
    verdict: Verdict | None
    refusal: str | None
    cov: Literal["model", "HC0", "HC1", "HC3", "cluster"] | None
    n_clusters: int | None
    flic: bool
    C: float | None
    l1_ratio: float | None
    search: Search | None
    bounded: tuple[str, ...]

    @property
    def is_penalised(self) -> bool:
        return self.method in PENALISED

    @property
    def is_robust(self) -> bool:
        return self.cov not in (None, "model")

    @property
    def df(self) -> int | None:
        """The degrees of freedom of t, or None for the normal distribution."""
        return self.n_clusters - 1 if self.cov == "cluster" and self.n_clusters else None


@dataclass(frozen=True)
class Sets:
    """Only a set with both outcomes is informative. `constant` names the columns that vary within none."""

    n_sets: int
    n_informative: int
    n_informative_rows: int
    most_events: int
    constant: tuple[str, ...]


@dataclass(frozen=True)
class Statistics:
    """`n_obs` counts a row as often as its weight says. A penalised fit has no count of parameters.

    `proportional_odds` holds the degrees of freedom and the statistic of that assumption's test.
    """

    n_obs: float
    class_totals: tuple[float, ...]
    n_parameters: int | None
    loglik: float
    deviance: float
    null_deviance: float
    mcfadden_r2: float
    sets: Sets | None = None
    proportional_odds: tuple[int, float] | None = None


@dataclass(frozen=True)
class Estimates:
    """Each table has a row for each of the record's names, and a column for each class after the first.

    Attributes:
        coef: For prediction: always finite, and with FLIC's intercept if that was asked for.
        finite: For tables, where `status` is "finite".
        covariance: Of `finite.ravel()`, and zero for a coefficient that is not finite. None if penalised.
        spread: For a penalised fit, each column's standard deviation.
    """

    coef: Array
    finite: Array
    status: Array
    covariance: Array | None
    spread: Array | None

    @property
    def shown(self) -> Array:
        shown = np.where(self.status == "finite", self.finite, np.nan)
        shown[self.status == "+inf"], shown[self.status == "-inf"] = np.inf, -np.inf
        return shown

    @property
    def errors(self) -> Array:
        if self.covariance is None:
            return np.full(self.finite.shape, np.nan)
        errors = np.sqrt(np.maximum(self.covariance.diagonal(), 0.0)).reshape(self.finite.shape)
        return np.where(self.status == "finite", errors, np.nan)

    @property
    def is_unbounded(self) -> Array:
        """For each flattened coefficient, whether separation left it without a finite value."""
        return ((self.status != "finite") & (self.status != "redundant")).ravel()


@dataclass(frozen=True)
class Record:
    formula: str
    schema: Schema
    outcome: Outcome
    roles: Roles
    intake: Intake
    conventions: Conventions
    account: Account
    statistics: Statistics
    estimates: Estimates
    threshold: float = 0.5

    @property
    def names(self) -> list[str]:
        """Of the rows of the estimates: the schema's, then any thresholds."""
        return self.schema.names + self.outcome.threshold_names

    @property
    def thresholds(self) -> Array:
        return self.estimates.coef[self.schema.size :, 0]

    @property
    def variables(self) -> dict[str, Kind]:
        """The columns that a prediction reads."""
        strata = self.outcome.strata
        return self.schema.variables if strata is None else {strata: "category", **self.schema.variables}

    @property
    def outcomes(self) -> list[object]:
        """The class of each column of the estimates."""
        return list(self.outcome.classes[-self.estimates.coef.shape[1] :])
