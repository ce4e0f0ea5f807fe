"""What a model can only do while it has its training rows."""

from collections.abc import Sequence
from dataclasses import dataclass, field
from functools import cached_property

import numpy as np
import pandas as pd

from ogive.engine import own_threads
from ogive.engine.inference import Profile
from ogive.model.data.observations import Observations
from ogive.model.data.splits import default_shares, splits
from ogive.model.errors import ModelError
from ogive.model.estimation.fitted import Fitted
from ogive.model.estimation.kinds import within_set_chances
from ogive.model.estimation.recipe import Recipe
from ogive.model.inference.wald import Profiled
from ogive.model.options import check_level, check_seed, check_split
from ogive.model.prediction.evaluation import Cases, Evaluation
from ogive.model.prediction.scoring import class_probabilities
from ogive.model.progress import steps
from ogive.model.record import Record
from ogive.model.variables import Array
from ogive.separability import Separation, find_separation


@dataclass(frozen=True)
class Training:
    """`frame` holds the user's columns, with incomplete rows too; `observations.positions` are those used."""

    recipe: Recipe
    fitted: Fitted
    frame: pd.DataFrame
    inputs: tuple[str, ...]
    _profiles: dict[float, Profiled] = field(default_factory=dict)
    has_rows = True

    @property
    def observations(self) -> Observations:
        return self.fitted.observations

    def refit(self, observations: Observations) -> Fitted:
        """Learn everything again from the same rows under other weights: `observations.with_cells(...)`."""
        return self.recipe.fit(observations, self.fitted)

    def cases(self, fitted: Fitted, observations: Observations) -> Cases:
        """A fit's predictions for the individuals of `observations` whom it can score."""
        rows = np.flatnonzero((observations.weights > 0) & ~fitted.unscorable)
        if observations.outcome.strata is not None:
            return Cases.of(observations, *within_set_chances(observations, rows, fitted.scores()))
        chances = class_probabilities(observations.outcome, fitted.coef, fitted.scores()[rows])
        return Cases.of(observations, rows, chances)

    def cross_validate(
        self, record: Record, folds: int | None, test_size: float | None, seed: int
    ) -> Evaluation:
        check_seed(seed)
        observations, shares = self.observations, self._shares(folds, test_size)
        parts, held, remaining = [], 0.0, splits(observations, shares, seed)
        for _, split in zip(steps("Testing on held-out rows", shares), remaining, strict=False):
            parts.append(self.cases(self.refit(split.train), split.test))
            held += split.test.totals.sum()
        if not parts:
            raise ModelError("There are too few rows of each class to hold any out.")
        cases = Cases.joined(parts)
        if len(shares) > 1:
            held = observations.totals.sum()
        unscored = round(max(0.0, float(held - cases.weights.sum())) / held, 12) * held
        threshold = record.threshold if record.outcome.is_binary else None
        how = self.described(record, shares, seed)
        return Evaluation(
            record.outcome.classes,
            threshold,
            how,
            round(unscored, 3),
            cases,
            record.outcome.strata is not None,
        )

    @staticmethod
    def described(record: Record, shares: list[float], seed: int) -> str:
        roles = record.roles
        unit = "clusters" if roles.cluster else "individuals" if roles.trials or roles.weights else "rows"
        unit = "sets" if roles.strata else unit
        if len(shares) > 1:
            return f"{len(shares)}-fold cross-validation over {unit} (seed {seed})"
        return f"a held-out {100 * shares[0]:.3g}% of the {unit} (seed {seed})"

    @property
    def profile_work(self) -> float:
        """Rows x coefficients cubed. Where most rows are predicted perfectly, each limit takes far longer."""
        fitted, n_rows = self.fitted, len(self.observations)
        is_steep = fitted.separation is not None and 2 * len(fitted.separation.rows) > n_rows
        count = len(fitted.rows) * fitted.coef.shape[1]
        return max(n_rows, 500) * count**3 * (40 if is_steep else 1)

    def profiled(self, level: float) -> Profiled:
        check_level(level)
        if level not in self._profiles:
            spread = self.fitted.in_schema_order
            with own_threads():
                limits = spread(self._profile.intervals(level), np.nan)
                statistic = self._firth_statistics if self.fitted.method == "firth" else None
            self._profiles[level] = Profiled(limits[..., 0], limits[..., 1], statistic)
        return self._profiles[level]

    def drop_statistics(self, sets: Sequence[Array]) -> Array:
        """The likelihood-ratio statistic for holding each set of the flattened coefficients at zero."""
        fitted, places = self.fitted, np.full(self.fitted.coef.size, -1)
        places[fitted.flat_rows()] = np.arange(len(fitted.flat_rows()))
        return self._profile.joint_statistics([places[held] for held in sets])

    @cached_property
    def separation(self) -> Separation:
        """On all the schema's columns and in its order. A redundant column was dropped, so it is finite."""
        fitted, found, rows = self.fitted, self.fitted.separation, self.fitted.separation_rows
        if found is None:
            found, rows = find_separation(fitted.loss), fitted.rows
        found = found.among(rows, fitted.height)
        found.rows = self.observations.positions[found.rows]
        found.names = fitted.schema.names[1:] + self.observations.outcome.threshold_names
        found.classes = list(self.observations.outcome.classes)
        return found

    @cached_property
    def _profile(self) -> Profile:
        return self.fitted.result.profile()

    @cached_property
    def _firth_statistics(self) -> Array:
        return self.fitted.in_schema_order(self._profile.statistics(), np.nan)

    def _shares(self, folds: int | None, test_size: float | None) -> list[float]:
        check_split(folds, test_size)
        if test_size is not None:
            return [test_size]
        if folds is not None and folds > np.ceil(self.observations.cells()).sum():
            raise ModelError(f"There are fewer rows than {folds:,} folds. Use fewer folds.")
        return [1 / folds] * folds if folds else default_shares(self.observations, self.fitted.schema.size)
