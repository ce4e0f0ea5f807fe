"""Files or a Dask frame as partitions, each of which is ordinary data: a piece of a file, or a frame."""

import os
from dataclasses import dataclass
from typing import Any

from ogive.dask_types import is_collection
from ogive.engine.partitions import Batches, Partitions
from ogive.model.data.sources import is_path
from ogive.model.errors import ModelError
from ogive.tables import ReadOptions
from ogive.tables.pieces import Piece, pieces_of, whole_files
from ogive.tables.source import STANDARD_STREAM, describe


@dataclass(frozen=True)
class Partitioned:
    """Each item of `parts` is a partition's number and its data."""

    parts: Partitions
    name: str
    files: tuple[str, ...] = ()


def open_partitions(data: Any, options: ReadOptions, scheduler: Any = None) -> Partitioned:
    if is_collection(data) and hasattr(data, "columns"):
        cluster = _cluster()
        return Partitioned(
            cluster.Tasks.of_blocks([cluster.blocks_of(data)], _client(scheduler)), "the data given"
        )
    if is_collection(data):
        raise ModelError("A formula needs a Dask frame. For Dask arrays, use ogive.LogisticRegression.")
    if not is_path(data) or os.fspath(data) == STANDARD_STREAM:
        raise ModelError("A scheduler needs files that its workers can read, or a Dask frame. Leave it out.")
    if scheduler is None:
        pieces = [piece for file in whole_files(data) for piece in pieces_of(file, options.memory_limit)]
        parts: Partitions = Batches.of(enumerate(pieces))
    else:
        # The workers have other working folders, and may be the only ones who see the files.
        tasks, client = _cluster().Tasks, _client(scheduler)
        files = tasks.of([os.path.abspath(os.path.expanduser(data))], client).reduce(whole_files)
        pieces = tasks.of(files, client).reduce(pieces_of, options.memory_limit)
        parts = tasks.of(list(enumerate(pieces)), client)
    return Partitioned(parts, describe(data), tuple(dict.fromkeys(os.path.abspath(each) for each in pieces)))


def place_of(number: int, data: Any) -> str:
    if not isinstance(data, Piece):
        return f"partition {number}"
    return describe(data) + (f" from row or line {data.first_line}" if data.first_line > 1 else "")


def _cluster() -> Any:
    try:
        from ogive.engine.partitions import cluster
    except ImportError as error:
        raise ModelError(str(error)) from error
    return cluster


def _client(scheduler: Any) -> Any:
    try:
        return _cluster().client_of(scheduler)
    except (OSError, ValueError) as error:
        if isinstance(error, ModelError):
            raise
        raise ModelError(
            f"Cannot reach a Dask scheduler at {scheduler} ({error}). "
            "Give the address that `dask scheduler` prints."
        ) from error
