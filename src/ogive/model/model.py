"""A fitted model: one face for its tables, predictions and files.

Each method hands over to the module that does the work, and imports it then, so that loading a model and
scoring a file never load the solver.
"""

import warnings
from collections.abc import Iterable, Sequence
from dataclasses import replace
from functools import partial
from typing import TYPE_CHECKING, Any

import pandas as pd

from ogive.model.data.sources import read_options
from ogive.model.errors import ModelError, argument
from ogive.model.inference.wald import Profiled, coefficient_table, covariance_table, odds_ratio_table
from ogive.model.options import check_level, decision_threshold
from ogive.model.prediction.evaluation import Evaluation
from ogive.model.prediction.predictor import Predictor
from ogive.model.record import Record
from ogive.tables import match_column
from ogive.tables.source import PathLike

if TYPE_CHECKING:
    from ogive.model.display.document import Document
    from ogive.model.training import Training
    from ogive.model.validation.result import Validation
    from ogive.separability import Separation

# The work up to which a summary waits for Firth's profile intervals, and up to which a table does.
_QUICK_PROFILE, _BEARABLE_PROFILE = 1e9, 1e11


class Model(Predictor):
    """What `ogive.fit` and `ogive.load` return. It prints as its summary.

    A loaded or unpickled model holds no training rows, and says so where a method needs them.
    """

    def __init__(self, record: Record, training: "Training | None", profiled: Profiled | None = None) -> None:
        super().__init__(record)
        self._training, self._saved_profile = training, profiled

    @property
    def separation(self) -> "Separation":
        """Whether a straight boundary predicts some training rows perfectly: see `ogive.separation`."""
        return self._kept("model.separation").separation

    def training(self, need: str) -> "Training":
        """The training rows and their fit, for the feature that `need` names."""
        if not (training := self._kept(need)).has_rows:
            raise ModelError(
                f"{need} needs all training rows in memory, and these are in partitions. Fit a sample of the "
                f"rows, or raise the limit, as in {argument('memory_limit', '16GB')}."
            )
        return training

    def _kept(self, need: str) -> "Training":
        if self._training is None:
            raise ModelError(
                f"{need} needs the training rows, and a saved model holds none. Fit the model again."
            )
        return self._training

    def coefficients(self, level: float = 0.95, interval: str | None = None) -> pd.DataFrame:
        """The estimates in log-odds: `term, estimate, std_error, statistic, p_value, lower, upper`.

        A multinomial model has an `outcome` column first, and an ordinal one its thresholds last. A penalised
        fit has NaN for all but the estimates.

        Args:
            level: The confidence level of `lower` and `upper`.
            interval: "wald", or "profile" for limits from the profile likelihood. Profile is the default
                for Firth's method, whose `statistic` is then a likelihood-ratio chi-square and not z.
        """
        return coefficient_table(self.record, level, self._profiled(level, interval))

    def odds_ratios(self, level: float = 0.95, interval: str | None = None) -> pd.DataFrame:
        """`coefficients()` as factors of the odds: `term, odds_ratio, lower, upper, p_value`."""
        return odds_ratio_table(self.record, level, self._profiled(level, interval))

    def covariance(self) -> pd.DataFrame:
        """The covariance matrix of the estimates, labelled and ordered as `coefficients()` is."""
        self._require_errors("A covariance")
        return covariance_table(self.record)

    def term_tests(self) -> pd.DataFrame:
        """A test of each term as a whole: `term, df, statistic, p_value, test`.

        Each is tested in the model that lacks the interactions that contain it (type II). The tests are
        likelihood-ratio tests or, with robust errors, which a likelihood ignores, Wald tests.
        """
        from ogive.model.inference.term_tests import term_tests

        self._require_errors("A test")
        return term_tests(self.record, *self._test("term_tests()"))

    def proportional_odds_test(self) -> pd.DataFrame:
        """Score tests that an ordinal model's slopes are the same at every threshold.

        The first row is for all terms together, and the columns are those of `term_tests()`.
        """
        from ogive.model.inference.proportional_odds import proportional_odds_table

        if self.kind != "ordinal":
            raise ModelError("Only an ordinal model assumes proportional odds. Fit one with `order`.")
        return proportional_odds_table(self.training("proportional_odds_test()").fitted)

    def compare(self, other: "Model") -> pd.Series:
        """Test the smaller of two nested models against the larger: `df, statistic, p_value, test`.

        Either may be the smaller. Both must have been fitted to the same rows.
        """
        from ogive.model.inference.term_tests import compare

        for model in (self, other):
            model._require_errors("A test")
        smaller, larger = sorted((self, other), key=lambda model: model._n_parameters)
        fits = [model.training("compare()").fitted for model in (smaller, larger)]
        return compare(smaller.record, larger.record, fits[0], fits[1], *larger._test("compare()"))

    def marginal_effects(self, level: float = 0.95, variables: Sequence[str] | None = None) -> pd.DataFrame:
        """The average change in probability for a unit of each number, or from each reference level.

        The table has `variable` and `level`, after `outcome` if there are more than two classes, and then the
        figures of `coefficients()`, by the delta method. It averages over the training rows.

        Args:
            level: The confidence level.
            variables: The columns to report; by default all.
        """
        from ogive.model.inference.margins import marginal_effects

        check_level(level)
        if level != 0.95:
            self._require_errors("An interval")
        self.record.outcome.require_no_sets("Marginal effects")
        known = self.record.schema.predictors
        wanted = [variables] if isinstance(variables, str) else variables
        names = known if wanted is None else [match_column(name, known, "the model") for name in wanted]
        return marginal_effects(self.record, self.training("marginal_effects()").fitted, names, level)

    def influence(self) -> pd.DataFrame:
        """Diagnostics for each training row of a two-class model, under the data's index.

        The columns are `probability, leverage, cooks_distance, deviance_residual, pearson_residual` and
        `response_residual`. A weighted or grouped row is judged as a whole.
        """
        from ogive.model.inference.covariance import influence

        self._require_errors("Influence")
        self.record.outcome.require_plain("Leverages and residuals", "Refit without the rows in doubt.")
        self.record.outcome.require_binary("Leverages and residuals")
        return influence(self.training("influence()").fitted, int(self._n_parameters))

    def summary(self, most_rows: int | None = 60) -> "Document":
        """What was fitted and why, the coefficients and the fit, as text that also renders in a notebook.

        A table of more than `most_rows` coefficients shows only the strongest; None shows them all.
        """
        from ogive.model.display.summary import describe_model

        return describe_model(self, *self._summary_table(), most_rows)

    def to_dict(self) -> dict[str, Any]:
        """The summary as dictionaries and lists."""
        from ogive.model.display.plain_data import model_as_dict

        return model_as_dict(self, *self._summary_table())

    def quick_profile(self) -> Profiled | None:
        """Firth's 95% profile intervals, as a summary shows and a file holds them, unless they take long."""
        if self._training is None or not self._profiles_by_default:
            return self._saved_profile
        return self._training.profiled(0.95) if self._training.profile_work <= _QUICK_PROFILE else None

    def evaluate(self, data: Any = None, **reading: Any) -> Evaluation:
        """Judge the predictions for data whose outcomes are known; without data, as `cross_validate()`.

        `data` and `reading` are as for `predict_proba`, with the outcome's columns too.
        """
        options = read_options(data, reading)
        return self.cross_validate() if data is None else self._evaluate(data, options)

    def cross_validate(
        self, folds: int | None = None, test_size: float | None = None, seed: int = 0
    ) -> Evaluation:
        """Judge on held-out training rows, with everything learned again in each split.

        By default there are five folds or, on large data, one hold-out of a fifth.

        Args:
            folds: The number of folds, whose predictions are pooled.
            test_size: Instead of folds, the share to hold out once.
            seed: For the splits.
        """
        return self._kept("Cross-validation").cross_validate(self.record, folds, test_size, seed)

    def validate(self, resamples: int = 200, seed: int = 0) -> "Validation":
        """Calibration, the AUC and Brier score corrected for optimism, and tests of linearity.

        Args:
            resamples: The number of bootstrap refits that measure the optimism.
            seed: For the resamples, and for the splits that measure calibration.
        """
        from ogive.model.validation.result import validate

        self.record.outcome.require_plain("The checks of validate()", "Use cross_validate().")
        return validate(self.record, self.training("validate()"), resamples, seed)

    def with_threshold(
        self, threshold: float | None = None, costs: tuple[float, float] | None = None
    ) -> "Model":
        """A copy that predicts the event from another probability.

        Args:
            threshold: That probability.
            costs: Instead, those of a false positive and of a false negative, for the least expected cost.
        """
        self.record.outcome.require_binary("A threshold or costs")
        chosen = decision_threshold(threshold, costs)
        record = replace(self.record, threshold=0.5 if chosen is None else chosen)
        return Model(record, self._training, self._saved_profile)

    def save(self, path: PathLike, inputs: Iterable[PathLike] = ()) -> None:
        """Write the model, without its training rows, as JSON for `ogive.load`.

        The file is replaced atomically. The training file, and any of `inputs`, is never overwritten.
        """
        from ogive.model.saving import save

        own = () if self._training is None else self._training.inputs
        save(self.record, self.quick_profile(), path, [*own, *inputs])

    def report(
        self,
        path: PathLike,
        evaluation: Evaluation | None = None,
        seed: int = 0,
        inputs: Iterable[PathLike] = (),
    ) -> None:
        """Write a self-contained HTML page about the model.

        Args:
            path: The file, which is written with the care of `save`.
            evaluation: The held-out figures to show; by default `cross_validate(seed=seed)`.
            seed: For the splits and resamples.
            inputs: Files that must not be overwritten.
        """
        from ogive.report.page import write_report

        write_report(self, path, evaluation, seed, inputs)

    def to_sql(self, dialect: str = "duckdb", table: str = "data", keep: Sequence[str] = ()) -> str:
        """A query that gives `predictions()`, but for the reasons.

        Args:
            dialect: The database, by sqlglot's name for it.
            table: The table that holds the rows.
            keep: Its columns to pass through.
        """
        from ogive.model.sql.query import to_sql

        self.record.outcome.require_no_sets("SQL queries")
        return to_sql(self.record, dialect, table, [keep] if isinstance(keep, str) else keep)

    def __repr__(self) -> str:
        return str(self.summary())

    def _repr_html_(self) -> str:
        return self.summary().html()

    def __reduce__(self) -> tuple[Any, ...]:
        """Pickled as it is saved: without the training rows."""
        return Model, (self.record, None, self.quick_profile())

    @property
    def _profiles_by_default(self) -> bool:
        return self.method == "firth" and not self.record.account.is_robust

    def _profiled(self, level: float, interval: str | None) -> Profiled | None:
        """The profile figures for a table, or None where it has Wald's."""
        check_level(level)
        if interval not in (None, "wald", "profile"):
            raise ModelError(f"There is no interval {interval!r}. Choose 'wald' or 'profile'.")
        if interval is not None or level != 0.95:
            self._require_errors("An interval")
        if interval == "wald" or (interval is None and not self._profiles_by_default):
            return None
        if self.record.account.is_robust:
            raise ModelError("Profile intervals rest on the likelihood, so they are not robust. Use 'wald'.")
        if self._saved_profile is not None and level == 0.95:
            return self._saved_profile
        if interval is None and self._training and self._training.profile_work > _BEARABLE_PROFILE:
            message = (
                "These are Wald figures, as profiles would take minutes. interval='profile' waits for them."
            )
            warnings.warn(message, stacklevel=3)
            return None
        if interval is None and self._training is None and self._saved_profile is None:
            warnings.warn("These are Wald figures, as this model was saved without profiles.", stacklevel=3)
            return None
        return self.training("This profile interval (unlike interval='wald')").profiled(level)

    def _summary_table(self) -> tuple[pd.DataFrame, bool]:
        profiled, first = self.quick_profile(), not self.record.schema.has_intercept
        status = self.record.estimates.status[first:].T.ravel()
        return coefficient_table(self.record, 0.95, profiled).assign(status=status), profiled is not None

    def _test(self, need: str) -> tuple[Any, str]:
        from ogive.model.inference.term_tests import wald_statistics

        if self.record.account.is_robust:
            return partial(wald_statistics, self.record), "Wald"
        name = "penalised likelihood ratio" if self.method == "firth" else "likelihood ratio"
        return self.training(need).drop_statistics, name
