"""A fitted model: one face for its tables, predictions and files.

Each method hands over to the module that does the work, and imports it then, so that loading a model and
scoring a file never load the solver.
"""

import warnings
from collections.abc import Callable, Iterable, Iterator, Sequence
from dataclasses import replace
from functools import partial
from math import log, nan
from typing import TYPE_CHECKING, Any

import numpy as np
import pandas as pd

from ogive.model.data.sources import Data, is_partitioned, is_path, read_known, read_options
from ogive.model.errors import ModelError, UnscoredRowsWarning, argument
from ogive.model.inference.wald import Profiled, coefficient_table, odds_ratio_table
from ogive.model.options import check_level, decision_threshold
from ogive.model.outcome import Label
from ogive.model.prediction.evaluation import Evaluation
from ogive.model.prediction.scoring import (
    Scored,
    known_levels,
    output_names,
    predicted_classes,
    read_values,
    score,
)
from ogive.model.record import Record, Sets
from ogive.tables import ReadOptions, match_column
from ogive.tables.source import PathLike

if TYPE_CHECKING:
    from ogive.model.display.document import Document
    from ogive.model.training import Training
    from ogive.model.validation.result import Validation
    from ogive.separability import Separation

# The work up to which a summary waits for Firth's profile intervals, and up to which a table does.
_QUICK_PROFILE, _BEARABLE_PROFILE = 1e9, 1e11


def _figure(name: str, part: str) -> Any:
    return property(lambda model: getattr(getattr(model.record, part), name))


