"""How long work tells a watcher, such as a progress bar, where it is."""

from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from contextvars import ContextVar
from typing import TypeVar

T = TypeVar("T")
Watcher = Callable[[str, int, int], None]

_watcher: ContextVar[Watcher | None] = ContextVar("watcher", default=None)


@contextmanager
def watching(watcher: Watcher) -> Iterator[None]:
    """Call `watcher(task, done, total)` for the steps of all work in this block."""
    token = _watcher.set(watcher)
    try:
        yield
    finally:
        _watcher.reset(token)


def steps(task: str, items: Sequence[T]) -> Iterator[T]:
    watcher = _watcher.get() or (lambda *_: None)
    try:
        for done, item in enumerate(items):
            watcher(task, done, len(items))
            yield item
    finally:
        watcher(task, len(items), len(items))
