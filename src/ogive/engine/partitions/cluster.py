"""Partitions as Dask tasks. They stay on the workers, and one that is lost is made again from its source."""

import pickle
import uuid
from collections.abc import Sequence
from functools import partial
from typing import Any

from ogive.engine.partitions.base import Batches, Function, Partitions, Store, apply, combined
from ogive.engine.threads import own_threads

try:
    import dask
    import distributed
except ImportError as error:
    raise ImportError(
        "This needs Dask and its scheduler. In ogive's folder, run: pip install '.[dask]'"
    ) from error

# The most results that one task combines, or that the client receives in a pass.
_FAN_IN = 8


class Tasks(Partitions):
    """Each source is a `dask.delayed` value. Without a `client` they run on Dask's local threads."""

    fetch_cost = 1.5

    def __init__(self, sources: Sequence[Any], client: Any) -> None:
        super().__init__(sources)
        self._client, self._scheduler = client, client or "threads"

    @classmethod
    def of(cls, items: Sequence[Any], client: Any) -> "Tasks":
        """Small items, such as the names of files."""
        return cls([_task(partial(_Held, item)) for item in items], client)

    @classmethod
    def of_blocks(cls, columns: Sequence[Sequence[Any]], client: Any) -> "Tasks":
        """Each item is a partition's number, followed by its block of each collection."""
        rows = enumerate(zip(*columns, strict=True))
        return cls([_task(partial(_together, number), *blocks) for number, blocks in rows], client)

    def kept(self) -> Partitions:
        if self._client is not None:
            return Tasks(self._client.persist(self._tasks(_Held), optimize_graph=False), self._client)
        # With no cluster to hold them, the items go to disk as a file's batches do.
        return Batches(dask.compute(*self._tasks(Store().put), scheduler=self._scheduler))

    def _combined(self, combine: Function) -> Any:
        tasks = self._tasks(None)
        while len(tasks) > _FAN_IN:
            groups = [tasks[start : start + _FAN_IN] for start in range(0, len(tasks), _FAN_IN)]
            tasks = [_task(partial(_combine, combine), *group) for group in groups]
        return combined(combine, dask.compute(*tasks, optimize_graph=False, scheduler=self._scheduler))

    def _tasks(self, finish: Function | None) -> list[Any]:
        run = partial(_run, self._steps, finish)
        return [_task(run, source) for source in self._sources]


def client_of(scheduler: Any = None) -> Any:
    """A client for an address, or the one that is given, or else the current one if there is any."""
    if isinstance(scheduler, distributed.Client):
        return scheduler
    if scheduler is not None:
        return distributed.Client(scheduler, set_as_default=False)
    try:
        return distributed.get_client()
    except ValueError:
        return None


def blocks_of(collection: Any, alone: bool = True) -> list[Any]:
    """The partitions of a frame or series, or the blocks of rows of an array.

    Dask's optimiser merges a frame's partitions by the columns that are read, so it is only for one `alone`.
    """
    if not hasattr(collection, "chunks"):
        return collection.to_delayed(optimize_graph=alone)
    if collection.npartitions > collection.numblocks[0]:
        collection = collection.rechunk(dict.fromkeys(range(1, collection.ndim), -1))
    return list(collection.to_delayed().ravel())


class _Held:
    """Tells the scheduler an item's true size, so that it sends tasks to the data and not the reverse."""

    def __init__(self, item: Any) -> None:
        buffers: list[pickle.PickleBuffer] = []
        self.item = item
        self._size = len(distributed.protocol.pickle.dumps(item, buffer_callback=buffers.append, protocol=5))
        self._size += sum(memoryview(buffer).nbytes for buffer in buffers)

    def __sizeof__(self) -> int:
        return self._size


def _task(function: Function, *inputs: Any) -> Any:
    # A name of our own spares Dask hashing the function and its arguments.
    name = f"ogive-{uuid.uuid4().hex}"
    return dask.delayed(function, name=name, traverse=False)(*inputs, dask_key_name=name)


def _run(steps: Sequence[Any], finish: Function | None, item: Any) -> Any:
    # Dask gives each core a task of its own.
    with own_threads(1):
        item = apply(steps, item.item if isinstance(item, _Held) else item)
    return item if finish is None else finish(item)


def _together(*blocks: Any) -> tuple[Any, ...]:
    return blocks


def _combine(combine: Function, *results: Any) -> Any:
    return combined(combine, results)