class Model:
    """What `ogive.fit` and `ogive.load` return. `record` is all that is saved."""

    method: str = _figure("method", "account")
    converged: bool = _figure("converged", "account")
    C: float | None = _figure("C", "account")
    kind: str = _figure("kind", "outcome")
    sets: Sets | None = _figure("sets", "statistics")
    classes: tuple[Label, ...] = _figure("classes", "outcome")
    loglik: float = _figure("loglik", "statistics")
    deviance: float = _figure("deviance", "statistics")
    null_deviance: float = _figure("null_deviance", "statistics")
    mcfadden_r2: float = _figure("mcfadden_r2", "statistics")

    def __init__(self, record: Record, training: "Training | None", profiled: Profiled | None = None) -> None:
        self.record, self._training, self._saved_profile = record, training, profiled

    @property
    def formula(self) -> str:
        return self.record.formula

    @property
    def event(self) -> Label | None:
        return self.classes[1] if self.record.outcome.is_binary else None

    @property
    def threshold(self) -> float | None:
        return self.record.threshold if self.record.outcome.is_binary else None

    @property
    def n_obs(self) -> float:
        count = self.record.statistics.n_obs
        return int(count) if count.is_integer() else count

    @property
    def aic(self) -> float:
        """NaN for a penalised fit, like `bic` and `df_residual`."""
        return 2 * self._n_parameters - 2 * self.loglik

    @property
    def bic(self) -> float:
        return log(self.n_obs) * self._n_parameters - 2 * self.loglik

    @property
    def df_residual(self) -> float:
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
    def separation(self) -> "Separation":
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
        """`interval` is "wald" or "profile". With profile, Firth's default, its statistic is a chi-square."""
        check_level(level)
        if interval not in (None, "wald", "profile"):
            raise ModelError(f"There is no interval {interval!r}. Choose 'wald' or 'profile'.")
        if interval is not None:
            self._require_errors("An interval")
        if interval == "wald" or (interval is None and not self._profiles_by_default):
            return coefficient_table(self.record, level)
        if self.record.account.is_robust:
            raise ModelError("Profile intervals rest on the likelihood, so they are not robust. Use 'wald'.")
        if self._saved_profile is not None and level == 0.95:
            return coefficient_table(self.record, level, self._saved_profile)
        if interval is None and self._training and self._training.profile_work > _BEARABLE_PROFILE:
            message = (
                "These are Wald figures, as profiles would take minutes. interval='profile' waits for them."
            )
            warnings.warn(message, stacklevel=2)
            return coefficient_table(self.record, level)
        need = "This profile interval (unlike interval='wald')"
        return coefficient_table(self.record, level, self.training(need).profiled(level))

    def odds_ratios(self, level: float = 0.95, interval: str | None = None) -> pd.DataFrame:
        table = odds_ratio_table(self.coefficients(level, interval))
        return table.iloc[: len(table) - self.record.outcome.n_thresholds]

    def covariance(self) -> pd.DataFrame:
        """Of the estimates, in the order of `coefficients()`."""
        self._require_errors("A covariance")
        estimates, table = self.record.estimates, coefficient_table(self.record, 0.95)
        assert estimates.covariance is not None
        order = np.arange(estimates.coef.size).reshape(estimates.coef.shape)[
            not self.record.schema.has_intercept :
        ]
        blank = np.where(table["std_error"].isna(), nan, 1.0)
        matrix = estimates.covariance[np.ix_(order.T.ravel(), order.T.ravel())] * blank * blank[:, None]
        index = table.set_index([name for name in ("outcome", "term") if name in table]).index
        return pd.DataFrame(matrix, index, index)

    def term_tests(self) -> pd.DataFrame:
        """Type II likelihood-ratio tests; with robust errors, which a likelihood ignores, Wald tests."""
        from ogive.model.inference.term_tests import term_tests

        self._require_errors("A test")
        return term_tests(self.record, *self._test("term_tests()"))

    def proportional_odds_test(self) -> pd.DataFrame:
        """Score tests that the slopes are the same at every threshold: for all terms, then for each."""
        from ogive.model.inference.proportional_odds import proportional_odds_table

        if self.kind != "ordinal":
            raise ModelError("Only an ordinal model assumes proportional odds. Fit one with `order`.")
        return proportional_odds_table(self.training("proportional_odds_test()").fitted)

    def compare(self, other: "Model") -> pd.Series:
        """Test the smaller of two nested models against the larger: `df`, `statistic`, `p_value`, `test`."""
        from ogive.model.inference.term_tests import compare

        for model in (self, other):
            model._require_errors("A test")
        smaller, larger = sorted((self, other), key=lambda model: model._n_parameters)
        fits = [model.training("compare()").fitted for model in (smaller, larger)]
        return compare(smaller.record, larger.record, fits[0], fits[1], *larger._test("compare()"))

    def marginal_effects(self, level: float = 0.95, variables: Sequence[str] | None = None) -> pd.DataFrame:
        """The average change in probability for a unit of each number, or from each reference level."""
        from ogive.model.inference.margins import marginal_effects

        check_level(level)
        self.record.outcome.require_no_sets("Marginal effects")
        known = self.record.schema.predictors
        wanted = [variables] if isinstance(variables, str) else variables
        names = known if wanted is None else [match_column(name, known, "the model") for name in wanted]
        return marginal_effects(self.record, self.training("marginal_effects()").fitted, names, level)

    def influence(self) -> pd.DataFrame:
        """For each training row: its probability, leverage, Cook's distance and residuals."""
        from ogive.model.inference.covariance import influence

        self._require_errors("Influence")
        self.record.outcome.require_plain("Leverages and residuals", "Refit without the rows in doubt.")
        self.record.outcome.require_binary("Leverages and residuals")
        return influence(self.training("influence()").fitted, int(self._n_parameters))

    def summary(self, most_rows: int | None = 60) -> "Document":
        """Text that also renders in a notebook. A longer table than `most_rows` shows its strongest terms."""
        from ogive.model.display.summary import describe_model

        return describe_model(self, *self._summary_table(), most_rows)

    def to_dict(self) -> dict[str, Any]:
        """The summary as plain data."""
        from ogive.model.display.plain_data import model_as_dict

        return model_as_dict(self, *self._summary_table())

    def quick_profile(self) -> Profiled | None:
        """Firth's 95% profile intervals, as a summary shows and a file holds them, unless they take long."""
        if self._training is None or not self._profiles_by_default:
            return self._saved_profile
        return self._training.profiled(0.95) if self._training.profile_work <= _QUICK_PROFILE else None

    def predict_proba(self, data: Any, **reading: Any) -> pd.DataFrame:
        """A column for each class, the event last. A row that cannot be scored is empty, with a warning."""
        if (whole := self._by_partition(self.predict_proba, data, reading)) is not None:
            return whole
        scored = self._score(self._read(data, reading))
        return pd.DataFrame(scored.probabilities, scored.index, pd.Index(list(self.classes)), copy=False)

    def predict(self, data: Any, **reading: Any) -> pd.Series:
        if (whole := self._by_partition(self.predict, data, reading)) is not None:
            return whole
        scored = self._score(self._read(data, reading))
        classes = pd.Series(
            predicted_classes(self.record.outcome, scored, self.record.threshold), scored.index
        )
        plain = classes.cat.categories.dtype
        return classes.astype(plain if scored.is_scored.all() or plain.kind not in "bi" else object).rename(
            "predicted"
        )

    def predictions(self, data: Any, keep: Sequence[str] = (), **reading: Any) -> pd.DataFrame:
        """The `keep` columns, the class, the probabilities, and the reason for a row without them."""
        keep = list(dict.fromkeys([keep] if isinstance(keep, str) else keep))
        if (
            whole := self._by_partition(partial(self._plain_predictions, keep=keep), data, reading)
        ) is not None:
            return whole
        source = self._read(data, reading, keep)
        scored, outcome = self._score(source), self.record.outcome
        ours = [
            predicted_classes(outcome, scored, self.record.threshold),
            *scored.probabilities.T,
            scored.reasons,
        ]
        kept = {} if source.kept is None else {name: source.kept[name].array for name in keep}
        columns = kept | dict(zip(output_names(outcome, keep), ours, strict=True))
        return pd.DataFrame(columns, scored.index, copy=False)

    def prediction_batches(
        self, data: Any, keep: Sequence[str] = (), **reading: Any
    ) -> Iterator[pd.DataFrame]:
        """`predictions()` in order, a batch at a time where files are too large to hold."""
        options = read_options(data, reading)
        if not (is_path(data) and self._is_partitioned(data, options)):
            return iter([self.predictions(data, keep, **reading)])
        from ogive.model.partitioned.scoring import in_batches

        return in_batches(partial(self._plain_predictions, keep=keep, **reading), data, options)

    def predict_interval(self, data: Any, level: float = 0.95, **reading: Any) -> pd.DataFrame:
        """`probability` with `lower` and `upper`, and the log-odds `link` with `link_se`."""
        from ogive.model.inference.intervals import prediction_intervals

        self._require_errors("An interval")
        self.record.outcome.require_no_sets("Intervals for predictions")
        if (
            whole := self._by_partition(partial(self.predict_interval, level=level), data, reading)
        ) is not None:
            return whole
        source = self._read(data, reading)
        values = read_values(self.record.schema, source.frame)
        return prediction_intervals(self.record, values, self._score(source), level)

    def evaluate(self, data: Any = None, **reading: Any) -> Evaluation:
        """Judge the predictions for `data`; without data, those of `cross_validate()`."""
        from ogive.model.prediction.judging import evaluate_on

        options = read_options(data, reading)
        if data is None:
            return self.cross_validate()
        if self._is_partitioned(data, options):
            from ogive.model.partitioned.scoring import evaluate_partitions

            evaluation, complaint = evaluate_partitions(self.record, data, options)
        else:
            evaluation, complaint = evaluate_on(self.record, data, options)
        if complaint:
            warnings.warn(complaint, UnscoredRowsWarning, stacklevel=2)
        return evaluation

    def cross_validate(
        self, folds: int | None = None, test_size: float | None = None, seed: int = 0
    ) -> Evaluation:
        """Judge on held-out rows, learning everything anew: five folds, or on large data one hold-out."""
        return self._kept("Cross-validation").cross_validate(self.record, folds, test_size, seed)

    def validate(self, resamples: int = 200, seed: int = 0) -> "Validation":
        """Calibration, the AUC and Brier score corrected for optimism, and tests of linearity."""
        from ogive.model.validation.result import validate

        self.record.outcome.require_plain("The checks of validate()", "Use cross_validate().")
        return validate(self.record, self.training("validate()"), resamples, seed)

    def with_threshold(
        self, threshold: float | None = None, costs: tuple[float, float] | None = None
    ) -> "Model":
        """A copy with another threshold, or with the costs of a false positive and a false negative."""
        self.record.outcome.require_binary("A threshold or costs")
        chosen = decision_threshold(threshold, costs)
        record = replace(self.record, threshold=0.5 if chosen is None else chosen)
        return Model(record, self._training, self._saved_profile)

    def save(self, path: PathLike, inputs: Iterable[PathLike] = ()) -> None:
        """Write JSON, atomically, and never over the training file or one of `inputs`."""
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
        """Write a self-contained HTML page, as `save` does. By default it shows `cross_validate()`."""
        from ogive.report.page import write_report

        write_report(self, path, evaluation, seed, inputs)

    def to_sql(self, dialect: str = "duckdb", table: str = "data", keep: Sequence[str] = ()) -> str:
        """A query that gives `predictions()`, but for the reasons, from the rows of `table`."""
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
    def _n_parameters(self) -> float:
        count = self.record.statistics.n_parameters
        return nan if count is None else count

    @property
    def _profiles_by_default(self) -> bool:
        return self.method == "firth" and not self.record.account.is_robust

    def _summary_table(self) -> tuple[pd.DataFrame, bool]:
        profiled, first = self.quick_profile(), not self.record.schema.has_intercept
        status = self.record.estimates.status[first:].T.ravel()
        return coefficient_table(self.record, 0.95, profiled).assign(status=status), profiled is not None

    def _require_errors(self, thing: str) -> None:
        if self.record.account.is_penalised:
            raise ModelError(
                f"{thing} would mislead for a {self.method} fit, whose estimates are shrunk on purpose. "
                f"For inference use {argument('method', 'auto')}, with fewer terms if need be."
            )

    def _test(self, need: str) -> tuple[Any, str]:
        from ogive.model.inference.term_tests import wald_statistic

        if self.record.account.is_robust:
            return partial(wald_statistic, self.record), "Wald"
        name = "penalised likelihood ratio" if self.method == "firth" else "likelihood ratio"
        return self.training(need).drop_statistic, name

    def _is_partitioned(self, data: Any, options: ReadOptions) -> bool:
        if (found := is_partitioned(data, options)) and self.record.outcome.strata is not None:
            raise ModelError(
                "A conditional model compares the rows of each set, so it needs them all in memory. "
                "Give it the data in parts that keep each set whole."
            )
        return found

    def _by_partition(self, method: Callable[..., Any], data: Any, reading: dict[str, Any]) -> Any:
        """Lazy for a Dask frame, batch by batch for large files, and None for any other data."""
        if not self._is_partitioned(data, options := read_options(data, reading)):
            return None
        from ogive.model.partitioned.scoring import in_batches, lazily

        return (
            pd.concat(in_batches(partial(method, **reading), data, options))
            if is_path(data)
            else lazily(method, data)
        )

    def _plain_predictions(self, data: Any, keep: Sequence[str], **reading: Any) -> pd.DataFrame:
        """With the reasons as text, whose type is the same in every partition."""
        frame = self.predictions(data, keep, **reading)
        return frame.astype({frame.columns[-1]: "string"})

    def _read(self, data: Any, reading: dict[str, Any], keep: Sequence[str] = ()) -> Data:
        schema, options = self.record.schema, read_options(data, reading)
        return read_known(
            data, self.record.variables, known_levels(schema), options, self.record.conventions, keep
        )

    def _score(self, data: Data) -> Scored:
        scored = score(self.record, data)
        if complaint := scored.complaint():
            warnings.warn(UnscoredRowsWarning(complaint, int((~scored.is_scored).sum())), stacklevel=3)
        return scored
