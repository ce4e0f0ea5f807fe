"""A model's methods for new rows, whether those are in memory or in partitions."""

import warnings
from collections.abc import Callable, Iterator, Sequence
from functools import partial
from typing import Any

import numpy as np
import pandas as pd

from ogive.model.data.sources import Data, is_partitioned, is_path, read_known, read_options
from ogive.model.errors import ModelError, UnscoredRowsWarning
from ogive.model.facts import Facts
from ogive.model.options import check_level
from ogive.model.prediction.evaluation import Evaluation
from ogive.model.prediction.scoring import (
    Scored,
    known_levels,
    output_names,
    predicted_classes,
    read_values,
    score,
)
from ogive.model.record import Record
from ogive.tables import ReadOptions

# Makes the result of a method from the rows and their probabilities.
Tabulate = Callable[[Record, Data, Scored], Any]


class Predictor(Facts):
    """The part of a `Model` that needs no training rows and no compiled code."""

    def predict_proba(self, data: Any, **reading: Any) -> pd.DataFrame:
        """The probabilities: a column for each class, the event last, with the data's index.

        A row with a missing value or an unseen level is empty, and an `UnscoredRowsWarning` counts such rows.

        Args:
            data: A frame, a dict of columns or of one row's values, or the path of a file. Columns are
                found by name. For a Dask frame the result is lazy.
            **reading: How to read a file: the fields of `ogive.tables.ReadOptions`.
        """
        return _predict(self.record, _probabilities, data, (), reading)

    def predict(self, data: Any, **reading: Any) -> pd.Series:
        """Each row's class: by `threshold` for two classes, else the likeliest. See `predict_proba`."""
        return _predict(self.record, _classes, data, (), reading)

    def predictions(self, data: Any, keep: Sequence[str] = (), **reading: Any) -> pd.DataFrame:
        """The table of `ogive predict`, for data as `predict_proba` takes it.

        Its columns are those of the data named in `keep`, then `predicted`, a `probability_` for each class,
        and the `reason` why a row has none.
        """
        keep = _names(keep)
        is_whole = not _is_partitioned(self.record, data, read_options(data, reading))
        return _predict(self.record, partial(_predictions, keep, is_whole), data, keep, reading)

    def prediction_batches(
        self, data: Any, keep: Sequence[str] = (), **reading: Any
    ) -> Iterator[pd.DataFrame]:
        """`predictions()` in order, a batch at a time where files are too large to hold."""
        options, keep = read_options(data, reading), _names(keep)
        if not (is_path(data) and _is_partitioned(self.record, data, options)):
            return iter([self.predictions(data, keep, **reading)])
        from ogive.model.partitioned.scoring import in_batches

        tabulate = partial(_predictions, keep, False)
        return in_batches(partial(_in_memory, self.record, tabulate, keep, options), data, options)

    def predict_interval(self, data: Any, level: float = 0.95, **reading: Any) -> pd.DataFrame:
        """Confidence intervals for the probabilities, from Wald's on the log-odds. See `predict_proba`.

        The columns are `probability`, `lower`, `upper`, and the log-odds `link` with its error `link_se`.
        With more than two classes, each row of the data has a row for each `outcome`.
        """
        check_level(level)
        self._require_errors("An interval")
        self.record.outcome.require_no_sets("Intervals for predictions")
        return _predict(self.record, partial(_intervals, level), data, (), reading)

    def _evaluate(self, data: Any, options: ReadOptions) -> Evaluation:
        if _is_partitioned(self.record, data, options):
            from ogive.model.partitioned.scoring import evaluate_partitions

            evaluation, complaint = evaluate_partitions(self.record, data, options)
        else:
            from ogive.model.prediction.judging import evaluate_on

            evaluation, complaint = evaluate_on(self.record, data, options)
        if complaint:
            warnings.warn(complaint, UnscoredRowsWarning, stacklevel=3)
        return evaluation


def _predict(
    record: Record, tabulate: Tabulate, data: Any, keep: Sequence[str], reading: dict[str, Any]
) -> Any:
    options = read_options(data, reading)
    method = partial(_in_memory, record, tabulate, keep, options)
    if not _is_partitioned(record, data, options):
        return method(data)
    from ogive.model.partitioned.scoring import in_batches, lazily

    return pd.concat(in_batches(method, data, options)) if is_path(data) else lazily(method, data)


def _in_memory(
    record: Record, tabulate: Tabulate, keep: Sequence[str], options: ReadOptions, data: Any
) -> Any:
    source = read_known(
        data, record.variables, known_levels(record.schema), options, record.conventions, keep
    )
    scored = score(record, source)
    if complaint := scored.complaint():
        warnings.warn(UnscoredRowsWarning(complaint, int((~scored.is_scored).sum())), stacklevel=4)
    return tabulate(record, source, scored)


def _is_partitioned(record: Record, data: Any, options: ReadOptions) -> bool:
    if (found := is_partitioned(data, options)) and record.outcome.strata is not None:
        raise ModelError(
            "A conditional model compares the rows of each set, so it needs them all in memory. "
            "Give it the data in parts that keep each set whole."
        )
    return found


def _names(keep: Sequence[str]) -> list[str]:
    return list(dict.fromkeys([keep] if isinstance(keep, str) else keep))


def _probabilities(record: Record, source: Data, scored: Scored) -> pd.DataFrame:
    return pd.DataFrame(
        scored.probabilities, scored.index, pd.Index(list(record.outcome.classes)), copy=False
    )


def _classes(record: Record, source: Data, scored: Scored) -> pd.Series:
    classes = predicted_classes(record.outcome, scored, record.threshold)
    plain = classes.categories.dtype
    has_room = scored.reasons is None or plain.kind not in "bi"  # for a missing value
    return pd.Series(
        classes.astype(plain if has_room else object), scored.index, name="predicted", copy=False
    )


def _predictions(
    keep: list[str], is_whole: bool, record: Record, source: Data, scored: Scored
) -> pd.DataFrame:
    """The reasons of a partition are text, since categories would differ from one partition to the next."""
    reasons = scored.reasons
    if reasons is None:
        reasons = pd.Categorical.from_codes(np.full(len(scored.index), -1, np.int8), pd.Index([], dtype=str))
    ours = [
        predicted_classes(record.outcome, scored, record.threshold),
        *scored.probabilities.T,
        reasons if is_whole else reasons.astype("string"),
    ]
    kept = {} if source.kept is None else {name: source.kept[name].array for name in keep}
    columns = kept | dict(zip(output_names(record.outcome, keep), ours, strict=True))
    return pd.DataFrame(columns, scored.index, copy=False)


def _intervals(level: float, record: Record, source: Data, scored: Scored) -> pd.DataFrame:
    from ogive.model.inference.intervals import prediction_intervals

    return prediction_intervals(record, read_values(record.schema, source.frame), scored, level)
