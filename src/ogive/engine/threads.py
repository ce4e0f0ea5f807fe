"""Runs blocks of rows on a pool of threads, within the user's thread limits.

How rows are split depends on the data alone, and results are combined in order, so the number of
threads never changes a result.
"""

import contextvars
import os
import threading
from collections import deque
from collections.abc import Callable, Iterator, Sequence
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager, nullcontext
from functools import cache
from typing import Any, TypeVar

import joblib
import numba
import scipy.linalg  # noqa: F401  (loads SciPy's BLAS before the libraries are listed)
from threadpoolctl import ThreadpoolController

T = TypeVar("T")

# Multiply-adds that are worth waking a second thread for, and worth each further task.
_SHARED_WORK, _TASK_WORK = 800_000, 2_400_000
_MOST_TASKS = 32

_cap: contextvars.ContextVar[int | None] = contextvars.ContextVar("thread_cap", default=None)


class _State:
    def __init__(self) -> None:
        self.lock = threading.Lock()
        self.holders = 0
        self.user_limits: list[int] = []
        self.pool = ThreadPoolExecutor(os.cpu_count(), thread_name_prefix="ogive")


_state = _State()


def split_rows(n_rows: int, work: float, output_size: int = 0) -> list[slice]:
    """Ranges of rows, each worth a task and worth its own copy of the output."""
    if work < _SHARED_WORK or n_rows < 2:
        return [slice(0, n_rows)]
    worth = max(2, min(work / max(_TASK_WORK, 200 * output_size), n_rows, _MOST_TASKS))
    count = 1 << (int(worth).bit_length() - 1)
    return [slice(n_rows * i // count, n_rows * (i + 1) // count) for i in range(count)]


def run_tasks(function: Callable[[Any], T], tasks: Sequence[Any]) -> list[T]:
    """`[function(task) for task in tasks]`, shared between this thread and the pool."""
    if len(tasks) == 1:
        return [function(tasks[0])]
    results: list[Any] = [None] * len(tasks)
    waiting = deque(enumerate(tasks))

    def work() -> None:
        try:
            while True:
                try:
                    index, task = waiting.popleft()
                except IndexError:
                    return
                results[index] = function(task)
        finally:
            waiting.clear()  # after an error or Ctrl-C the other threads stop too

    with own_threads():
        extra = min(_allowed(), len(tasks)) - 1
        helpers = [_state.pool.submit(contextvars.copy_context().run, work) for _ in range(extra)]
        work()
        for helper in helpers:
            if not helper.cancel():
                helper.result()
    return results


@contextmanager
def at_most_threads(count: int) -> Iterator[None]:
    """Unlike `own_threads`, this leaves BLAS alone, which costs more than a tiny fit."""
    token = _cap.set(count)
    try:
        yield
    finally:
        _cap.reset(token)


@contextmanager
def own_threads(at_most: int | None = None) -> Iterator[None]:
    """Hold BLAS to one thread, so that its pool and ours do not fight. Re-entrant and thread-safe."""
    state = _state
    with state.lock:
        if state.holders == 0:
            state.user_limits = [library.get_num_threads() or 1 for library in _libraries("blas")]
            for library in _libraries("blas"):
                library.set_num_threads(1)
        state.holders += 1
    try:
        with at_most_threads(at_most) if at_most else nullcontext():
            yield
    finally:
        with state.lock:
            state.holders -= 1
            if state.holders == 0:
                _restore_blas(state)


def _allowed() -> int:
    openmp = [library.get_num_threads() for library in _libraries("openmp")]
    return min(_cores(), _cap.get() or _cores(), *_state.user_limits, *openmp)


@cache
def _cores() -> int:
    return min(joblib.cpu_count(), numba.config.NUMBA_NUM_THREADS)  # type: ignore[attr-defined]


@cache
def _libraries(user_api: str) -> list[Any]:
    return _controller().select(user_api=user_api).lib_controllers


_controller = cache(ThreadpoolController)


def _restore_blas(state: _State) -> None:
    for library, limit in zip(_libraries("blas"), state.user_limits, strict=True):
        library.set_num_threads(limit)


def _start_afresh() -> None:
    """A forked child has none of its parent's threads, and so none of their holds."""
    global _state
    if _state.holders:
        _restore_blas(_state)
    _state = _State()


if hasattr(os, "register_at_fork"):
    os.register_at_fork(after_in_child=_start_afresh)
