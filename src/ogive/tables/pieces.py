"""The files of a folder or a pattern, and the pieces of a large one, each of which can be read alone."""

import glob
import os
import re
from collections.abc import Iterator, Sequence
from contextlib import suppress
from dataclasses import dataclass, replace
from io import BufferedReader
from pathlib import Path
from typing import BinaryIO

import pyarrow as pa

from ogive.tables.errors import TableError, option
from ogive.tables.source import MOST_BYTES, STANDARD_STREAM, PathLike, describe, is_packed

# A fit in memory holds a file's values about this many times: as read, as a frame and as a design.
_COPIES = 3
_PACKING = 5
_ALWAYS_FITS = 1 << 28
_SMALLEST_PIECE, _LARGEST_PIECE, _PIECES_IN_LIMIT = 1 << 16, 1 << 26, 10
_LONGEST_ROW = 1 << 24
_SIZE = re.compile(r"\s*(\d+(?:\.\d*)?)\s*(?:([kmgt])(i?))?b?\s*", re.IGNORECASE)


@dataclass(frozen=True)
class Piece:
    """Stands wherever a path can. `span` is a range of row groups or of bytes, and None is the whole file."""

    path: str
    span: range | None = None
    first_line: int = 1
    is_last: bool = True
    has_siblings: bool = False  # whether the file is one of several

    def __fspath__(self) -> str:
        return self.path


def files_of(path: PathLike) -> list[str]:
    """The file itself, or in the order of their names those below a folder or matching a pattern."""
    name = os.path.expanduser(path)
    if os.path.isdir(name):
        found = [each for each in Path(name).rglob("*") if not _is_hidden(each.relative_to(name).parts)]
    elif os.path.lexists(name) or not re.search(r"[*?[]", name):
        return [os.fspath(path)]
    else:
        found = [each for each in map(Path, glob.glob(name, recursive=True)) if not _is_hidden([each.name])]
    if not (files := [str(each) for each in found if each.is_file()]):
        raise TableError(f"There are no files in {describe(path)}. Give the path of a data file.")
    return sorted(files, key=_natural)


def whole_files(path: PathLike) -> list[Piece]:
    files = files_of(path)
    return [Piece(file, has_siblings=len(files) > 1) for file in files]


def byte_count(limit: int | float | str) -> int:
    """A number of bytes, or text such as "500MB" or "2GiB"."""
    if (match := _SIZE.fullmatch(str(limit))) is None or not float(match[1]):
        raise TableError(f"{limit!r} is no amount of memory. Write it as in {option('memory_limit', '2GB')}.")
    power = " kmgt".index((match[2] or " ").lower())
    return int(float(match[1]) * (1024 if match[3] else 1000) ** power)


def fits_in_memory(path: PathLike, limit: int | float | str | None) -> bool:
    """By default, whether a fit would take at most half of the machine's memory."""
    if isinstance(path, Piece):
        return True
    sizes = [_unpacked_size(file) for file in files_of(path)]
    if limit is not None:
        if not all(os.path.isfile(file) or not os.path.exists(file) for file in files_of(path)) or (
            os.fspath(path) == STANDARD_STREAM
        ):
            raise TableError("A pipe is read whole, so it can have no memory limit. Save it to a file first.")
        return _COPIES * sum(sizes) <= byte_count(limit) and max(sizes) <= MOST_BYTES
    if sum(sizes) < _ALWAYS_FITS:
        return True
    import psutil

    return _COPIES * sum(sizes) <= psutil.virtual_memory().total / 2 and max(sizes) <= MOST_BYTES


def pieces_of(whole: Piece, limit: int | float | str | None) -> list[Piece]:
    size = _LARGEST_PIECE if limit is None else byte_count(limit) // _PIECES_IN_LIMIT
    size = min(max(size, _SMALLEST_PIECE), _LARGEST_PIECE)
    # What cannot be opened is left whole, and reading it gives the reason.
    with suppress(OSError, pa.ArrowInvalid), open(os.path.expanduser(whole), "rb") as stream:
        start = stream.peek(1024)[:1024]
        if start[:4] == b"PAR1":
            return list(_parquet_pieces(whole, stream, size)) or [whole]
        # In UTF-16 a line does not end at the byte of a line feed.
        if start and not is_packed(start) and b"\0" not in start:
            return list(_text_pieces(whole, stream, size))
    return [whole]


def _parquet_pieces(whole: Piece, stream: BinaryIO, size: int) -> Iterator[Piece]:
    import pyarrow.parquet as pq

    metadata = pq.read_metadata(stream)
    start, first_row, rows = 0, 1, 0
    for group in range(metadata.num_row_groups):
        rows += metadata.row_group(group).num_rows
        is_last = group == metadata.num_row_groups - 1
        if 8 * rows * metadata.num_columns >= size / 2 or is_last:
            yield replace(whole, span=range(start, group + 1), first_line=first_row, is_last=is_last)
            start, first_row, rows = group + 1, first_row + rows, 0


def _text_pieces(whole: Piece, stream: BufferedReader, size: int) -> Iterator[Piece]:
    start, line = 0, 1
    while text := stream.read(size // 2) + stream.readline():
        if b'"' in text and text.count(b'"') % 2:
            text += _rest_of_cell(stream)
        yield replace(
            whole, span=range(start, start + len(text)), first_line=line, is_last=not stream.peek(1)
        )
        start, line = start + len(text), line + text.count(b"\n")


def _rest_of_cell(stream: BinaryIO) -> bytes:
    """The lines up to that which closes a quote. If none does soon, the quote was a stray one, as in 5"."""
    start, lines = stream.tell(), []
    while (line := stream.readline()) and stream.tell() - start < _LONGEST_ROW:
        lines.append(line)
        if line.count(b'"') % 2:
            return b"".join(lines)
    stream.seek(start)
    return b""


def _unpacked_size(file: str) -> int:
    if not os.path.isfile(name := os.path.expanduser(file)):
        return 0
    with suppress(OSError, pa.ArrowInvalid), open(name, "rb") as stream:
        if (start := stream.read(10))[:4] != b"PAR1":
            return os.path.getsize(name) * (_PACKING if is_packed(start) else 1)
        import pyarrow.parquet as pq

        metadata = pq.read_metadata(stream)
        return max(8 * metadata.num_rows * metadata.num_columns, os.path.getsize(name))
    return 0


def _is_hidden(parts: Sequence[str]) -> bool:
    """As _SUCCESS and .crc files are, which Spark leaves beside its data."""
    return any(part.startswith((".", "_")) for part in parts)


def _natural(name: str) -> list[str | int]:
    """part.2 comes before part.10."""
    return [int(part) if at % 2 else part for at, part in enumerate(re.split(r"([0-9]+)", name))]
