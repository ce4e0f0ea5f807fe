"""Predictions and evaluations of data in partitions, a partition at a time."""

import warnings
from collections.abc import Callable, Iterator
from typing import Any

import pandas as pd

from ogive.engine.partitions.base import add
from ogive.model.errors import ModelError, NoUsableRowsError, UnscoredRowsWarning, counted
from ogive.model.partitioned.evaluation import evaluation_of, sums_of, together
from ogive.model.partitioned.source import open_partitions
from ogive.model.prediction.evaluation import Evaluation
from ogive.model.prediction.judging import judge, read_to_judge
from ogive.model.record import Record
from ogive.tables import ReadOptions
from ogive.tables.errors import NoRowsError, no_rows
from ogive.tables.pieces import pieces_of, whole_files
from ogive.tables.source import describe


def lazily(method: Callable[..., Any], data: Any) -> Any:
    """A model's method for each partition of a Dask frame, when the result is asked for."""
    if not hasattr(data, "columns"):
        raise ModelError("The data must be a Dask frame, with the columns of the formula by name.")
    return data.map_partitions(method, meta=method(data._meta), enforce_metadata=False)


def in_batches(method: Callable[[Any], Any], path: Any, options: ReadOptions) -> Iterator[Any]:
    """A model's method for each piece of the files, with the rows numbered through and one warning."""
    start, complaints, result = 0, [], None
    for piece in (piece for file in whole_files(path) for piece in pieces_of(file, options.memory_limit)):
        with warnings.catch_warnings(record=True) as caught:
            warnings.simplefilter("always", UnscoredRowsWarning)
            try:
                result = method(piece)
            except NoRowsError:
                continue
        for each in caught:
            if isinstance(each.message, UnscoredRowsWarning):
                complaints.append(each.message)
            else:
                warnings.warn(each.message, stacklevel=3)
        yield result.set_axis(pd.RangeIndex(start, start + len(result)))
        start += len(result)
    if result is None:
        raise no_rows(describe(path))
    if complaints:
        count = sum(each.count for each in complaints)
        message = f"{count:,} of {counted(start, 'row')} could not be scored. In one batch, {complaints[0]}"
        warnings.warn(UnscoredRowsWarning(message, count), stacklevel=3)


def evaluate_partitions(record: Record, data: Any, options: ReadOptions) -> tuple[Evaluation, str | None]:
    source = open_partitions(data, options)
    found = source.parts.reduce(_judge, record, options, len(source.parts), combine=_together)
    if found is None or found[0] is None:
        raise no_rows(source.name) if found is None else ModelError(found[2][0])
    sums, n_unscored, complaints, remarks = found
    complaint = (
        f"{counted(n_unscored, 'row')} could not be judged. In one batch: {complaints[0]}"
        if complaints
        else None
    )
    return evaluation_of(sums, record, source.name + "".join(remarks[:1]), n_unscored), complaint


def _judge(item: tuple[int, Any], record: Record, options: ReadOptions, n_parts: int) -> Any:
    if isinstance(item[1], pd.DataFrame) and not len(item[1]):
        return None
    try:
        data = read_to_judge(record, item[1], options)
        evaluation, complaint = judge(record, data, "")
    except NoRowsError:
        return None
    except NoUsableRowsError as error:
        return None, float(len(data.frame)), [str(error)], []
    sums = sums_of(evaluation.cases, evaluation.threshold, n_parts)
    return sums, evaluation.n_unscored, [complaint] if complaint else [], [evaluation.how]


def _together(first: Any, second: Any) -> Any:
    return together(first[0], second[0]), *add(first[1:], second[1:])
