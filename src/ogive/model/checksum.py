"""The checksum of a model file. It is of the values, so it outlasts any other spelling of the same JSON."""

import json
import math
import zlib
from collections.abc import Iterable

import numpy as np

from ogive.model.variables import Array

_NOT_FINITE = "a figure is not a finite number"


def checksum(description: bytes, tables: Iterable[Array]) -> str:
    """Of some JSON and of arrays. Saved files hold it, so its value must never change."""
    values = json.loads(description, parse_int=_number, parse_float=_number, parse_constant=_number)
    total = zlib.crc32(json.dumps(values, sort_keys=True).encode())
    for table in tables:
        is_text = table.dtype.kind == "U"
        if not (is_text or np.isfinite(table).all()):
            raise ValueError(_NOT_FINITE)
        plain = np.ascontiguousarray(table, "<U12") if is_text else np.ascontiguousarray(table + 0.0, "<f8")
        total = zlib.crc32(plain.data, total)
    return f"{total:08x}"


def _number(text: str) -> float:
    """Adding zero turns -0 into 0, as some writers of JSON do."""
    if not math.isfinite(value := float(text)):
        raise ValueError(_NOT_FINITE)
    return value + 0.0
