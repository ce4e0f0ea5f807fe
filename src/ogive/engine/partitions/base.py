"""A sequence of partitions, and the executor that takes them one at a time in this process."""

import logging
import mmap
import pickle
import tempfile
import threading
import weakref
from abc import ABC, abstractmethod
from collections.abc import Callable, Iterable, Sequence
from copy import copy
from functools import partial
from itertools import accumulate
from typing import Any

Function = Callable[..., Any]

# One record for each pass over the rows.
log = logging.getLogger("ogive.passes")
_ALIGNMENT = 64


def add(first: Any, second: Any) -> Any:
    """Numbers and arrays add up, lists join, tuples do so entry by entry, and None is nothing."""
    if first is None or second is None:
        return second if first is None else first
    return tuple(map(add, first, second)) if isinstance(first, tuple) else first + second


def apply(steps: Sequence[tuple[Function, tuple[Any, ...]]], item: Any) -> Any:
    for function, arguments in steps:
        item = None if item is None else function(item, *arguments)
    return item


def combined(combine: Function, results: Iterable[Any]) -> Any:
    total = None
    for result in results:
        if result is not None:
            total = result if total is None else combine(total, result)
    return total


class Partitions(ABC):
    """Items that are made when they are needed. None is an empty partition, which no function sees.

    Results are combined in the order of the partitions, so where and when they ran changes no bit.
    """

    fetch_cost: float  # the time to fetch a number and use it, over that to use one in memory

    def __init__(self, sources: Sequence[Any]) -> None:
        self._sources = sources
        self._steps: Sequence[tuple[Function, tuple[Any, ...]]] = ()

    def __len__(self) -> int:
        return len(self._sources)

    def map(self, function: Function, *arguments: Any) -> "Partitions":
        """`function(item, *arguments)` for each item. Nothing runs yet."""
        other = copy(self)
        other._steps = (*self._steps, (function, arguments))
        return other

    def first(self, function: Function, *arguments: Any) -> Any:
        """`function(item, *arguments)` for the first item alone."""
        other = self.map(function, *arguments)
        other._sources = self._sources[:1]
        return other._combined(add)

    def reduce(self, function: Function, *arguments: Any, combine: Function = add) -> Any:
        """One pass over the rows. None if every partition is empty."""
        log.debug("%s", function.__name__.strip("_"))
        return self.map(function, *arguments)._combined(combine)

    @abstractmethod
    def kept(self) -> "Partitions":
        """The same items, made only once however many passes follow."""

    @abstractmethod
    def _combined(self, combine: Function) -> Any: ...


class Batches(Partitions):
    """Each source is a function that gives its item. Only one item is in memory at a time."""

    fetch_cost = 6.0

    @classmethod
    def of(cls, items: Iterable[Any]) -> "Batches":
        return cls([partial(_itself, item) for item in items])

    def kept(self) -> "Batches":
        """Items go to disk as the next pass makes them."""
        store = Store()
        return Batches([_Stored(store, self._steps, source) for source in self._sources])

    def _combined(self, combine: Function) -> Any:
        return combined(combine, (apply(self._steps, source()) for source in self._sources))


class Store:
    """Items in a temporary file. It has no name, so it is gone however the process ends."""

    def __init__(self) -> None:
        self._file, self._lock = tempfile.TemporaryFile(prefix="ogive-"), threading.Lock()  # noqa: SIM115
        weakref.finalize(self, self._file.close)

    def put(self, item: Any) -> Callable[[], Any]:
        """Returns the function that gives the item back."""
        buffers: list[pickle.PickleBuffer] = []
        head = pickle.dumps(item, protocol=5, buffer_callback=buffers.append)
        pieces = [memoryview(head), *(buffer.raw() for buffer in buffers)]
        starts = list(accumulate((len(piece) + -len(piece) % _ALIGNMENT for piece in pieces), initial=0))
        spans = [slice(start, start + len(piece)) for start, piece in zip(starts, pieces, strict=False)]
        with self._lock:
            offset = self._file.seek(0, 2)
            offset += -offset % mmap.ALLOCATIONGRANULARITY
            for span, piece in zip(spans, pieces, strict=True):
                self._file.seek(offset + span.start)
                self._file.write(piece)
            self._file.flush()
        return partial(self._get, offset, spans)

    def _get(self, offset: int, spans: list[slice]) -> Any:
        """Arrays are views of the file, which leave memory when they are dropped."""
        size = max(span.stop for span in spans if span.stop > span.start)
        view = memoryview(mmap.mmap(self._file.fileno(), size, access=mmap.ACCESS_COPY, offset=offset))
        return pickle.loads(view[spans[0]], buffers=[view[span] for span in spans[1:]])


class _Stored:
    def __init__(self, store: Store, steps: Sequence[Any], source: Callable[[], Any]) -> None:
        self._store: Store | None = store
        self._steps, self._source = steps, source

    def __call__(self) -> Any:
        item = apply(self._steps, self._source())
        if self._store is not None:
            # This also lets go of an earlier store that the source read from.
            self._source = self._store.put(item)
            self._store, self._steps = None, ()
        return item


def _itself(item: Any) -> Any:
    return item
