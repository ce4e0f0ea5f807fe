"""Replacing a file so that a failure leaves the old one whole."""

import os
import shutil
import sys
from collections.abc import Iterable, Iterator
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import BinaryIO

from ogive.tables.errors import TableError
from ogive.tables.pieces import files_of
from ogive.tables.source import STANDARD_STREAM, PathLike, describe


def check_output(path: PathLike, inputs: Iterable[PathLike] = ()) -> None:
    """Refuse a path that cannot be written, or that is one of `inputs` under any name.

    "-" is standard output for `path`, and standard input among `inputs`.
    """
    if os.fspath(path) == STANDARD_STREAM:
        return
    target, name = _resolved(path), describe(path)
    if os.path.isdir(target):
        raise TableError(f"The output {name} is a folder. Give the name of a file.")
    if not os.path.isdir(target.parent):
        raise TableError(f"The folder for {name} does not exist. Create it, or choose another path.")
    if os.path.isfile(target) and not os.access(target, os.W_OK):
        raise TableError(f"The output {name} is read-only. Choose another name.")
    for source in _files(inputs):
        if _is_same_file(target, source):
            raise TableError(f"Writing {name} would overwrite {describe(source)}. Choose another name.")


@contextmanager
def replacing(path: PathLike, inputs: Iterable[PathLike] = ()) -> Iterator[BinaryIO]:
    """A binary file that takes the place of `path` only if the block ends without an error.

    "-" is standard output. `check_output` applies.
    """
    check_output(path, inputs)
    try:
        if os.fspath(path) == STANDARD_STREAM:
            sys.stdout.flush()
            yield sys.stdout.buffer
            sys.stdout.buffer.flush()
        elif os.path.exists(path) and not os.path.isfile(path):
            # A pipe or a device has no old content, and must not be renamed over.
            with open(path, "wb") as stream:
                yield stream
        else:
            with _draft_of(_resolved(path)) as draft:
                yield draft
    except BrokenPipeError:
        raise
    except OSError as error:
        name = "standard output" if os.fspath(path) == STANDARD_STREAM else describe(path)
        raise TableError(f"Cannot write {name}: {error.strerror or error}. Choose another path.") from error


@contextmanager
def _draft_of(target: Path) -> Iterator[BinaryIO]:
    draft = target.with_name(f".{target.name[:40]}.{os.urandom(6).hex()}.tmp")
    try:
        with draft.open("xb") as file:
            with suppress(FileNotFoundError):
                shutil.copymode(target, draft)
            yield file
            file.flush()
            os.fsync(file.fileno())
        draft.replace(target)
    finally:
        draft.unlink(missing_ok=True)


def _files(inputs: Iterable[PathLike]) -> Iterator[str]:
    for each in inputs:
        with suppress(TableError):
            yield from files_of(each)


def _resolved(path: PathLike) -> Path:
    return Path(os.path.realpath(os.path.expanduser(path)))


def _is_same_file(target: Path, source: PathLike) -> bool:
    try:
        if os.fspath(source) == STANDARD_STREAM:
            return target.is_file() and os.path.samestat(target.stat(), os.fstat(sys.stdin.fileno()))
        return target == _resolved(source) or target.samefile(_resolved(source))
    except (OSError, ValueError):
        return False
