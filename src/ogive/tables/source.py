"""From a path or standard input to uncompressed bytes, and from those to UTF-8."""

import io
import lzma
import mmap
import os
import re
import sys
import zipfile
import zlib
from pathlib import Path
from typing import IO

import numpy as np
import pyarrow as pa

from ogive.tables.errors import TableError, listed, option

Bytes = bytes | mmap.mmap
PathLike = str | os.PathLike[str]

STANDARD_STREAM = "-"
MOST_BYTES = 4 << 30

_ARROW_CODECS = {rb"\x1f\x8b": "gzip", rb"BZh[1-9]1AY&SY": "bz2", rb"\x28\xb5\x2f\xfd": "zstd"}
_ZIP, _XZ, _OLD_EXCEL = b"PK\x03\x04", b"\xfd7zXZ\x00", b"\xd0\xcf\x11\xe0"


def describe(path: PathLike) -> str:
    name = os.fspath(path)
    if name == STANDARD_STREAM:
        return "standard input"
    return name if name.isprintable() else repr(name)


def load(path: PathLike, in_part: bool = False) -> Bytes:
    """The uncompressed content. Its first bytes tell its format, since standard input has no extension."""
    where = describe(path)
    try:
        data = _read(path, where, in_part)
    except OSError as error:
        raise TableError(f"Cannot read {where}: {error.strerror}. Give the path of a data file.") from error
    try:
        stream = _decompressing(data, where)
        return data if stream is None else _read_to_end(stream, where)
    except (OSError, EOFError, RuntimeError, lzma.LZMAError, zlib.error, zipfile.BadZipFile) as error:
        raise TableError(f"Cannot unpack {where} ({error}). Copy or save it again.") from error


def is_workbook(data: Bytes) -> bool:
    # `load` has unpacked every zip archive that is not a workbook.
    return data[:4] in (_ZIP, _OLD_EXCEL)


def is_packed(start: bytes) -> bool:
    """Whether a file that begins so is compressed, or a workbook."""
    return is_workbook(start) or start[:6] == _XZ or any(re.match(each, start) for each in _ARROW_CODECS)


def as_utf8(data: Bytes, encoding: str | None, where: str) -> Bytes:
    if encoding is None and _is_utf8(data):
        return data
    try:
        return str(data, encoding or "utf-8").encode()
    except LookupError as error:
        raise TableError(f"{encoding!r} is no text encoding. Try {option('encoding', 'cp1252')}.") from error
    except UnicodeError as error:
        line = data[: getattr(error, "start", 0)].count(b"\n") + 1
        raise wrong_encoding(f"Line {line} of {where}", encoding) from error


def wrong_encoding(place: str, encoding: str | None) -> TableError:
    return TableError(
        f"{place} is not {encoding or 'UTF-8'} text. Name the file's encoding, such as "
        f"{option('encoding', 'cp1252')} or utf-16, or save it as UTF-8."
    )


def _is_utf8(data: Bytes) -> bool:
    # Arrow checks the bytes in place, where decoding would copy the whole file.
    offsets = pa.py_buffer(np.array([0, len(data)], dtype=np.int64))
    try:
        pa.LargeStringArray.from_buffers(1, offsets, pa.py_buffer(data)).validate(full=True)
    except pa.ArrowInvalid:
        return False
    return True


def _read(path: PathLike, where: str, in_part: bool) -> Bytes:
    if os.fspath(path) == STANDARD_STREAM:
        return _read_to_end(sys.stdin.buffer, where)
    with Path(path).expanduser().open("rb") as file:
        size = os.fstat(file.fileno()).st_size
        _check_size(0 if in_part else size, where)
        # A pipe has no size and cannot be mapped.
        return mmap.mmap(file.fileno(), 0, access=mmap.ACCESS_READ) if size else _read_to_end(file, where)


def _read_to_end(stream: IO[bytes], where: str) -> bytes:
    content = io.BytesIO()
    while block := stream.read(1 << 22):
        content.write(block)
        _check_size(content.tell(), where)
    return content.getvalue()


def _check_size(size: int, where: str) -> None:
    if size > MOST_BYTES:
        raise TableError(
            f"There is more than {MOST_BYTES >> 30} GiB in {where}, the most that is read into memory. "
            "Unpack it, or save it as Parquet or UTF-8 text, which can be read in batches."
        )


def _decompressing(data: Bytes, where: str) -> IO[bytes] | None:
    for signature, codec in _ARROW_CODECS.items():
        if re.match(signature, data[:10]):
            return pa.CompressedInputStream(pa.BufferReader(data), codec)
    if data[:6] == _XZ:
        return lzma.LZMAFile(pa.BufferReader(data))
    if data[:4] != _ZIP:
        return None
    archive = zipfile.ZipFile(pa.BufferReader(data))
    members = [name for name in archive.namelist() if not re.search(r"^__MACOSX/|/$", name)]
    if {"[Content_Types].xml", "mimetype"} & set(members):
        _check_size(sum(member.file_size for member in archive.infolist()), where)
        return None
    if len(members) != 1:
        raise TableError(f"The archive {where} holds {listed(members)}. Unpack it and name one file.")
    return archive.open(members[0])
