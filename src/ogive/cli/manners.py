"""Results on standard output, messages on standard error, and no traceback for a user's mistake."""

import os
import re
import sys
import warnings
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from functools import wraps
from typing import Any

import typer

_FOR_PYTHON = re.compile(r" \(in Python, (?:'[^']*'|[^()]|\(\))*\)")
_SECONDS_BEFORE_A_BAR = 0.7


def polite(command: Callable[..., None]) -> Callable[..., None]:
    @wraps(command)
    def run(**arguments: Any) -> None:
        from ogive.model.errors import ModelError
        from ogive.tables import TableError

        try:
            with warnings.catch_warnings():
                warnings.showwarning = lambda message, *_, **__: tell(f"Warning: {message}")
                command(**arguments)
            sys.stdout.flush()
        except BrokenPipeError:
            _discard_output()
        except (ModelError, TableError) as error:
            fail(str(error))
        except MemoryError:
            fail("There is not enough memory. Use fewer rows, columns or levels.")
        except OSError as error:
            _discard_output()
            fail(f"{error.strerror or error}.")

    return run


def tell(message: str) -> None:
    from ogive.model.display.document import printable

    print(printable(_FOR_PYTHON.sub("", message)), file=sys.stderr)


def fail(message: str) -> None:
    tell(f"Error: {message}")
    raise typer.Exit(1)


def show(*documents: Any) -> None:
    from dataclasses import replace

    from rich.console import Console

    from ogive.model.display.document import Paragraph, Part, render

    def for_shell(part: Part) -> Part:
        if isinstance(part, Paragraph):
            return replace(part, text=_FOR_PYTHON.sub("", part.text))
        return replace(part, rows=[(*row[:-1], _FOR_PYTHON.sub("", row[-1])) for row in part.rows])

    parts = [for_shell(part) for document in documents for part in document.parts]
    console = Console(highlight=False)
    write(render(parts, console, wrap=console.is_terminal), errors="backslashreplace")


def show_json(content: Any) -> None:
    """Strict JSON: a figure that is undefined or infinite is null."""
    import json
    import math

    def finite(value: Any) -> Any:
        if isinstance(value, dict):
            return {key: finite(each) for key, each in value.items()}
        if isinstance(value, list | tuple):
            return [finite(each) for each in value]
        return None if isinstance(value, float) and not math.isfinite(value) else value

    write(json.dumps(finite(content), indent=2, allow_nan=False) + "\n")


def write(text: str, errors: str = "strict") -> None:
    encoding = sys.stdout.encoding or "utf-8"
    sys.stdout.write(text.encode(encoding, errors).decode(encoding))


@contextmanager
def progress(label: str) -> Iterator[None]:
    """Bars on standard error, if that is a terminal and the work turns out to be long."""
    if not sys.stderr.isatty():
        yield
        return
    import threading

    from rich.console import Console
    from rich.progress import BarColumn, Progress, TextColumn, TimeElapsedColumn

    from ogive.model.progress import watching

    columns = TextColumn("{task.description}"), BarColumn(), TimeElapsedColumn()
    bars = Progress(*columns, console=Console(stderr=True), transient=True, redirect_stdout=False)
    tasks = {label: bars.add_task(label, total=None)}

    def watch(task: str, done: int, total: int) -> None:
        if task not in tasks:
            tasks[task] = bars.add_task(task)
        bars.update(tasks[task], completed=done, total=total)
        if done == total:
            bars.remove_task(tasks.pop(task))

    timer = threading.Timer(_SECONDS_BEFORE_A_BAR, bars.start)
    timer.start()
    try:
        with watching(watch):
            yield
    finally:
        timer.cancel()
        timer.join()
        if bars.live.is_started:
            bars.stop()


def _discard_output() -> None:
    """Python flushes standard output again as it exits, and would complain again."""
    os.dup2(os.open(os.devnull, os.O_WRONLY), sys.stdout.fileno())
